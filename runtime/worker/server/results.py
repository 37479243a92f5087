"""What a session or a driver tells the daemon during a run.

["started", params, calls_hosts]   the request is in order, and input is about to be read
["results", bytes]       ready for the response
["rejected", list]       skipped records, each as an error and a step
["more"]                 the daemon answers when the body has grown
["cores"]                the daemon answers with how many the run may use now
["summary", dict]        or ["error", error]: the last message
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import msgpack

from exprser import parameters, values

from ...execute.events import Chunk, Records, Rejected
from ...execute.sinks import Encoding, encoded, labelled
from ...execute.spec import TaskSpec
from ...execute.summary import Summary
from ...formats.batch import as_list
from ...plan.redaction import masking
from ...plan.stages import Plan
from ...sandbox import messages
from ...sandbox.child.link import Link

_REJECTS_AT_ONCE = 256


class Results:
    """`binary` asks for msgpack items, and not JSON lines."""

    def __init__(self, link: Link, spec: TaskSpec, plan: Plan, binary: bool) -> None:
        outputs, self._steps = plan.outputs, plan.steps
        self._link, self._outputs, self._binary = link, outputs, binary
        self._lines = spec.settings.format
        self._rejected: list[Any] = []
        self._params: Any = {}
        self.encoding = spec.encoding_of(outputs)
        """What tasks may encode for themselves."""
        if binary:
            self.encoding = self.encoding._replace(relayed=True)
        else:
            self.encoding = Encoding() if outputs[0].name else Encoding([self._lines])

    def start(self, params: Mapping[str, Any], calls_hosts: bool) -> None:
        self._params = parameters.to_json(params)
        self._link.send(["started", self._params, calls_hosts])

    def send(self, events: Iterable[object]) -> None:
        with masking(self._steps):
            for event in events:
                if isinstance(event, Rejected):
                    self.add(*event)
                elif isinstance(event, Records | Chunk):
                    self._link.send(["results", self._encoded(event)])

    def add(self, error: Any, step: str) -> None:
        """Takes a skipped record, as `Rejects` does."""
        self._rejected.append([messages.error_data(error), step])
        if len(self._rejected) == _REJECTS_AT_ONCE:
            self.flush()

    def flush(self) -> None:
        if self._rejected:
            self._link.send(["rejected", self._rejected])
            self._rejected = []

    def ending(self, summary: Summary) -> list[Any]:
        self.flush()
        told = summary._asdict() | {"joins": [join._asdict() for join in summary.joins]}
        return ["summary", told | {"params": self._params}]

    def _encoded(self, event: Records | Chunk) -> bytes:
        if isinstance(event, Chunk):
            kind, data = "chunk" if self.encoding.formats else "records", event.data
        elif self.encoding.formats:
            kind, data = "chunk", encoded(self.encoding.formats[event.output], event.records)
        elif self._binary:
            kind, data = "records", values.encode(as_list(event.records))
        else:
            return encoded(self._lines, list(labelled(self._outputs, event)))
        item = [kind, self._outputs[event.output].name, data]
        return msgpack.packb(item) if self._binary else data
