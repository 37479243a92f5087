"""A running stream's open windows, and the steps that change them. It touches no file.

Each partition of an input has one task that never finishes, so the pairs of open windows wait in
that task's buffers, folded as far as they can be. Closing takes the pairs of the windows that have
ended and reduces them as a batch would, with the partitions in the place of splits.
"""

from __future__ import annotations

import io
import math
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any, TypeAlias

from exprser import values
from exprser.errors import CaptureError, ExprserError, LimitError

from ...codegen.rows.clock import NEVER, Clock, Watermark
from ...formats.batch import Batch, as_list
from ...formats.read import Piece, read_items, read_piece
from ...io.portions import Portion, Standing
from ...job.settings import Settings
from ...plan.closing import Closing, Closings
from ...plan.stages import Lane, Plan, Source
from ...plan.windows import microseconds
from ...shuffle.buffers import Buffer
from ...shuffle.pairs import KeysValues, as_lists, concatenated, typed_keys
from ...shuffle.reduce import located
from ..program import Program
from ..summary import Tally
from ..task import Event, Task, start_task
from .sessions import OpenSessions
from .transposed import transposed, untransposed
from .watermarks import Reading, advance

Standings: TypeAlias = Mapping[int, Mapping[int, Standing]]
"""By an input's stage, how each of its partitions stands. One that has ended is left out."""


def live_plan(plan: Plan) -> Plan:
    """Nothing is spilled or cut into shares, so no fold's result can show where cuts were."""
    shuffles = [shuffle._replace(exact=True, steady=False) for shuffle in plan.shuffles]
    return plan._replace(shuffles=shuffles, live=True)


class State:
    def __init__(self, program: Program, settings: Settings) -> None:
        self._program, self._plan = program, program.plan
        self._handling = settings.handling(1)._replace(buffer=1 << 62)
        self._room = settings.share(1) // 2  # Closing a window or saving it makes a copy.
        self._closings = closings = Closings(self._plan)
        self._tally, self._earlier = Tally(), Counter[str]()
        self._tasks: dict[int, dict[int, Task]] = defaultdict(dict)
        """By stage and partition."""
        self._watermarks: dict[int, Watermark] = defaultdict(Watermark)
        self._sessions = {
            number: OpenSessions(closing.windows, len(self._plan.shuffles[number].values))
            for number, closing in enumerate(closings.of)
            if closing and closing.makes_sessions
        }
        self._last_closed: dict[int, float] = {}
        """By shuffle, the number of the last fixed window that was closed."""

    def step(
        self, stage: int, portion: Portion | None, standings: Standings, quiet: float
    ) -> Iterator[Event]:
        """Runs a portion of the input that `stage` reads, and closes the windows that end."""
        if portion:
            task = self._task(stage, portion.partition)
            try:
                yield from task.read(self._batches(stage, portion))
            except ExprserError:
                # What the records before the bad one closed must not depend on the batch's size.
                if not task.lanes.has_refused:
                    held = {**standings[stage], portion.partition: Standing.ACTIVE}
                    yield from self._close({**standings, stage: held}, quiet)
                raise
        yield from self._close(standings, quiet)
        self._check_memory()

    def progress(self) -> list[tuple[int, int, float]]:
        """For each stage and partition, its latest time, so that the slowest is read first."""
        return [
            (stage, partition, float(min(clock.latest for clock in task.clocks)))
            for stage, tasks in self._tasks.items()
            for partition, task in tasks.items()
            if task.clocks
        ]

    def status(self) -> tuple[int, int, float, int]:
        """The records read and rejected, the lowest watermark, and the open windows of all keys."""
        count = sum(map(len, self._sessions.values()))
        for number in range(len(self._plan.shuffles)):
            for _, _, buffer in self._buffers(number):
                keys = self._contents(buffer)[0]
                combines = self._plan.shuffles[number].combines
                count += len(keys) if combines else _count_distinct(keys)
        lowest = min((each.closed for each in self._watermarks.values()), default=NEVER)
        return self._tally.counts["in"], self._tally.counts["rejected"], float(lowest), count

    def tallies(self) -> tuple[list[Any], list[Any]]:
        """The `Tally.data` of this run, and of all runs since the checkpoint was made."""
        total = Tally()
        total.counts.update(self._earlier + Counter(self._tally.counts))
        return self._tally.data(), total.data()

    def snapshot(self) -> bytes:
        """Plain data from which `restore` makes this state again.

        It is stored in checkpoints, so later releases must read it: see docs/checkpoint-format.md.
        """
        tasks = {
            (stage, partition): {
                "clocks": [(clock.first, clock.latest, clock.suspect) for clock in task.clocks],
                "lanes": [x and [*map(transposed, self._contents(x))] for x in task.lanes.buffers],
            }
            for stage, partitions in self._tasks.items()
            for partition, task in partitions.items()
        }
        sessions = {
            (number, *rank): [*map(transposed, pairs)]
            for number, each in self._sessions.items()
            for rank, pairs in each.contents().items()
        }
        watermarks = {at: (x.closed, x.horizon, x.dated) for at, x in self._watermarks.items()}
        counts = self.tallies()[1][0]
        try:
            return values.encode(
                {"tasks": tasks, "sessions": sessions, "watermarks": watermarks, "counts": counts}
            )
        except CaptureError as error:
            message = f"an open window cannot be saved: {error.message}"
            raise ExprserError(error.code, message, error.hint) from None

    def restore(self, snapshot: bytes) -> None:
        saved = values.decode(snapshot, canonical=False)
        self._earlier.update(saved["counts"])
        for group, fields in saved["watermarks"].items():
            watermark = self._watermarks[group]
            watermark.closed, watermark.horizon, watermark.dated = fields
        for (stage, partition), own in saved["tasks"].items():
            task = self._task(stage, partition)
            for clock, fields in zip(task.clocks, own["clocks"], strict=True):
                clock.first, clock.latest, clock.suspect = fields
            for buffer, pairs in zip(task.lanes.buffers, own["lanes"], strict=True):
                if buffer:
                    buffer.restore(*map(untransposed, pairs))
        for place, pairs in saved["sessions"].items():
            self._sessions[place[0]].add(place[1:], *map(untransposed, pairs))

    def _task(self, stage: int, partition: int) -> Task:
        tasks = self._tasks[stage]
        if partition not in tasks:
            task = start_task(self._program, stage, self._tally, self._handling, partition)
            tasks[partition] = task
            for clock in task.clocks:
                clock.watermark = self._watermarks[self._closings.group(clock.node.step)]
                clock.notes = self._tally.notes
        return tasks[partition]

    def _batches(self, stage: int, portion: Portion) -> Iterator[Batch]:
        fmt = self._program.input_format(stage, self._handling)
        _, data, name, line, layout, closing = portion
        if not isinstance(data, bytes):
            return read_items(fmt, data, name, first=line)
        piece = Piece(name, name, line=line, layout=layout, closing=closing)
        return read_piece(fmt, piece, io.BytesIO(data).read)

    def _buffers(self, number: int) -> list[tuple[Lane, int, Buffer]]:
        """Those that feed a shuffle, each after its lane and partition, in input order."""
        found = [
            (lane, partition, buffer)
            for stage, tasks in self._tasks.items()
            for partition, task in tasks.items()
            for lane, buffer in zip(self._plan.stages[stage].lanes, task.lanes.buffers, strict=True)
            if lane.shuffle == number and buffer and buffer.weight
        ]
        return sorted(found, key=lambda each: (each[0].number, each[1]))

    def _contents(self, buffer: Buffer) -> KeysValues:
        keys, items, _ = buffer.drain()
        buffer.restore(keys, items)
        return keys, items

    def _close(self, standings: Standings, quiet: float) -> Iterator[Event]:
        reached: dict[int, float] = {}
        for position, stage in enumerate(self._plan.stages):
            if isinstance(stage.source, Source):
                continue
            if closing := self._closings.of[stage.source]:
                if closing.group not in reached:
                    reached[closing.group] = self._advance(closing.group, standings, quiet)
                batches = self._closed(stage.source, closing, reached[closing.group])
            else:
                batches = None if any(standings.values()) else self._reduced(stage.source, None)
            if batches:
                yield from self._task(position, 0).read(batches)
        for position, partitions in standings.items():
            tasks = self._tasks[position]
            for ended in tasks.keys() - partitions.keys():
                if not any(buffer and buffer.weight for buffer in tasks[ended].lanes.buffers):
                    del tasks[ended]

    def _advance(self, group: int, standings: Standings, quiet: float) -> float:
        readings, clocks = list[Reading](), list[Clock]()
        for stage, node in self._closings.clocks:
            if self._closings.group(node.step) != group:
                continue
            own: dict[int, Clock] = {
                partition: clock
                for partition, task in self._tasks[stage].items()
                for clock in task.clocks
                if clock.node is node
            }
            clocks += own.values()
            partitions = standings.get(stage)
            if partitions is None:  # It reads a shuffle, so it stands as the busiest input does.
                every = [x for each in standings.values() for x in each.values()]
                partitions = {0: min(every)} if every else {}
            readings += [Reading(stage, node.option, x, own.get(n)) for n, x in partitions.items()]
        return advance(self._watermarks[group], readings, clocks, quiet)

    def _closed(self, number: int, closing: Closing, reached: float) -> Iterator[Batch] | None:
        """The records of a shuffle's windows that end by `reached`; None if there are none."""
        windows = closing.windows
        if closing.makes_sessions:
            sessions = self._sessions[number]
            for lane, partition, buffer in self._buffers(number):
                sessions.add((lane.side, lane.number, partition), *as_lists(buffer.drain()[:2]))
            closed = sessions.take_closed(reached)
            return located(self._plan, number, [closed]) if closed else None
        if not windows.slide:  # Only sessions that have ended get this far.
            if not self._buffers(number):
                return None
            records = [x for batch in self._reduced(number, None) for x in as_list(batch.records)]
            records.sort(key=lambda record: microseconds(_bounds((record,))[1]))
            return located(self._plan, number, [records])
        last = (reached - windows.size) // windows.slide if math.isfinite(reached) else reached
        if last == self._last_closed.get(number, NEVER):
            return None
        self._last_closed[number] = last
        return self._reduced(number, reached - closing.to_end)

    def _reduced(self, number: int, last_bound: float | None) -> Iterator[Batch]:
        """Reduces all of a shuffle's pairs, or those whose keys start with up to `last_bound`."""
        shuffle = self._plan.shuffles[number]
        sides: list[list[KeysValues]] = [[] for _ in shuffle.values]
        for lane, _, buffer in self._buffers(number):
            keys, items, _ = buffer.drain()
            count = len(keys) if last_bound is None else bisect_right(keys, last_bound, key=_lead)
            buffer.restore(keys[count:], items[count:])
            if count:
                sides[lane.side].append((keys[:count], items[:count]))
        if shuffle.kind == "join":
            self._tally.check_join(self._plan, number)
        windows = [[*map(concatenated, sides)]] if any(sides) else []
        return self._program.reduce(number, windows, self._tally)

    def _check_memory(self) -> None:
        tasks = (task for partitions in self._tasks.values() for task in partitions.values())
        buffers: Iterable[Any] = (x for task in tasks for x in task.lanes.buffers if x)
        if sum(each.weight for each in (*buffers, *self._sessions.values())) > self._room:
            raise LimitError(
                "state-too-large",
                f"the open windows need more than the {2 * self._room >> 20:,} MiB allowed",
                "raise --memory (memory=), shorten the windows or the lateness, fold instead of "
                "grouping, or set --idle if a quiet input keeps windows from closing",
            )


def _count_distinct(ordered: Sequence[Any]) -> int:
    if column := typed_keys(ordered):
        from ...shuffle.columnar.ranks import groups_of

        return groups_of(column).size
    return sum(1 for _ in groupby(ordered))


def _bounds(key: Any) -> Any:
    """The innermost of the tuples that a tuple starts with."""
    while type(key[0]) is tuple:
        key = key[0]
    return key


def _lead(key: Any) -> int:
    return microseconds(_bounds((key,))[0])
