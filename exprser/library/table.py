"""Look-ups in the table: by name, by object, and by a receiver's type."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from functools import lru_cache
from types import BuiltinFunctionType, FunctionType, MethodDescriptorType, MethodType

from . import index
from .declare import identity
from .entry import Entry, Param, Reads

_CALLABLES = (BuiltinFunctionType, FunctionType, MethodDescriptorType, MethodType, type)
_identified: dict[Hashable, Entry] = {}


def entry(name: str) -> Entry | None:
    """The entry with this wire name."""
    topic = index.topic_of(name)
    return topic[name] if topic is not None and name in topic else None


def entries() -> Iterator[Entry]:
    """The whole table. This imports every module that it covers."""
    return (topic[name] for topic in index.topics() for name in topic)


@lru_cache(1024)
def methods(name: str) -> tuple[Entry, ...]:
    """Every owner's method of this name, the likeliest first."""
    return tuple(found for topic in index.topics_with_method(name) for found in topic.methods(name))


def method_for(cls: type, name: str) -> Entry | None:
    """The entry that `value.name(...)` runs for a value of exactly this class."""
    candidates = methods(name)
    for found in candidates:
        fits = found.accepts(cls) if found.accepts else found.owner is cls
        if fits:
            return found
    # The class's own dictionaries are read, so that no descriptor or metaclass hook runs.
    attribute = next((vars(base)[name] for base in cls.__mro__ if name in vars(base)), None)
    for base in cls.__mro__:
        for found in candidates:
            if found.owner is base and found.original is attribute:
                return found
    return None


def identify(obj: object) -> Entry | None:
    """The entry for this very function, class or unbound method."""
    if not isinstance(obj, _CALLABLES) and type(obj).__name__ != "_lru_cache_wrapper":
        return None
    key = identity(obj)
    if key not in _identified:
        for topic in index.topics(imported_only=True):
            if found := topic.identify(key):
                _identified[key] = found
                break
    return _identified.get(key)


def bind(
    entry: Entry, n_positional: int, keyword_names: Sequence[str] = (), starred: bool = False
) -> tuple[Param, ...] | None:
    """The parameter of each argument, positional ones first; None if the call does not fit.

    A method's receiver counts as the first positional argument, and each `*x` counts as one. The
    empty name is `**x`, which fits only an entry that treats all keywords alike.
    """
    slots = [param for param in entry.params if param.positional]
    if starred:
        bound = _bind_starred(slots, n_positional, entry.owner is not None)
    elif n_positional <= len(slots) or (slots and slots[-1].variadic):
        bound = [slots[min(at, len(slots) - 1)] for at in range(n_positional)]
    else:
        bound = None
    named = [*filter(None, keyword_names)]
    if bound is None or len(set(named)) < len(named):
        return None
    if "" in keyword_names and not all(p.variadic for p in entry.params if p.keyword):
        return None
    taken = set() if starred else {param.name for param in bound}
    for name in keyword_names:
        fitting = (p for p in entry.params if p.keyword and (p.variadic or p.name == name))
        param = next(fitting, None)
        if param is None or (param.name in taken and not param.variadic):
            return None
        taken.add(param.name)
        bound.append(param)
    needed = (p for p in entry.params if p.required and not (starred and p.positional))
    return tuple(bound) if all(param.name in taken for param in needed) else None


def _bind_starred(slots: list[Param], count: int, is_method: bool) -> list[Param] | None:
    """Any argument may land in any later slot, so it is read as the most demanding of them."""
    if not slots or any(param.callback for param in slots[1 + is_method :]):
        return None
    bound = []
    for at in range(count):
        later = slots[min(at, len(slots) - 1) :]
        same = later[0].callback or all(param.reads is later[0].reads for param in later)
        bound.append(later[0] if same else later[0]._replace(reads=Reads.DEEP))
    return bound
