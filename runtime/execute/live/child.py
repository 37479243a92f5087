"""A stream's `State` in a child process, which is sent bytes and sends back plain data.

A request is the name of one of the state's methods, and its arguments. The child answers with any
results and rejects, and then with what the method returned.
"""

from __future__ import annotations

from collections.abc import Generator, Iterator
from typing import TYPE_CHECKING, Any

from exprser import values

from ...io.portions import Portion, Standing
from ...plan.planner import plan
from ...sandbox import messages
from ..events import Chunk, Records, Rejected
from ..program import Program
from ..serve import chunks_of
from ..spec import TaskSpec
from ..summary import Tally
from .state import Standings, State, live_plan

if TYPE_CHECKING:
    from ...plan.stages import Plan
    from ...sandbox.child.link import Link

ENTRY = f"{__name__}:serve"
_PIECE = 32 << 20
"""A snapshot travels in pieces of this many bytes, since a frame has a limit."""


def serve(link: Link) -> None:
    spec = TaskSpec.unpack(*link.receive()[0])
    program = Program(live_plan(plan(spec.bound_job()[0])), spec.policy)
    state, encoding = State(program, spec.settings), spec.encoding_of(program.plan.outputs)
    for (method, *arguments), _ in link:
        result: Any = None
        if method == "step":
            stage, portion, standings, quiet = arguments
            if portion:
                partition, is_text, data, *place = portion
                data = data if is_text else values.decode(data, canonical=False)
                portion = Portion(partition, data, *place)
            standings = {at: {n: Standing(x) for n, x in each} for at, each in standings}
            for event in state.step(stage, portion, standings, quiet):
                if isinstance(event, Rejected):
                    link.send(["rejected", messages.error_data(event.error), event.step])
                elif isinstance(event, Records):
                    for chunk in chunks_of(event, encoding, values.encode):
                        link.send(["chunk", *chunk])
            result = state.progress()
        elif method == "snapshot":
            data = state.snapshot()
            for start in range(0, len(data), _PIECE):
                link.send(["chunk", 0, 0, data[start : start + _PIECE]])
        else:
            result = getattr(state, method)(*arguments)
        link.send(["done", result])


class StateInChild:
    """Has the methods of `State`. What the child answers is checked, since it runs the payload."""

    def __init__(self, spec: TaskSpec, planned: Plan) -> None:
        from ..children import children_for

        self._spec, self._outputs = spec, planned.outputs
        self._children = children_for(spec, ENTRY, planned.calls_hosts)
        self._child = self._children.take()
        self._child.send(spec.pack())
        self._progress: list[tuple[int, int, float]] = []

    def step(
        self, stage: int, portion: Portion | None, standings: Standings, quiet: float
    ) -> Iterator[Records | Chunk | Rejected]:
        sent = None
        if portion:
            is_text = isinstance(portion.data, bytes)
            data = portion.data if is_text else values.encode(portion.data)
            sent = [portion.partition, is_text, data, *portion[2:]]
        pairs = [(at, [(n, int(x)) for n, x in each.items()]) for at, each in standings.items()]
        progress = yield from self._call("step", stage, sent, pairs, quiet)
        if not isinstance(progress, list):
            self._child.reject("it is not a stream's progress")
        self._progress = [self._checked(each, int, int, float) for each in progress]

    def progress(self) -> list[tuple[int, int, float]]:
        return self._progress

    def status(self) -> tuple[int, int, float, int]:
        count, rejected, watermark, held = self._checked(self._ask("status"), int, int, float, int)
        return count, rejected, watermark, held

    def tallies(self) -> tuple[list[Any], list[Any]]:
        own, total = self._checked(self._ask("tallies"), list, list)
        try:
            for data in own, total:
                Tally().absorb(data)
        except ValueError:
            self._child.reject("it is not a tally")
        return own, total

    def snapshot(self) -> bytes:
        return b"".join(x.data for x in self._call("snapshot", raw=True) if isinstance(x, Chunk))

    def restore(self, snapshot: bytes) -> None:
        self._ask("restore", snapshot)

    def close(self) -> None:
        self._children.give_back(self._child, False)

    def _ask(self, *request: Any) -> Any:
        try:
            next(self._call(*request))
            self._child.reject("it is out of turn")
        except StopIteration as end:
            return end.value

    def _call(
        self, *request: Any, raw: bool = False
    ) -> Generator[Records | Chunk | Rejected, None, Any]:
        child = self._child
        child.send(request)
        while True:
            match child.receive():
                case ["chunk", int(output), int(count), bytes(data)] if (
                    0 <= output < len(self._outputs)
                ):
                    if raw or self._spec.encoding_of(self._outputs).formats:
                        yield Chunk(output, count, data)
                    else:
                        yield Records(output, values.decode(data, canonical=False))
                case ["rejected", error, str(step)] if self._spec.handling.report:
                    yield Rejected(child.error(error), step)
                case ["done", result]:
                    return result
                case _:
                    child.reject("it is not a stream's result")

    def _checked(self, answer: Any, *types: type) -> Any:
        if not isinstance(answer, list) or tuple(map(type, answer)) != types:
            self._child.reject("it is not what was asked for")
        return tuple(answer)
