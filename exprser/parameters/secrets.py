"""Secrets: keys that the operator's policy supplies, for `pseudonym` alone.

Shipped code cannot name a secret anywhere but in the first argument of `pseudonym`, so it never
holds a key as a value.
"""

from __future__ import annotations

import hmac
from typing import Any

from ..errors import CaptureError, ExprserError
from ..values.records import is_name


class Secret:
    """The name of a key. The loader binds the key itself, which is neither shown nor pickled."""

    __slots__ = ("_mac", "name")

    def __init__(self, name: str, key: bytes | None = None) -> None:
        self.name = name
        self._mac = None if key is None else hmac.new(key, digestmod="sha256")

    def __repr__(self) -> str:
        return f"exprser.secret({self.name!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        return secret, (self.name,)


def secret(name: str) -> Secret:
    """Declares a key that `[secrets]` in the loader's policy provides. Only `name` travels."""
    if type(name) is not str or not is_name(name):
        raise CaptureError(
            "bad-secret",
            "a secret's name is an identifier",
            'write exprser.secret("pepper"), and put the key in a file that the policy names',
        )
    return Secret(name)


def pseudonym(secret: Secret, text: str, /) -> str:
    """The HMAC-SHA-256 of `text` as UTF-8, in hex.

    >>> pepper = secret("pepper")
    >>> user = lambda row: pseudonym(pepper, row["email"].strip().casefold())
    """
    if type(secret) is not Secret or secret._mac is None:
        raise ExprserError(
            "unbound-secret",
            "a secret has its key only in shipped code",
            "call exprser.pseudonym inside a job's function, and run it under the policy",
        )
    if not isinstance(text, str):
        raise TypeError(f"a pseudonym is made from a str, not {type(text).__name__}")
    try:
        data = str.encode(text)
    except UnicodeEncodeError:  # Its message would quote a character of the text.
        data = None
    if data is None:
        raise ValueError("a pseudonym cannot be made from text with a lone surrogate")
    mac = secret._mac.copy()
    mac.update(data)
    return mac.hexdigest()
