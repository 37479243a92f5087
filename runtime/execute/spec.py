"""`TaskSpec`: all that a process is told, once, before it runs a job's tasks.

The local engine's children, the pipe, Hadoop's tasks, Spark's executors and the worker's children
all get this one message. Each loads and validates the payload again for itself.
"""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from exprser import parameters, values
from exprser.policy import Policy
from exprser.tree import Step

from .. import formats
from ..io.frames import is_frame
from ..job.operators import load_steps, option
from ..job.settings import Handling, Request, Settings
from ..plan.planner import plan
from ..plan.stages import Output, Plan, Source
from ..sandbox import messages
from ..sandbox.limits import Limits
from ..sandbox.setup import Setup
from .program import Program
from .sinks import Encoding, formats_of

ISOLATED_TIMEOUT = 30.0
_HEADROOM = 1 << 30
"""Address space for what cannot spill, such as captured tables and single records."""


class TaskSpec(NamedTuple):
    payload: bytes
    policy: Policy
    """It brings the keys of the job's secrets."""
    settings: Settings
    params: Mapping[str, Any] = {}
    encoding: Encoding | None = None
    """How results are wanted. A parent that has no plan gives None, for `settings.format`."""
    size: int | None = None
    """The input's bytes, if they are known."""
    trusted: bool = False
    """The job is the caller's own and is not isolated, so results may travel by `marshal`."""
    needs_arrow: bool = True
    """Its input or output may be Parquet or a frame, which need Arrow even in the row loop."""
    params_are_text: bool = False
    """`params` are as a user typed them, since only the payload tells their types."""
    readers: Mapping[str, Mapping[str, Any]] = {}
    """By input, reader options that override the job's own."""
    shares: int | None = None
    """As in `Handling`."""

    @classmethod
    def of(
        cls, request: Request, planned: Plan, encoding: Encoding, size: int | None = None
    ) -> TaskSpec:
        settings = request.settings._replace(workers=request.settings.worker_count())
        inputs = [x.source.format for x in planned.stages if isinstance(x.source, Source)]
        kinds = {fmt.kind for fmt in inputs} | {fmt.kind for fmt in encoding.formats}
        needs_arrow = "parquet" in kinds or any(map(is_frame, request.sources.values()))
        trusted = request.trusted and not settings.isolate
        return cls(
            payload=request.payload,
            policy=request.policy,
            settings=settings,
            params=request.params,
            encoding=encoding,
            size=size,
            trusted=trusted,
            needs_arrow=needs_arrow,
        )

    @property
    def handling(self) -> Handling:
        handling = self.settings.handling(self.settings.workers or 1, self.size)
        return handling._replace(shares=self.shares)

    def steps(self) -> tuple[Step, ...]:
        """The validated job, with its parameters and secrets not yet bound."""
        steps = load_steps(self.payload, self.policy)
        return tuple(step if step.inputs else self._with_reader(step) for step in steps)

    def _with_reader(self, source: Step) -> Step:
        if (name := option(source, "name")) not in self.readers:
            return source
        return source._replace(options={**source.options, **self.readers[name]})

    def bound_job(self) -> tuple[tuple[Step, ...], Mapping[str, Any]]:
        """The validated steps, with parameters and secrets bound, and those parameters."""
        steps, params = self.steps(), self.params
        if self.params_are_text:
            params = parameters.from_text(parameters.declared(steps), params)
        params = parameters.checked(steps, params)
        return parameters.bind(steps, params, self.policy), params

    def program(self) -> Program:
        return Program(plan(self.bound_job()[0]), self.policy)

    def encoding_of(self, outputs: Sequence[Output]) -> Encoding:
        return self.encoding or Encoding(formats_of(outputs, self.settings))

    def child_setup(self, entry: str) -> Setup:
        """How to start a child that runs `entry`: its limits, and what it imports beforehand."""
        settings = self.settings
        limits = Limits(settings.timeout)
        if settings.isolate:
            machine = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
            share = (settings.memory or machine // 4) // (settings.workers or 1)
            limits = Limits(settings.timeout or ISOLATED_TIMEOUT, share + _HEADROOM)
        hosts = messages.host_modules(self.policy)
        arrow = self.needs_arrow or self.handling.columnar
        return Setup(entry, limits, hosts, settings.isolate, settings.allow_unconfined, arrow)

    def pack(self) -> list[bytes]:
        """The payload, and then the rest. The rest may hold secrets."""
        settings = self.settings._asdict() | {
            "format": formats.pack(self.settings.format),
            "rejects": None if self.settings.rejects is None else "",
            "progress": None,
        }
        encoding = self.encoding and [
            [*map(formats.pack, self.encoding.formats)],
            *self.encoding[1:],
        ]
        policy = messages.policy_data(self.policy)
        already_plain = self[self._fields.index("size") :]
        rest = [policy, settings, dict(self.params), encoding, *already_plain]
        return [self.payload, values.encode(rest)]

    @classmethod
    def unpack(cls, payload: bytes, rest: bytes) -> TaskSpec:
        policy, settings, params, encoding, *others = values.decode(rest, canonical=False)
        settings["format"] = formats.unpack_output(settings["format"])
        if encoding:
            encoding = Encoding([*map(formats.unpack_output, encoding[0])], *encoding[1:])
        policy = messages.policy_from(*policy)
        return cls(payload, policy, Settings(**settings), params, encoding, *others)
