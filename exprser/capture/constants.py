"""The gate that every captured value passes on its way into a payload."""

from __future__ import annotations

from typing import Any, NamedTuple

from .. import values
from ..errors import CaptureError
from ..values import SCALARS, credentials
from . import lookups


class Leaf(NamedTuple):
    """A captured value's place in the trace, and how the source names it."""

    slot: int
    name: str
    disclosed: bool


def admit(value: object, leaf: Leaf, limit: int) -> Any:
    """A frozen copy of `value`, unless it would carry a credential along."""
    if lookups.is_environment(value):
        raise CaptureError(
            "environment",
            f"`{leaf.name}` is the process's environment, which never travels whole",
            f"look variables up by a constant name, as in `{leaf.name}['REGION']`",
        )
    frozen = values.freeze(value, leaf.name, limit)
    if not leaf.disclosed and (secret := _credential(frozen)):
        raise CaptureError(
            "credential",
            f"`{leaf.name}` would travel whole, and its entry {secret.key!r:.60} "
            "looks like a credential",
            "look entries up by constant keys, so that only those travel; to ship all of it on "
            f"purpose, write `exprser.disclose({leaf.name})` in the function",
        )
    return frozen


def are_admissible(live: list[Any], leaves: list[Leaf], payload: bytes) -> bool:
    """Whether `admit` would pass each of the values that were encoded in `payload`."""
    if SCALARS.issuperset(map(type, live)):
        return True
    if any(map(lookups.is_environment, live)):
        return False
    return not credentials.may_hold(payload) or not any(
        _credential(value) for value, leaf in zip(live, leaves, strict=True) if not leaf.disclosed
    )


def _credential(value: object) -> credentials.Credential | None:
    return next((secret for secret in credentials.inside(value) if secret.key is not None), None)
