"""Stand-ins for the values whose `repr` would show their address in memory.

Iterators, hash objects and a defaultdict's factory are not plain data, but shipped code can still
print one, or cause an error that quotes one. A stand-in behaves as the original does, and prints
as the original would without the address.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from itertools import compress, repeat
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    _Compress = compress[Any]
    _Partial = partial[Any]
else:
    _Compress, _Partial = compress, partial

_ALWAYS = repeat(True)


class OpaqueIterator(_Compress):
    """Gives another iterator's items. As a `compress` that selects all, it does so in C."""

    __slots__ = ()

    def __repr__(self) -> str:
        return f"<{type(self).__name__} object>"


@lru_cache(128)
def _iterator_class(name: str) -> Callable[..., OpaqueIterator]:
    """Python's errors name a value's class, so each stand-in has its original's name."""
    return type(name, (OpaqueIterator,), {"__slots__": ()})


def opaque_groups(groups: Iterator[tuple[Any, Any]]) -> Iterator[tuple[Any, Any]]:
    """What `groupby` gives, with a stand-in for each group."""
    cls = _iterator_class("_grouper")
    return ((key, cls(group, _ALWAYS)) for key, group in groups)


def opaque_iterator(items: Iterator[Any], original: object) -> Iterator[Any]:
    return _iterator_class(type(original).__name__)(items, _ALWAYS)


class OpaqueHash:
    __slots__ = ("_hash",)

    def __init__(self, original: Any) -> None:
        self._hash = original

    def digest(self) -> bytes:
        return bytes(self._hash.digest())

    def hexdigest(self) -> str:
        return str(self._hash.hexdigest())

    def __repr__(self) -> str:
        return f"<{self._hash.name} HASH object>"


class OpaqueFactory(_Partial):
    __slots__ = ()

    def __repr__(self) -> str:
        return "<function <lambda>>"
