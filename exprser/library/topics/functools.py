"""functools: `reduce`, and `cmp_to_key`, which capture turns into one call for each key."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..costs import EACH
from ..declare import Topic
from ..entry import Callback, Cost, Feed, Passes, Trait, Use
from ..shapes import ANY

TOPIC = Topic()

TOPIC.function(
    "functools.reduce(function:call, iterable:spine, /, initial:peek=)",
    ANY,
    EACH,
    "functools.reduce(lambda a, b: a * b, [2, 3, 4])",
    24,
    calls=Callback(("iterable",), Feed.FOLD, Use.EMIT, 2),
    traits=Trait.STREAMS,
    iterates=("iterable",),
    passes=Passes.AGGREGATES,
)


def _code(function: object) -> object:
    return getattr(function, "__code__", function)


class _Key:
    """What `cmp_to_key(compare)(value)` gives. Unlike Python's, it cannot be called."""

    __slots__ = ("_compare", "_value")

    def __init__(self, compare: Callable[[Any, Any], Any], value: Any) -> None:
        self._compare, self._value = compare, value

    def _against(self, other: object) -> Any:
        # Analysis knows only the values that reach this callback's own call.
        if type(other) is not _Key or _code(other._compare) is not _code(self._compare):
            raise TypeError("other argument must be K instance")
        return self._compare(self._value, other._value)

    def __lt__(self, other: object) -> Any:
        return self._against(other) < 0

    def __le__(self, other: object) -> Any:
        return self._against(other) <= 0

    def __eq__(self, other: object) -> Any:
        return self._against(other) == 0

    def __gt__(self, other: object) -> Any:
        return self._against(other) > 0

    def __ge__(self, other: object) -> Any:
        return self._against(other) >= 0

    def __repr__(self) -> str:
        return "<functools.KeyWrapper object>"


TOPIC.function(
    "functools.cmp_to_key(mycmp:call, obj:peek, /)",
    ANY,
    Cost(6),
    "sorted([1, 2], key=functools.cmp_to_key(lambda a, b: b - a))",
    [2, 1],
    run=_Key,
    calls=Callback(("obj",), Feed.RIVALS, Use.READ, 2),
    traits=Trait.NESTS | Trait.CURRIED,
)
