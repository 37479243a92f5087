"""What a planned job is made of. Every engine runs these, and none knows the operators.

A stage reads one input or one shuffle and pushes each record through a tree of narrow nodes. The
tree's leaves are lanes. A lane ends in one side of a later shuffle, or in an output.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from exprser import tree
from exprser.library.shapes import ANY, Shape
from exprser.tree import Function, Step

from ..formats import InputFormat
from .aggregates import Aggregate, Sum


class Source(NamedTuple):
    name: str
    format: InputFormat


class Lane(NamedTuple):
    number: int  # Among all the plan's lanes. Equal keys keep the order of their lanes.
    step: int
    shuffle: int | None = None
    """None if it ends in an output."""
    side: int = 0
    """Which of the shuffle's sides, or which of the plan's outputs."""


class Node(NamedTuple):
    """One narrow step. A function of two parameters is given the two halves of a pair."""

    op: str
    step: int
    """The position of the job's step that it came from."""
    function: Function | None
    option: Any
    then: list[Node | Lane]


class Fold(NamedTuple):
    """How a key's values become one: `add` within a split, then `merge` in split order."""

    add: Function
    merge: Function
    create: Function | None = None
    zero: tuple[Any, ...] = ()
    """`(start,)`, or empty. With neither a start nor `create`, the first value is the start."""
    shape: Shape = ANY
    """The accumulator's shape."""
    aggregate: Aggregate | None = None
    """What `add` does, if the fold can run as a hash aggregation."""


class Shuffle(NamedTuple):
    """Brings `(key, value)` pairs together in key order."""

    kind: str
    """What is made of a key's values: "fold", "distinct", "group", "join" or "sort"."""
    step: int
    key: Shape = ANY
    values: tuple[Shape, ...] = (ANY,)
    """The shape of the values on each side."""
    gives: str = "pairs"
    """Whether its records are "pairs", or only their "keys" or their "values"."""
    fold: Fold | None = None
    keeps: tuple[bool, bool, bool] = (True, False, False)
    """Whether a join gives its matches, the unmatched left and the unmatched right."""
    lazy: bool = False
    """A group's values are only iterated over, so a hot key's can stay on disk."""
    descending: bool = False
    limit: int | None = None
    """A sort gives only this many records."""
    whole: bool = False
    """Every pair has the same key."""
    empty: tuple[Any, ...] | None = ()
    """The records to give if no pair arrives; None if that is an error."""
    exact: bool = True
    """The results do not depend on where the pairs were cut into runs. A float sum's do."""
    unordered: bool = False
    """The order in which pairs arrive cannot show in a result, except in the rounding of floats."""
    steady: bool = False
    """The stage that reads it is steady (see `Plan.is_steady`), or it may be a broadcast join."""

    @property
    def combines(self) -> bool:
        """Whether it gives one pair for each key, so that the map side can combine pairs."""
        return self.kind in ("fold", "distinct")

    @property
    def counts(self) -> bool:
        """Whether it is a plain sum of ints, so that a lane whose values are all 1 can count."""
        return self.exact and self.fold is not None and repr(self.fold.aggregate) == repr(Sum(()))

    @property
    def single(self) -> bool:
        """Whether one task must see all its pairs."""
        return self.whole or self.limit is not None


class Stage(NamedTuple):
    source: Source | int
    """An input, or the position of a shuffle."""
    step: int
    shape: Shape
    flow: list[Node | Lane]
    lanes: list[Lane]
    """The leaves of `flow`, in order of number."""


def nodes(flow: Sequence[Node | Lane]) -> Iterator[Node]:
    """Every step of `flow`, each before those that follow it."""
    for item in flow:
        if isinstance(item, Node):
            yield item
            yield from nodes(item.then)


def sampling_step(stage: Stage) -> int | None:
    """The position of the first `sample` step that the stage runs."""
    return next((node.step for node in nodes(stage.flow) if node.op == "sample"), None)


class Output(NamedTuple):
    name: str
    """Empty unless the job has several."""
    report: Step | None
    """The `json_report` step that writes the output, if there is one."""
    map_only: bool


class Plan(NamedTuple):
    steps: tuple[Step, ...]
    stages: list[Stage]
    """Each comes after every stage that feeds its shuffle."""
    shuffles: list[Shuffle]
    outputs: list[Output]
    combined: bool
    """Lanes fold their values, so that a shuffle carries accumulators."""
    live: bool = False
    """Each `window` step keeps a clock, and refuses late records."""

    @property
    def calls_hosts(self) -> bool:
        return tree.calls_hosts(*(each for step in self.steps for each in step.functions))

    def label(self, step: int) -> str:
        return self.steps[step].label(step)

    def reader(self, shuffle: int) -> int:
        """The position of the stage that reads a shuffle."""
        return next(at for at, stage in enumerate(self.stages) if stage.source == shuffle)

    def shuffles_used(self, stage: Stage, broadcast: bool) -> list[int]:
        """The shuffles that a task reads or writes. A broadcast task also runs the next stage."""
        used = [stage.source, *(lane.shuffle for lane in stage.lanes)]
        if broadcast and isinstance(join := used[1], int):
            used += [lane.shuffle for lane in self.stages[self.reader(join)].lanes]
        return sorted({number for number in used if isinstance(number, int)})

    def hides_values(self, shuffle: Shuffle) -> bool:
        """Whether a shuffle's values were made by the planner, and so mean nothing to a user."""
        made = self.steps[shuffle.step].op, shuffle.kind
        return made in (("reducer", "fold"), ("group_by_key", "fold"), ("json_report", "group"))

    def flows(self, stage: Stage) -> bool:
        """Whether a stage can give results, or finish, before its input has ended."""
        return any(lane.shuffle is None for lane in stage.lanes) or self.quota(stage) is not None

    def is_steady(self, stage: Stage) -> bool:
        """Whether a result could show where a stage's records are cut into tasks.

        A steady stage's cuts must depend on the input alone, and not on the workers, the memory or
        the back end. The same then goes for every stage that feeds it.
        """
        fed = (self.shuffles[lane.shuffle] for lane in stage.lanes if lane.shuffle is not None)
        return sampling_step(stage) is not None or any(x.steady or not x.exact for x in fed)

    def splits_freely(self, stage: Stage) -> bool:
        """Whether a stage's input may be split to suit the number of workers."""
        return not self.is_steady(stage) and bool(self.shuffles) and self.quota(stage) is None

    def quota(self, stage: Stage) -> int | None:
        """How many records each of a stage's lanes needs, if all end in `take`."""
        quota = 0
        for lane in stage.lanes:
            shuffle = None if lane.shuffle is None else self.shuffles[lane.shuffle]
            if not shuffle or not shuffle.whole or shuffle.limit is None:
                return None
            quota = max(quota, shuffle.limit)
        return quota
