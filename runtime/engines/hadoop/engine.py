"""Binds a job to a Hadoop: its properties, its staging folder, and output on its file systems."""

from __future__ import annotations

import os
import shlex
import shutil
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any

from exprser.errors import ExprserError

from ...execute.cluster.driver import ClusterExecution
from ...execute.cluster.parts import SharedFolder
from ...execute.events import Records
from ...execute.schedule import Executor, waves
from ...execute.sinks import Encoding, is_folder
from ...execute.summary import Summary, Tally
from ...io.storage import file_errors, is_url
from ...job.settings import Request, settings_from
from ...plan.planner import plan
from . import install
from .commands import STAGING, Commands
from .executor import Cluster, HadoopExecutor
from .files import HadoopFolder, HadoopOutput, HadoopStorage, Shell, is_hadoops, literal
from .streaming import renamed

_REDUCERS = ("mapreduce.job.reduces", "mapred.reduce.tasks")
_SPLIT_SIZE = ("mapreduce.input.fileinputformat.split.maxsize", "mapred.max.split.size")


def _print_job(name: str) -> None:
    print(f"exprser: running Hadoop {name}", file=sys.stderr, flush=True)


class Engine:
    """Hadoop, with `-D` properties. `classpath` holds its jars, if it is not installed.

    With `dry_run`, nothing runs, and that function is given each job's command. `on_job` is given
    the id of each job that Hadoop accepts.
    """

    def __init__(
        self,
        defines: Mapping[str, object] | None = None,
        classpath: str | None = None,
        dry_run: Callable[[str], object] | None = None,
        on_job: Callable[[str], object] = _print_job,
    ) -> None:
        self.defines = {name: str(value) for name, value in (defines or {}).items()}
        self.classpath, self.dry_run, self.on_job = classpath, dry_run, on_job

    def run(self, request: Request, sink: Any) -> Summary:
        if self.dry_run:
            return self._show(request, self.dry_run)
        with self._execution(request, sink) as execution:
            return execution.write(sink)

    def stream(self, request: Request, eager: bool) -> Iterator[Records]:
        if self.dry_run:
            self._show(request, self.dry_run)
            return
        with self._execution(request, None) as execution:
            yield from execution.records()

    def reducers(self, request: Request) -> int:
        count = request.settings.reducers or self.number(_REDUCERS) or 1
        settings_from({"reducers": count})  # Refuses a count that is out of range.
        return count

    def number(self, names: tuple[str, ...]) -> int | None:
        """The value of the first of these properties that is set."""
        for name in names:
            if name not in self.defines:
                continue
            if not self.defines[name].isdecimal():
                message = f"{name} cannot be {self.defines[name]!r}"
                raise ExprserError("bad-setting", message, "give a whole number")
            return int(self.defines[name])
        return None

    @property
    def _properties(self) -> dict[str, str]:
        return {name: value for name, value in self.defines.items() if name not in _REDUCERS}

    def _show(self, request: Request, show: Callable[[str], object]) -> Summary:
        try:
            found = install.find(self.classpath)
        except ExprserError:
            found = install.USUAL
        planned = plan(request.steps)
        commands = Commands(found.streaming, self._properties, "/HOME")
        show(shlex.join(commands.for_groups("STAGING/groups-1", "STAGING/output-1")))
        for number in range(2, len(waves(planned)) + 1):
            inputs = [f"STAGING/output-{number - 1}", f"STAGING/groups-{number}"]
            output = f"STAGING/output-{number}"
            show(shlex.join(commands.for_shuffle(inputs, output, self.reducers(request))))
        return Tally().summary(planned, 0)

    @contextmanager
    def _execution(self, request: Request, sink: Any) -> Iterator[_OnHadoop]:
        found, defines = install.find(self.classpath), self._properties
        paths = [p for source in request.sources.values() for p in getattr(source, "patterns", ())]
        paths += [sink] if isinstance(sink, str) else []
        is_remote = any(is_url(path) and not path.startswith("file://") for path in paths)
        parent = defines.get(STAGING, "").removeprefix("file://")
        with TemporaryDirectory(prefix="exprser-") as home, ExitStack() as cleanup:
            shell = Shell(found.shell, defines, mkdtemp(dir=home))
            if is_url(parent) or (is_remote and not parent):
                staging = cleanup.enter_context(_on_hadoop(shell, parent))
            else:
                staging = cleanup.enter_context(_on_disk(parent))
            cluster = Cluster(found, defines, shell, home, staging, self.on_job)
            yield _OnHadoop(self, cluster, request)


@contextmanager
def _on_hadoop(shell: Shell, parent: str) -> Iterator[str]:
    """A private staging folder. A relative one is in the user's home on the default file system."""
    name = f".exprser-{os.urandom(8).hex()}"
    folder = f"{parent.rstrip('/')}/{name}" if parent else name
    outcome = shell("-D", "fs.permissions.umask-mode=077", "-mkdir", "-p", literal(folder))
    outcome.check("making the staging folder", hint=f"choose another with -D {STAGING}=URL")
    try:
        yield folder
    finally:
        shell.remove(folder)


@contextmanager
def _on_disk(parent: str) -> Iterator[str]:
    """A staging folder that containers can enter, under a name that no other user can list.

    Whoever may write in a `parent` that the user chose may write in the staging folder too.
    """
    with file_errors(parent):
        os.makedirs(parent or ".", exist_ok=True)
        chosen = os.path.abspath(parent) if parent else None
        outer = TemporaryDirectory(prefix="exprser-", dir=chosen, ignore_cleanup_errors=True)
    with outer:
        os.chmod(outer.name, os.stat(outer.name).st_mode | 0o011)
        os.mkdir(folder := os.path.join(outer.name, os.urandom(8).hex()))
        if chosen:
            shutil.copymode(chosen, folder)
        yield f"file://{folder}"


class _OnHadoop(ClusterExecution):
    usual_split_size = 128 << 20

    def __init__(self, engine: Engine, cluster: Cluster, request: Request) -> None:
        self._cluster, self.storage = cluster, HadoopStorage(cluster.shell)
        self.shared_disk, self.split_size = cluster.is_local, engine.number(_SPLIT_SIZE)
        self.reducers = engine.reducers(request)
        self._output: HadoopOutput | None = None
        planned = plan(request.steps)
        outputs = renamed(planned.outputs, engine.defines)
        super().__init__(request, planned._replace(outputs=outputs))

    def write(self, target: Any) -> Summary:
        if not (isinstance(target, str) and is_hadoops(target)):
            return super().write(target)
        output = self._output = HadoopOutput(target, self._cluster.shell)
        local = os.path.join(
            self._cluster.home, "results", "" if is_folder(target) else output.name
        )
        output.make()
        try:
            summary = super().write(local)
            output.publish(local)
        finally:
            self._cluster.shell.remove(output.aside)
        return summary

    def _folder(self, path: str) -> SharedFolder:
        return HadoopFolder(path, self._output.aside) if self._output else super()._folder(path)

    def _executor(self, encoding: Encoding, cleanup: ExitStack) -> Executor:
        spec = self.task_spec(encoding)
        spec = spec._replace(settings=spec.settings._replace(isolate=True))
        size = self.split_size or self.usual_split_size
        return HadoopExecutor(self._cluster, spec, self.plan, self._parts, size)
