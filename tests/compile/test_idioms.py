"""Forms that have a path of their own through analysis or the compiler give Python's answers."""

import collections
import decimal
import functools
import heapq
import itertools
import operator

import pytest

import exprser
from expressions import define
from rendering import evaluate
from shipping import agrees, agrees_on, outcome, refusal, ship

Point = collections.namedtuple("Point", "x y")
NUMBERS = (int, float)
VALUES = (1, True, 2.5, "a/b", "", None, [], [2, 1], (1, 2), {"x": 1, "y": 2}, {1: 2}, Point(1, 2))


def five(_):
    return 5


@pytest.mark.parametrize(
    "function",
    [
        lambda x: (-(y := 5), y),
        lambda xs: [*map(lambda x: (x.upper(), x := 1), xs)],
        lambda x: -five(x[0]),
        lambda xs: [*map(lambda x: x * y, [y := xs[0], *xs])],
        lambda x: [*map(lambda _: list(), x)],
        lambda x: type(x) is int,
        lambda x: type(x) != tuple,  # noqa: E721
        lambda x: type(x) in NUMBERS,
        lambda x: type(x) not in [str, type(None)],
        lambda x: dict(**x),
        lambda x: dict({"x": 0}, **x, z=1),
        lambda x: dict(**x, **x),
        lambda x: Point(**x),
        lambda x: Point(0, **x),
        lambda x: Point(0, 0)._replace(**x),
        lambda x: x._replace(y=0),
        lambda x: x.split("/").pop(),
        lambda x: "%s:%d" % (x[0], x[1]),
        lambda x: "-" * x,
        lambda x: x * x,
        lambda x: [v / sum(x) for v in x if v in x[:1]],
        lambda x: sum(range(x)),
    ],
)
def test_an_idiom_runs_and_is_rendered_as_python_runs_it(function):
    rendered = evaluate(exprser.to_source(agrees(function, *VALUES)))
    for value in VALUES:
        assert outcome(rendered, value) == outcome(function, value)


@pytest.mark.parametrize(
    "text",
    [
        "lambda x: type(x) is type(x)",
        "lambda x: type(x) is (int, float)",
        "lambda x: type(x) in x",
        "lambda x: type(x) == int | float",
        "lambda x: type('A', (), {})",
        "lambda x: sorted(x, **x)",
        "lambda x: json.dumps(x, **x)",
        "lambda x: collections.defaultdict(lambda: x)",
        "lambda x: collections.defaultdict(lambda: [0] * 10**9)",
        "lambda x: collections.defaultdict(itertools.count)",
        "lambda x: heapq.heappush(*x)",
    ],
)
def test_what_only_resembles_an_idiom_is_refused(text):
    assert refusal(text).message


@exprser.helper
def grouped(pairs):
    lists, counts = collections.defaultdict(list), collections.defaultdict(int)
    table = collections.defaultdict(lambda: collections.defaultdict(float))
    for key, value in pairs:
        lists[key].append(value)
        counts[key] += 1
        table[key][value % 2] += value
    return lists, counts, {key: dict(row) for key, row in table.items()}


def test_a_helper_accumulates_in_defaultdicts_however_long_its_input():
    agrees(grouped, [], [("a", 1), ("b", 2), ("a", 3)], [([], 1)])
    pairs = [(n % 1000, n) for n in range(50_000)]
    assert ship(grouped)(pairs) == grouped(pairs)


def test_keys_that_lookups_add_to_a_defaultdict_are_paid_for():
    function = define(
        """
        @exprser.helper
        def f(xs):
            d = collections.defaultdict(int)
            return sum(d[x] for x in xs), [list(d) for x in xs]
    """,
        collections=collections,
    )
    with pytest.raises(exprser.LimitError):
        ship(function)(list(range(20_000)))


@exprser.helper
def checked(x):
    assert x > 0 and len(str(x)) < 3, "out of range"
    return x


def test_a_helper_ships_though_pytest_has_rewritten_its_assert():
    agrees(checked, 1, 0, 100, "a")


@exprser.helper
def joined(words):
    text = ""
    for word in words:
        if text:
            text += ","
        text = text + word
    return text


def test_text_that_is_appended_to_and_tested_is_linear():
    agrees(joined, [], ["a", "b"], ["a", 1], ["word"] * 50_000)


@pytest.mark.parametrize("step", [set.union, lambda a, b: a.union(b)])
def test_a_fold_of_unions_is_linear_and_leaves_its_input_alone(step):
    def fold(sets):
        return functools.reduce(step, sets)

    agrees(fold, [{1}, [2], "a"], [frozenset({1}), {2}], [[1], {2}], [{1}, 2], [{1}, [[]]])
    sets = [{n} for n in range(30_000)]
    assert ship(fold)(sets) == set(range(30_000))
    assert sets[0] == {0}


def test_a_large_function_gives_the_same_answers():
    text = f"lambda x, y: [{', '.join(['x * y, x % y, x.count(y) if not y else 0'] * 300)}]"
    agrees_on(define(f"f = {text}"), (7, 2), (2.5, 2), ("a", 2), ("", ""))


def test_a_property_that_hides_a_declared_field_does_not_run():
    class Hidden(Point):
        x = property(lambda self: pytest.fail("it ran"))

    assert ship(lambda p: p.y)(Hidden(1, 2)) == 2
    with pytest.raises(exprser.ExprserError, match="not-plain-data"):
        ship(lambda p: p.x)(Hidden(1, 2))


def test_a_lazy_result_computes_with_decimals_in_the_default_context():
    thirds = ship(lambda xs: (decimal.Decimal(x) / 3 for x in xs))
    with decimal.localcontext(prec=3) as context:
        assert [*map(str, thirds([1]))] == ["0." + "3" * 28]
        assert decimal.getcontext() is context


def test_a_long_chain_assigns_only_as_far_as_it_gets():
    steps = " and ".join(
        f"(y{n % 12} := xs[{n}] and {'1.5' if n % 5 else 'xs'})" for n in range(30)
    )
    function = define(f"f = lambda xs: ({steps}, y0 * 2, y10 * 2, y11 * 2)")
    agrees(function, *[[1] * n + [0] * 30 for n in range(31)])


@pytest.mark.parametrize(
    "body",
    [
        "itertools.combinations(x, 2)",
        "itertools.combinations_with_replacement(iterable=x, r=2)",
        "itertools.permutations(x, 2)",
        "[a for a, _ in itertools.product(x, x)]",
        "itertools.product(*[x, 'ab'], repeat=1)",
        "itertools.zip_longest(x, 'abc', fillvalue=x)",
        "itertools.accumulate(x)",
        "itertools.islice(itertools.cycle(x), 100)",
        "itertools.repeat(x, 50)",
        "[*zip(itertools.count(1), x, itertools.repeat(x))]",
        "[(a, b) for a in x for b in enumerate(x)]",
        "[(i, j) for i in range(len(x)) for j in range(len(x) - 1, i, -1)]",
        "[x[i - 1 : i + 2] for i in range(len(x))]",
    ],
)
def test_short_and_long_loops_give_the_same_items_as_python(body):
    function = define(f"f = lambda x: {body}", itertools=itertools)
    sized = [
        make(range(n)) for n in (0, 1, 4, 17, 70) for make in (list, dict.fromkeys, lambda r: r)
    ]
    agrees(function, *sized, "abc", ["a" * 99, "b"], [[1], [2]], None)


@pytest.mark.parametrize("body", ["a.join(b)", "a.ljust(b)", "a.replace('b', b)", "a * b"])
def test_a_quick_test_and_the_prediction_behind_it_give_the_same_answers(body):
    values = ("", "b", "abcde", b"b", 3, 99, ["x", "y"], decimal.Decimal("1.5"), None)
    agrees_on(define(f"f = lambda a, b: {body}"), *itertools.product(values, repeat=2))


def test_quantize_takes_its_arguments_either_way():
    calls = [(decimal.Decimal("2.665"), decimal.Decimal("0.01"), r) for r in ("ROUND_UP", None, 5)]
    for text in ("e", "e, r", "e, rounding=r", "rounding=r, exp=e"):
        agrees_on(define(f"f = lambda d, e, r: d.quantize({text})"), *calls)


def test_decimals_that_are_only_passed_in_follow_the_callers_context():
    third, named = ship(lambda d: d / 3), ship(lambda d: decimal.Decimal(d) / 3)
    with decimal.localcontext(prec=3):
        assert str(third(decimal.Decimal(1))) == "0.333"
        assert str(named(decimal.Decimal(1))) == "0." + "3" * 28


def test_a_class_that_has_one_of_the_fields_read_is_not_trusted_for_the_others():
    class Hidden(Point):
        x = property(lambda self: pytest.fail("it ran"))

    function = ship(lambda p, both: (p.y, p.x) if both else p.y)
    assert function(Point(1, 2), True) == (2, 1)
    assert function(Hidden(1, 2), False) == 2
    with pytest.raises(exprser.ExprserError, match="not-plain-data"):
        function(Hidden(1, 2), True)


def by_length(a, b):
    return len(a) - len(b) or (a > b) - (a < b)


@pytest.mark.parametrize(
    "function",
    [
        lambda xs: sorted(xs, key=functools.cmp_to_key(by_length)),
        lambda xs: max(xs, key=functools.cmp_to_key(lambda a, b: len(xs) * (len(b) - len(a)))),
        lambda xs: heapq.nsmallest(2, xs, key=functools.cmp_to_key(by_length)),
        lambda xs: heapq.nlargest(2, xs, key=functools.cmp_to_key(operator.sub)),
        lambda xs: xs.sort(key=functools.cmp_to_key(by_length), reverse=True) or xs,
    ],
)
def test_a_comparison_function_serves_as_a_key(function):
    values = (["bb", "c", "a", "bb"], [], [3, 1, 2], None)
    rendered = evaluate(exprser.to_source(agrees(function, *values)))
    assert [outcome(rendered, x) for x in values] == [outcome(function, x) for x in values]


def test_each_comparison_of_such_keys_is_charged_for():
    text = "lambda xs: (ks := [*map(functools.cmp_to_key(lambda a, b: sum(a)), xs)])"
    text += " and [sorted(ks) for _ in xs]"
    with pytest.raises(exprser.LimitError):
        ship(text, exprser.Policy(max_steps=100_000))([[1] * 300] * 300)
