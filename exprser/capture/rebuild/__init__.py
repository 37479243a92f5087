"""A function's syntax from its bytecode, for when there is no source.

    bytecode -> instructions -> flow -> reader -> proposal -> compile -> the same flow?

What the reader gives is only a proposal. It is compiled by `confirm`, as source is, and has to run
the instructions that the live code runs. So this folder can refuse, but cannot ship other code.
"""

from __future__ import annotations

import ast
import dis
import sys
from types import CodeType

from ...errors import CaptureError, Span
from ..confirm import confirms
from .dialects import DIALECTS
from .flow import Flows
from .instructions import Unreadable
from .reader import Reader, TooLarge
from .unfolded import without_folding

__all__ = ["rebuild"]


def rebuild(code: CodeType) -> ast.Lambda | ast.FunctionDef:
    """A lambda, or a `def` that only returns, that is confirmed to compile to `code`."""
    version = sys.version_info[0], sys.version_info[1]
    if sys.implementation.name != "cpython" or version not in DIALECTS:
        python = f"{sys.implementation.name} {version[0]}.{version[1]}"
        reason = f"exprser cannot read the bytecode of {python}"
        raise CaptureError("unknown-python", *_refusal(code, reason))
    is_lambda = code.co_name == "<lambda>"
    reason = "its bytecode could not be read" if is_lambda else "its body is not a single `return`"
    flows = Flows(DIALECTS[version])
    try:
        if is_lambda or _has_one_return(code):
            node = Reader(flows).function(code)
            if confirms(node, code, flows.same) or confirms(
                without_folding(node), code, flows.same
            ):
                return node
    except (TooLarge, RecursionError):
        reason = "it is too large to read from its bytecode"
    except (Unreadable, IndexError):
        # A statement takes from the stack what no expression has put there.
        pass
    raise CaptureError("no-source", *_refusal(code, reason))


def _has_one_return(code: CodeType) -> bool:
    """Only positions tell `if a: return b` and `return c` from `return b if a else c`."""
    returns = ("RETURN_VALUE", "RETURN_CONST")
    return len({raw.positions for raw in dis.get_instructions(code) if raw.opname in returns}) < 2


def _refusal(code: CodeType, reason: str) -> tuple[str, str, Span]:
    name, where = "this lambda", "in a file"
    if code.co_name != "<lambda>":
        name, where = f"`{code.co_name}`", "in a file, marked @exprser.helper if it has statements"
    return (
        f"the source of {name} is missing or has changed, and {reason}",
        f"define it {where} (reload a file that was edited), "
        'or pass a lambda\'s text: serialize("lambda x: x + n", names={"n": n})',
        Span(code.co_filename, code.co_firstlineno),
    )
