import pickle
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

import exprser
from exprser import CaptureError, ExprserError, PayloadError, param, parameters, tree, wire
from exprser.load import load
from sample_trees import function, row

DAY = param("day", date)
LEAST = param("least", int, min=1, max=100)


def reader(parameter):
    return exprser.serialize(lambda: parameter.value)


@pytest.mark.parametrize(
    ("kind", "value", "text"),
    [
        (bool, False, "False"),
        (int, -(2**70), "-1180591620717411303424"),
        (float, 0.1, "0.1"),
        (Decimal, Decimal("1.50"), "1.50"),
        (str, " [a,b] = é", " [a,b] = é"),
        (date, date(2030, 1, 31), "2030-01-31"),
        (datetime, datetime(2030, 1, 31, 9, tzinfo=UTC), "2030-01-31T09:00Z"),
        (list[int], [1, 2], "1, 2"),
        (list[str], [], ""),
        (list[str], ["a,b", "007"], '["a,b", "007"]'),
        (list[bool], [True], "[true]"),
        (list[Decimal], [Decimal("0.10")], "[0.10]"),
        (list[date], [date(2030, 1, 31)], "2030-01-31"),
    ],
)
def test_a_value_arrives_exactly_whether_given_as_itself_or_as_text(kind, value, text):
    payload = reader(param("p", kind))
    assert repr(exprser.deserialize(payload, params={"p": value})()) == repr(value)
    for spelling in (text, parameters.to_text(value)):
        parsed = parameters.from_text(parameters.declared(load(payload)), {"p": spelling})
        assert repr(parsed) == repr({"p": value})


def test_one_payload_gives_each_binding_its_own_answer():
    @exprser.helper
    def is_due(row):
        if row["qty"] < LEAST.value:
            return False
        return row["day"] == DAY.value.isoformat()

    payload = exprser.serialize(lambda rows: [f"{DAY.value:%d}" for row in rows if is_due(row)])
    rows = [{"day": "2030-01-01", "qty": 2}, {"day": "2030-01-02", "qty": 1}]
    loaded = [
        exprser.deserialize(payload, params={"day": date(2030, 1, day), "least": least})
        for day, least in [(1, 1), (2, 1), (2, 2)]
    ]
    assert [each(rows) for each in loaded] == [["01"], ["02"], []]
    with pytest.raises(ExprserError, match="missing-parameter"):
        exprser.deserialize(payload)


def test_the_digest_covers_the_declaration():
    bounds = [{}, {"min": 1}, {"max": 1}, {"choices": [1]}, {"choices": [1, 2]}]
    declarations = [*(param("n", int, **each) for each in bounds), param("m", int)]
    digests = {exprser.digest(reader(each)) for each in [*declarations, param("n", float)]}
    assert len(digests) == 7 and exprser.digest(reader(param("n", int))) in digests


@pytest.mark.parametrize(
    ("parameter", "value"),
    [
        *((LEAST, value) for value in (0, 101, True, 2.0, "2", None, [2])),
        (DAY, datetime(2030, 1, 1)),
        (param("p", float), 1),
        (param("p", float, min=0), float("nan")),
        (param("p", Decimal, max=1), Decimal("sNaN")),
        (param("p", str), type("Text", (str,), {})("a")),
        (param("p", str), "a" * (2 << 20)),
        (param("p", str, max_length=2), "abc"),
        (param("p", str, choices={"a", "b"}), "c"),
        (param("p", datetime, min=datetime(2020, 1, 1)), datetime(2030, 1, 1, tzinfo=UTC)),
        *((param("p", list[int], max=5, max_length=2), v) for v in [(1,), [6], ["1"], [1, 1, 1]]),
    ],
    ids=lambda each: repr(each)[:30],
)
def test_a_value_of_another_type_or_out_of_bounds_is_refused(parameter, value):
    with pytest.raises(ExprserError, match="bad-parameter-value"):
        exprser.deserialize(reader(parameter), params={parameter.declaration.name: value})


def test_a_value_for_no_parameter_is_refused():
    for payload in (reader(LEAST), exprser.serialize("lambda: 1")):
        with pytest.raises(ExprserError, match="unknown-parameter"):
            exprser.deserialize(payload, params={"least": 1, "lest": 1})


def test_a_bound_list_is_the_function_s_own():
    given = ["a"]
    shipped = exprser.deserialize(reader(param("p", list[str])), params={"p": given})
    given.append("b")
    assert shipped() == ["a"]


@pytest.mark.parametrize(
    ("name", "kind", "bounds"),
    [
        ("a b", int, {}),
        *(("p", kind, {}) for kind in (list, dict, bytes, "int", list[list[int]], int | None)),
        ("p", int, {"min": 2, "max": 1}),
        ("p", int, {"min": 0.5}),
        ("p", int, {"max_length": 1}),
        ("p", str, {"choices": []}),
        ("p", str, {"choices": "ab"}),
        ("p", float, {"max": float("nan")}),
    ],
)
def test_a_bad_declaration_is_refused(name, kind, bounds):
    with pytest.raises(CaptureError, match="bad-parameter"):
        param(name, kind, **bounds)


def test_a_name_has_one_declaration():
    other = param("least", int)
    with pytest.raises(CaptureError, match="two ways"):
        exprser.serialize(lambda: LEAST.value + other.value)
    honest = wire.unseal(wire.encode(function(row(LEAST.declaration, tree.Param("leapt", "int")))))
    with pytest.raises(PayloadError, match="two ways"):
        load(honest._replace(body=honest.body.replace(b"leapt", b"least")).seal())


@pytest.mark.parametrize(
    "text",
    ["P", "P.declaration", "re.search(P.value, s)", "P.value.format(s)", "P.value(s)", "[P][0]"],
)
def test_a_parameter_is_only_data(text):
    with pytest.raises(CaptureError):
        exprser.serialize(f"lambda s: {text}", names={"P": param("p", str)})


def test_a_parameter_has_no_value_outside_shipped_code():
    with pytest.raises(ExprserError, match="unbound-parameter"):
        (lambda: LEAST.value)()
    assert pickle.loads(pickle.dumps(LEAST)).declaration == LEAST.declaration
