"""Canonical bytes for shuffle keys.

Keys that are equal in Python encode alike, and so do all NaNs, so an engine that groups by bytes
groups as a dict would. Bytes sort as their keys do wherever Python orders the keys, and otherwise
by the rank of their types. No encoding is a prefix of another, so inverting one reverses its order.

Encoding costs about a microsecond. Most keys are *native*: a dict groups them, and `sorted` orders
them, as their bytes would. `are_native` finds that out for a whole list at C speed.
"""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterable
from itertools import chain
from operator import attrgetter, eq
from typing import Any

from exprser.errors import ExprserError
from exprser.library.shapes import Shape

_END = b"\x00"
_NONE, _NUMBER, _NAN, _COMPLEX, _STR, _BYTES, _TUPLE, _LIST, _SET, _DICT = (
    bytes([rank]) for rank in range(1, 11)
)
_DATE, _NAIVE, _AWARE, _NAIVE_TIME, _AWARE_TIME, _DURATION, _RECORD, _OTHER = (
    bytes([rank]) for rank in range(11, 19)
)
_BELOW, _EXACT, _ABOVE = b"\x00", b"\x01", b"\x02"
_INVERSE = bytes(range(255, -1, -1))
_DOUBLE = struct.Struct(">d").pack
_SIMPLE = frozenset({str, int, bool, bytes, type(None)})


def encode(key: Any) -> bytes:
    """Raises `ExprserError` for a value that cannot be a key."""
    if encoder := _ENCODERS.get(type(key)):
        return encoder(key)
    for base, encoder in _ENCODERS.items():
        if isinstance(key, base):
            return encoder(key)
    return _encode_rare(key)


def encode_descending(key: Any) -> bytes:
    return encode(key).translate(_INVERSE)


def family(kind: type) -> str:
    """A name shared by all types whose values can be equal."""
    known = (x for x in kind.__mro__ if x in _ENCODERS or x.__module__ in ("datetime", "decimal"))
    base = next(known, kind)
    if base in (bool, int, float, complex) or base.__name__ == "Decimal":
        return "number"
    return "set" if base is frozenset else base.__name__


def always_native(shape: Shape) -> bool:
    """Whether `are_native` holds for any keys of this shape."""
    if shape.type is tuple and shape.parts is not None:
        return all(map(always_native, shape.parts))
    return shape.type in _SIMPLE


def are_native(keys: list[Any], depth: int = 8) -> bool:
    """Whether the keys are hashable, and `==` and `<` agree with their bytes unless `<` raises."""
    kinds = set(map(type, keys))
    for kind in kinds - _SIMPLE:
        some: list[Any] = keys if len(kinds) == 1 else [key for key in keys if type(key) is kind]
        if kind is float:
            native = all(map(eq, some, some))
        elif kind is tuple:
            native = depth > 0 and are_native(list(chain.from_iterable(some)), depth - 1)
        else:
            native = _are_native_rare(kind, some)
        if not native:
            return False
    return True


class StandIn:
    """Takes a key's place in a dict or a sort when the key is not native."""

    __slots__ = ("encoded", "key")

    def __init__(self, key: Any) -> None:
        self.key = key
        self.encoded = encode(key)

    def __hash__(self) -> int:
        return hash(self.encoded)

    def __eq__(self, other: object) -> bool:
        return self.encoded == (other.encoded if type(other) is StandIn else None)


def _text(data: bytes) -> bytes:
    return data.replace(b"\x00", b"\x00\xff") + b"\x00\x01"


def _count(n: int) -> bytes:
    return (n + (1 << 71)).to_bytes(9)


def _number(number: Any) -> bytes:
    """The nearest float. A number that is not a float adds whether it is above, and its digits."""
    try:
        nearest = float(number)
    except OverflowError:
        nearest = float("inf") if number > 0 else float("-inf")
    if nearest != nearest:
        return _NAN
    if nearest < 0:
        head = _NUMBER + _DOUBLE(nearest).translate(_INVERSE)
    else:
        head = _NUMBER + _DOUBLE(-abs(nearest))
    if nearest == number:
        return head + _EXACT
    from decimal import Decimal

    exact = Decimal(number)
    digits = bytes(exact.as_tuple().digits).rstrip(b"\x00")
    tail = _count(exact.adjusted()) + _text(digits)
    side = _BELOW if exact < Decimal.from_float(nearest) else _ABOVE
    return head + side + (tail.translate(_INVERSE) if number < 0 else tail)


def _complex(number: complex) -> bytes:
    if number != number:
        return _NAN
    real = _number(number.real)
    return _COMPLEX + real + _number(number.imag) if number.imag else real


def _sequence(rank: bytes, items: Iterable[Any]) -> bytes:
    return rank + b"".join(map(encode, items)) + _END


def _unordered(rank: bytes, items: Any) -> bytes:
    """Smaller first, so that a set comes before its supersets."""
    return rank + _count(len(items)) + b"".join(sorted(map(encode, items)))


_ENCODERS: dict[type, Callable[[Any], bytes]] = {
    str: lambda key: _STR + _text(key.encode("utf-8", "surrogatepass")),
    int: _number,
    bool: _number,
    float: _number,
    tuple: lambda key: _sequence(_TUPLE, key),
    type(None): lambda key: _NONE,
    bytes: lambda key: _BYTES + _text(key),
    list: lambda key: _sequence(_LIST, key),
    frozenset: lambda key: _unordered(_SET, key),
    set: lambda key: _unordered(_SET, key),
    dict: lambda key: _unordered(_DICT, key.items()),
    complex: _complex,
}


def _encode_rare(key: Any) -> bytes:
    from datetime import date, datetime, time, timedelta
    from decimal import Decimal

    from exprser import values
    from exprser.values import records

    if isinstance(key, Decimal):
        return _NAN if key.is_nan() else _number(key)
    tick = timedelta(microseconds=1)
    if isinstance(key, datetime | time):
        dated, offset = isinstance(key, datetime), key.utcoffset()
        days = key.toordinal() if isinstance(key, datetime) else 0
        clock = timedelta(days, key.second, key.microsecond, 0, key.minute, key.hour)
        if offset is None:
            return (_NAIVE if dated else _NAIVE_TIME) + _count(clock // tick)
        return (_AWARE if dated else _AWARE_TIME) + _count((clock - offset) // tick)
    if isinstance(key, date):
        return _DATE + _count(key.toordinal())
    if isinstance(key, timedelta):
        return _DURATION + _count(key // tick)
    name = type(key).__name__
    if (fields := records.declared_fields(key)) is not None:
        return _sequence(_RECORD, [name, *(getattr(key, field) for field in fields)])
    if type(key).__module__ == "ipaddress":
        network = getattr(key, "network", key)
        parts = (getattr(network, "network_address", 0), getattr(network, "netmask", 0))
        return _sequence(_OTHER, [name, *map(int, parts), 0 if "Network" in name else int(key)])
    try:
        return _sequence(_OTHER, [name, values.encode(key)])
    except ExprserError:
        raise ExprserError(
            "bad-key",
            f"a value of type {name} cannot be a key",
            "use plain data, such as a string, a number or a tuple",
        ) from None


def _are_native_rare(kind: type, keys: list[Any]) -> bool:
    name = f"{kind.__module__}.{kind.__name__}"
    if name == "datetime.datetime":
        # Two times in one named zone compare by the wall clock, which repeats an hour each year.
        zones = set(map(type, map(attrgetter("tzinfo"), keys)))
        return all(zone.__name__ in ("NoneType", "timezone") for zone in zones)
    if name == "decimal.Decimal":
        return not any(map(kind.is_nan, keys))  # type: ignore[attr-defined]
    return name in ("datetime.date", "datetime.timedelta")
