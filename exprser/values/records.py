"""Records: namedtuples, plain dataclasses, PySpark Rows and enum members, without their classes.

A class cannot travel, so a record type is reduced to its kind, name and fields, and the loader
makes a stand-in that compares, hashes and prints as the original does. Stand-ins are made with
`type()`: no text from a payload is ever run. A class that does more than hold fields is no record.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache
from keyword import iskeyword
from operator import eq, itemgetter
from types import FunctionType, MemberDescriptorType
from typing import Any, ClassVar, Self

from ..errors import PayloadError
from ..tree import RecordType
from . import enums

MAX_FIELDS = 4096
MAX_NAME = 255

# Hooks for copying, typing and help, which no shipped code can reach.
_INERT = frozenset(
    f"__{name}__"
    for name in (
        *("annotate", "annotate_func", "class_getitem", "init_subclass", "dict", "weakref"),
        *("getnewargs", "getstate", "setstate", "reduce", "replace", "doc"),
    )
)
_NAMEDTUPLE_DATA = ("_fields", "_field_defaults")
_noted: ContextVar[dict[RecordType, type] | None] = ContextVar("noted", default=None)


def is_name(text: str) -> bool:
    """Whether Python would read `text` as this very identifier."""
    if not text.isidentifier() or iskeyword(text) or len(text) > MAX_NAME or text == "__debug__":
        return False
    if text.isascii():
        return True
    from unicodedata import is_normalized

    return is_normalized("NFKC", text)


def is_qualified_name(text: str) -> bool:
    """Whether `text` could be a `__qualname__`."""
    parts = text.split(".")
    return len(text) <= 4 * MAX_NAME and all(is_name(p) or p == "<locals>" for p in parts)


def well_formed(record: RecordType) -> bool:
    """Whether a stand-in can be made for `record`, which may be untrusted."""
    kind, name, fields = record
    if len(fields) > MAX_FIELDS or any(type(text) is not str for text in (kind, name, *fields)):
        return False
    if kind == "row":
        return name == "Row"
    if kind in enums.BASES:
        return is_name(name) and fields == enums.FIELDS
    if len(set(fields)) < len(fields) or not all(map(is_name, fields)):
        return False
    if kind == "namedtuple":
        return is_name(name) and all(f[0] != "_" or f == f"_{i}" for i, f in enumerate(fields))
    plain = not any(field.startswith("__") for field in fields)
    return kind in ("dataclass", "frozen") and plain and is_qualified_name(name)


def can_be_built(record: RecordType) -> bool:
    """Whether code may construct it. An enum's members are fixed, and fields are keywords."""
    if not well_formed(record) or record.kind in enums.BASES:
        return False
    return len(set(record.fields)) == len(record.fields) and all(map(is_name, record.fields))


def record_type(cls: type) -> RecordType | None:
    """What `cls` is reduced to, if its stand-in would behave as it does."""
    found = _reduce(cls)
    if isinstance(found, str):
        return None
    if (noted := _noted.get()) is not None and not issubclass(cls, _StandIn):
        noted.setdefault(found, cls)
    return found


@contextmanager
def noting_classes(noted: dict[RecordType, type]) -> Iterator[None]:
    """Adds to `noted` each class that is reduced to a record type within the block."""
    token = _noted.set(noted)
    try:
        yield
    finally:
        _noted.reset(token)


def refusal(cls: type) -> str:
    """Why a namedtuple or dataclass is no record; empty for records and for other classes."""
    found = _reduce(cls)
    return found if isinstance(found, str) else ""


def record_type_of(value: object) -> RecordType | None:
    """As `record_type`, for a value: each PySpark Row has its own fields."""
    cls = type(value)
    if is_spark_row(cls):
        fields = declared_fields(value)
        return None if fields is None else RecordType("row", "Row", fields)
    return record_type(cls)


def declared_fields(value: object) -> tuple[str, ...] | None:
    """The fields of any namedtuple, dataclass or Row, whatever else its class does."""
    cls: type = type(value)
    if is_spark_row(cls):
        fields = vars(value).get("__fields__")
        return None if fields is None else tuple(fields)
    return class_fields(cls)


def field_values(value: Any) -> tuple[Any, ...]:
    """The values of `declared_fields(value)`, in order."""
    if isinstance(value, tuple):
        return tuple(value)
    return tuple([getattr(value, name) for name in declared_fields(value) or ()])


def make_record(record: RecordType, values: tuple[Any, ...] | list[Any]) -> Any:
    return record_class(record)(*values)


@lru_cache(maxsize=1024)
def record_class(record: RecordType) -> type:
    """The stand-in for `record`. It takes each field by position or by name."""
    if not well_formed(record):
        raise PayloadError("bad-record-type", "a record type has an invalid kind, name or field")
    kind, name, fields = record
    members: dict[str, Any] = {"__record__": record, "__qualname__": name, "__slots__": ()}
    if kind in enums.BASES:
        return type(name, (*enums.BASES[kind], _StandIn), {"__record__": record})
    base: type = _Row
    if kind == "namedtuple":
        base = _NamedTuple
        members |= {field: property(itemgetter(i)) for i, field in enumerate(fields)}
        members |= {"_fields": fields, "__match_args__": fields}
    elif kind != "row":
        base = _Frozen if kind == "frozen" else _Dataclass
        members |= {"__slots__": fields, "__match_args__": fields}
    return type(name.rpartition(".")[2], (base,), members)


def is_spark_row(cls: type) -> bool:
    return cls.__name__ == "Row" and cls.__module__ == "pyspark.sql.types"


@lru_cache(maxsize=1024)
def class_fields(cls: Any) -> tuple[str, ...] | None:
    if issubclass(cls, _StandIn):
        return cls.__record__.fields  # type: ignore[no-any-return,unused-ignore]
    if enums.is_enum(cls):
        return enums.FIELDS
    if issubclass(cls, tuple):
        fields = getattr(cls, "_fields", None)
        return fields if type(fields) is tuple else None
    if hasattr(cls, "__dataclass_fields__"):
        import dataclasses

        return tuple(field.name for field in dataclasses.fields(cls))
    return None


@lru_cache(maxsize=1024)
def _reduce(cls: Any) -> RecordType | str:
    if issubclass(cls, _StandIn):
        return cls.__record__  # type: ignore[no-any-return,unused-ignore]
    fields = class_fields(cls)
    if fields is None:
        return ""
    if enums.is_enum(cls):
        return enums.reduce(cls)
    if issubclass(cls, tuple):
        record = RecordType("namedtuple", cls.__name__, fields)
    else:
        if option := _unusual_option(cls):
            return f"it uses {option}"
        kind = "frozen" if cls.__dataclass_params__.frozen else "dataclass"
        record = RecordType(kind, cls.__qualname__, fields)
    for base in cls.__mro__:
        if base not in (object, tuple):
            for name, member in vars(base).items():
                if _adds_behaviour(name, member, fields):
                    return f"it defines {name}"
    return record if well_formed(record) else "its name or a field's is not a plain identifier"


def _unusual_option(cls: Any) -> str:
    import dataclasses

    usual = {"init": True, "repr": True, "eq": True, "order": False, "unsafe_hash": False}
    for option, value in usual.items():
        if getattr(cls.__dataclass_params__, option) != value:
            return f"{option}={not value}"
    fields = dataclasses.fields(cls)
    for field in fields:
        if (
            not (field.init and field.repr and field.compare)
            or field.kw_only
            or field.hash is False
        ):
            return f"options on the field {field.name}"
    return "an InitVar or a ClassVar" if len(fields) < len(cls.__dataclass_fields__) else ""


def _adds_behaviour(name: str, member: Any, fields: tuple[str, ...]) -> bool:
    """Whether shipped code could tell a class with this member from its stand-in."""
    is_descriptor = hasattr(type(member), "__get__")
    if name in fields:
        getter = type(member) is MemberDescriptorType or type(member).__name__ == "_tuplegetter"
        return is_descriptor and not getter
    if not name.startswith("__"):
        # Shipped code calls no method of a record but a tuple's.
        is_method = isinstance(member, FunctionType | classmethod | staticmethod)
        return name not in _NAMEDTUPLE_DATA and (hasattr(tuple, name) or not is_method)
    if name in _INERT or not (is_descriptor or callable(member)):
        return False
    code = getattr(getattr(member, "__wrapped__", member), "__code__", None)
    return code is None or not (
        code.co_qualname.startswith(("__create_fn__.", "namedtuple."))
        or "_tuple_new" in code.co_names
    )


def _arrange(record: RecordType, args: tuple[Any, ...], named: dict[str, Any]) -> tuple[Any, ...]:
    if named or len(args) != len(record.fields):
        rest = record.fields[len(args) :]
        if len(args) > len(record.fields) or named.keys() != set(rest):
            raise TypeError(f"{record.name}() takes exactly: {', '.join(record.fields)}")
        return (*args, *[named[field] for field in rest])
    return args


class _StandIn:
    __slots__ = ()
    __record__: ClassVar[RecordType]

    def __repr__(self) -> str:
        items = zip(self.__record__.fields, field_values(self), strict=True)
        return f"{self.__record__.name}({', '.join([f'{k}={v!r}' for k, v in items])})"

    def __reduce__(self) -> tuple[Any, ...]:
        return make_record, (self.__record__, field_values(self))


class _Tuple(_StandIn, tuple[Any, ...]):
    __slots__ = ()

    def __new__(cls, /, *args: Any, **named: Any) -> Self:
        return tuple.__new__(cls, _arrange(cls.__record__, args, named))


class _NamedTuple(_Tuple):
    __slots__ = ()

    def _asdict(self) -> dict[str, Any]:
        return dict(zip(self.__record__.fields, self, strict=True))

    def _replace(self, /, **changes: Any) -> Self:
        return type(self)(**self._asdict() | changes)


class _Row(_Tuple):
    __slots__ = ()

    def asDict(self, recursive: bool = False) -> dict[str, Any]:
        items = map(_without_rows, self) if recursive else self
        return dict(zip(self.__record__.fields, items, strict=True))

    def __contains__(self, name: object) -> bool:
        return name in self.__record__.fields

    def __getitem__(self, key: Any) -> Any:
        if not isinstance(key, int | slice):
            key = self.__record__.fields.index(key)
        return tuple.__getitem__(self, key)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or name not in self:
            raise AttributeError(name)
        return self[name]


def _without_rows(value: Any) -> Any:
    if isinstance(value, list):
        return [_without_rows(item) for item in value]
    if isinstance(value, dict):
        return {key: _without_rows(item) for key, item in value.items()}
    return value.asDict(True) if isinstance(value, _Row) else value


class _Dataclass(_StandIn):
    __slots__ = ()

    def __init__(self, /, *args: Any, **named: Any) -> None:
        record = self.__record__
        for field, value in zip(record.fields, _arrange(record, args, named), strict=True):
            object.__setattr__(self, field, value)

    def __eq__(self, other: object) -> bool:
        # Not by class, so that a stand-in equals an instance of the class that it stands for.
        if record_type(type(other)) != self.__record__:
            return NotImplemented
        if sys.version_info >= (3, 13):
            # From here on dataclasses compare field by field, which shows in NaNs.
            return self is other or all(map(eq, field_values(self), field_values(other)))
        return field_values(self) == field_values(other)


class _Frozen(_Dataclass):
    __slots__ = ()

    def __hash__(self) -> int:
        return hash(field_values(self))

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"cannot assign to field {name!r}")
