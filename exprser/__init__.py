"""Ship Python lambdas to other machines without pickle.

Names load on first use, so a worker never pays for capture, nor an author for review.
"""

from typing import TYPE_CHECKING

from .errors import CaptureError, ExprserError, LimitError, PayloadError

if TYPE_CHECKING:
    from .capture import serialize
    from .load import deserialize
    from .marks import attempt, disclose, helper, host_function
    from .parameters import param, pseudonym, secret
    from .pickling import portable
    from .policy import Policy
    from .render import to_source
    from .wire import digest

__all__ = [
    "CaptureError",
    "ExprserError",
    "LimitError",
    "PayloadError",
    "Policy",
    "attempt",
    "deserialize",
    "digest",
    "disclose",
    "helper",
    "host_function",
    "param",
    "portable",
    "pseudonym",
    "secret",
    "serialize",
    "to_source",
]

_HOMES = {
    "Policy": "policy",
    "attempt": "marks",
    "deserialize": "load",
    "digest": "wire",
    "disclose": "marks",
    "helper": "marks",
    "host_function": "marks",
    "param": "parameters",
    "portable": "pickling",
    "pseudonym": "parameters",
    "secret": "parameters",
    "serialize": "capture",
    "to_source": "render",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'exprser' has no attribute {name!r}")
        from importlib import import_module

        value = globals()[name] = getattr(import_module(f"exprser.{_HOMES[name]}"), name)
        return value

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
