"""One team's accepted payloads, by digest. The one unused for longest is forgotten first."""

from __future__ import annotations

from collections import OrderedDict

from exprser.errors import ExprserError


class Store:
    def __init__(self) -> None:
        self._payloads: OrderedDict[str, bytes] = OrderedDict()
        self.size = 0

    def __len__(self) -> int:
        return len(self._payloads)

    def get(self, digest: str) -> bytes:
        if digest not in self._payloads:
            raise ExprserError(
                "unknown-job",
                "the worker has no job with this digest; it may have forgotten it",
                "POST the payload to /v1/jobs, and run it again",
            )
        self._payloads.move_to_end(digest)
        return self._payloads[digest]

    def add(self, digest: str, payload: bytes, max_jobs: int, max_bytes: int) -> None:
        self.size += len(payload) - len(self._payloads.pop(digest, b""))
        self._payloads[digest] = payload
        while len(self._payloads) > max_jobs or self.size > max_bytes:
            self.size -= len(self._payloads.popitem(last=False)[1])
