"""A child of the worker that does for one request what `exprser run` does for a payload file.

It lists and opens the datasets, plans the job, and gives the tasks to confined children through
the local engine's scheduler. It runs none of the job's code, and is not confined, since it opens
files. Its payload has already been loaded by a confined child, when the worker accepted it.
"""

from __future__ import annotations

import os
import socket
from collections.abc import Iterable
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext
from time import monotonic
from typing import Any, NamedTuple

from exprser.errors import ExprserError
from exprser.tree import Step

from ...execute.execution import Execution
from ...execute.parallel import Parallel
from ...execute.schedule import Executor
from ...execute.sinks import Encoding, with_notes
from ...execute.spec import TaskSpec
from ...formats import InputFormat, pack
from ...formats.read import Piece
from ...formats.spec import INPUT_OPTIONS
from ...io.files import Files
from ...io.storage import file_errors
from ...job.field_policy import refuse_guesses
from ...job.operators import input_names, option, source_format
from ...job.settings import Request
from ...plan.planner import plan
from ...plan.stages import Source
from ...sandbox.child.link import Link
from ...sandbox.parent.forkserver import fork_through
from ...sandbox.parent.pool import check_confinement
from ...sandbox.parent.process import Child
from ...sandbox.setup import Setup
from .body import splits_of
from .config import Dataset
from .results import Results

_ASK_SECONDS = 0.05
"""How long an answer about the cores is good for."""


@file_errors()
def serve(link: Link) -> None:
    (packed, options, granted, setup, environment), (requests, spool) = link.receive()
    binary, content_type, gzip, guards_pseudonyms = options
    os.environ.update(environment)
    datasets = {name: Dataset(*each) for name, each in granted.items()}
    spec = TaskSpec.unpack(*packed)
    steps = spec.steps()
    names = input_names(steps)
    if unknown := datasets.keys() - names:
        hint = f"its inputs are {', '.join(names)}"
        raise ExprserError("unknown-input", f"the job has no input {min(unknown)!r:.80}", hint)
    spec = spec._replace(readers=_fixed_readers(steps, datasets))
    steps, params = spec.bound_job()
    uploaded = {
        option(step, "name"): source_format(step)
        for step in steps
        if not step.inputs and option(step, "name") not in datasets
    }
    if guards_pseudonyms:
        refuse_guesses(steps, uploaded)
    uploads = splits_of(spool, content_type, gzip, uploaded)
    planned = plan(steps)
    results = Results(link, spec, planned, binary)
    results.start(params, planned.calls_hosts)
    sources = {name: Files(dataset.paths) for name, dataset in datasets.items()}
    request = Request(spec.payload, steps, spec.policy, sources, spec.settings, False, params)
    run = _DriverExecution(request, planned, eager=False)
    run.spec, run.link = spec, link
    run.children = _TaskChildren(socket.socket(fileno=requests), Setup.from_json(setup))
    run.uploads = {name: [_Upload(x, spool) for x in found] for name, found in uploads.items()}
    run.send(results)


def _fixed_readers(
    steps: Iterable[Step], datasets: dict[str, Dataset]
) -> dict[str, dict[str, Any]]:
    """By input, the reader options that the operator has fixed. A job may only repeat them."""
    fixed = {}
    for step in steps:
        dataset = None if step.inputs else datasets.get(name := option(step, "name"))
        if not dataset or not (kind := dataset.format):
            continue
        wanted = {**InputFormat._field_defaults, **dataset.options}
        asked = {key: option(step, key) for key in INPUT_OPTIONS[step.op]}
        changed = {key for key, value in asked.items() if value != InputFormat._field_defaults[key]}
        if step.op != kind or any(asked[key] != wanted[key] for key in changed):
            raise ExprserError(
                "dataset-format",
                f"the operator has fixed how the dataset for the input {name!r} is read",
                f"start the job with Job.{kind}(), with no options but name=",
            )
        fixed[name] = dataset.options
    return fixed


class _Upload(NamedTuple):
    """Stands in for a `Split`. Its pieces are stretches of the request's body."""

    stretches: list[Piece]
    body: int
    size: int = 0

    @property
    def pieces(self) -> list[tuple[Any, ...]]:
        return [*map(pack, self.stretches)]

    def open(self) -> AbstractContextManager[list[int]]:
        return nullcontext([self.body])

    def close(self) -> None:
        """The body lasts for the run."""


class _TaskChildren(NamedTuple):
    """Confined children, from the fork server that the daemon keeps for the team's sessions."""

    requests: socket.socket
    setup: Setup

    def take(self) -> Child:
        child = fork_through(self.requests, self.setup.limits)
        check_confinement(self.setup, child)
        child.send(["tasks"])
        return child

    def give_back(self, child: Child, finished: bool) -> None:
        child.close()


class _DriverExecution(Execution):
    spec: TaskSpec
    link: Link
    children: _TaskChildren
    uploads: dict[str, list[_Upload]]
    _cores, _asked = 1, -_ASK_SECONDS

    def send(self, results: Results) -> None:
        try:
            results.send(self._results(results.encoding, results))  # type: ignore[arg-type]
        finally:
            results.flush()
        self.link.send(results.ending(with_notes(self._schedule.summary(), self._input_notes())))

    def tasks(self, executor: Executor) -> dict[int, Any]:
        sources = {at: x.source for at, x in enumerate(self.plan.stages)}
        names = {at: source.name for at, source in sources.items() if isinstance(source, Source)}
        uploaded = {at: self.uploads[name] for at, name in names.items() if name in self.uploads}
        return super().tasks(executor) | uploaded

    def _executor(self, encoding: Encoding, cleanup: ExitStack) -> Executor:
        spec = self.spec._replace(encoding=encoding, size=None if self.uploads else self._size)
        return cleanup.enter_context(
            closing(Parallel(spec, self.plan, self.children, self._allowed))
        )

    def _allowed(self) -> int:
        if monotonic() > self._asked + _ASK_SECONDS:
            self.link.send(["cores"])
            self._cores, self._asked = self.link.receive()[0], monotonic()
        return self._cores
