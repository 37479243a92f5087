"""Stages a job's input, runs its Hadoop jobs in turn, and collects what the last one wrote.

If every path is local, so is all that Hadoop writes. Once one is a URL, the work is done on
Hadoop's default file system, and `hadoop fs` moves files to and from it.
"""

from __future__ import annotations

import os
import re
import shlex
import tempfile
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import ExitStack, closing
from functools import partial
from time import perf_counter
from typing import Any

from exprser.errors import ExprserError

from ...execute import sinks
from ...execute.events import Chunk, Records
from ...execute.sinks import Encoding
from ...execute.spec import TaskSpec
from ...execute.streaming import lines
from ...execute.streaming.rounds import Rounds, refuse_sampling
from ...execute.summary import Summary, Tally
from ...io.rejects import Rejects
from ...io.storage import is_url
from ...job.settings import Request, settings_from
from ...plan.planner import plan
from ...sandbox import messages
from . import install
from .commands import PAYLOAD, SETUP, streaming_jobs
from .inputs import stage_input
from .streaming import renamed
from .task import setup_data

_REDUCERS = ("mapreduce.job.reduces", "mapred.reduce.tasks")
_LISTED_FILE = re.compile(r"-[-rwxtT]{9}.*? \d{4}-\d\d-\d\d \d\d:\d\d (.+)")
_SPLIT_SIZE = ("mapreduce.input.fileinputformat.split.maxsize", "mapred.max.split.size")


class Engine:
    """Hadoop, with `-D` properties. `classpath` holds its jars, if it is not installed.

    With `dry_run`, nothing runs, and that function is given each command.
    """

    def __init__(
        self,
        defines: Mapping[str, object] | None = None,
        classpath: str | None = None,
        dry_run: Callable[[str], object] | None = None,
    ) -> None:
        self.defines = {name: str(value) for name, value in (defines or {}).items()}
        self.classpath = classpath
        self.dry_run = dry_run

    def run(self, request: Request, sink: Any) -> Summary:
        remote = isinstance(sink, str) and is_url(sink)
        return _Run(self, request, remote).write(sink)

    def stream(self, request: Request, eager: bool) -> Iterator[Records]:
        return _Run(self, request, False).records()


class _Run:
    def __init__(self, engine: Engine, request: Request, remote_output: bool) -> None:
        self._started = perf_counter()
        self._request, self._dry_run = request, engine.dry_run
        self._defines = dict(engine.defines)
        self._plan = plan(request.steps)
        refuse_sampling(self._plan, inputs_too=False)
        asked = self._number(_REDUCERS)
        self._reducers = request.settings.reducers or asked or 1
        settings_from({"reducers": self._reducers})
        for name in _REDUCERS:
            self._defines.pop(name, None)
        try:
            self._install = install.find(engine.classpath)
        except ExprserError:
            if not engine.dry_run:
                raise
            self._install = install.USUAL
        sources = request.sources
        patterns = [p for source in sources.values() for p in getattr(source, "patterns", ())]
        self._remote = remote_output or any(map(is_url, patterns))
        self._inputs = {
            name: stage_input(
                self._plan.stages[stage],
                sources[name],
                shared_disk=not self._remote,
                numbered=request.settings.rejects is not None,
                split_size=self._number(_SPLIT_SIZE),
                find=None if self._dry_run else self._find,
            )
            for name, stage in Rounds(self._plan).inputs.items()
        }
        self._paths = [path for staged in self._inputs.values() for path in staged.paths]
        self._tally = Tally()
        self._seconds: list[float] = []
        self._home = ""
        """A local folder that lasts as long as the run."""

    def write(self, target: Any) -> Summary:
        settings, outputs = self._request.settings, renamed(self._plan.outputs, self._defines)
        if sinks.is_folder(target) and self._plan.shuffles:
            settings = settings._replace(reducers=self._reducers)
        url = target.rstrip("/") if isinstance(target, str) and is_url(target) else None
        with tempfile.TemporaryDirectory(prefix="exprser-") as self._home:
            if url:
                self._refuse_existing(url)
                name = "results" if sinks.is_folder(target) else url.rpartition("/")[2]
                target = f"{self._home}/{name}"
            if self._dry_run and not url:
                target, settings = [], settings._replace(reducers=None, compression="")
            with (
                sinks.opened(target, outputs, settings, self._paths) as sink,
                closing(self._results(sink.encoding)) as results,
            ):
                for result in results:
                    sink.add(result)
                sink.add_manifest(self._request, self._paths, self._tally.summary(self._plan, 0))
            if url:
                self._publish(target, url)
        seconds = perf_counter() - self._started
        listed = [note for staged in self._inputs.values() for note in staged.notes()]
        summary = self._tally.summary(self._plan, seconds, tuple(self._seconds))
        return sinks.with_notes(summary, listed + sink.notes())

    def records(self) -> Iterator[Records]:
        with tempfile.TemporaryDirectory(prefix="exprser-") as self._home:
            yield from self._results(Encoding())  # type: ignore[misc]

    def _results(self, encoding: Encoding) -> Generator[Records | Chunk]:
        settings = self._request.settings
        with ExitStack() as cleanup:
            rejects = None
            if settings.rejects is not None and not self._dry_run:
                rejects = Rejects(
                    settings.rejects, inputs=self._paths, overwrite=settings.overwrite
                )
                cleanup.enter_context(rejects)
            folder = self._run_jobs(encoding)
            if self._dry_run:
                return
            self._check(folder)
            for some in _lines_in(folder):
                for error, step in lines.of_kind(some, lines.REJECTED):
                    assert rejects
                    rejects.add(messages.error_from(error), step)
                for output, count, data in lines.of_kind(some, lines.RESULTS):
                    yield Chunk(output, count, data) if encoding.formats else Records(output, data)

    def _run_jobs(self, encoding: Encoding) -> str:
        """The local folder of the last job's output, or of the first in which a task failed."""
        home = self._home
        local = f"{home}/work"
        work = f"/tmp/exprser-{os.urandom(8).hex()}" if self._remote else f"file://{local}"
        reads = {
            name: staged.urls or [f"{work}/input-{at + 1}"]
            for at, (name, staged) in enumerate(self._inputs.items())
        }
        jobs = streaming_jobs(self._plan, reads, self._defines, self._reducers, home, work)
        if not self._dry_run:
            self._stage(local, encoding)
        with ExitStack() as cleanup:
            if self._remote:
                cleanup.callback(self._shell, "-rm", "-r", "-f", "-skipTrash", work)
                private = "-D", "fs.permissions.umask-mode=077"
                self._shell(*private, "-put", f"file://{local}", work).check("copying the input")
            for job in jobs:
                started = perf_counter()
                outcome = self._call([*self._install.streaming, *job.arguments])
                outcome.check(f"Hadoop's job for {job.title}")
                self._seconds.append(perf_counter() - started)
                if outcome.has_failed_tasks:
                    break
            if not self._remote:
                return job.output.removeprefix("file://")
            self._shell("-get", job.output, f"{home}/output").check("fetching the results")
            return f"{home}/output"

    def _stage(self, local: str, encoding: Encoding) -> None:
        forms = {name: s.links if s.tasks is None else None for name, s in self._inputs.items()}
        shipped = {
            PAYLOAD: self._request.payload,
            SETUP: setup_data(TaskSpec.of(self._request, self._plan, encoding), forms),
        }
        for name, data in shipped.items():
            # The set-up holds secrets. Hadoop keeps a file that others cannot read out of the
            # cache that a node's users share.
            with open(f"{self._home}/{name}", "wb", opener=partial(os.open, mode=0o600)) as file:
                file.write(data)
        os.mkdir(local)
        for at, staged in enumerate(self._inputs.values()):
            staged.write(f"{local}/input-{at + 1}")

    def _check(self, folder: str) -> None:
        """Adds up the counters, and raises the earliest error, before any result is given."""
        for staged in self._inputs.values():
            staged.check()
        failures = []
        for some in _lines_in(folder):
            failures += lines.of_kind(some, lines.FAILED)
            for data in lines.of_kind(some, lines.TALLY):
                self._tally.absorb(data)
        if failures:
            raise messages.error_from(min(failures, key=lambda failure: failure[0])[1])
        for number, shuffle in enumerate(self._plan.shuffles):
            if shuffle.kind == "join":
                self._tally.check_join(self._plan, number)

    def _refuse_existing(self, url: str) -> None:
        if not self._shell("-test", "-e", url).code and not self._dry_run:
            raise ExprserError(
                "output-exists",
                f"{url} already exists",
                "remove it with `hadoop fs -rm -r`, or choose another; --overwrite is for local"
                " folders only",
            )

    def _publish(self, folder: str, url: str) -> None:
        """The folder appears whole, by a rename."""
        parent, _, name = url.rpartition("/")
        aside = f"{parent}/.{name}.{os.urandom(4).hex()}"
        self._shell("-mkdir", "-p", f"{parent}/").check("making the output's folder")
        try:
            self._shell("-put", f"file://{folder}", aside).check("storing the results")
            self._shell("-mv", aside, url).check("storing the results")
        except BaseException:
            self._shell("-rm", "-r", "-f", "-skipTrash", aside)
            raise

    def _find(self, url: str) -> list[str]:
        """Every file at or below `url`, which may be a glob."""
        with tempfile.TemporaryDirectory(prefix="exprser-") as folder:
            outcome = install.call(self._shell_command("-ls", "-R", url), folder, keep=None)
        if not any("No such file or directory" in line for line in outcome.log):
            outcome.check("listing the input")
        return [found[1] for line in outcome.log if (found := _LISTED_FILE.fullmatch(line))]

    def _shell(self, *arguments: str) -> install.Outcome:
        return self._call(self._shell_command(*arguments))

    def _shell_command(self, *arguments: str) -> list[str]:
        defines = [part for item in self._defines.items() for part in ("-D", "=".join(item))]
        return [*self._install.shell, *defines, *arguments]

    def _call(self, command: list[str]) -> install.Outcome:
        if self._dry_run:
            self._dry_run(shlex.join(command))
            return install.Outcome(0, [])
        return install.call(command, tempfile.mkdtemp(dir=self._home))

    def _number(self, names: tuple[str, ...]) -> int | None:
        for name in filter(self._defines.__contains__, names):
            if not self._defines[name].isdecimal():
                message = f"{name} cannot be {self._defines[name]!r}"
                raise ExprserError("bad-setting", message, "give a whole number")
            return int(self._defines[name])
        return None


def _lines_in(folder: str) -> Iterator[list[bytes]]:
    for name in sorted(os.listdir(folder)):
        if name.startswith("part-"):
            with open(os.path.join(folder, name), "rb") as file:
                yield from lines.blocks(file.read)
