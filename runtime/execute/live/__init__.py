"""A second way to schedule a plan's stages: for input that is still arriving.

`run` reads portions of input and commits results. `state` keeps one task for each partition, and
closes windows; it runs in this process or, through `child`, in a confined one.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...io.kafka import topic_at

if TYPE_CHECKING:
    from ...job.settings import Request
    from ...plan.stages import Plan
    from .run import LiveRun


def live_run(request: Request, plan: Plan) -> LiveRun | None:
    """The run, if it asks to be live, reads Kafka, or has windows that close while input flows."""
    must = request.streaming.is_asked_for or any(
        topic_at(x, None) for x in request.sources.values()
    )
    if not must and not any(step.op == "window" for step in plan.steps):
        return None
    from .run import LiveRun
    from .sources import can_close_early

    return LiveRun(request, plan) if must or can_close_early(request, plan) else None
