"""The run-time meter: what a call may spend, and how a value's size is measured."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ..policy import Policy

NO_LIMIT = 1 << 62
"""As `max_steps` and `max_output_bytes` both, it makes the compiler leave out every charge."""


def is_limited(policy: Policy) -> bool:
    return min(policy.max_steps, policy.max_output_bytes) < NO_LIMIT
