"""The first wall against runaway work: what one call may spend.

Analysis proves most work linear in the call's input, and that work is never counted. Where it
cannot, it leaves a `Site`, and the compiled code charges the data that passes the site for all
the uncounted work that will follow from it, before that work starts. A `Meter` belongs to one
call and is made only when a site first needs it.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain, islice
from math import inf
from typing import Any, NamedTuple

from ..errors import LimitError
from ..library.entry import BULK, Demand
from .weight import glance, length, measure

SLOT = 8
"""Bytes in a container's slot."""

MAX_LINKS = 200
"""Pulling an item through a chain of iterators recurses in C without a check."""

_SLOT_STEPS = 1 / 2
"""The least that reading a slot deeply costs, measuring it included."""

_MEASURING_STEPS = 32
_GLANCED = 256
"""An iterator's item is measured only if it weighs more than this."""

_FIRST_TRIPS = 64
"""How many trips are charged ahead when a loop may not reach its source's end."""

_HASHED: tuple[type, ...] = (set, frozenset, dict, type({}.keys()))

_MAX_INPUT_SLOTS = 1 << 27
"""An input past this is cyclic or shares its parts, and earns no share."""


class Site:
    """A place where data of unproven size enters, with what each element of it leads to."""

    __slots__ = ("deep", "kept", "peak", "rate", "stable", "toll", "walked")

    def __init__(self, *, deep: bool = False, stable: bool = False) -> None:
        self.deep = deep
        self.stable = stable
        """The value cannot change during the call, so its size may be remembered."""
        self.walked = False
        """Something may iterate over it."""
        self.rate: float = 0
        """Steps per element."""
        self.peak: float = 0
        """The largest value made from it, in multiples of its own size."""
        self.toll: float = 0
        """Steps that an iterator takes to make each item."""
        self.kept = False
        """What is made from it may stay in memory, so it adds up over the call."""


_NO_LOOP = Site()


class Constant:
    """A large captured value. Most are only looked into, and so are never measured."""

    def __init__(self, value: Any) -> None:
        self.value = value

    @cached_property
    def size(self) -> tuple[float, float]:
        return measure(self.value, _MAX_INPUT_SLOTS)


class Allowance(NamedTuple):
    """What every call of one function starts with."""

    steps: int
    output: int
    multiple: int
    constants: dict[int, Constant]
    """By their values' ids. They count as input."""


class Meter:
    __slots__ = ("allowance", "inputs", "links", "output", "seen", "steps")

    def __init__(self, allowance: Allowance, *inputs: Any) -> None:
        self.allowance = allowance
        self.inputs: tuple[Any, ...] | None = inputs
        self.steps: float = allowance[0]
        self.output: float = allowance[1]
        self.links = 0
        self.seen: tuple[Any, float, float] = (None, 0, 0)

    def spend(self, steps: float, size: float, kept: bool = True) -> None:
        if steps > self.steps or size > self.output:
            self._credit_input(steps, size)
        self.steps -= steps
        if kept:
            self.output -= size

    def grant(self, demand: Demand, site: Site) -> None:
        """Charges for a result that is about to be made."""
        elements, width, steps = demand
        rate = site.rate + BULK * width / SLOT
        self.spend(steps + elements * rate, elements * width * site.peak, site.kept)

    def read(self, value: Any, site: Site) -> Any:
        """Charges for `value`, or for each of its items as they come if it is an iterator."""
        cls = type(value)
        if cls is str:
            self.spend(len(value) * site.rate, len(value) * site.peak, site.kept)
        elif cls is not list and hasattr(cls, "__next__"):
            return self._each(value, site)
        elif site.deep:
            slots, characters = self._measure(value, site)
            steps = slots * max(site.rate, _SLOT_STEPS) + characters * site.rate
            self.spend(steps, (slots * SLOT + characters) * site.peak, site.kept)
        else:
            count = value.bit_length() / SLOT if cls is int else length(value)
            width = 1 if cls is bytes else SLOT
            self.spend(count * site.rate, count * width * site.peak, site.kept)
        return value

    def trips(self, source: Any, site: Site) -> Any:
        """Charges for a loop over `source`. The site's `peak` is in bytes per trip."""
        count: float
        if type(source) is list:
            count = len(source)
        elif hasattr(source, "__next__"):
            return self._each(source, site, 1)
        else:
            count = length(source)
        self.spend(1 + count * site.rate, count * site.peak, site.kept)
        return source

    def pace(self, source: Any, site: Site) -> Any:
        """As `trips`, for an argument of `zip` or `enumerate`, whose loop may end far sooner."""
        if (most := length(source)) <= _FIRST_TRIPS:
            return self.trips(source, site)
        counts = _doubling(_FIRST_TRIPS, most)
        batches = self._batches(iter(source), counts, site.rate, site.peak, site.kept)
        return chain.from_iterable(batches)

    def endless(
        self, items: Iterator[Any], weight: int, site: Site, loop: Site | None
    ) -> Iterator[Any]:
        """Charges for `items`, none above `weight` if that is not 0, and for a `loop` over them."""
        if not weight:
            items = self._each(items, site)
            return self._each(items, loop, 1) if loop else items
        loop = loop or _NO_LOOP
        steps = 1 + site.toll + weight * site.rate + loop.rate
        size = (SLOT + 2 * weight) * site.peak + loop.peak
        batches = self._batches(items, _doubling(1, inf), steps, size, site.kept or loop.kept)
        return chain.from_iterable(batches)

    def _batches(
        self, items: Iterator[Any], counts: Iterator[int], steps: float, size: float, kept: bool
    ) -> Iterator[Iterable[Any]]:
        """Charges `steps` and `size` for each item, ahead of each batch of them."""
        for first, count in zip(items, counts, strict=False):
            self.spend(count * steps, count * size, kept)
            yield (first,)
            yield islice(items, count - 1)

    def search(self, item: Any, container: Any) -> Any:
        """Charges for `item in container`, where `item` has been charged for once already."""
        if type(container) in (list, tuple) and (weight := glance(item, _GLANCED)):
            self.spend(1 + len(container) * (1 + weight * BULK) / 4, 0)
            return container
        if isinstance(container, _HASHED):
            return container
        if isinstance(container, (str, bytes)):
            self.spend(len(container) * BULK / 2, 0)
            return container
        if hasattr(container, "num_addresses") or (type(container) is range and type(item) is int):
            return container
        site = Site()
        slots, characters = self._measure(item, site)
        site.rate = (1 + slots + characters * BULK / 8) / 4
        return self.trips(container, site)

    def link(self) -> None:
        """Counts a trip of a loop that wraps an iterator from the trip before in another."""
        self.links += 1
        if self.links > MAX_LINKS:
            raise LimitError(
                "iterator-chain",
                f"a loop has wrapped an iterator in others more than {MAX_LINKS} times",
                "make a list on each trip, as in list(map(...))",
            )

    def describe(self, error: Exception) -> str:
        """`str(error)`, which may print a key of any size."""
        site = Site(deep=True)
        site.rate, site.peak = 1, 1
        self.read(error.args, site)
        return str(error)

    def _each(self, items: Iterator[Any], site: Site, width: int = SLOT) -> Iterator[Any]:
        each_steps, each_size = max(site.rate, 1) + 2 + site.toll, site.peak * width
        deep, kept = site.deep, site.kept
        rate, peak = max(site.rate, _SLOT_STEPS), 2 * site.peak
        for item in items:
            steps, size = each_steps, each_size
            cls = type(item)
            if deep and cls is not float and not (cls is int and item.bit_length() <= 64):
                if cls is str:
                    steps, size = steps + len(item) * site.rate, size + len(item) * site.peak
                elif weight := glance(item, _GLANCED):
                    steps, size = steps + 4 + weight * rate, size + weight * peak
                else:
                    steps += _MEASURING_STEPS
                    item = self.read(item, site)
            if steps > self.steps or size > self.output:
                self._credit_input(steps, size)
            self.steps -= steps
            if kept:
                self.output -= size
            yield item

    def _measure(self, value: Any, site: Site) -> tuple[float, float]:
        if value is self.seen[0] and site.stable:
            return self.seen[1:]
        if constant := self.allowance.constants.get(id(value)):
            size = constant.size
        else:
            size = measure(value, self.steps / _SLOT_STEPS, site.walked)
            if size[0] == inf and self.inputs is not None:
                # The input may pay for more than the cap let us count.
                self._credit()
                size = measure(value, self.steps / _SLOT_STEPS, site.walked)
        if size[0] > 2 and site.stable:
            self.seen = (value, *size)
        return (1e30, 0) if size[0] == inf else size

    def _credit(self) -> None:
        """Adds the input's share. Most calls never need it, and so never measure their input."""
        if self.inputs is None:
            return
        slots, characters = measure(self.inputs, _MAX_INPUT_SLOTS)
        self.inputs = None
        if slots == inf:
            slots = 0
        for constant in self.allowance.constants.values():
            slots, characters = slots + constant.size[0], characters + constant.size[1]
        self.steps += self.allowance.multiple * (slots + characters)
        self.output += self.allowance.multiple * (slots * SLOT + characters)

    def _credit_input(self, steps: float, size: float) -> None:
        """The base has run out: adds the input's share, and stops the call if it is too little."""
        self._credit()
        if size > self.output:
            raise LimitError("output-limit", *_past(self.allowance.output, "max_output_bytes"))
        if steps > self.steps:
            raise LimitError("step-limit", *_past(self.allowance.steps, "max_steps"))


def _doubling(count: int, most: float) -> Iterator[int]:
    """Sizes of batches without end, which do not overshoot a total of `most`."""
    while True:
        yield count if count <= most else max(int(most), 1)
        most -= count
        if count < 1024:
            count *= 2


def _past(limit: int, setting: str) -> tuple[str, str]:
    doing = f"take more than {limit:,} steps"
    if setting != "max_steps":
        doing = f"make more than {limit:,} bytes"
    return (
        f"the call would {doing}, beyond the share that its input earns",
        f"make the function do less per record, or raise {setting} in the loader's policy",
    )
