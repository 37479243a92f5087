"""What a loader allows. A payload has no say in it."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple


class Policy(NamedTuple):
    max_payload_bytes: int = 64 << 20
    max_nodes: int = 20_000
    max_depth: int = 100
    max_steps: int = 10_000_000
    max_output_bytes: int = 64 << 20
    input_multiple: int = 64
    groups: Iterable[str] | None = None
    host_functions: Iterable[Callable[..., Any]] = ()
    trusted_keys: Iterable[bytes] = ()
    digests: Iterable[str] | None = None
