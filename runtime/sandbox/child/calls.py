"""The child's side of `Sandbox`: one payload, then batches of calls."""

from __future__ import annotations

from collections.abc import Callable, ItemsView, Iterator, KeysView, ValuesView
from typing import Any

from exprser import library, parameters, values
from exprser.compile import compile_function
from exprser.errors import ExprserError, PayloadError
from exprser.load import load
from exprser.tree import Function, calls_hosts

from .. import deadline, messages
from .link import Link

_LAZY = (Iterator, KeysView, ValuesView, ItemsView)


def serve(link: Link) -> None:
    (payload, params, policy_data), _ = link.receive()
    policy = messages.policy_from(*policy_data)
    tree = load(payload, policy)
    if not isinstance(tree, Function):
        raise PayloadError(
            "not-a-function",
            "this payload holds a job, not one function",
            "run it with `exprser run`, or with Job.deserialize",
        )
    function = compile_function(parameters.bind(tree, values.decode(params), policy), policy)
    link.send(not calls_hosts(tree))
    for request, _ in link:
        link.send(_apply(function, values.decode(request, canonical=False)))


def _apply(function: Callable[..., Any], calls: list[tuple[Any, ...]]) -> list[Any]:
    results: list[Any] = []
    raised = None
    try:
        for args in calls:
            deadline.tick()
            result = function(*args)
            results.append(list(result) if isinstance(result, _LAZY) else result)
    except MemoryError:
        raise
    except ExprserError as error:
        raised = ["exprser", messages.error_data(error)]
    except Exception as error:
        names = [library.type_name(cls) or cls.__name__ for cls in type(error).__mro__]
        raised = [names, _arguments(error)]
    deadline.tick()
    return [values.encode(results), raised]


def _arguments(error: Exception) -> bytes:
    try:
        return values.encode(error.args)
    except ExprserError:
        return values.encode((str(error),))
