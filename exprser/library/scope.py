"""What a lambda's text can name.

Text may come from a stranger, so it reaches the table's entries, its classes and a few constants,
and no other attribute of any module or class.
"""

from __future__ import annotations

import builtins
from collections.abc import Iterator, Mapping
from importlib import import_module
from types import ModuleType
from typing import Any

from . import index
from .table import identify
from .types import ERROR_TYPES, PLAIN_TYPES, type_name

_MODULES = {
    *index.MODULES,
    *(name.rpartition(".")[0] for name in PLAIN_TYPES | ERROR_TYPES if "." in name),
    *index.GROUPS[1:],
    "exprser",
}
_FORMS = ("isinstance", "type", "exprser.attempt", "exprser.disclose")


def _listed(name: str) -> bool:
    if name in PLAIN_TYPES or name in ERROR_TYPES or name in _FORMS:
        return True
    topic = index.topic_of(name)
    return topic is not None and (name in topic or name in topic.exposed)


class _Scope(Mapping[str, Any]):
    def __getitem__(self, name: str) -> Any:
        if name == "attempt":
            return import_module("exprser").attempt
        if "." not in name:
            if name in _MODULES:
                return import_module(name)
            if _listed(name):
                return getattr(builtins, name)
        raise KeyError(name)

    def __iter__(self) -> Iterator[str]:
        yield "attempt"
        yield from sorted(name for name in _MODULES if "." not in name)
        yield from filter(_listed, vars(builtins))

    def __len__(self) -> int:
        return sum(1 for _ in self)


def text_scope() -> Mapping[str, Any]:
    """The bare names that text sees. Read attributes of its modules and classes with `member`."""
    return _Scope()


def member(holder: object, name: str) -> Any:
    """`holder.name` for a module or class, if text may reach it; otherwise AttributeError."""
    if isinstance(holder, ModuleType):
        path = holder.__name__
    else:
        found = identify(holder)
        path = found.name if found else type_name(holder) or "?"
    dotted = f"{path}.{name}"
    if dotted in _MODULES:
        return import_module(dotted)
    if "." in name or not _listed(dotted):
        raise AttributeError(f"{dotted} is not in the library")
    return getattr(holder, name)
