"""A callable that pickles as its payload, for places that only know pickle.

It always runs the payload, so it gives the same answers before and after the trip.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Generic, ParamSpec, TypeVar, overload

from .load import deserialize
from .policy import Policy
from .wire import digest

if TYPE_CHECKING:
    from inspect import Signature

P = ParamSpec("P")
R = TypeVar("R")


class Portable(Generic[P, R]):
    # As a slot, `__call__` is the compiled function itself, with no Python frame in between.
    __slots__ = ("__call__", "__weakref__", "payload", "policy")

    __call__: Callable[P, R]
    __name__ = "portable"

    def __init__(self, payload: bytes, policy: Policy | None = None) -> None:
        self.__call__ = deserialize(payload, policy=policy)
        self.payload = payload
        self.policy = policy

    def __reduce__(self) -> tuple[Any, ...]:
        return Portable, (self.payload, self.policy) if self.policy else (self.payload,)

    def __exprser_payload__(self) -> bytes:
        return self.payload

    @property
    def __signature__(self) -> Signature:
        """Spark and Dask ask how many arguments a function takes."""
        import inspect

        return inspect.signature(self.__call__)

    def __repr__(self) -> str:
        return f"<portable {digest(self.payload)[:12]}>"


@overload
def portable(function: Callable[P, R], *, policy: Policy | None = None) -> Portable[P, R]: ...


@overload
def portable(
    function: str, *, names: Mapping[str, Any] | None = None, policy: Policy | None = None
) -> Portable[..., Any]: ...


def portable(
    function: Callable[..., Any] | str,
    *,
    names: Mapping[str, Any] | None = None,
    policy: Policy | None = None,
) -> Portable[..., Any]:
    """`function`, frozen now, as a callable that pickle can carry.

    >>> import pickle
    >>> pickle.loads(pickle.dumps(portable(lambda x: x + 1)))(1)
    2

    `policy` goes along, and must provide any host function that is called.
    """
    from .capture import serialize

    return Portable(serialize(function, names=names, policy=policy), policy)
