"""Starts the local engine's children. It imports little, so that one can be started early."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from exprser.policy import Policy

from ..sandbox.child import Child, spawn
from ..sandbox.limits import Limits
from ..settings import Options, Settings, settings_from

ISOLATED_TIMEOUT = 30.0
_HEADROOM = 1 << 30
"""Address space for what cannot spill, such as captured tables and single records."""


def start_child(
    policy: Policy, settings: Settings, entry: str = f"{__package__}.local.serve:serve"
) -> Child:
    limits = Limits(settings.timeout)
    if settings.isolate:
        machine = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        share = (settings.memory or machine // 4) // settings.worker_count()
        limits = Limits(settings.timeout or ISOLATED_TIMEOUT, share + _HEADROOM)
    return spawn(entry, policy, limits, confine=settings.isolate)


@contextmanager
def head_start(policy: Policy, options: Options) -> Iterator[Any]:
    """A local engine for one run with this policy and these options, whose first child is starting.

    A child takes as long to import what it needs as its parent does. This lets them do it together.
    """
    with start_child(policy, settings_from(options)) as child:
        from .local import Engine

        yield Engine(child)
