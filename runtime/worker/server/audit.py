"""The audit log: one JSON line for each request. It holds no record, token or error message."""

from __future__ import annotations

import os
import sys
import time
from typing import Any

from msgspec.json import encode

from exprser.errors import ExprserError


class AuditLog:
    """A line that cannot be written is kept, and is written before any later line."""

    def __init__(self, path: str | None) -> None:
        self._path = path
        self._file = sys.stdout.fileno() if path is None else self._open(path)
        self._unwritten = b""

    @staticmethod
    def _open(path: str) -> int:
        return os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)

    def reopen(self) -> None:
        """Follows a file that has been rotated. Raises OSError, and keeps the old, if it cannot."""
        if self._path is not None:
            old, self._file = self._file, self._open(self._path)
            os.close(old)

    def add(self, line: dict[str, Any]) -> bool:
        """Whether the line has been written."""
        now = time.time()
        stamp = time.strftime(f"%Y-%m-%dT%H:%M:%S.{int(now % 1 * 1000):03}Z", time.gmtime(now))
        self._unwritten += encode({"time": stamp, **line}) + b"\n"
        return self.catch_up()

    def catch_up(self) -> bool:
        """Whether every line so far has been written."""
        try:
            while self._unwritten:
                self._unwritten = self._unwritten[os.write(self._file, self._unwritten) :]
        except OSError:
            return False
        return True


def audit_unavailable() -> ExprserError:
    return ExprserError(
        "audit-unavailable",
        "the worker cannot write its audit log, so it refuses requests",
        "ask its operator to make room for the log; requests then work again",
    )
