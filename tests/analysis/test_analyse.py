import pytest

from exprser.analysis import analyse, grows_accumulator
from exprser.capture import capture
from exprser.library.shapes import ANY, FLOAT, INT, STR, Shape, tuple_of

NAMES = {"RATES": {"a": 0.5}, "LISTS": {"a": [1]}}


def of(text, *shapes):
    return analyse(capture(text, names=NAMES), shapes)


@pytest.mark.parametrize(
    ("text", "cost"),
    [
        ("lambda r: r['a'] > 5", "constant"),
        ("lambda s: [(w, 1) for w in s.lower().split()]", "linear"),
        ("lambda xs: [xs[i] for i in range(len(xs))]", "linear"),
        ("lambda s: re.match('.*a.*b', s)", "polynomial"),
        ("lambda s, n: s * n", "metered"),
        ("lambda n: sum(range(n))", "metered"),
    ],
)
def test_the_cost_class(text, cost):
    assert of(text).cost == cost


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("lambda xs: [(a, b) for a in xs for b in xs]", True),
        ("lambda xs: [w for s in xs for w in s.split()]", False),
        ("lambda d: [v for k in d for v in d[k]]", False),
        ("lambda xs: [x * k for x in xs for k in (1, 2)]", False),
    ],
)
def test_a_loop_over_the_whole_inside_a_loop_is_superlinear(text, expected):
    assert of(text).superlinear is expected


@pytest.mark.parametrize(
    ("text", "given", "shape"),
    [
        ("lambda s: (s.lower(), 1)", STR, tuple_of(STR, INT)),
        ("lambda s: (s.lower(), 1)", ANY, tuple_of(ANY, INT)),
        ("lambda s: [len(w) / 2 for w in s.split()]", STR, Shape(list, FLOAT)),
        ("lambda k: RATES[k]", ANY, FLOAT),
        ("lambda n: n ** n", INT, ANY),
        ("lambda n: n or 0.5", INT, ANY),
    ],
)
def test_a_shape_is_exact_or_unknown(text, given, shape):
    assert of(text, given).shape == shape


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("lambda k: LISTS", True),
        ("lambda k: (1, LISTS.get(k))", True),
        ("lambda k: [x for x in LISTS.values()]", True),
        ("lambda k: max(RATES, k)", True),
        ("lambda k: RATES.get(k)", False),
        ("lambda k: LISTS[k][0] + 1", False),
    ],
)
def test_a_result_that_may_hold_a_mutable_constant_is_known(text, expected):
    assert of(text).shares_constants is expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("lambda a, x: a + [x]", True),
        ("lambda a, x: a if x in a else [*a, x]", True),
        ("lambda a, x: {**a, x: a.get(x, 0) + 1}", True),
        ("lambda a, x: a + [a]", False),
        ("lambda a, x: a + [x] if x else x", False),
        ("lambda a, x: x + a", False),
    ],
)
def test_an_accumulator_grows_in_place_only_if_nothing_else_can_hold_it(text, expected):
    assert grows_accumulator(capture(text)) is expected
