"""A policy on its way to a child, and an error on its way back, as plain data.

Host functions travel by module and name, and the child imports them. An error comes from an
untrusted child, so it can only choose among the `ExprserError` classes already loaded.
"""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator, Sequence
from importlib import import_module, util
from typing import Any

from exprser.errors import ExprserError, Span
from exprser.policy import HostFunction, Policy


def _member(module: object, dotted: str) -> Any:
    for name in dotted.split("."):
        module = getattr(module, name, None)
    return module


def _is_importable(host: HostFunction) -> bool:
    module, _, name = host.location.partition(":")
    found = _member(sys.modules.get(module), name)
    return module != "__main__" and (host.function is None or found == host.function)


def hosts_are_importable(policy: Policy) -> bool:
    """Whether another process can import each of the policy's host functions."""
    return all(map(_is_importable, policy.host_functions))


def host_modules(policy: Policy) -> tuple[tuple[str, str], ...]:
    """The modules that hold the policy's host functions, each with its file if it is loaded."""
    files = {}
    for host in policy.host_functions:
        if not _is_importable(host):
            raise ExprserError(
                "host-not-importable",
                f"a child process cannot import the host function {host.name} ({host.location})",
                "define it at the top level of a module other than the main script",
            )
        module = host.location.partition(":")[0]
        files[module] = getattr(sys.modules.get(module), "__file__", None) or ""
    return tuple(files.items())


def import_hosts(modules: Iterable[Sequence[str]]) -> None:
    """Imports what `host_modules` gave in another process."""
    for name, file in modules:
        try:
            _import(name, file)
        except Exception as error:
            raise ExprserError(
                "host-function-import",
                f"cannot import {name}: {error!r}",
                "define host functions in a module that is installed or on PYTHONPATH",
            ) from error


def _import(name: str, file: str) -> None:
    try:
        import_module(name)
    except ModuleNotFoundError as error:
        # A module that the parent loaded by its path, as pytest does.
        spec = util.spec_from_file_location(name, file)
        if not (spec and spec.loader and f"{name}.".startswith(f"{error.name}.")):
            raise
        module = sys.modules[name] = util.module_from_spec(spec)
        spec.loader.exec_module(module)


def policy_data(policy: Policy) -> list[Any]:
    """The policy as plain data. This holds its secrets, so keep it out of arguments and logs."""
    return [policy.with_keys().settings(), host_modules(policy)]


def policy_from(settings: dict[str, Any], modules: Iterable[Sequence[str]]) -> Policy:
    import_hosts(modules)
    return Policy.from_settings(settings)


def error_data(error: ExprserError) -> list[Any]:
    kinds = " ".join(cls.__name__ for cls in type(error).__mro__)
    return [kinds, error.code, error.message, error.hint, error.span and list(error.span)]


def bad_reply(reason: str) -> ExprserError:
    return ExprserError("bad-reply", f"a child process's reply was refused: {reason}")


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
