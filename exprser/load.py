"""The one way in: size, checksum, signatures, digest, decoding, validation, in that order."""

from __future__ import annotations

from _thread import allocate_lock
from collections.abc import Callable, Mapping
from types import FunctionType
from typing import Any, cast

from . import parameters, wire
from . import tree as t
from .errors import PayloadError, counted
from .policy import DEFAULT, Policy
from .validate import most_nodes, validate, validate_job
from .wire.envelope import as_bytes

_MAX_CACHED = 512
_MAX_CACHED_BYTES = 64 << 20

_cache: dict[tuple[bytes, Policy], FunctionType] = {}
"""Recently compiled payloads, oldest first. Callers get copies. Reading takes no lock."""
_cached_bytes = 0
_lock = allocate_lock()


def load(
    payload: bytes, policy: Policy | None = None, *, check_hosts: bool = True
) -> t.Function | tuple[t.Step, ...]:
    """The validated function or job in `payload`; a PayloadError for anything else.

    A job is held against a field policy by the runtime's loader, which knows its operators.
    Its parameters and secrets are not bound yet: see `parameters.bind`.
    `check_hosts=False` accepts any host function, for those who read a payload but do not run it.
    """
    policy = policy or DEFAULT
    envelope = wire.open_envelope(payload, policy)
    root = wire.decode(envelope, policy, most_nodes(policy))
    if isinstance(root, t.Function):
        validate(root, policy, check_hosts=check_hosts)
        if policy.restricts_fields:
            from .analysis.lineage import of_function
            from .analysis.lineage.policy import breaches

            for breach in breaches(of_function(root), policy):
                raise breach.error("the function")
    else:
        validate_job(root, policy, check_hosts=check_hosts)
    if envelope.version > 1:
        parameters.declared(root)  # Refuses two declarations of one name.
    return root


def deserialize(
    payload: bytes,
    *,
    policy: Policy | None = None,
    arity: int | None = None,
    params: Mapping[str, Any] | None = None,
) -> Callable[..., Any]:
    """A new function object for `payload`, validated under `policy` and compiled.

    `params` gives every parameter that the function declares its value. With `arity`, a function
    that takes another number of arguments is refused.
    """
    payload, policy = as_bytes(payload), policy or DEFAULT
    if params is None and (cached := _cache.get((payload, policy))):
        if policy.needs_approval:
            wire.open_envelope(payload, policy)  # A signature may have expired since.
        function = _copy(cached)
    else:
        function = _compile(payload, policy, params)
    takes = function.__code__.co_argcount
    if arity is not None and arity != takes:
        raise PayloadError(
            "wrong-arity", f"the function takes {counted(takes, 'argument')}, not {arity}"
        )
    return function


def _compile(payload: bytes, policy: Policy, params: Mapping[str, Any] | None) -> FunctionType:
    # Imported here, so that a process that only reads payloads never loads the compiler.
    from .analysis import analyse
    from .compile import compile_analysed

    loaded = load(payload, policy)
    if not isinstance(loaded, t.Function):
        raise PayloadError(
            "wrong-kind",
            "the payload holds a job, not a function",
            "load it with exprser_runtime.Job.deserialize",
        )
    function = parameters.bind(loaded, params, policy)
    analysis = analyse(function)
    compiled = cast(FunctionType, compile_analysed(analysis, policy))
    # Bound values and keys belong to one caller. So does a constant that a result may hold, since
    # changing that result would change what the function reads.
    if function is not loaded or analysis.shares_constants:
        return compiled
    _remember((payload, policy), compiled)
    return _copy(compiled)


def _copy(function: FunctionType) -> FunctionType:
    """New function objects for `function` and its helpers, so that no caller affects another."""
    original = function.__globals__
    namespace = original.copy()
    for name, value in original.items():
        if type(value) is FunctionType and value.__globals__ is original:
            namespace[name] = FunctionType(value.__code__, namespace)
    copy = FunctionType(function.__code__, namespace, function.__name__)
    copy.__qualname__ = function.__qualname__
    return copy


def _remember(key: tuple[bytes, Policy], function: FunctionType) -> None:
    global _cached_bytes
    with _lock:
        if _cache.setdefault(key, function) is function:
            _cached_bytes += len(key[0])
        while len(_cache) > _MAX_CACHED or _cached_bytes > _MAX_CACHED_BYTES:
            oldest = next(iter(_cache))
            del _cache[oldest]
            _cached_bytes -= len(oldest[0])
