"""Enum members, which travel as records with the fields `name` and `value`.

A record's kind says what its enum is mixed with, which decides how a member compares and prints.
"""

from __future__ import annotations

import enum
from types import FunctionType
from typing import Any, ClassVar, Self

from ..tree import RecordType

FIELDS = ("name", "value")
_HOOKS = ("_missing_", "name", "value")


def reduce(cls: Any) -> RecordType | str:
    """The record type of an enum's members, or why a stand-in would not behave as they do."""
    if issubclass(cls, enum.Flag):
        return "flags combine into members that it does not list"
    mixin = cls._member_type_
    if mixin not in (object, int, str):
        return f"it is mixed with {mixin.__name__}"
    for base in cls.__mro__:
        if base.__module__ in ("enum", "builtins"):
            continue
        for name, member in vars(base).items():
            is_code = isinstance(member, FunctionType | classmethod | property)
            own = getattr(getattr(member, "__func__", member), "__module__", None) != "enum"
            if is_code and own and (name in _HOOKS or name[:2] == "__" or hasattr(mixin, name)):
                return f"it defines {name}"
    if issubclass(cls, enum.IntEnum | enum.StrEnum):
        return RecordType("IntEnum" if mixin is int else "StrEnum", cls.__name__, FIELDS)
    return RecordType("Enum" if mixin is object else f"{mixin.__name__} Enum", cls.__name__, FIELDS)


class Member:
    """What the stand-ins for all kinds of member share."""

    __record__: ClassVar[RecordType]
    name: str
    value: Any

    def __new__(cls, name: str, value: Any) -> Self:
        mixin: Any = next((base for base in (int, str) if issubclass(cls, base)), None)
        if type(name) is not str or (mixin and type(value) is not mixin):
            raise ValueError("an enum member's name or value has the wrong type")
        member: Self = mixin.__new__(cls, value) if mixin else object.__new__(cls)
        member.name, member.value = name, value
        return member

    def __repr__(self) -> str:
        return f"<{self.__record__.name}.{self.name}: {self.value!r}>"

    def __str__(self) -> str:
        is_plain = self.__record__.kind in ("IntEnum", "StrEnum")
        return str(self.value) if is_plain else f"{self.__record__.name}.{self.name}"

    def __format__(self, spec: str) -> str:
        return format(self.value if self.__record__.kind == "IntEnum" else str(self), spec)


class _Unmixed(Member):
    def __eq__(self, other: Any) -> bool:
        # Not by identity, so that a stand-in equals the member that it stands for.
        if not isinstance(other, enum.Enum | Member):
            return NotImplemented
        return (type(other).__name__, other.name) == (self.__record__.name, self.name)

    def __hash__(self) -> int:
        return hash(self.name)


BASES: dict[str, tuple[type, ...]] = {
    "Enum": (_Unmixed,),
    "IntEnum": (Member, int),
    "int Enum": (Member, int),
    "StrEnum": (Member, str),
    "str Enum": (Member, str),
}
"""The base classes of a stand-in, by kind."""


def is_enum(cls: type) -> bool:
    """Whether `cls` is an enum, or stands in for one."""
    return issubclass(cls, enum.Enum | Member)
