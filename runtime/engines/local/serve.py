"""A child's life: load the payload, plan it as the parent did, and run the tasks that come."""

from __future__ import annotations

import gc
import os
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

from exprser import values
from exprser.errors import CaptureError, ExprserError

from ...execute.events import Provisional, Records, Rejected
from ...execute.inline import Inline
from ...execute.program import Program
from ...execute.schedule import Done
from ...execute.sinks import Encoding
from ...formats import unpack_output
from ...formats.batch import as_list
from ...io.storage import file_errors
from ...job.operators import load_steps
from ...job.settings import Handling
from ...plan.planner import plan
from ...sandbox import carry
from ...sandbox.link import Link
from ...shuffle.scratch import Scratch, dump
from .orders import IDLE_SECONDS, task_from

# Every job needs these, and the parent is still getting ready.
for _name in ("exprser.load", "...formats.read", "...formats.write"):
    import_module(_name, __package__)


@file_errors()
def serve(link: Link) -> None:
    gc.freeze()  # Later collections then pass over the modules.
    while True:
        _run(link)
        gc.collect()  # The job's compiled loops, and so its constants, are held in cycles.
        if not link.hears_within(IDLE_SECONDS):
            return


def _run(link: Link) -> None:
    (payload, handling, formats, cuts, trusted), _ = link.receive()
    program = Program(plan(load_steps(payload, link.policy)), link.policy)
    builtin = not program.calls_hosts
    encoding = Encoding([*map(unpack_output, formats)], cuts)
    encode: Callable[[Any], bytes] = partial(dump, builtin=builtin) if trusted else values.encode
    for message, descriptors in link:
        if message is None:
            return
        stage, ordinal, shuffles, order = message
        files = dict(zip(shuffles, descriptors, strict=False))
        executor = Inline(program, Scratch(files.__getitem__, 0, builtin), Handling(*handling))
        task = task_from(
            order,
            descriptors[len(files) :],
            partial(program.input_format, stage, executor.handling),
        )
        for event in executor.run(stage, [task], ordinal):
            if isinstance(event, Done):
                link.send(["done", event.runs, executor.tally.data()])
            elif isinstance(event, Rejected):
                link.send(["rejected", carry.error_data(event.error), event.step])
            elif isinstance(event, Provisional):
                link.send(["provisional", carry.error_data(event.error), *event[1:]])
            elif isinstance(event, Records) and formats:
                for chunk in encoding.chunks(event):
                    link.send(["chunk", *chunk])
            elif isinstance(event, Records):
                link.send(
                    [
                        "chunk",
                        event.output,
                        len(event.records),
                        _sent(encode, as_list(event.records)),
                    ]
                )
        for descriptor in descriptors:
            os.close(descriptor)


def _sent(encode: Callable[[Any], bytes], records: list[Any]) -> bytes:
    try:
        return encode(records)
    except CaptureError as error:
        message = f"a result cannot leave the process that made it: {error.message}"
        raise ExprserError(error.code, message, error.hint) from None
