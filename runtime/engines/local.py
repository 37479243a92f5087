"""The local engine: one machine's cores.

`Schedule` cuts each stage into tasks, and an executor runs them: `Inline` in this process, or
`Parallel` in children. Tasks are cut by the input alone, and their results are taken in task order,
so neither the executor nor the number of workers changes a result.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ..execute import sinks
from ..execute.events import Records
from ..execute.execution import Execution
from ..execute.live import live_run
from ..execute.summary import Summary
from ..job.settings import Request
from ..plan.planner import plan


class Engine:
    runs_live = True

    def run(self, request: Request, sink: Any) -> Summary:
        planned = plan(request.steps)
        run = live_run(request, planned) or Execution(request, planned, sinks.is_streamed(sink))
        return run.write(sink)

    def stream(self, request: Request, eager: bool) -> Iterator[Records]:
        planned = plan(request.steps)
        run = live_run(request, planned) or Execution(request, planned, eager)
        return run.records(kept=not eager)
