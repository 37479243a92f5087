"""The one way in: size, checksum, signatures, digest, decoding, validation, in that order."""

from __future__ import annotations

from _thread import allocate_lock
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any

from . import tree as t
from . import wire
from .errors import PayloadError
from .policy import DEFAULT, Policy
from .validate import most_nodes, validate, validate_job
from .wire.envelope import as_bytes

if TYPE_CHECKING:
    from .analysis import Analysis

_MAX_KEPT = 512
_MAX_KEPT_BYTES = 64 << 20

_kept: dict[tuple[bytes, Policy], tuple[Callable[..., Any], int]] = {}
"""Each recent payload's callable and arity, oldest first. It is read without the lock."""
_kept_bytes = 0
_lock = allocate_lock()


def load(
    payload: bytes, policy: Policy | None = None, *, check_hosts: bool = True
) -> t.Function | tuple[t.Step, ...]:
    """The validated function or job in `payload`; a PayloadError for anything else.

    `check_hosts=False` accepts any host function, for those who read a payload but do not run it.
    """
    policy = policy or DEFAULT
    root = wire.decode(wire.open_envelope(payload, policy), policy, most_nodes(policy))
    if isinstance(root, t.Function):
        validate(root, policy, check_hosts=check_hosts)
    else:
        validate_job(root, policy, check_hosts=check_hosts)
    return root


def deserialize(
    payload: bytes, *, policy: Policy | None = None, arity: int | None = None
) -> Callable[..., Any]:
    """The function in `payload`, validated under `policy` and compiled.

    With `arity`, a function that takes another number of arguments is refused.
    """
    key = payload if type(payload) is bytes else as_bytes(payload), policy or DEFAULT
    compiled, takes = _kept.get(key) or _compile(*key)
    if arity is not None and arity != takes:
        raise PayloadError(
            "wrong-arity", f"the function takes {takes} argument{'s' * (takes != 1)}, not {arity}"
        )
    return compiled


@cache
def _back_end() -> tuple[Callable[..., Analysis], Callable[[Analysis, Policy], Callable[..., Any]]]:
    # Those who only read payloads never pay for these.
    from .analysis import analyse
    from .compile import compile_analysed

    return analyse, compile_analysed


def _compile(payload: bytes, policy: Policy) -> tuple[Callable[..., Any], int]:
    analyse, compile_analysed = _back_end()
    function = load(payload, policy)
    if not isinstance(function, t.Function):
        raise PayloadError(
            "wrong-kind",
            "the payload holds a job, not a function",
            "load it with exprser_runtime.Job.deserialize",
        )
    analysis = analyse(function, groups=policy.groups)
    loaded = compile_analysed(analysis, policy), function.arity
    # Otherwise one caller could change, through a result, what another caller's function reads.
    if not analysis.shares_constants:
        _keep((payload, policy), loaded)
    return loaded


def _keep(key: tuple[bytes, Policy], loaded: tuple[Callable[..., Any], int]) -> None:
    global _kept_bytes
    with _lock:
        if _kept.setdefault(key, loaded) is loaded:
            _kept_bytes += len(key[0])
        while len(_kept) > _MAX_KEPT or _kept_bytes > _MAX_KEPT_BYTES:
            oldest = next(iter(_kept))
            del _kept[oldest]
            _kept_bytes -= len(oldest[0])
