"""The loop of a live run: reads the input that is furthest behind, and commits every so often."""

from __future__ import annotations

import math
import os
import signal
import threading
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, contextmanager, nullcontext
from time import monotonic, sleep
from typing import Any, NamedTuple

from exprser import parameters, wire
from exprser.errors import ExprserError

from ...io.checkpoint import Checkpoint
from ...io.files import Files
from ...io.follow import FollowedFiles
from ...io.kafka import Topic, topic_at
from ...io.portions import LiveSource, Portion, Standing, cannot_follow
from ...io.storage import is_url, is_within, output_is_input
from ...job.settings import Request
from ...plan.closing import Closings
from ...plan.stages import Plan, sampling_step
from ...plan.windows import SECOND
from .. import sinks
from ..events import Chunk, Records, Rejected
from ..manifest import manifest
from ..program import Program
from ..sinks import Encoding, Sink
from ..spec import TaskSpec
from ..summary import Summary, Tally
from . import sources
from .child import StateInChild
from .outlets import Outlet, Parts, RejectLog, Transactions
from .state import Standings, State, live_plan

_COMMIT_SECONDS, _COMMIT_SPACING = 0.75, 2
_SHORTEST_WAIT, _LONGEST_WAIT = 0.0005, 0.02
_ITEMS = 4096


class Status(NamedTuple):
    """What `status=` is given, about once a second."""

    rate: float
    """Records read in a second, since the last status."""
    watermark: float | None
    """In seconds since the epoch."""
    open_windows: int
    """A window counts once for each of its keys, in each partition."""
    lag: dict[str, int]
    """How many "bytes" and "messages" wait to be read, of the inputs that can tell."""
    rejected: int
    """Records skipped since the run started, such as late ones."""


class LiveRun:
    def __init__(self, request: Request, plan: Plan) -> None:
        self._request, self._plan = request, live_plan(plan)
        self._settings, self._streaming = request.settings, request.streaming
        self._inputs = sources.inputs_of(plan)
        self._sources: dict[int, LiveSource] = {}
        self._signal: int | None = None
        self._notes: list[str] = []
        self._refuse_what_cannot_stream()

    def write(self, target: Any) -> Summary:
        if isinstance(target, sinks.ArrowTables):
            self._refuse_to_gather("to_arrow")
        with ExitStack() as cleanup:
            self._open(target, cleanup, is_lazy=sinks.is_streamed(target))
            with self._stopping_on_signals(), closing(self._results()) as results:
                for result in results:
                    self._outlet.sink.add(result)
            self._notes += [note for source in self._sources.values() for note in source.notes()]
            summary = sinks.with_notes(self._summary(self._state.tallies()[0]), self._notes)
        if self._signal:  # Whatever the signal would have done, now that nothing is lost by it.
            try:
                signal.raise_signal(self._signal)
            except BaseException as stop:
                if summary.rejected or summary.notes:
                    stop.add_note(str(summary))
                raise
        return sinks.with_notes(summary, self._outlet.sink.notes())

    def records(self, kept: bool) -> Iterator[Records]:
        if kept:
            self._refuse_to_gather("collect")
        return self._records(is_lazy=not kept)

    def _refuse_to_gather(self, method: str) -> None:
        if self._streaming.follow or self._streaming.checkpoint:
            message = f"{method} gives results only at the end, so it takes no follow or checkpoint"
            raise ExprserError("bad-setting", message, "use stream or run")

    def _records(self, is_lazy: bool) -> Iterator[Any]:
        with ExitStack() as cleanup:
            self._open(None, cleanup, is_lazy)
            yield from self._results()

    def _refuse_what_cannot_stream(self) -> None:
        follow, checkpoint = self._streaming.follow, self._streaming.checkpoint
        why = "a followed input never ends" if follow else "a checkpoint commits as it goes"
        if (follow or checkpoint) and (refusal := Closings(self._plan).refusal(why)):
            raise refusal
        if not checkpoint:
            return
        for name, source in self._request.sources.items():
            if not isinstance(source, Files):
                hint = "with a checkpoint, read files or Kafka, which can be read again"
                raise cannot_follow(
                    f"the input {name!r}, which has no position to resume at,", hint
                )
        for step in filter(None, map(sampling_step, self._plan.stages)):
            raise ExprserError(
                "not-exact",
                f"{self._plan.label(step)} would draw other records after a restart",
                "sample by a hash, as in filter(lambda r: zlib.crc32(r['id'].encode()) % 10 == 0)",
            )

    def _open(self, target: Any, cleanup: ExitStack, is_lazy: bool) -> None:
        """Opens the checkpoint, the inputs, the outputs and the state, each where it left off."""
        request, settings, streaming = self._request, self._settings, self._streaming
        self._started = self._status_at = monotonic()
        self._counted = 0
        self._checkpoint, saved = None, {}
        self._refuse_overlaps(target)
        if streaming.checkpoint:
            checkpoint = Checkpoint(streaming.checkpoint, self._identity(target))
            self._checkpoint = cleanup.enter_context(checkpoint)
            saved = checkpoint.load()
        written = (target, settings.rejects, streaming.checkpoint)
        outputs = [os.fspath(path) for path in written if path and sinks.is_path(path)]
        # An iterator is read in this thread, unless something must go on while it has no item.
        is_alone = len(self._inputs) == 1 and not streaming.idle and not sinks.is_folder(target)
        items = (1 if is_lazy else _ITEMS) if is_alone else None
        for stage, input_ in self._inputs.items():
            given, position = request.sources[input_.name], saved.get("inputs", {}).get(stage)
            source = sources.opened(given, input_, streaming, items, outputs, position)
            self._sources[stage] = cleanup.enter_context(closing(source))
        self._may_wait = all(source.may_wait for source in self._sources.values())
        followed = (x for x in self._sources.values() if isinstance(x, FollowedFiles))
        self._paths = [path for source in followed for path in source.paths]
        # Either may be refused, so the rejects are checked first and emptied last.
        self._rejects = RejectLog(settings, self._paths, saved.get("rejects"))
        self._outlet = cleanup.enter_context(closing(self._outlet_for(target, saved, cleanup)))
        self._rejects.start(durable=bool(self._checkpoint))
        self._state: State | StateInChild
        if settings.isolate or settings.timeout:
            alone = request._replace(settings=settings._replace(workers=1))
            spec = TaskSpec.of(alone, self._plan, self._outlet.sink.encoding)
            self._state = cleanup.enter_context(closing(StateInChild(spec, self._plan)))
        else:
            self._state = State(Program(self._plan, request.policy), settings)
        if saved:
            self._state.restore(saved["state"])

    def _refuse_overlaps(self, target: Any) -> None:
        for source in self._request.sources.values():
            if (topic := topic_at(source, self._streaming.kafka_config)) and topic == target:
                raise output_is_input(str(topic), str(topic))
        if not self._streaming.checkpoint:
            return
        folder = os.path.expanduser(self._streaming.checkpoint)
        paths: list[Any] = [target, self._settings.rejects]
        for path in filter(sinks.is_path, paths):
            if is_within(place := os.path.expanduser(path), folder) or is_within(folder, place):
                message = f"the checkpoint {folder} needs a folder of its own, apart from {place}"
                hint = "keep it beside the output, as in -o out --checkpoint state"
                raise ExprserError("bad-output-path", message, hint)

    def _identity(self, target: Any) -> dict[str, Any]:
        def place(path: Any) -> str:
            is_remote = isinstance(path, Topic) or is_url(os.fspath(path))
            return str(path).rpartition("/")[2] if is_remote else os.path.abspath(path)

        request, has_place = self._request, sinks.is_path(target) or isinstance(target, Topic)
        # Only what differs from the default is named, so that a later release may add options.
        fmt, compression = self._settings.format, self._settings.compression
        options = {k: v for k, v in fmt._asdict().items() if v != fmt._field_defaults[k]}
        return {
            "job's digest": wire.digest(request.payload),
            "parameters": parameters.to_json(request.params),
            "inputs": {name: [*map(place, x.patterns)] for name, x in request.sources.items()},
            "output": place(target) if has_place else "a stream",
            "format": options | {"compression": compression} if has_place else None,
            "plan": [[(x.step, x.shuffle, x.side) for x in s.lanes] for s in self._plan.stages],
        }

    def _outlet_for(self, target: Any, saved: dict[str, Any], cleanup: ExitStack) -> Outlet:
        outputs, settings, prepared = self._plan.outputs, self._settings, saved.get("output")
        if target is None:
            return Outlet(Sink(Encoding(), bool))
        if isinstance(target, Topic) and self._checkpoint:
            return Transactions(target, outputs, settings, prepared)
        if sinks.is_folder(target) and not is_url(os.fspath(target)):
            return Parts(os.fspath(target), outputs, settings, self._paths, prepared)
        if sinks.is_path(target) and (self._checkpoint or self._streaming.follow):
            raise ExprserError(
                "bad-sink",
                "one file, or a URL, appears only when a run ends, so it cannot take a stream",
                "write to a folder on this machine, to Kafka or to standard output",
            )
        return Outlet(cleanup.enter_context(sinks.opened(target, outputs, settings, self._paths)))

    def _results(self) -> Generator[Records | Chunk]:
        try:
            has_ended = yield from self._until_stopped()
        except BaseException:
            if not self._checkpoint:  # No later run will give these results and rejects again.
                self._commit()
            raise
        if not has_ended and not self._checkpoint:
            if count := self._state.status()[-1]:
                self._notes.append(
                    f"stopped with open windows ({count:,}), whose results may be partial; "
                    "with --checkpoint, they stay open for the next run"
                )
            yield from self._step(0, None, dict.fromkeys(self._sources, {}), 0)  # noqa: RUF024
        if has_ended and isinstance(self._outlet, Parts):
            self._outlet.ensure_parts()
        if self._commit():
            self._commit()
        if has_ended:
            total = self._summary(self._state.tallies()[1])
            self._outlet.finish(manifest(self._request, self._paths, total))

    def _until_stopped(self) -> Generator[Records | Chunk, None, bool]:
        """Returns whether the input has ended, rather than a signal having come."""
        wait, before, has_changed = _SHORTEST_WAIT, None, False
        heard_at = monotonic()
        due_at = heard_at + _COMMIT_SECONDS
        while not self._signal:
            stage, portion = self._read()
            now = monotonic()
            heard_at = now if portion else heard_at
            standings = self._standings(now)
            # With idle=, time alone may close a window.
            if portion or standings != before or (self._streaming.idle and wait == _LONGEST_WAIT):
                for result in self._step(stage, portion, standings, now - heard_at):
                    has_changed = True
                    yield result
                before, has_changed = standings, has_changed or bool(portion)
            if not any(standings.values()):
                return True
            now = monotonic()
            if now >= due_at or (self._may_wait and self._rejects.is_pending):
                has_changed = has_changed and self._commit()
                self._report()
                # However large the state, saving it leaves half of the time for reading.
                due_at = now + max(_COMMIT_SECONDS, _COMMIT_SPACING * (monotonic() - now))
            if not portion:
                sleep(wait)
            wait = _SHORTEST_WAIT if portion else min(2 * wait, _LONGEST_WAIT)
        return False

    def _read(self) -> tuple[int, Portion | None]:
        progress: dict[int, dict[int, float]] = {stage: {} for stage in self._sources}
        for stage, partition, latest in self._state.progress():
            progress.get(stage, {})[partition] = latest

        def times(stage: int) -> list[float]:
            return [*self._sources[stage].busy(progress[stage]).values()]

        # A quiet input is asked first, as it may have woken. None overtakes one that is busy.
        for stage in sorted(progress, key=lambda at: min(times(at), default=-math.inf)):
            if portion := self._sources[stage].read(progress[stage]):
                return stage, portion
            if times(stage):
                break
        return 0, None

    def _standings(self, now: float) -> Standings:
        idle = self._streaming.idle or math.inf

        def standing(source: LiveSource, quiet_since: float | None) -> Standing:
            if quiet_since is None:
                return Standing.ACTIVE
            return Standing.IDLE if now - quiet_since >= idle else source.when_quiet

        return {
            stage: {
                number: standing(source, since) for number, since in source.partitions().items()
            }
            for stage, source in self._sources.items()
        }

    def _step(
        self, stage: int, portion: Portion | None, standings: Standings, quiet: float
    ) -> Iterator[Records | Chunk]:
        for event in self._state.step(stage, portion, standings, quiet):
            if isinstance(event, Rejected):
                self._rejects.add(event)
            elif isinstance(event, Records | Chunk):
                yield event

    def _commit(self) -> bool:
        """Returns whether the checkpoint holds results, which a further commit should drop.

        Kafka tells whether they were sent by a number that it forgets after some days.
        """
        output, rejects = self._outlet.prepare(), self._rejects.prepare()
        if self._checkpoint:
            inputs = {stage: source.position() for stage, source in self._sources.items()}
            state = self._state.snapshot()
            self._checkpoint.save(
                {"inputs": inputs, "state": state, "output": output, "rejects": rejects}
            )
        self._outlet.publish(output)
        self._rejects.publish(rejects)
        return isinstance(self._outlet, Transactions) and bool(output["lines"])

    def _report(self) -> None:
        if not self._streaming.status:
            return
        (count, rejected, watermark, open_windows), now = self._state.status(), monotonic()
        lag: dict[str, int] = {}
        for source in self._sources.values():
            if (waiting := source.lag()) is not None:
                lag[source.unit] = lag.get(source.unit, 0) + waiting
        rate = (count - self._counted) / (now - self._status_at)
        self._counted, self._status_at = count, now
        seconds = watermark / SECOND if math.isfinite(watermark) else None
        self._streaming.status(Status(rate, seconds, open_windows, lag, rejected))

    def _summary(self, counted: list[Any]) -> Summary:
        (tally := Tally()).absorb(counted)
        return tally.summary(self._plan, monotonic() - self._started)

    def _stopping_on_signals(self) -> Any:
        """A run that waits inside an iterator could not notice a signal that was only noted."""
        in_main_thread = threading.current_thread() is threading.main_thread()
        return self._noting_signals() if in_main_thread and not self._may_wait else nullcontext()

    @contextmanager
    def _noting_signals(self) -> Iterator[None]:
        """The first SIGTERM, SIGINT or SIGHUP ends the loop. A second acts at once."""
        before = {number: signal.getsignal(number) for number in (signal.SIGTERM, signal.SIGINT)}
        # A program that handles SIGHUP apart from SIGTERM means something else by it, as to reload.
        if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) == before[signal.SIGTERM]:
            before[signal.SIGHUP] = before[signal.SIGTERM]
        before = {
            n: handler for n, handler in before.items() if handler not in (None, signal.SIG_IGN)
        }

        def restore(number: int | None = None, _frame: object = None) -> None:
            self._signal = self._signal or number
            for each, handler in before.items():
                signal.signal(each, handler)

        for number in before:
            signal.signal(number, restore)
        try:
            yield
        finally:
            restore()
