"""The budget of one call: the steps that it may take and the bytes that it may make.

Cost analysis proves most work linear in the call's input, and that work is never counted. Where it
cannot, it leaves a `Site`, and the compiled code charges the data that passes the site for all the
uncounted work that follows from it. A `Meter` belongs to one call, and is made when first needed.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain, islice
from math import inf
from typing import Any, NamedTuple

from ..errors import LimitError
from ..library.entry import BULK, Demand
from ..library.opaque import OpaqueIterator, opaque_iterator
from ..policy import DEFAULT
from .overtime import Overtime
from .weight import glance, is_network, length, measure

SLOT = 8
"""Bytes in a container's slot."""

MAX_LINKS = 200
"""The longest chain of iterators. Pulling an item through one recurses in C without a check."""

_SLOT_STEPS = 1 / 2
"""The least that reading a slot deeply costs, measuring it included."""

_MEASURING_STEPS = 32
_GLANCED = 256
"""An iterator's item is measured only if it weighs more than this."""

FREE_STEPS = 20_000
"""The work of one read or loop, outright or per element of input, that goes uncharged."""

_FREE_BYTES = 1 << 20
_MAX_TRIPS = 256
"""A loop's most trips between two charges. CPython caches the ints up to this number."""

_FIRST_BATCH = 32
"""The items in an endless iterator's first batch. One charge costs as much as making them."""

_MAX_REMEMBERED = 1 << 18
_CHARGING_STEPS = 6
"""The work of making a charge."""

_HASHED: tuple[type, ...] = (set, frozenset, dict, type({}.keys()))

_MAX_INPUT_SLOTS = 1 << 27
"""A larger input must be cyclic or share its parts, so it adds nothing to the budget."""


class Site:
    """A place in the code where data of unknown size enters, and the charge for each element."""

    __slots__ = ("deep", "hashed", "kept", "peak", "rate", "stable", "streamed", "toll", "walked")

    def __init__(self, *, deep: bool = False, stable: bool = False) -> None:
        self.deep = deep
        self.stable = stable
        """The value cannot change during the call, so its size may be remembered."""
        self.hashed = False
        """Of a dict or set only the top level is read, since those keep their hashes."""
        self.streamed = False
        """An iterator's consumer lets go of each item before it takes the next."""
        self.walked = False
        """Something may iterate over the value."""
        self.rate: float = 0
        """Steps per element."""
        self.peak: float = 0
        """The largest value made from the data, in multiples of its size; for a loop, in bytes."""
        self.toll: float = 0
        """Steps that an iterator takes to make each item."""
        self.kept = False
        """What is made from the data may stay in memory, so it adds up over the call."""


class LargeConstant:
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
    constants: dict[int, LargeConstant]
    """The function's large captured values, by id. They add to the budget as the input does."""


class Meter:
    def __init__(self, allowance: Allowance, *inputs: Any) -> None:
        self.allowance = allowance
        self.inputs: tuple[Any, ...] | None = inputs
        self.steps: float = allowance[0]
        self.output: float = allowance[1]
        self.earned: float = 0
        """The bytes of output that the input has earned."""
        self.links = 0
        self.overtime: Overtime | None = None
        self.seen: dict[int, tuple[Any, tuple[float, float]]] = {}
        """The values that were measured and cannot change, with their sizes, by id."""
        self.remembered: float = 0

    def spend(self, steps: float, size: float, kept: bool = True) -> None:
        if steps > self.steps or size > self.output:
            self._run_out(steps, size)
        self.steps -= steps
        if kept:
            self.output -= size

    def grant(self, demand: Demand, site: Site) -> None:
        """Charges for a result that is about to be made."""
        elements, width, steps = demand
        steps += _CHARGING_STEPS
        rate = site.rate + BULK * width / SLOT
        self.spend(steps + elements * rate, elements * width * site.peak, site.kept)

    def read(self, value: Any, site: Site) -> Any:
        """Charges for `value`, or for each of its items as they come if it is an iterator."""
        cls = type(value)
        self.steps -= _CHARGING_STEPS
        if cls is str:
            self.spend(len(value) * site.rate, len(value) * site.peak, site.kept)
        elif cls is not list and hasattr(cls, "__next__"):
            items = self._each(value, site)
            return opaque_iterator(items, value) if isinstance(value, OpaqueIterator) else items
        elif site.deep and not (site.hashed and cls in _HASHED):
            slots, characters = self._measure(value, site)
            steps = slots * max(site.rate, _SLOT_STEPS) + characters * site.rate
            self.spend(steps, (slots * SLOT + characters) * site.peak, site.kept)
        else:
            count = value.bit_length() / SLOT if cls is int else length(value)
            width = 1 if cls is bytes else SLOT
            self.spend(count * site.rate, count * width * site.peak, site.kept)
        return value

    def trips(self, site: Site) -> int:
        """Charges for the next batch of a loop's trips, and gives the number of trips in it."""
        count = first_trips(site, 1)
        self.spend(count * site.rate, count * site.peak, site.kept)
        return count

    def scan(self, count: float, site: Site) -> None:
        """Charges for a search that has covered `count` elements."""
        self.spend(_CHARGING_STEPS + count * site.rate, count * site.peak, site.kept)

    def endless(self, items: Iterator[Any], weight: int, site: Site) -> Iterator[Any]:
        """Charges for `items`, of which none weighs more than `weight` unless that is 0."""
        if not weight:
            return self._each(items, site)
        steps = (site.toll + weight * site.rate) / 2
        return chain.from_iterable(
            self._batches(items, steps, (SLOT + 2 * weight) * site.peak, site)
        )

    def _batches(
        self, items: Iterator[Any], steps: float, size: float, site: Site
    ) -> Iterator[Iterable[Any]]:
        """Charges `steps` and `size` for each item, ahead of each batch of them."""
        count, alive = _FIRST_BATCH, 0
        for first in items:
            alive = count if site.kept or site.streamed else alive + count
            self.spend(count * steps, alive * size, site.kept)
            yield (first,)
            yield islice(items, count - 1)
            count = min(2 * count, 1024)

    def search(self, item: Any, container: Any) -> Any:
        """Charges for `item in container`, and gives what to look in for the same answer.

        `item` has been charged for once already. Looking for a light item is one quick pass at
        most, so that search is made here, and is charged only for the part that it covered.
        """
        if type(container) in (list, tuple) and (weight := glance(item, _GLANCED)):
            found: tuple[Any, ...]
            try:
                covered, found = container.index(item), (item,)
            except ValueError:
                covered, found = len(container), ()
            self.spend(_CHARGING_STEPS + covered * (1 + weight * BULK) / 4, 0)
            return found
        if isinstance(container, _HASHED):
            return container
        if isinstance(container, (str, bytes)):
            self.spend(len(container) * BULK / 2, 0)
            return container
        if is_network(container) or (type(container) is range and type(item) is int):
            return container
        slots, characters = self._measure(item, Site())
        site = Site()
        site.rate = (1 + slots + characters * BULK / 8) / 4
        return self.read(container, site)

    def link(self) -> None:
        """Counts an iterator that may wrap one that an earlier trip of a loop made."""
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

    def _each(self, items: Iterator[Any], site: Site) -> Iterator[Any]:
        each_steps, each_size = max(site.rate, 1) + 2 + site.toll, site.peak * SLOT
        deep, kept, alive = site.deep, site.kept, 0.0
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
            alive = size if kept or site.streamed else alive + size
            if steps > self.steps or alive > self.output:
                self._run_out(steps, alive)
            self.steps -= steps
            if kept:
                self.output -= size
            yield item

    def _measure(self, value: Any, site: Site) -> tuple[float, float]:
        if site.stable and id(value) in self.seen:
            return self.seen[id(value)][1]
        if constant := self.allowance.constants.get(id(value)):
            size = constant.size
        else:
            size = measure(value, self._most_slots(), site.walked)
            if size[0] == inf and self.inputs is not None:
                # The input may pay for more than the cap let us count.
                self._credit()
                size = measure(value, self._most_slots(), site.walked)
        if size[0] > 2 and site.stable:
            self.remembered += size[0] + size[1] / SLOT
            if self.remembered > _MAX_REMEMBERED:  # Remembering a value keeps it in memory.
                self.seen, self.remembered = {}, size[0] + size[1] / SLOT
            self.seen[id(value)] = value, size
        return (1e30, 0) if size[0] == inf else size

    def _most_slots(self) -> float:
        """The size at which measuring a value can stop, since the call could not pay for more."""
        overtime = DEFAULT.max_steps if self.allowance.steps == DEFAULT.max_steps else 0
        return min(max(self.steps, overtime) / _SLOT_STEPS, _MAX_INPUT_SLOTS)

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
        self.earned = self.allowance.multiple * (slots * SLOT + characters)
        self.output += self.earned

    def _run_out(self, steps: float, size: float) -> None:
        """For a charge past what is left: adds the input's share and any overtime, or raises."""
        self._credit()
        if size > self.output and self.allowance.output == DEFAULT.max_output_bytes:
            self.overtime = self.overtime or Overtime()
            self.output = self.overtime.output(size)
        if steps > self.steps and self.allowance.steps == DEFAULT.max_steps:
            self.overtime = self.overtime or Overtime()
            self.steps = self.overtime.steps(steps)
            if self.overtime.has_outgrown(self.allowance.output + self.earned):
                self.output = -1
        if size > self.output:
            raise LimitError("output-limit", *_past(self.allowance.output, "max_output_bytes"))
        if steps > self.steps:
            raise LimitError("step-limit", *_past(self.allowance.steps, "max_steps"))


def first_trips(site: Site, loops: int) -> int:
    """The trips that a loop makes before its first charge. The function has `loops` such loops."""
    most = min(FREE_STEPS / max(site.rate, 1), _FREE_BYTES / max(site.peak, 1)) / loops
    return int(max(1, min(most, _MAX_TRIPS)))


def gather(value: Any) -> Any:
    """A list in place of an iterator, so that a prediction can see the items."""
    return list(value) if hasattr(value, "__next__") else value


def gather_each(values: Iterable[Any]) -> tuple[Any, ...]:
    return tuple(map(gather, values))


def _past(limit: int, setting: str) -> tuple[str, str]:
    doing = f"take more than {limit:,} steps"
    if setting != "max_steps":
        doing = f"make more than {limit:,} bytes"
    return (
        f"the call would {doing}, beyond the share that its input earns",
        f"make the function do less per record, or raise {setting} in the loader's policy",
    )
