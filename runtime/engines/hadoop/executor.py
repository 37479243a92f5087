"""Runs each wave of stages as a Hadoop job, and reads the reports that its tasks leave."""

from __future__ import annotations

import os
import shutil
from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from functools import partial
from glob import glob
from typing import Any, NamedTuple

from exprser.errors import ExprserError

from ...execute.cluster.driver import ClusterExecutor, Parts, grouped
from ...execute.cluster.inputs import FileSplit
from ...execute.cluster.task import Group, labels_read
from ...execute.schedule import TaskEvent
from ...execute.spec import TaskSpec
from ...io.storage import file_errors
from ...plan.stages import Plan
from . import install, protocol
from .commands import Commands, reducer_keys
from .files import Shell, host_and_path, is_hadoops, literal, local_url
from .protocol import PAYLOAD, SETUP, Setup


class Cluster(NamedTuple):
    """How one run reaches Hadoop."""

    install: install.Install
    defines: dict[str, str]
    shell: Shell
    home: str
    """A private local folder."""
    staging: str
    """The folder that jobs write to: a `file://` URL, or else a path for `shell`."""
    on_job: Callable[[str], object]

    @property
    def commands(self) -> Commands:
        return Commands(self.install.streaming, self.defines, self.home)

    @property
    def is_local(self) -> bool:
        """Whether nodes are taken to share the driver's disk."""
        return self.staging.startswith("file://")


class HadoopExecutor(ClusterExecutor):
    def __init__(
        self, cluster: Cluster, spec: TaskSpec, plan: Plan, parts: Parts | None, range_size: int
    ) -> None:
        super().__init__(spec, plan, False, parts)
        self.workers = spec.shares or 1
        self._cluster, self._range_size = cluster, range_size
        self._jobs = 0
        self._started: dict[int, list[Group]] = {}
        """By stage, the groups whose reports are waiting, without their tasks."""
        self._homes: dict[int | None, dict[str, None]] = defaultdict(dict)
        """By shuffle, the folders that hold its blocks."""
        self._reports = os.path.join(cluster.home, "reports")
        os.mkdir(self._reports)
        self._ship(PAYLOAD, spec.payload)

    def start(self, wave: Mapping[int, Iterable[Any]]) -> None:
        """Runs the tasks of several stages, which all read inputs or all read shuffles."""
        groups = (group for stage, tasks in wave.items() for group in self._groups(stage, tasks))
        stages = [self._plan.stages[stage] for stage in wave]
        shuffles = [stage.source for stage in stages if isinstance(stage.source, int)]
        folders = self._reduce(list(groups), shuffles) if shuffles else self._map(groups)
        for stage in stages:
            # A compaction writes to the shuffle that it reads.
            for number in self._plan.shuffles_used(stage, broadcast=False):
                self._homes[number] |= dict.fromkeys(folders)

    def run(self, stage: int, tasks: Iterable[Any]) -> Generator[TaskEvent]:
        """The events of a stage, which is run now unless `start` has run it."""
        if stage not in self._started:
            self.start({stage: tasks})
        for group in self._started.pop(stage):
            path = os.path.join(self._reports, protocol.report_name(group))
            if not os.path.exists(path):
                hint = "see that the input is not changing, and that nodes share the staging folder"
                raise ExprserError("hadoop-failed", "a task finished and left no report", hint)
            with open(path, "rb") as report:
                os.unlink(path)
                yield from self._events(group, map(protocol.item_in, report))
        self._end(stage)

    def release(self, shuffle: int) -> None:
        self._homes.pop(shuffle, None)

    def _groups(self, stage: int, tasks: Iterable[Any]) -> Iterator[Group]:
        batch, started = self._batch(stage), self._started.setdefault(stage, [])
        groups: Iterable[Group]
        if isinstance(self._plan.stages[stage].source, int):
            groups = grouped(batch, list(tasks), self.workers)
        else:
            described = self._described(stage, tasks, by_path=self._cluster.is_local)
            groups = (batch.alone(at, task) for at, task in enumerate(described))
        for group in groups:
            started.append(group._replace(tasks=()))
            yield group
        self._reserve_parts(stage, len(started))

    def _map(self, groups: Iterable[Group]) -> list[str]:
        commands, ranges, sizes = self._cluster.commands, {}, {}

        def opening_their_own() -> Iterator[Group]:
            for group in groups:
                [task] = group.tasks
                file = task.files[0] if isinstance(task, FileSplit) and task.stop else None
                if file and is_hadoops(file.path):
                    name = protocol.range_name(host_and_path(file.path)[1], task.start)
                    ranges[name], sizes[file.path] = protocol.group_line(group), file.size or 0
                else:
                    yield group

        folders = []
        if listed := self._stored(opening_their_own()):
            folders.append(self._run_job(partial(commands.for_groups, listed), {}, {}))
        if ranges:
            command = partial(commands.for_ranges, sizes, self._range_size)
            folders.append(self._run_job(command, {}, ranges))
        return folders

    def _reduce(self, groups: list[Group], shuffles: Sequence[int]) -> list[str]:
        if not (listed := self._stored(groups)):
            return []
        keys = reducer_keys(1 + max(group.position for group in groups))
        routes = defaultdict(list)
        for group in groups:
            routes[protocol.group_label(group)] = [keys[group.position]]
            for label in labels_read(group.tasks):
                routes[protocol.block_label(label)].append(keys[group.position])
        homes = {folder: None for number in shuffles for folder in self._homes[number]}
        commands = self._cluster.commands
        command = partial(commands.for_shuffle, [*homes, listed], reducers=len(keys))
        return [self._run_job(command, dict(routes), {})]

    def _stored(self, groups: Iterable[Group]) -> str | None:
        """Where Hadoop finds a file with a line for each group, if there are any."""
        cluster, name = self._cluster, f"groups-{self._jobs + 1}"
        folder = cluster.staging.removeprefix("file://") if cluster.is_local else cluster.home
        with file_errors(folder), open(f"{folder}/{name}", "wb") as file:
            file.writelines(map(protocol.group_line, groups))
            if not file.tell():
                return None
        if not cluster.is_local:
            cluster.shell.put([file.name], f"{cluster.staging}/{name}")
            os.unlink(file.name)
        return f"{cluster.staging}/{name}"

    def _run_job(self, command: Callable[[str], list[str]], routes: Any, ranges: Any) -> str:
        """Runs a job, fetches its reports, and returns the folder of its blocks."""
        cluster = self._cluster
        self._jobs += 1
        output = f"{cluster.staging}/output-{self._jobs}"
        setup = Setup(self._job, cluster.install.shell, cluster.defines, routes, ranges)
        self._ship(SETUP, setup.encode())
        job = cluster.install.job + install.properties(cluster.defines)
        install.run_job(command(output), cluster.shell.home, job, cluster.on_job)
        if cluster.is_local:
            for path in glob("_report-*", root_dir=(folder := output.removeprefix("file://"))):
                shutil.copy(f"{folder}/{path}", self._reports)
        else:
            reports = f"{literal(output)}/_report-*"
            outcome = cluster.shell("-get", reports, local_url(self._reports))
            outcome.check("fetching the tasks' reports")
        return output

    def _ship(self, name: str, data: bytes) -> None:
        # The set-up holds secrets. Hadoop keeps a file that others cannot read out of the cache
        # that a node's users share.
        path = os.path.join(self._cluster.home, name)
        with file_errors(), open(path, "wb", opener=partial(os.open, mode=0o600)) as file:
            file.write(data)
