"""What lowering learned from live objects, in a form that can be checked again.

Lowering touches live objects only through `Trace.read`, and decides only by a value's type unless
it has pinned that value. So if a replay finds the same types and the same pinned values, lowering
would build the same tree, apart from the captured values themselves.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

from ..values import SCALARS

Read: TypeAlias = Callable[[Any, Any], Any]


class Usage:
    """How a helper has used a constant argument."""

    def __init__(self) -> None:
        self.inspected = False
        self.shipped = False


class Known(NamedTuple):
    """A value that exists at capture. It travels only if the tree comes to need it whole."""

    value: Any
    name: str = ""
    slot: int | None = None
    """The value's position in `Trace.values`; None for a literal."""
    parts: tuple[Known, ...] | None = None
    """The items, if it was written as a tuple display."""
    usages: tuple[Usage, ...] = ()
    """The `Usage` of the parameter that passed this value to the present helper, if any."""

    @property
    def spelling(self) -> str:
        if self.parts is not None:
            return f"({', '.join(part.spelling for part in self.parts)})"
        if self.name or type(self.value) is not int:
            return self.name or ascii(self.value)
        return str(self.value) if self.value.bit_length() < 256 else "..."

    @property
    def size(self) -> int:
        return 1 + sum(part.size for part in self.parts or ())

    def passed(self, usage: Usage) -> Known:
        """The same value, as a helper's parameter."""
        parts = self.parts and tuple(part.passed(usage) for part in self.parts)
        return self._replace(parts=parts, usages=(usage,))

    def inspect(self) -> None:
        for usage in self.usages:
            usage.inspected = True
        for part in self.parts or ():
            part.inspect()


class Replay(NamedTuple):
    """A finished trace. It holds no captured data but what was pinned."""

    start: list[Any]
    """The root's type, and the literals in their slots."""
    steps: tuple[tuple[Read, int, int, int, type], ...]
    pins: tuple[tuple[int, Any], ...]
    aliases: tuple[tuple[int, int], ...]

    def run(self, root: object) -> list[Any] | None:
        """Each slot's present value, or None if lowering might now decide otherwise."""
        if type(root) is not self.start[0]:
            return None
        values = self.start.copy()
        values[0] = root
        try:
            for read, owner, key, slot, kind in self.steps:
                value = values[slot] = read(values[owner], values[key])
                if type(value) is not kind:
                    return None
            for slot, value in self.pins:
                if values[slot] is not value and values[slot] != value:
                    return None
        except Exception:
            # Lowering meets the same failure, and reports it at its place.
            return None
        for slot, other in self.aliases:
            if values[slot] is not values[other]:
                return None
        return values


class Trace:
    def __init__(self, root: object, name: str) -> None:
        self.root = Known(root, name, 0)
        self.values: list[Any] = [root]
        self._literals: dict[tuple[type, object], int] = {}
        self._reads: dict[tuple[Read, int, int], int] = {}
        self._objects = {id(root): 0}
        self._pins: set[int] = set()

    def read(self, read: Read, owner: Known, key: Known, name: str) -> Known:
        """`read(owner, key)`. One object has one slot, however it is reached."""
        owner.inspect()
        key.inspect()
        slot = self._step(read, self.slot(owner), self.slot(key))
        value = self.values[slot]
        if type(value) not in SCALARS:
            slot = self._objects.setdefault(id(value), slot)
        return Known(value, name if len(name) <= 80 else name[:77] + "...", slot)

    def part(self, owner: Known, attribute: str, name: str = "") -> Known:
        """An attribute of one of Python's own objects, such as a method's `__self__`."""
        return self.read(getattr, owner, Known(attribute), name or owner.name)

    def pin(self, known: Known) -> Any:
        """The value of `known`. A replay must find an equal value, so the tree may depend on it."""
        known.inspect()
        if known.parts is not None:
            for part in known.parts:
                self.pin(part)
        elif known.slot is not None:
            self._pins.add(known.slot)
        return known.value

    def slot(self, known: Known) -> int:
        if known.slot is not None:
            return known.slot
        if known.parts:
            parts = [*map(self.slot, known.parts)]
            slot = self.slot(Known(()))
            for part in parts:
                slot = self._step(_appended, slot, part)
            return slot
        slot = self._literals.setdefault((type(known.value), known.value), len(self.values))
        if slot == len(self.values):
            self.values.append(known.value)
        return slot

    def finish(self) -> Replay:
        values = self.values
        start: list[Any] = [type(values[0]), *[None] * (len(values) - 1)]
        for slot in self._literals.values():
            start[slot] = values[slot]
        firsts = (
            (slot, self._objects.get(id(values[slot]), slot)) for slot in self._reads.values()
        )
        return Replay(
            start,
            tuple((*step, slot, type(values[slot])) for step, slot in self._reads.items()),
            tuple((slot, values[slot]) for slot in self._pins),
            tuple((slot, first) for slot, first in firsts if slot != first),
        )

    def _step(self, read: Read, owner: int, key: int) -> int:
        step = read, owner, key
        if step not in self._reads:
            self.values.append(read(self.values[owner], self.values[key]))
            self._reads[step] = len(self.values) - 1
        return self._reads[step]


def _appended(front: tuple[Any, ...], last: Any) -> tuple[Any, ...]:
    return (*front, last)
