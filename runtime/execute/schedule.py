"""Runs a plan's stages in order, as tasks. Runs are seen only through their indexes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import closing
from itertools import groupby
from operator import lt
from time import perf_counter
from typing import Any, NamedTuple, Protocol, TypeAlias

from ..job.settings import Handling
from ..plan.broadcast import streamable
from ..plan.stages import Plan, Stage
from ..shuffle import runs as limits
from ..shuffle.runs import Run, Share, block_samples, share_out
from .events import Chunk, Provisional, Records, Rejected
from .summary import Summary, Tally

_SHARES, _MOST_SHARES = 8, 64
_LIGHTEST_SHARE = 1 << 20
_STEADY_SHARE = 2 << 10
"""The weight of one share of a steady shuffle, counting only the pairs that were sampled."""
_LARGE_SIDE, _SMALL_SIDE = 1 << 20, 32 << 20
"""A broadcast join's large side has this many bytes of input, and its small side fits in these."""
_MERGED_BUFFERS = 3
"""How much a merge may hold, with a block of each run. A worker's memory is eight buffers."""

Result: TypeAlias = Records | Chunk | Rejected


class Compaction(NamedTuple):
    """The task of merging adjacent runs of one side into one run."""

    runs: list[Run]


class Broadcast(NamedTuple):
    """A task of a join's large side, which also runs the stage that reads the join."""

    task: Any
    runs: list[Run]
    """The join's small side."""

    @property
    def size(self) -> int:
        return int(getattr(self.task, "size", 0))


class Done(NamedTuple):
    """A task's last word."""

    runs: list[Run]
    size: int = 0
    """How many bytes of input it read."""


TaskEvent: TypeAlias = Result | Provisional | Done


class Executor(Protocol):
    workers: int
    handling: Handling
    tally: Tally
    """What its finished tasks have counted."""

    def run(self, stage: int, tasks: Iterable[Any]) -> Generator[TaskEvent]:
        """Each task's results and then its `Done`, in the order of `tasks`."""

    def release(self, shuffle: int) -> None:
        """Frees the scratch space of a shuffle that has been read."""


class Schedule:
    def __init__(self, plan: Plan, executor: Executor) -> None:
        self._plan, self._executor = plan, executor
        self._lanes = {lane.number: lane for stage in plan.stages for lane in stage.lanes}
        self._runs: dict[int | None, list[Run]] = defaultdict(list)
        self._started = perf_counter()
        self._seconds = [0.0] * len(plan.stages)
        self._advance: Callable[[int], object] | None = None

    def run(
        self,
        given: Mapping[int, Iterable[Any]],
        advance: Callable[[int], object] | None = None,
        sizes: Mapping[int, int | None] | None = None,
    ) -> Generator[Result]:
        """The job's results. `given` has, by stage, the tasks of each that reads an input.

        `sizes` has those inputs' bytes, where known.
        """
        self._advance = advance
        if start := getattr(self._executor, "start", None):
            yield from self._run_in_waves(given, start)
            return
        larger = self._larger_sides(sizes or {})
        for position, stage in enumerate(self._plan.stages):
            if position in larger.values():
                continue  # It waits until the size of its join's other side is known.
            if not isinstance(stage.source, int):
                yield from self._run_stage(position, given[position])
                continue
            large = larger.get(stage.source)
            if large is not None and self._is_small(stage.source):
                yield from self._broadcast(stage.source, large, given[large])
            else:
                if large is not None:
                    yield from self._run_stage(large, given[large])
                yield from self._run_stage(position, given.get(position))
            self._executor.release(stage.source)

    def summary(self) -> Summary:
        seconds = perf_counter() - self._started
        return self._executor.tally.summary(self._plan, seconds, tuple(self._seconds))

    def _run_in_waves(
        self, given: Mapping[int, Iterable[Any]], start: Callable[[dict[int, Any]], object]
    ) -> Iterator[Result]:
        """For an executor that is slow to start tasks, and so can `start` many stages at once."""
        for wave in waves(self._plan):
            started = perf_counter()
            start({at: given[at] if at in given else self._shares(at) for at in wave})
            seconds = (perf_counter() - started) / len(wave)
            for position in wave:
                yield from self._run_stage(position, ())
                self._seconds[position] += seconds

    def _run_stage(self, position: int, tasks: Iterable[Any] | None) -> Iterator[Result]:
        """With no `tasks`, the stage reads its shuffle."""
        stage, started = self._plan.stages[position], perf_counter()
        if tasks is None:
            tasks = self._shares(position)
        quota = self._plan.quota(stage)
        with closing(self._executor.run(position, () if quota == 0 else tasks)) as events:
            for event in events if quota is None else self._until_quota(stage, quota, events):
                if isinstance(event, Done):
                    for run in event.runs:
                        self._runs[self._lanes[run.lane].shuffle].append(run)
                    if self._advance and event.size:
                        self._advance(event.size)
                elif not isinstance(event, Provisional):
                    yield event
        self._seconds[position] = perf_counter() - started

    def _larger_sides(self, sizes: Mapping[int, int | None]) -> dict[int, int]:
        """For each join that could be a broadcast join, the stage that would be its large side."""
        larger = {}
        for number in range(len(self._plan.shuffles)):
            sides = [(sizes.get(stage) or 0, stage) for stage in streamable(self._plan, number)]
            if sides and max(sides)[0] >= _LARGE_SIDE:
                larger[number] = max(sides)[1]
        return larger

    def _is_small(self, number: int) -> bool:
        """Whether each task could hold the pairs that a join has so far.

        Samples decide, and not the memory, so that every run of a job makes the same choice.
        """
        weights = [weight for _, weight in self._executor.tally.samples_of(number)]
        return self._pairs_in(number) * sum(weights) <= _SMALL_SIDE * len(weights)

    def _pairs_in(self, number: int) -> int:
        return sum(block.pairs for run in self._runs[number] for block in run.blocks)

    def _broadcast(self, number: int, large: int, tasks: Iterable[Any]) -> Iterator[Result]:
        tally, pairs = self._executor.tally, self._pairs_in(number)
        [lane] = self._plan.stages[large].lanes
        runs = sorted(self._runs.pop(number), key=lambda run: run.lane)
        yield from self._run_stage(large, (Broadcast(task, runs) for task in tasks))
        own = tally.counts[f"matched {lane.number}"]
        others = tally.matched[f"join {number}"].bit_count()
        sides = [(own, tally.counts[f"lane {lane.number}"] - own), (others, pairs - others)]
        tally.count_join(number, sides[lane.side] + sides[1 - lane.side])

    def _until_quota(
        self, stage: Stage, quota: int, events: Iterator[TaskEvent]
    ) -> Iterator[TaskEvent]:
        """The events that one task, reading until each lane had `quota` items, would have given."""
        counts = self._executor.tally.counts
        wanted = [quota] * len(stage.lanes)
        for event in events:
            if not isinstance(event, Provisional):
                yield event
            elif any(map(lt, event.taken, wanted)):
                if event.fatal:
                    raise event.error
                counts["rejected"] += 1
                if self._executor.handling.report:
                    yield Rejected(event.error, event.step)
            if isinstance(event, Done):
                wanted = [quota - counts[f"lane {lane.number}"] for lane in stage.lanes]
                if max(wanted) <= 0:
                    return

    def _shares(self, position: int) -> list[Share]:
        plan, executor = self._plan, self._executor
        number: Any = plan.stages[position].source
        shuffle, buffer = plan.shuffles[number], executor.handling.buffer
        if shuffle.kind == "join":
            executor.tally.check_join(plan, number)
        runs = sorted(self._runs.pop(number, ()), key=lambda run: (run.side, run.lane))
        while len(runs) > limits.FEW_RUNS and _merge_weight(runs) > _MERGED_BUFFERS * buffer:
            merged = executor.run(position, _compactions(runs))
            runs = [run for done in merged if isinstance(done, Done) for run in done.runs]
        if shuffle.single or not runs:
            return [Share(runs)]
        if shuffle.steady:  # Blocks depend on the memory and the back end, but samples do not.
            samples = executor.tally.samples_of(number)
            if shuffle.combines:
                samples = list(dict(samples).items())
            weight = sum(weight for _, weight in samples)
            return share_out(runs, samples, _share_count(weight / _STEADY_SHARE, 1, _SHARES))
        if executor.handling.shares:
            return share_out(runs, block_samples(runs), executor.handling.shares)
        if executor.workers == 1:
            return [Share(runs)]
        weight = Share(runs).weight
        fewest = min(executor.workers, weight // _LIGHTEST_SHARE)
        count = _share_count(4 * weight / buffer, fewest, max(_SHARES, 2 * executor.workers))
        return share_out(runs, block_samples(runs), count)


def waves(plan: Plan) -> list[list[int]]:
    """The stages, in sets that can run together. A set reads inputs or shuffles, not both.

    The stages that write one output stay in their order, which is that of the output's records.
    """
    found: dict[tuple[int, bool], list[int]] = defaultdict(list)
    filled: dict[int | None, int] = defaultdict(int)
    written: dict[int, tuple[int, bool]] = {}
    for position, stage in enumerate(plan.stages):
        outputs = [lane.side for lane in stage.lanes if lane.shuffle is None]
        shuffled = isinstance(stage.source, int)
        depth = filled[stage.source] + 1 if isinstance(stage.source, int) else 0
        for earlier, after_shuffle in filter(None, map(written.get, outputs)):
            # At one depth, the set that reads inputs runs before the set that reads shuffles.
            depth = max(depth, earlier + 1 if after_shuffle and not shuffled else earlier)
        found[depth, shuffled].append(position)
        written |= dict.fromkeys(outputs, (depth, shuffled))
        for lane in stage.lanes:
            filled[lane.shuffle] = max(filled[lane.shuffle], depth)
    return [stages for _, stages in sorted(found.items())]


def _share_count(wanted: float, fewest: int, usual: int) -> int:
    """`wanted`, within bounds. It passes `usual` only once each share would be 64 times too big."""
    return min(max(fewest, int(wanted)), max(usual, int(wanted / 64)), _MOST_SHARES)


def _merge_weight(runs: list[Run]) -> int:
    """How much a merge of `runs` holds, since it needs a block from each."""
    return sum(run.blocks[0].weight for run in runs)


def _compactions(runs: list[Run]) -> Iterator[Compaction]:
    size = min(limits.FAN_IN, limits.FEW_RUNS)
    for _, found in groupby(runs, key=lambda run: run.side):
        side = list(found)
        yield from (Compaction(side[at : at + size]) for at in range(0, len(side), size))
