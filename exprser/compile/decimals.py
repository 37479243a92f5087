"""Decimal operators read the thread's context, so code that uses Decimal runs under the default."""

from __future__ import annotations

import decimal
from collections.abc import Iterator
from typing import Any

from ..library.topics.decimal import CONTEXT
from . import syntax as s
from .emitter import Block, Namespace


def in_default_context(names: Namespace, body: Block) -> Block:
    saved, switch = names.temp(), names.bind(decimal.setcontext)
    return [
        s.assign(saved, s.call(names.bind(decimal.getcontext))),
        s.Expr(s.call(switch, names.bind(CONTEXT))),
        s.Try(body, [], [], [s.Expr(s.call(switch, s.load(saved)))]),
    ]


def resumed_in_default_context(result: Any) -> Any:
    """A lazy result does its arithmetic after the call has returned."""
    return _steps(result) if hasattr(result, "__next__") else result


def _steps(items: Iterator[Any]) -> Iterator[Any]:
    while True:
        with decimal.localcontext(CONTEXT):
            try:
                item = next(items)
            except StopIteration:
                return
        yield item
