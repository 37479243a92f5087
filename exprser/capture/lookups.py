"""Reading live objects without running their owners' code.

A read is made once, at capture, in place of every time the function runs. That is the same thing
only if it computes nothing and changes nothing, so any other read is refused.
"""

from __future__ import annotations

import os
import types
from collections import Counter, namedtuple
from functools import cached_property
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

from .. import library
from ..errors import CaptureError
from ..marks import host_name, is_helper
from ..values.records import declared_fields


class Missing:
    """The result of a lookup that finds nothing."""


class Unknown:
    """What a static resolver gives for a value that only running the program would tell."""


class Computed(NamedTuple):
    """The result of reading a property, whose getter is then shipped as a helper."""

    getter: Any


MISSING = Missing()
UNKNOWN = Unknown()
SEQUENCES = frozenset({list, tuple, str, bytes, range})

_STORED = frozenset(
    {
        FunctionType,
        staticmethod,
        classmethod,
        types.ClassMethodDescriptorType,
        types.GetSetDescriptorType,
        types.MemberDescriptorType,
        types.MethodDescriptorType,
        types.WrapperDescriptorType,
        type(vars(namedtuple("_", "field"))["field"]),
    }
)
_MAPPING_MODULES = frozenset({"os", "collections", "collections.abc", "configparser"})
_BROADCAST = ("Broadcast", "value")
_STANDARD = os.path.dirname(os.__file__) + os.sep


def variable(function: Any, name: str) -> Any:
    value = function.__globals__.get(name, MISSING)
    return function.__builtins__.get(name, MISSING) if value is MISSING else value


def cell(function: Any, index: int) -> Any:
    try:
        return function.__closure__[index].cell_contents
    except ValueError:
        return MISSING


def given(names: Any, name: str) -> Any:
    """A name as a lambda's text sees it."""
    return names[name] if name in names else library.text_scope().get(name, MISSING)


def resolved(definition: Any, name: str) -> Any:
    try:
        return definition.resolve(name)
    except NameError:
        return MISSING


def behaviour(function: FunctionType, _: None) -> tuple[Any, ...]:
    """All that lowering asks of a function, its free names aside."""
    marks = (is_helper(function), host_name(function)) if function.__dict__ else None
    return function.__code__, not (function.__defaults__ or function.__kwdefaults__), marks


def attribute(owner: Any, name: str) -> Any:
    kind: Any = type(owner)
    if kind is ModuleType:
        return getattr(owner, name, MISSING)
    if type(kind.__getattribute__) is FunctionType:
        raise computed(kind, "__getattribute__")
    found = inherited(kind, name)
    if found is MISSING and isinstance(owner, type):
        found = inherited(owner, name)
        if isinstance(found, property | cached_property):
            return found
    if type(found) not in _STORED and hasattr(type(found), "__get__"):
        return _described(owner, name, found)
    try:
        return kind.__getattribute__(owner, name)
    except AttributeError:
        hook = inherited(kind, "__getattr__")
    if hook is dict.get or hook is dict.__getitem__:
        return hook(owner, name) if hook is dict.get or name in owner else MISSING
    if hook is MISSING or kind.__module__ == "enum" or declared_fields(owner) is not None:
        return getattr(owner, name, MISSING)
    raise computed(kind, "__getattr__")


def member(holder: object, name: str) -> Any:
    """An attribute of a standard module or class, as far as text may reach it."""
    try:
        return library.member(holder, name)
    except AttributeError:
        return MISSING


def field(value: object, name: str) -> Any:
    return getattr(value, name) if name in library.fields(type(value)) else MISSING


def inherited(kind: type, name: str) -> Any:
    for base in kind.__mro__:
        if name in base.__dict__:
            return base.__dict__[name]
    return MISSING


def _described(owner: Any, name: str, descriptor: Any) -> Any:
    kind = type(owner)
    if (
        type(descriptor).__module__ == "enum"
        or name in library.fields(kind)
        or (kind.__module__.startswith("pyspark.") and (kind.__name__, name) == _BROADCAST)
    ):
        return getattr(owner, name)
    if type(descriptor) is property and descriptor.fget:
        return Computed(descriptor.fget)
    if type(descriptor) is cached_property:
        return vars(owner).get(name, Computed(descriptor.func))
    raise computed(type(descriptor), "__get__")


def is_mapping(kind: type, method: str) -> bool:
    """Whether `method` of this type only looks in a table."""
    if kind is dict or kind is types.MappingProxyType:
        return True
    if method == "get" and kind.__module__ == "configparser":
        # A parser's `get` takes a section and an option; a section's is a mapping's.
        return kind.__name__ == "SectionProxy"
    if not hasattr(kind, "keys"):
        return False
    return all(
        found is vars(dict)[name] or getattr(found, "__module__", None) in _MAPPING_MODULES
        for name in ({method} if issubclass(kind, dict) else {method, "__getitem__"})
        for found in [inherited(kind, name)]
    )


def is_sequence(kind: type) -> bool:
    return kind in SEQUENCES or inherited(kind, "__getitem__") is tuple.__getitem__


def entry(mapping: Any, key: Any) -> Any:
    """What a mapping that is not a dict holds."""
    return mapping[key] if key in mapping else MISSING  # noqa: SIM401


def stored(mapping: Any, key: Any) -> Any:
    """What `get` finds in a dict, whose subclass may have its own idea of `[]`."""
    return dict.get(mapping, key, MISSING)


def item(mapping: Any, key: Any) -> Any:
    """What `[]` finds."""
    value = stored(mapping, key) if isinstance(mapping, dict) else entry(mapping, key)
    hook = getattr(type(mapping), "__missing__", None) if value is MISSING else None
    if hook is None or getattr(mapping, "default_factory", MISSING) is None:
        return value
    if hook is vars(Counter)["__missing__"]:
        return 0
    if type(mapping).__name__ == "ChainMap":
        return value
    raise computed(type(mapping), "__missing__")


def element(sequence: Any, index: int) -> Any:
    return sequence[index] if -len(sequence) <= index < len(sequence) else MISSING


def section(sequence: Any, bounds: tuple[Any, ...]) -> Any:
    return sequence[slice(*bounds)]


def is_environment(value: object) -> bool:
    """Whether `value` is `os.environ`, or a copy of it."""
    if type(value) is type(os.environ):
        return True
    return type(value) is dict and "PATH" in value and os.environ.keys() <= value.keys()


def is_shippable(function: object) -> bool:
    """Whether it is Python code of the user's. The standard library's differs by version."""
    if type(function) is not FunctionType:
        return False
    code = function.__code__
    file = code.co_filename
    standard = file.startswith("<frozen ") or (
        file.startswith(_STANDARD) and "-packages" not in file[len(_STANDARD) :]
    )
    return not standard or code.co_name == "<lambda>"


def computed(kind: type, hook: str) -> CaptureError:
    return CaptureError(
        "computed-lookup",
        f"this lookup runs {kind.__name__}.{hook}, so its result cannot be frozen",
        "read the value into a variable before the function, and use that",
    )
