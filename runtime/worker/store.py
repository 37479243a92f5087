"""Accepted payloads by digest. When it is full, the one unused for longest is forgotten."""

from __future__ import annotations

from collections import OrderedDict
from typing import Any, NamedTuple

from exprser.errors import ExprserError


class StoredJob(NamedTuple):
    digest: str
    payload: bytes
    signers: list[str]
    description: dict[str, Any]
    """Its inputs and outputs, as a child told them."""


class Store:
    def __init__(self, max_jobs: int, max_bytes: int) -> None:
        self._jobs: OrderedDict[str, StoredJob] = OrderedDict()
        self._max_jobs, self._max_bytes = max_jobs, max_bytes
        self.size = 0

    def __len__(self) -> int:
        return len(self._jobs)

    def __contains__(self, digest: str) -> bool:
        return digest in self._jobs

    def get(self, digest: str) -> StoredJob:
        if digest not in self._jobs:
            raise ExprserError(
                "unknown-job",
                "the worker has no job with this digest; it may have forgotten it",
                "POST the payload to /v1/jobs, and run it again",
            )
        self._jobs.move_to_end(digest)
        return self._jobs[digest]

    def add(self, job: StoredJob) -> None:
        if job.digest in self._jobs:
            self.size -= len(self._jobs.pop(job.digest).payload)
        self._jobs[job.digest] = job
        self.size += len(job.payload)
        while len(self._jobs) > self._max_jobs or self.size > self._max_bytes:
            self.size -= len(self._jobs.popitem(last=False)[1].payload)
