"""What a child is started with. It holds no payload, record or secret, so children can share it."""

from __future__ import annotations

import json
from typing import NamedTuple

from .limits import Limits

CHANNEL, LIFELINE = 3, 4
"""Where a child holds its socket for frames, and the socket that ties it to its parent."""
SECCOMP = "seccomp allow-list"
"""The name of the layer that confines a child."""


class Setup(NamedTuple):
    entry: str
    """The function that the child runs, as "module:function". It is given a `Link`."""
    limits: Limits = Limits()
    hosts: tuple[tuple[str, str], ...] = ()
    """The modules that hold host functions, each with its file if that is known."""
    confined: bool = True
    """The child can use only the descriptors that it is sent, and what it prints is discarded."""
    allow_unconfined: bool = False
    """The child may run even if Linux cannot confine it."""
    arrow: bool = False
    """Arrow is imported before confinement, after which nothing can be imported."""
    idle_seconds: float | None = None
    """How long a fork server with no children waits for a request before it exits."""

    def to_json(self) -> str:
        return json.dumps(self)

    @classmethod
    def from_json(cls, text: str) -> Setup:
        entry, limits, hosts, *rest = json.loads(text)
        return cls(entry, Limits(*limits), tuple(map(tuple, hosts)), *rest)
