"""A policy on its way to a child, and an error on its way back, as plain data.

Host functions travel by module and name, and the child imports them. An error comes from an
untrusted child, so it can only choose among the `ExprserError` classes already loaded.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from typing import Any

from exprser.errors import ExprserError, Span
from exprser.policy import Policy

_LIMITS = (
    "max_payload_bytes",
    "max_nodes",
    "max_depth",
    "max_steps",
    "max_output_bytes",
    "input_multiple",
)
_SETS = ("groups", "trusted_keys", "digests")


def _address(function: Callable[..., Any]) -> list[str | None] | None:
    """Where a child can import `function` from: module, file and dotted name."""
    module = sys.modules.get(getattr(function, "__module__", ""))
    name = getattr(function, "__qualname__", "")
    if module is None or module.__name__ == "__main__" or _member(module, name) is not function:
        return None
    return [module.__name__, getattr(module, "__file__", None), name]


def _member(module: object, dotted: str) -> Any:
    for name in dotted.split("."):
        module = getattr(module, name, None)
    return module


def travels(policy: Policy) -> bool:
    """Whether a child can import each of the policy's host functions."""
    return all(_address(function) for function in policy.host_functions)


def policy_data(policy: Policy) -> dict[str, Any]:
    data: dict[str, Any] = {name: getattr(policy, name) for name in _LIMITS}
    for name in _SETS:
        members = getattr(policy, name)
        data[name] = None if members is None else list(members)
    data["host_functions"] = addresses = []
    for function in policy.host_functions:
        if (address := _address(function)) is None:
            raise ExprserError(
                "host-not-importable",
                "a child process cannot import the host function "
                + getattr(function, "__qualname__", type(function).__name__),
                "define it at the top level of a module other than the main script",
            )
        addresses.append(address)
    return data


def _import(name: str, file: str | None) -> object:
    from importlib import import_module, util

    try:
        return import_module(name)
    except ModuleNotFoundError as error:
        # A module that the parent loaded by its path, as pytest and the command line do.
        spec = util.spec_from_file_location(name, file) if file else None
        if not (spec and spec.loader and f"{name}.".startswith(f"{error.name}.")):
            raise
    module = sys.modules[name] = util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def policy_from(data: dict[str, Any]) -> Policy:
    hosts = [_member(_import(module, file), name) for module, file, name in data["host_functions"]]
    return Policy(**{**data, "host_functions": hosts})


def error_data(error: ExprserError) -> list[Any]:
    kinds = " ".join(cls.__name__ for cls in type(error).__mro__)
    return [kinds, error.code, error.message, error.hint, error.span]


def _family(cls: type[ExprserError]) -> Iterator[type[ExprserError]]:
    yield cls
    for subclass in cls.__subclasses__():
        yield from _family(subclass)


def error_from(data: Any) -> ExprserError:
    """Raises ValueError unless `data` has the form that `error_data` gives."""
    match data:
        case [str(kinds), str(code), str(message), str(hint), None]:
            span = None
        case [str(kinds), str(code), str(message), str(hint), [str(), int(), int(), int(), str()]]:
            span = Span(*data[4])
        case _:
            raise ValueError("not an error")
    if len(code) > 64 or not code.isascii() or not code.replace("-", "").isalnum():
        raise ValueError("not an error code")
    if span and not 0 <= span.column <= len(span.text) + 1:
        span = span._replace(column=0)
    loaded = {cls.__name__: cls for cls in _family(ExprserError)}
    cls = next((loaded[kind] for kind in kinds.split() if kind in loaded), ExprserError)
    error = cls.__new__(cls)
    ExprserError.__init__(error, code, message, hint, span)
    return error
