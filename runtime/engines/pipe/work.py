"""A map, a combine and a reduce, each from a stream of bytes to messages of plain data.

    ["needs arrow"]                the only message, if the child must be started again with Arrow
    ["open", outputs]              results will follow; it comes before any input is read
    ["lines", bytes]               for the next program
    ["chunk", output, n, bytes]    results, in their format
    ["rejected", error, step]
    ["done", in, out, rejected, notes]

Nothing here opens a file, so it runs confined. A reduce gathers its sorted lines as the runs of a
local shuffle, so it has checked all of its input before it gives a result.
"""

from __future__ import annotations

import os
from bisect import bisect_left
from collections import Counter
from collections.abc import Generator, Iterable, Iterator
from hashlib import sha256
from itertools import chain
from typing import Any, TypeAlias

from exprser import values, wire

from ... import formats
from ...execute.events import Pairs, Provisional, Records, Rejected
from ...execute.inline import Inline, in_process
from ...execute.program import Program
from ...execute.schedule import Done, Schedule
from ...execute.sides import map_plan
from ...execute.spec import TaskSpec
from ...execute.streaming import lines
from ...execute.streaming.command import Command
from ...execute.streaming.lines import Marks, Sorted, SplitLines, Writer
from ...execute.streaming.rounds import Rounds
from ...execute.summary import Tally
from ...execute.task import Event, run_task
from ...formats.batch import as_list
from ...formats.text import Read
from ...plan.planner import plan
from ...plan.stages import Lane, Source
from ...sandbox import deadline, messages
from ...sandbox.child.link import Link
from ...shuffle.buffers import Buffer
from ...shuffle.merge import merged
from ...shuffle.pairs import KeysValues, as_lists
from ...shuffle.runs import Block, Run, Share, rank_of, write_blocks
from ...shuffle.weights import weigh_all
from .limits import check, check_marks
from .pairs import COMBINED, RUN, head_of, pair_lines, read_columns, read_sorted, run_lines
from .plain import read_pairs, text_of

Replies: TypeAlias = Iterator[list[Any]]

_LARGE_RUN = 1 << 14
"""Fewer pairs go a key to a line, where a combine can merge them."""


def serve(link: Link) -> None:
    """The entry function of a child."""
    (packed, command), (source, scratch) = link.receive()

    def read(size: int) -> bytes:
        return deadline.wait(os.read, source, size)

    for message in work(TaskSpec.unpack(*packed), Command(*command), read, scratch):
        link.send(message)


def work(spec: TaskSpec, command: Command, read: Read, scratch: int) -> Replies:
    return _Work(spec, command, read, scratch).run()


class _Resumed(Inline):
    """An executor that also takes a `Done` as a task, for work that another process has run."""

    def run(self, stage: int, tasks: Iterable[Any], first: int = 0) -> Generator[Any]:
        for ordinal, task in enumerate(tasks, first):
            if isinstance(task, Done):
                yield task
            else:
                yield from super().run(stage, [task], ordinal)


class _Work:
    def __init__(self, spec: TaskSpec, command: Command, read: Read, scratch: int) -> None:
        self._command, self._read = command, read
        steps, params = spec.bound_job()
        # A reduce must not take the output of another job, or of this one with other parameters.
        job = wire.digest(spec.payload).encode() + values.encode(sorted(params.items()))
        self._job = sha256(job).hexdigest()[:12]
        self._plan = plan(steps, combine=not command.plain)
        self._rounds = Rounds(self._plan)
        check(self._plan, self._rounds, command)
        self._round = command.round or 1
        self._is_last = self._gives_results()
        if command.plain and command.action == "map" and not self._is_last:
            self._plan = map_plan(steps)
        self._program = Program(self._plan, spec.policy)
        local = in_process(self._program, spec.settings, scratch)
        handling = local.handling
        if command.action == "map":  # A map merges nothing, so its buffers get more of the memory.
            handling = handling._replace(buffer=spec.settings.share(1) // 3)
        self._executor = _Resumed(self._program, local.scratch, handling)
        self._tally = self._executor.tally
        self._writer = Writer(command.task)
        self._writes_runs = False
        self._lacks_arrow = not (spec.needs_arrow or spec.settings.columnar)
        self._encoding = spec.encoding_of(self._plan.outputs)

    def run(self) -> Replies:
        command, whole = self._command, self._plan
        kinds = [x.source.format.kind for x in whole.stages if isinstance(x.source, Source)]
        if self._lacks_arrow and command.action == "map" and "parquet" in kinds:
            yield ["needs arrow"]
            return
        if self._is_last:
            outputs = whole.outputs
            yield ["open", [[o.name, o.report and o.report.options, o.map_only] for o in outputs]]
        if command.action == "combine":
            yield from self._combine_plain() if command.plain else self._combine()
        elif command.action == "reduce":
            yield from self._reduce_plain() if command.plain else self._reduce()
        elif self._round > 1:  # The reduce before it has done the work.
            yield from (["lines", lines.joined(some)] for some in lines.blocks(self._read))
        else:
            stage = self._rounds.inputs[command.input] if command.input else 0
            yield from self._framed(self._map(stage), 1, stage)
        summary = self._tally.summary(whole, 0)
        yield ["done", summary.records_in, summary.records_out, summary.rejected, summary.notes]

    def _gives_results(self) -> bool:
        command = self._command
        if command.action == "map":
            return not self._plan.shuffles and (command.plain or command.reducers == 0)
        return command.action == "reduce" and command.round in (None, self._rounds.count)

    def _framed(self, replies: Replies, round_: int, source: int) -> Replies:
        """Adds what the next program needs besides the records."""
        command = self._command
        if self._is_last or command.plain:
            yield from replies
            return
        marks = Marks(self._job, round_)
        count = 1  # The tally's line.
        if command.reducers is None:
            yield ["lines", marks.start(source)]
        for message in replies:
            count += message[1].count(b"\n") if message[0] == "lines" else 0
            yield message
        # Hadoop discards the output of a reducer that got no line, such as a count of 0. The
        # tally is such a line, and also brings the types of a join's keys.
        needed = any(shuffle.whole or shuffle.kind == "join" for shuffle in self._plan.shuffles)
        if needed or command.reducers is None:
            yield ["lines", self._writer.note(lines.TALLY, self._tally.data())]
        if command.reducers is None:
            yield ["lines", marks.end(count)]

    def _map(self, stage: int) -> Replies:
        command = self._command
        fmt = self._program.input_format(stage, self._executor.handling)
        name = f"{command.file}, from byte {command.offset}" if command.offset else command.file
        batches = formats.read_stream(fmt, self._read, name, opening=not command.offset)
        yield from self._task(stage, batches, command.task)

    def _task(self, stage: int, batches: Iterable[formats.Batch], task: int) -> Replies:
        handling = self._executor.handling._replace(ordered=self._command.reducers is None)
        for event in run_task(self._program, stage, batches, self._tally, handling, task):
            yield from self._told(event, stage)

    def _told(self, event: Event, stage: int = 0) -> Replies:
        assert not isinstance(event, Provisional)  # A `Schedule` settles those.
        command, writer = self._command, self._writer
        if isinstance(event, Pairs):
            yield from (["lines", text] for text in self._lines(event))
        elif isinstance(event, Rejected):
            yield ["rejected", messages.error_data(event.error), event.step]
        elif self._is_last:
            yield from (["chunk", *chunk] for chunk in self._encoding.chunks(event))
        elif command.plain:
            yield ["lines", text_of(as_list(event.records))]
        else:
            records = as_list(event.records)
            yield ["lines", writer.results(stage, event.output, len(records), records)]

    def _lines(self, run: Pairs) -> Iterator[bytes]:
        """Once one run has gone as long lines, all do, or a key's values would be out of order."""
        place = self._writer.place()
        if self._writes_runs or (self._command.reducers is None and len(run.keys) >= _LARGE_RUN):
            texts = run_lines(self._plan, run, place)
            first = next(texts)
            self._writes_runs |= len(first) >= lines.SHORTEST_RUN
            if self._writes_runs:
                return chain([first], texts)
        return pair_lines(self._plan, run.lane, as_lists((run.keys, run.values)), place)

    def _combine(self) -> Replies:
        shuffles, saved = self._plan.shuffles, 0
        for some in lines.blocks(self._read):
            fields = lines.fields_of(some)
            repeated = [key for key, count in Counter(fields.keys).items() if count > 1]
            kept: list[bytes] = []
            merging: set[bytes] = set()
            for number in (n for n, shuffle in enumerate(shuffles) if shuffle.kind in COMBINED):
                head = head_of(number)
                if keys := {key for key in repeated if key.startswith(head) and RUN not in key}:
                    kept += self._merged(number, fields.having(keys))
                    merging |= keys
            kept += [t for t, key in zip(some, fields.keys, strict=True) if key not in merging]
            saved += len(some) - len(kept)
            yield ["lines", lines.joined(sorted(kept) if merging else kept)]
        if saved and self._command.reducers is None:
            yield ["lines", lines.merged_mark(saved)]

    def _merged(self, number: int, fields: SplitLines) -> Iterator[bytes]:
        """A line for each key of each lane, in the place of the key's first."""
        places = dict(zip(reversed(fields.keys), reversed(fields.places), strict=True))
        for lane, columns in read_columns(self._plan, number, fields).items():
            [fewer] = self._program.combine(number, [[columns]])
            for text in b"".join(pair_lines(self._plan, lane, as_lists(fewer), b"")).splitlines():
                key, _, data = text.split(b"\t")
                if key not in places:
                    raise lines.foreign()
                yield b"\t".join([key, places[key], data])

    def _combine_plain(self) -> Replies:
        # A plain line holds only values, and only for these operators is a partial result one.
        step = self._plan.steps[self._plan.shuffles[0].step]
        closed = step.op in ("reduce_by_key", "reduce", "count", "count_by_key", "count_by_value")
        for columns in read_pairs(self._read, self._plan):
            for keys, items in self._program.combine(0, [[columns]]) if closed else [columns]:
                yield ["lines", text_of(list(zip(keys, items, strict=True)))]

    def _reduce(self) -> Replies:
        source = Sorted(self._read, marked=self._command.reducers is None)
        self._round = check_marks(self._rounds, self._command, self._job, source)
        yield from self._framed(self._reduce_round(source), self._round + 1, 0)

    def _reduce_round(self, source: Sorted) -> Replies:
        earlier, rounds = Tally(), self._rounds
        gathered: dict[Lane, list[list[Block]]] = {}
        last: dict[Lane, bytes] = {}  # A key that ranks below the one before it starts a new run.
        due = range(len(rounds.of)) if self._is_last else rounds.shuffles(self._round)
        for fields in source:
            others: list[bytes] = []
            done = 0
            for number in due:
                start, stop = (bisect_left(fields.keys, head_of(n)) for n in (number, number + 1))
                if start == stop:
                    continue
                rank = rank_of(self._plan.shuffles[number])
                for lane, pairs in read_sorted(self._plan, number, fields.between(start, stop)):
                    if lane not in last or rank(pairs[0][0]) < last[lane]:
                        gathered.setdefault(lane, []).append([])
                    gathered[lane][-1] += self._stored(lane, pairs)
                    last[lane] = rank(pairs[0][-1])
                others += fields.between(done, start).lines()
                done = stop
            others += fields.between(done, len(fields.keys)).lines()
            try:
                for data in lines.of_kind(others, lines.TALLY):
                    earlier.absorb(data)
                results = lines.of_kind(others, lines.RESULTS) if self._is_last else []
                outputs = range(len(self._plan.outputs))  # Indexing it checks the number.
                events = [Records(outputs[at], [*records]) for at, _, records in results]
            except (ValueError, TypeError, IndexError):
                raise lines.foreign() from None
            for event in events:
                self._tally.counts[f"out {event.output}"] += len(event.records)
                yield from self._told(event)
            if others and not self._is_last:
                yield ["lines", lines.joined(others)]
        self._tally.key_types = earlier.key_types
        runs = [Run(x.number, x.side, blocks) for x in sorted(gathered) for blocks in gathered[x]]
        if self._is_last:
            yield from self._finish(runs)
            return
        lanes, executor = {lane.number: lane for lane in gathered}, self._executor
        for number in due:
            share = Share([run for run in runs if lanes[run.lane].shuffle == number])
            shuffle, size = self._plan.shuffles[number], executor.handling.buffer // 16
            windows = merged(executor.scratch, number, shuffle, share, size)
            batches = self._program.reduce(number, windows, self._tally)
            yield from self._task(rounds.readers[number], batches, self._command.task)

    def _reduce_plain(self) -> Replies:
        lane, runs = self._plan.stages[0].lanes[0], []
        buffer = Buffer(self._plan.shuffles[0])
        for keys, items in read_pairs(self._read, self._plan):
            self._tally.counts["in"] += len(keys)
            buffer.add(keys, items)
            if buffer.weight > self._executor.handling.buffer:
                runs.append(Run(lane.number, 0, self._stored(lane, buffer.drain()[:2])))
        if buffer.weight:
            runs.append(Run(lane.number, 0, self._stored(lane, buffer.drain()[:2])))
        yield from self._finish(runs)

    def _finish(self, runs: list[Run]) -> Replies:
        """Runs this round and all after it here, as the local engine would."""
        rounds = self._rounds
        given: dict[int, list[Done]] = {stage: [] for stage in rounds.inputs.values()}
        given |= {rounds.readers[n]: [] for n, its in enumerate(rounds.of) if its < self._round}
        given[0] = [Done(runs)]
        for number, shuffle in enumerate(self._plan.shuffles):
            if shuffle.kind == "join":
                self._tally.check_join(self._plan, number)
        for event in Schedule(self._plan, self._executor).run(given):
            yield from self._told(event)  # type: ignore[arg-type]

    def _stored(self, lane: Lane, columns: KeysValues) -> list[Block]:
        assert lane.shuffle is not None
        executor, weight = self._executor, sum(map(weigh_all, columns))
        shuffle, buffer = self._plan.shuffles[lane.shuffle], executor.handling.buffer
        return write_blocks(executor.scratch, lane.shuffle, shuffle, columns, weight, buffer)
