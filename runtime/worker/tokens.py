"""Bearer tokens, which live in files so that they are never on a command line.

A file has a token on each line. A worker takes them all, and a client sends the first.
"""

from __future__ import annotations

import os
import re
import secrets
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


def read_tokens(path: str | os.PathLike[str], may_be_empty: bool = False) -> list[str]:
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        lines = [*filter(None, map(str.strip, file.read(1 << 20).splitlines()))]
    return [checked_token(x, Span(os.fspath(path))) for x in lines or [""] * (not may_be_empty)]


def read_or_create_tokens(path: str, may_be_empty: bool = False) -> list[str]:
    create = os.O_WRONLY | os.O_CREAT | os.O_EXCL
    with suppress(FileExistsError), open(os.open(path, create, 0o600), "w") as file:
        file.write(secrets.token_urlsafe(32) + "\n")
    return read_tokens(path, may_be_empty)
