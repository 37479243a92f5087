"""A job as data: an immutable graph of steps, and its payload.

A node is one step and the nodes that it reads. Nodes are told apart by identity, so one that is
used twice is one step. Inputs are told apart by name, so each is read once.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self, TypeAlias

from exprser.budget import NO_LIMIT
from exprser.errors import ExprserError, PayloadError
from exprser.policy import DEFAULT, Policy
from exprser.tree import RecordType, Step

from ..failures import kind_of
from . import operators

Shipped: TypeAlias = Callable[..., Any] | str
"""Anything that `exprser.serialize` takes: a function, or a lambda's text."""

_UNLIMITED = DEFAULT.replace(max_steps=NO_LIMIT, max_output_bytes=NO_LIMIT)


class Graph:
    __slots__ = ("_checked", "_classes", "_inputs", "_own", "_payload", "_policy", "_step")

    def __init__(self, step: Step, inputs: Sequence[Graph], policy: Policy | None = None) -> None:
        self._step = step
        self._inputs = tuple(inputs)
        self._policy = policy
        """The policy that this job, or one of its inputs, was loaded under; else None."""
        self._own: bool = policy is None and all(other._own for other in inputs)
        """Every function is this process's own code, and none came from text or a payload."""
        self._payload: bytes | None = None
        self._checked: tuple[Step, ...] = ()
        """The steps that `_payload` was decoded to, if the job was loaded."""
        self._classes: dict[RecordType, type] = {}
        """The record classes that its steps build or capture, if it was built in this process."""
        for other in inputs:
            self._classes |= other._classes

    @classmethod
    def step(
        cls,
        op: str,
        inputs: Sequence[Graph] = (),
        functions: Sequence[Shipped | None] = (),
        options: Mapping[str, Any] | None = None,
    ) -> Self:
        """Any operator, by name. Its functions are captured, and everything is checked, now."""
        from exprser.capture import capture_with_origin
        from exprser.values import freeze
        from exprser.values.records import noting_classes

        for other in inputs:
            check_is_job(op, other)
        known = operators.operator(op)
        arities = [param.arity for param in known.functions] + [None] * len(functions)
        defaults = {param.name: param.default for param in known.options}
        classes: dict[RecordType, type] = {}
        with noting_classes(classes):
            captured = [
                (None, True) if function is None else capture_with_origin(function, arity)
                for function, arity in zip(functions, arities, strict=False)
            ]
            given = {
                name: freeze(value, name, constant=False)
                for name, value in sorted((options or {}).items())
                if not _is_default(value, defaults.get(name, operators.REQUIRED))
            }
        step = Step(op, tuple(range(len(inputs))), tuple(tree for tree, _ in captured), given)
        operators.check_step(step, [other._step.op for other in inputs])
        job = cls(step, inputs, next((job._policy for job in inputs if job._policy), None))
        job._classes |= classes
        job._own &= all(own for _, own in captured)
        if len(inputs) > 1:
            job.steps()  # Only where branches meet can two inputs clash.
        return job

    def default_policy(self) -> Policy:
        """What the job runs under when a run names no policy. One's own code has no budget."""
        return self._policy or (_UNLIMITED if self._own else DEFAULT)

    def steps(self) -> tuple[Step, ...]:
        """Every step once, each after those that it reads. The last gives the job's result."""
        steps: list[Step] = []
        positions: dict[int, int] = {}
        sources: dict[str, int] = {}
        pending: list[Graph] = [self]
        while pending:
            node = pending[-1]
            if unplaced := [other for other in node._inputs if id(other) not in positions]:
                pending += reversed(unplaced)
                continue
            pending.pop()
            if id(node) in positions:
                continue
            step = node._step._replace(inputs=tuple(positions[id(other)] for other in node._inputs))
            position = len(steps)
            if not step.inputs:
                position = sources.setdefault(repr((step.op, step.options)), position)
            positions[id(node)] = position
            if position == len(steps):
                steps.append(step)
        operators.check_graph(steps)
        return tuple(steps)

    def serialize(self) -> bytes:
        """The job's payload. A job that was loaded gives back the same bytes, signatures too."""
        if self._payload is None:
            from exprser.wire import encode

            self._payload = encode(self.steps())
        return self._payload

    @classmethod
    def deserialize(cls, payload: bytes, *, policy: Policy | None = None) -> Self:
        """Validates a payload. The job runs under `policy` unless a run names another."""
        from exprser import wire

        if wire.open_envelope(payload, policy or DEFAULT).kind != wire.JOB:
            raise PayloadError(
                "not-a-job",
                "this payload holds one function, not a job",
                "load it with exprser.deserialize, or build a job such as Job.jsonl().map(...)",
            )
        return cls.from_any_payload(payload, policy)

    @classmethod
    def from_any_payload(cls, payload: bytes, policy: Policy | None) -> Self:
        """As `deserialize`, but a lone function is a map over JSON lines, with its own digest."""
        nodes: list[Self] = []
        policy = policy or DEFAULT
        for step in (steps := operators.checked_steps(payload, policy)):
            nodes.append(cls(step, [nodes[position] for position in step.inputs], policy))
        nodes[-1]._payload, nodes[-1]._checked = bytes(payload), steps
        return nodes[-1]

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).deserialize, (self.serialize(),)

    def __repr__(self) -> str:
        steps = self.steps()
        names = [
            step.op if step.inputs else f"{step.op}({operators.option(step, 'name')!r})"
            for step in steps
        ]
        if len(names) > 12:
            names[6:-5] = [f"({len(names) - 11} more)"]
        branches = any(len(step.inputs) > 1 for step in steps)
        return f"<Job {(', ' if branches else ' -> ').join(names)}>"


def check_is_job(op: str, other: object) -> None:
    if not isinstance(other, Graph):
        raise ExprserError(
            "bad-step",
            f"{op} takes a Job, not {kind_of(other)}",
            'read the data as another input, such as Job.records(name="other")',
        )


def _is_default(value: Any, default: Any) -> bool:
    return type(value) is type(default) and value == default
