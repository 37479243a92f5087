"""A task of the Hadoop engine: `exprser map` or `reduce`, set up by a file that was shipped.

A job's own error would only be repeated by another attempt, and a cluster keeps standard error
where the engine cannot read it. So it is written as output, and the attempt succeeds.
"""

from __future__ import annotations

import sys
from typing import Any

from exprser import values
from exprser.errors import ExprserError

from ...execute.sinks import Encoding
from ...formats import pack
from ...job.settings import Request, Settings
from ...sandbox import carry
from ...sandbox.child import ChildDied
from ..pipe import lines, streaming
from ..pipe.driver import Counters, drive
from ..pipe.order import Order

_OFFSET_BITS = 44


def setup_data(request: Request, encoding: Encoding, inputs: dict[str, Any]) -> bytes:
    """`inputs` has, by name, each input's links, or None if its lines are tasks."""
    settings = request.settings
    ordered = {
        "skip": settings.skip,
        "report": settings.rejects is not None,
        "memory": settings.memory,
        "format": pack(settings.format) if encoding.formats else None,
        "cuts": encoding.cuts,
    }
    return values.encode([carry.policy_data(request.policy), settings.timeout, ordered, inputs])


def run_task(job: str, setup: str, order: Order) -> Counters:
    with open(job, "rb") as payload_file, open(setup, "rb") as setup_file:
        payload, data = payload_file.read(), setup_file.read()
    policy, timeout, ordered, inputs = values.decode(data, canonical=False)
    order = order._replace(driven=True, **ordered)
    if order.action == "map":
        order = _located(order, inputs[order.input])
    settings = Settings(memory=order.memory, isolate=True, timeout=timeout)
    try:
        return drive(payload, carry.policy_from(*policy), order, settings, _no_sink)
    except ChildDied:
        raise
    except ExprserError as error:
        print(error, file=sys.stderr)
        streaming.count(streaming.FAILED_TASKS, 1)
        when = [order.round or 0, order.origin, order.task]
        sys.stdout.buffer.write(lines.line(lines.FAILED, b"", [when, lines.told(error)]))
        return Counters(0, 0, 0, [])


def _located(order: Order, links: list[str] | None) -> Order:
    """Numbers a mapper by its place in the input, which Hadoop's own numbers do not follow."""
    if links is None:
        return order._replace(parcels=True)
    if not links:
        return order._replace(origin=order.file, task=order.offset)
    number = int(order.file.rpartition("/")[2].partition(".")[0])
    return order._replace(file=links[number], task=number << _OFFSET_BITS | order.offset)


def _no_sink(outputs: object) -> None:
    raise ExprserError("bad-reply", "a child process's reply was refused: it is out of turn")
