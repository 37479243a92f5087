"""A checkpoint: one file of plain data in a folder that one process holds at a time.

The file is `exprser-checkpoint VERSION`, a line feed, the SHA-256 of the rest, and then a dict in
the codec of plain values. It is replaced in one step, so it is always whole.
"""

from __future__ import annotations

import os
import re
from hashlib import sha256
from typing import Any

from exprser import values
from exprser.errors import ExprserError

from .folder import claim
from .storage import file_errors, refuse_url, replacing, sync

_NAME, _VERSION = "checkpoint", 1
_HEADER = re.compile(rb"exprser-checkpoint (\d{1,9})\n")
_START_OVER = "to start from the beginning, give a new checkpoint folder and a new output"


class Checkpoint:
    """A context manager. `identity` says what run this is; a checkpoint of another is refused."""

    def __init__(self, folder: str | os.PathLike[str], identity: dict[str, Any]) -> None:
        self.folder, self._identity = os.path.expanduser(folder), identity
        self._path = os.path.join(self.folder, _NAME)

    def __enter__(self) -> Checkpoint:
        refuse_url(self.folder)
        with file_errors(self.folder):
            os.makedirs(self.folder, 0o700, exist_ok=True)
            self._lock = claim(os.path.realpath(self.folder))
        if self._lock is None:
            raise ExprserError(
                "checkpoint-locked",
                f"another process is using the checkpoint {self.folder}",
                "stop that process, or give this run its own checkpoint folder and output",
            )
        return self

    def __exit__(self, *_: object) -> None:
        if self._lock is not None:
            os.close(self._lock)

    def load(self) -> dict[str, Any]:
        """What was last saved; empty if nothing has been."""
        with file_errors(self.folder):
            names = os.listdir(self.folder)
            for name in names:
                if name.startswith(f".{_NAME}."):  # A killed run was writing it.
                    os.unlink(os.path.join(self.folder, name))
            if _NAME not in names:
                if others := [name for name in names if name[0] != "." and name != "lost+found"]:
                    raise self._refusal(f"is not a checkpoint: it holds {min(others)}")
                return {}
            with open(self._path, "rb") as file:
                saved = self._decoded(file.read())
        for name, wanted in self._identity.items():
            if saved["identity"].get(name) != wanted:
                raise ExprserError(
                    "foreign-checkpoint",
                    f"the checkpoint {self.folder} is of another run, which differs in its {name}: "
                    f"it had {saved['identity'].get(name)!s:.200}, and this has {wanted!s:.200}",
                    f"run the same command as before or, {_START_OVER}",
                )
        return saved

    def save(self, contents: dict[str, Any]) -> None:
        body = values.encode({"identity": self._identity, **contents})
        with file_errors(self.folder):
            with replacing(self._path, 0o600) as file:
                file.writelines(
                    [b"exprser-checkpoint %d\n" % _VERSION, sha256(body).digest(), body]
                )
            sync(self.folder)

    def _decoded(self, data: bytes) -> dict[str, Any]:
        if not (header := _HEADER.match(data)):
            raise self._refusal("is damaged, or is not a checkpoint")
        if int(header[1]) != _VERSION:
            raise self._refusal(f"has version {int(header[1])}", "upgrade exprser")
        digest, body = data[header.end() : header.end() + 32], data[header.end() + 32 :]
        if sha256(body).digest() != digest:
            raise self._refusal("is damaged: it does not match its checksum")
        saved: dict[str, Any] = values.decode(body, canonical=False)
        return saved

    def _refusal(self, fault: str, hint: str = _START_OVER) -> ExprserError:
        return ExprserError("bad-checkpoint", f"the checkpoint folder {self.folder} {fault}", hint)
