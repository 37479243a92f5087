"""Decimal operators read the thread's context, so code that uses Decimal runs under the default."""

from __future__ import annotations

import decimal
from collections.abc import Iterator
from typing import Any

from ..library.opaque import opaque_iterator
from ..library.topics.decimal import CONTEXT


def switch_context(context: decimal.Context = CONTEXT) -> decimal.Context:
    """Sets the thread's context, and gives the one that it had."""
    saved = decimal.getcontext()
    decimal.setcontext(context)
    return saved


def resumed_in_default_context(result: Any) -> Any:
    """A lazy result does its arithmetic after the call has returned."""
    return opaque_iterator(_steps(result), result) if hasattr(result, "__next__") else result


def _steps(items: Iterator[Any]) -> Iterator[Any]:
    while True:
        with decimal.localcontext(CONTEXT):
            try:
                item = next(items)
            except StopIteration:
                return
        yield item
