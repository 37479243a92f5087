"""Whether a run is live, and a `LiveSource` for each of its inputs."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

from ...formats import InputFormat
from ...formats.compression import archive_of, compression_of
from ...io.arrivals import Arrivals, Prefetch, Pull, blocks_of
from ...io.files import Files
from ...io.follow import FollowedFiles
from ...io.frames import is_frame
from ...io.kafka import Reader, topic_at
from ...io.portions import LiveSource, cannot_follow, reads_live
from ...job.settings import Request, Streaming
from ...plan.closing import Closings
from ...plan.stages import Plan, Source
from ..inputs import is_arriving, is_binary, unwrapped


def inputs_of(plan: Plan) -> dict[int, Source]:
    """By the position of the stage that reads each."""
    return {at: x.source for at, x in enumerate(plan.stages) if isinstance(x.source, Source)}


def can_close_early(request: Request, plan: Plan) -> bool:
    """Whether a pipe or an iterator is read, and every shuffle can give results while it flows."""
    sources = [(request.sources[name], fmt) for name, fmt in inputs_of(plan).values()]
    if not plan.shuffles or not any(is_arriving(unwrapped(source)) for source, _ in sources):
        return False
    return None not in Closings(plan).of and all(_can_join_in(*source) for source in sources)


def _can_join_in(source: Any, fmt: InputFormat) -> bool:
    if not isinstance(source, Files):
        return _is_readable(unwrapped(source), fmt)
    plain = (
        os.path.isfile(x) and not compression_of(x) and not archive_of(x) for x in source.patterns
    )
    return reads_live(fmt) and all(plain)


def _is_readable(source: Any, fmt: InputFormat) -> bool:
    if isinstance(source, Files) or is_binary(source):
        return reads_live(fmt)
    return not is_frame(source) and (reads_live(fmt) or fmt.kind in ("records", "files"))


def opened(
    given: Any,
    input_: Source,
    streaming: Streaming,
    items: int | None,
    outputs: Sequence[str],
    position: Any,
) -> LiveSource:
    """`items` is how many to take from an iterator at once, or None if the run must not wait."""
    (name, fmt), source = input_, unwrapped(given)
    if not _is_readable(source, fmt):
        hint = "use Job.lines(), jsonl() or csv() with no footer on UTF-8 text, or an iterator"
        raise cannot_follow(f"the {fmt.kind} input {name!r}", hint)
    if topic := topic_at(source, streaming.kafka_config):
        return Reader(fmt, topic, streaming.follow, position)
    if isinstance(source, Files):
        return FollowedFiles(fmt, source, streaming.follow, outputs, position)
    shown = getattr(source, "name", None)
    shown = shown if isinstance(shown, str) else f"<{name}>"
    if is_binary(source):
        return Arrivals(fmt, blocks_of(source), shown, True)
    if not is_arriving(source):
        return Arrivals(fmt, Pull(source), shown, False)
    return Arrivals(fmt, Pull(source, items) if items else Prefetch(source), shown, False)
