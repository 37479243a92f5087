"""The bearer token, which lives in a file so that it is never on a command line."""

from __future__ import annotations

import os
import re
from contextlib import suppress

from exprser.errors import ExprserError, Span


def checked_token(token: str, place: Span | None = None) -> str:
    if not re.fullmatch("[!-~]{1,1024}", token):
        raise ExprserError(
            "bad-token",
            "a token is one word of up to 1,024 printable ASCII characters",
            "give `exprser worker` a --token-file that does not exist, and it writes one",
            place,
        )
    return token


def read_token(path: str | os.PathLike[str]) -> str:
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        return checked_token(file.read(4096).strip(), Span(os.fspath(path)))


def read_or_create_token(path: str) -> str:
    import secrets

    create = os.O_WRONLY | os.O_CREAT | os.O_EXCL
    with suppress(FileExistsError), open(os.open(path, create, 0o600), "w") as file:
        file.write(secrets.token_urlsafe(32) + "\n")
    return read_token(path)
