"""One side of a job alone: up to its first shuffle, or on from there.

What passes between the sides is plain `(key, value)` pairs, none combined, so either can be
written by hand or by another program.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from exprser.errors import ExprserError, Span
from exprser.tree import Step

from ..codegen.rows.narrow import as_pair
from ..failures import brief
from ..formats import Batch, InputFormat
from ..io.files import Files
from ..job.settings import Request
from ..plan.planner import plan
from ..plan.rewrites import IDENTITY
from ..plan.stages import Lane, Node, Output, Plan, Shuffle, Source
from ..shuffle.merge import streamed
from ..shuffle.runs import rank_of
from ..shuffle.weights import weigh
from .execution import Execution
from .inputs import feed, is_stream, read_task


class _InProcess(Execution):
    def wants_children(self) -> bool:
        if self.settings.isolate or self.settings.timeout:
            raise ExprserError(
                "bad-setting",
                "one side of a job runs in this process, so it takes no isolate or timeout",
                "use `exprser map` and `exprser reduce`",
            )
        return False


def map_side(request: Request) -> Execution:
    return _InProcess(request, map_plan(request.steps), eager=True)


def map_plan(steps: Sequence[Step]) -> Plan:
    """A plan whose results are the pairs that would go into the job's first shuffle."""
    whole = two_sided(steps)
    first = whole.stages[0]
    if not whole.shuffles:
        return plan(steps)
    lanes = [lane._replace(shuffle=None) for lane in first.lanes]
    stage = first._replace(flow=_to_output(first.flow), lanes=lanes)
    return whole._replace(stages=[stage], shuffles=[], outputs=[Output("", None, True)])


class ReduceSide(_InProcess):
    """Reads pairs, or files and streams that hold them in the format `kind`."""

    def __init__(self, request: Request, kind: str) -> None:
        if not two_sided(request.steps).shuffles:
            raise ExprserError(
                "no-reduce-side", "the job has no shuffle, so it has no reduce side", "use map_side"
            )
        super().__init__(request._replace(sources={}), plan(request.steps, combine=False), True)
        [(name, source)] = request.sources.items()
        self._format = InputFormat(
            kind if is_stream(source) or type(source) is Files else "records"
        )
        self._feed = feed(self._format, source, name, eager=True, numbered=False)
        self.paths += self._feed.paths

    def tasks(self, executor: Any) -> dict[int, Any]:
        shuffle = self.plan.shuffles[0]
        batches = (batch for task in self._feed.tasks for batch in read_task(self._format, task))
        entries, size = _entries(shuffle, batches), executor.handling.buffer // 4
        eager = self._feed.eager
        windows = streamed(executor.scratch, 0, shuffle, entries, size, eager=eager)
        return {0: [], 1: [executor.program.reduce(0, windows, executor.tally)]}


def two_sided(steps: Sequence[Step]) -> Plan:
    """The uncombined plan, if all of the job's records pass through its first shuffle."""
    whole = plan(steps, local=False, combine=False)
    ends = {(lane.shuffle, lane.side) for lane in whole.stages[0].lanes}
    inputs = sum(isinstance(stage.source, Source) for stage in whole.stages)
    if inputs > 1 or (whole.shuffles and (ends != {(0, 0)} or len(whole.shuffles[0].values) > 1)):
        raise ExprserError(
            "no-single-side",
            "the job's records do not all come from one input and go to one shuffle",
            "run it whole, with collect, stream or run",
        )
    return whole


def _to_output(flow: list[Node | Lane]) -> list[Node | Lane]:
    """The same flow, with each lane's pairs checked and given as results."""
    return [
        Node("map_values", item.step, IDENTITY, None, [item._replace(shuffle=None)])
        if isinstance(item, Lane)
        else item._replace(then=_to_output(item.then))
        for item in flow
    ]


def _entries(
    shuffle: Shuffle, batches: Iterable[Batch]
) -> Iterator[tuple[bytes, int, Any, Any, int]]:
    rank, last, last_key = rank_of(shuffle), b"", None
    for batch in batches:
        if batch.bad:
            raise batch.bad[0].error()
        for at, record in enumerate(batch.records):
            try:
                key, value = as_pair(record)
                ranked = rank(key)
            except ExprserError as error:
                message = f"the reduce side cannot take {brief(record)}: {error.message}"
                raise ExprserError(error.code, message, error.hint, batch.locate(at)) from None
            if ranked < last:
                raise _unsorted(shuffle, last_key, key, batch.locate(at))
            last, last_key = ranked, key
            yield ranked, 0, key, value, len(ranked) + weigh(value)


def _unsorted(shuffle: Shuffle, earlier: Any, key: Any, span: Span) -> ExprserError:
    reverse = ", reverse=True" if shuffle.descending else ""
    return ExprserError(
        "unsorted-input",
        f"the reduce side needs pairs sorted by key, but {brief(key)} follows {brief(earlier)}",
        f"sort them first: sorted(pairs, key=lambda pair: pair[0]{reverse})",
        span,
    )
