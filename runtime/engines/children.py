"""Starts the children of the local engine and the pipe."""

from __future__ import annotations

import os

from exprser.policy import Policy

from ..job.settings import Settings
from ..sandbox.child import Child, spawn
from ..sandbox.limits import Limits

ISOLATED_TIMEOUT = 30.0
_HEADROOM = 1 << 30
"""Address space for what cannot spill, such as captured tables and single records."""


def start_child(policy: Policy, settings: Settings, entry: str) -> Child:
    limits = Limits(settings.timeout)
    if settings.isolate:
        machine = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        share = (settings.memory or machine // 4) // settings.worker_count()
        limits = Limits(settings.timeout or ISOLATED_TIMEOUT, share + _HEADROOM)
    return spawn(entry, policy, limits, confine=settings.isolate)
