"""Binds a plan to its inputs, chooses where its tasks run, and passes its results on."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext
from typing import Any

from ..io.rejects import Rejects
from ..job.settings import MEMORY_PER_WORKER, Request, only_run_is_live
from ..plan.stages import Plan, Source
from . import sinks
from .events import Chunk, Records, Rejected
from .inputs import feed
from .schedule import Executor, Schedule
from .sinks import Encoding
from .summary import Summary


class Execution:
    """One run of a plan. Inputs are found, and their headers checked, when it is made."""

    on_this_machine = True
    """Tasks can be handed temporary files, and the settings give the number of workers."""

    def __init__(self, request: Request, plan: Plan, eager: bool) -> None:
        if request.streaming.is_asked_for:
            raise only_run_is_live()
        self._request, self.plan, self.settings = request, plan, request.settings
        self._feeds = {}
        # Each split sorts its own keys, so the fewest splits are the fastest. But progress is
        # reported only when a split ends.
        fewest = self.on_this_machine and not self.settings.progress
        parts = self.settings.worker_count() * (1 if fewest else 2)
        for position, stage in enumerate(plan.stages):
            if isinstance(stage.source, Source) and stage.source.name in request.sources:
                name, fmt = stage.source
                self._feeds[position] = feed(
                    fmt,
                    request.sources[name],
                    name,
                    eager=eager and plan.flows(stage),
                    numbered=self.settings.rejects is not None,
                    parts=parts if plan.splits_freely(stage) else None,
                    bundles=self.on_this_machine,
                )
        self.paths = [path for found in self._feeds.values() for path in found.paths]

    @property
    def _size(self) -> int | None:
        """The bytes of all the inputs, if each input's are known."""
        sizes = [found.size for found in self._feeds.values()]
        return sum(filter(None, sizes)) if all(sizes) else None

    def _input_notes(self) -> list[str]:
        return [note for found in self._feeds.values() for note in found.notes()]

    def write(self, target: Any) -> Summary:
        if any(found.eager for found in self._feeds.values()):
            self.settings = self.settings.reporting_rejects()
            self._request = self._request._replace(settings=self.settings)
        with (
            sinks.opened(target, self.plan.outputs, self.settings, self.paths) as sink,
            self._rejects(sinks.is_streamed(target)) as rejects,
            closing(self._results(sink.encoding, rejects)) as results,
        ):
            for result in results:
                sink.add(result)
            sink.add_manifest(self._request, self.paths, self._schedule.summary())
        return sinks.with_notes(self._schedule.summary(), self._input_notes() + sink.notes())

    def records(self, kept: bool = False) -> Iterator[Records]:
        with self._rejects(streamed=not kept) as rejects:
            yield from self._results(Encoding(kept=kept), rejects)  # type: ignore[misc]

    def tasks(self, executor: Executor) -> dict[int, Any]:
        """By stage, the tasks that do not come from a shuffle of this run."""
        return {position: found.tasks for position, found in self._feeds.items()}

    def _rejects(self, streamed: bool) -> AbstractContextManager[Any]:
        path, overwrite = self.settings.rejects, self.settings.overwrite
        if path is None:
            return nullcontext()
        return Rejects(path, inputs=self.paths, overwrite=overwrite, streamed=streamed)

    def _results(self, encoding: Encoding, rejects: Rejects) -> Generator[Records | Chunk]:
        with ExitStack() as cleanup:
            advance = self._progress()  # First, since choosing an executor may wait for input.
            executor = self._executor(encoding, cleanup)
            self._schedule = Schedule(self.plan, executor)
            sizes = {position: found.size for position, found in self._feeds.items()}
            results = self._schedule.run(self.tasks(executor), advance, sizes)
            for result in cleanup.enter_context(closing(results)):
                if isinstance(result, Rejected):
                    rejects.add(*result)
                else:
                    yield result

    def _executor(self, encoding: Encoding, cleanup: ExitStack) -> Executor:
        if self.wants_children():
            from .children import children_for
            from .parallel import ENTRY, Parallel
            from .spec import TaskSpec

            spec = TaskSpec.of(self._request, self.plan, encoding, self._size)
            children = children_for(spec, ENTRY, self.plan.calls_hosts)
            return cleanup.enter_context(closing(Parallel(spec, self.plan, children)))
        from ..shuffle.weights import weigh_all
        from .inline import SpillFiles, in_process
        from .program import Program

        files = cleanup.enter_context(closing(SpillFiles()))
        builtin = not any(found.in_memory for found in self._feeds.values())
        settings = self.settings._replace(columnar=self.settings.handling(1, self._size).columnar)
        if not settings.memory and not all(shuffle.combines for shuffle in self.plan.shuffles):
            # Pairs mostly refer to the caller's records, and spilling those would free nothing.
            held = sum(weigh_all(found.held) for found in self._feeds.values() if found.held)
            settings = settings._replace(memory=MEMORY_PER_WORKER + 8 * held)
        return in_process(Program(self.plan, self._request.policy), settings, files, builtin)

    def wants_children(self) -> bool:
        settings, feeds = self.settings, self._feeds.values()
        if settings.isolate or settings.timeout:
            return True
        if settings.worker_count() == 1:
            return False
        if self.plan.calls_hosts and not settings.workers:
            return False  # Only this process is sure to give host functions' own answers.
        # Values in memory cost about as much to send as to process, and lose their classes.
        if settings.workers:
            large = any(found.size or found.is_large() for found in feeds)
        else:
            large = any(not found.in_memory and found.is_large() for found in feeds)
        if not large:
            return False
        from ..sandbox import messages
        from ..sandbox.parent import forkserver

        return forkserver.SUPPORTED and messages.hosts_are_importable(self._request.policy)

    def _progress(self) -> Callable[[int], None] | None:
        """Reports that nothing is read yet, and returns a function to call with a task's bytes."""
        if not (progress := self.settings.progress):
            return None
        done, total = 0, self._size

        def advance(size: int) -> None:
            nonlocal done
            done += size
            progress(done, total)

        advance(0)
        return advance
