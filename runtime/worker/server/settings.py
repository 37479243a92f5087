"""What an operator can set, and the defaults."""

from __future__ import annotations

import os
from typing import NamedTuple

from ...sandbox.limits import Limits


class WorkerSettings(NamedTuple):
    config: str | None = None
    token_file: str | None = None
    """For the one team of a worker that has no `config`."""
    metrics_token_file: str | None = None
    host: str = "127.0.0.1"
    port: int = 8750
    tls_cert: str | None = None
    tls_key: str | None = None
    behind_proxy: bool = False
    allow_unconfined: bool = False
    audit_log: str | None = None
    """None for standard output."""

    workers: int = max(8, os.cpu_count() or 1)
    """Requests that run at once. More than a small machine has cores, as some wait for clients."""
    queue: int = 64
    max_body: int = 1 << 30
    max_jobs: int = 1024
    store_size: int = 256 << 20
    client_timeout: float = 20
    drain_timeout: int = 60

    timeout: float = 10
    memory: int = 1 << 30
    cpu: int = 600
    spill: int = 4 << 30

    @property
    def limits(self) -> Limits:
        return Limits(self.timeout, self.memory, self.cpu, self.spill)
