"""In a child: loads the job, plans it as the parent did, and runs the tasks that come."""

from __future__ import annotations

import gc
import os
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from exprser import values
from exprser.errors import CaptureError, ExprserError

from ..formats.batch import as_list
from ..io.storage import file_errors
from ..sandbox import messages
from ..sandbox.child.link import Link
from ..shuffle.scratch import Scratch, dump
from .children import IDLE_SECONDS
from .events import Provisional, Records, Rejected
from .inline import Inline
from .schedule import Done
from .sinks import Encoding
from .spec import TaskSpec
from .transfer import task_from


@file_errors()
def serve(link: Link) -> None:
    while True:
        _run_job(link, TaskSpec.unpack(*link.receive()[0]))
        gc.collect()  # The job's compiled loops, and so its constants, are held in cycles.
        if not link.hears_within(IDLE_SECONDS):
            return


def _run_job(link: Link, spec: TaskSpec) -> None:
    program = spec.program()
    builtin, encoding = not program.plan.calls_hosts, spec.encoding_of(program.plan.outputs)
    encode: Callable[[Any], bytes] = (
        partial(dump, builtin=builtin) if spec.trusted else values.encode
    )
    for message, descriptors in link:
        if message is None:
            return
        stage, ordinal, shuffles, described = message
        files = dict(zip(shuffles, descriptors, strict=False))
        executor = Inline(program, Scratch(files.__getitem__, 0, builtin), spec.handling)
        input_format = partial(program.input_format, stage, executor.handling)
        task = task_from(described, descriptors[len(files) :], input_format)
        for event in executor.run(stage, [task], ordinal):
            if isinstance(event, Done):
                link.send(["done", event.runs, executor.tally.data()])
            elif isinstance(event, Rejected):
                link.send(["rejected", messages.error_data(event.error), event.step])
            elif isinstance(event, Provisional):
                link.send(["provisional", messages.error_data(event.error), *event[1:]])
            elif isinstance(event, Records):
                for chunk in chunks_of(event, encoding, encode):
                    link.send(["chunk", *chunk])
        for descriptor in descriptors:
            os.close(descriptor)


def chunks_of(event: Records, encoding: Encoding, encode: Callable[[Any], bytes]) -> Iterator[Any]:
    if encoding.formats:
        yield from encoding.chunks(event)
        return
    try:
        yield event.output, len(event.records), encode(as_list(event.records))
    except CaptureError as error:
        message = f"a result cannot leave the process that made it: {error.message}"
        raise ExprserError(error.code, message, error.hint) from None
