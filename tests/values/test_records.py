import pickle
from collections import namedtuple
from dataclasses import InitVar, dataclass, field
from typing import NamedTuple

import pytest

import exprser
from exprser import CaptureError
from exprser.values import decode, encode, freeze, records

Pair = namedtuple("Pair", "x def", rename=True)


class Typed(NamedTuple):
    x: int
    y: int = 0

    def norm(self):
        return abs(self.x)


@dataclass
class Open:
    x: int
    self: int = 0


@dataclass(frozen=True, slots=True)
class Frozen:
    x: int
    y: list = field(default_factory=list)


class Outer:
    @dataclass(frozen=True)
    class Inner:
        x: int
        _y: int


CLASSES = [Pair, Typed, Open, Frozen, Outer.Inner]


@pytest.mark.parametrize("cls", CLASSES)
def test_a_stand_in_compares_prints_and_hashes_as_the_original(cls):
    original = cls(1, "a")
    copy = decode(encode(original))
    assert type(copy) is not cls
    assert copy == original and original == copy and copy != cls(2, "a")
    assert (copy == (1, "a")) == (original == (1, "a"))
    assert repr(copy) == repr(original)
    assert copy.x == 1
    assert encode(copy) == encode(original)
    assert pickle.loads(pickle.dumps(copy)) == original
    if cls is Open:
        with pytest.raises(TypeError):
            hash(copy)
    else:
        assert hash(copy) == hash(original)
        with pytest.raises(AttributeError):
            copy.x = 2


@pytest.mark.parametrize("cls", CLASSES)
def test_a_stand_in_treats_nan_as_the_original_does(cls):
    nan, stand_in = float("nan"), records.record_class(records.record_type(cls))
    assert (stand_in(nan, 0) == stand_in(nan, 0)) == (cls(nan, 0) == cls(nan, 0))


def test_a_stand_in_takes_each_field_once_by_position_or_name():
    stand_in = records.record_class(records.record_type(Open))
    assert stand_in(self=2, x=1) == stand_in(1, self=2) == Open(1, 2)
    for args, named in [((1,), {}), ((1, 2, 3), {}), ((1, 2), {"x": 1}), ((1,), {"z": 1})]:
        with pytest.raises(TypeError):
            stand_in(*args, **named)


def variant(members=(), annotation=int, **options):
    return dataclass(**options)(
        type("P", (), {"__annotations__": {"x": annotation}, **dict(members)})
    )


@pytest.mark.parametrize(
    ("cls", "why"),
    [
        (variant(order=True), "order=True"),
        (variant(eq=False), "eq=False"),
        (variant({"x": field(compare=False)}), "field x"),
        (variant(annotation=InitVar[int]), "InitVar"),
        (variant({"__post_init__": lambda self: None}), "__post_init__"),
        (variant({"__eq__": lambda self, other: True}), "__eq__"),
        (variant({"__str__": lambda self: ""}), "__str__"),
        (variant({"area": property(lambda self: 1)}), "area"),
        (type("P", (Typed,), {"__new__": lambda cls, x: Typed.__new__(cls, x)}), "__new__"),
        (type("P", (Typed,), {"count": lambda self: 1}), "count"),
        (type("P", (Typed,), {"x": property(lambda self: 1)}), "x"),
    ],
)
def test_a_class_that_would_behave_otherwise_is_refused(cls, why):
    assert records.record_type(cls) is None
    with pytest.raises(CaptureError, match=f"not a plain record: .*{why}"):
        freeze(cls(1), "p")


def read(value, name):
    return exprser.deserialize(exprser.serialize(f"lambda r: r.{name}"))(value)


def test_only_declared_fields_can_be_read():
    assert records.declared_fields(variant(order=True)(1)) == ("x",)
    assert records.declared_fields((1,)) is records.declared_fields(Open) is None
    for name in ("norm", "count", "_fields"):
        with pytest.raises(exprser.ExprserError, match="not-plain-data"):
            read(Typed(1), name)


def test_a_spark_row_keeps_its_ways():
    row = pytest.importorskip("pyspark.sql").Row
    original = row(**{"a": [row(b=1)], "count": 2, "sum(x)": 3})
    copy = freeze(original, "row")
    for use in (repr, tuple, lambda r: (r.a, r["sum(x)"], r[1:], "a" in r, 2 in r, r.asDict(True))):
        assert repr(use(copy)) == repr(use(original))
    for value in (original, copy):
        with pytest.raises(ValueError):
            value["missing"]
        with pytest.raises(exprser.ExprserError, match="not-plain-data"):
            read(value, "count")
