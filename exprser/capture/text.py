"""A lambda's text, which may be untrusted.

Its size and nesting are measured before Python's parser sees it, and none of it is ever run.
"""

from __future__ import annotations

import ast
import re
import warnings

from ..errors import CaptureError, Span
from .source import Definition, Source

MAX_CHARACTERS = 100_000
MAX_NESTING = 100
MAX_OPERATORS = 1_000
"""In one item of a bracket. Chains such as `1+1+...` and `not not ...` nest without brackets."""

_FILE = "<text>"
_TOKEN = r"""(?sx)
    (?P<format> (?<!\w) (?: [fFtT][rR]? | [rR][fFtT] ) )?
    (?P<string> (?P<quote> '''|\"\"\"|'|\" ) (?: \\. | [^\\] )*? (?: (?P=quote) | \\?\Z ) )
  | \#[^\n]*
  | [][(){},]
  | (?P<operator> [-+*/%&|^~@.] | << | >> | \b(?:not|if|lambda)\b )
"""


def parse(text: str) -> Definition:
    if len(text) > MAX_CHARACTERS:
        raise CaptureError(
            "text-too-large",
            f"the text has {len(text):,} characters; the limit is {MAX_CHARACTERS:,}",
            "pass tables through names=",
        )
    text = text.strip()
    _check_nesting(text)
    source = Source(_FILE, re.split(r"\r\n?|\n", text))
    try:
        with warnings.catch_warnings(action="ignore"):
            expression = ast.parse(text, _FILE, "eval")
            # Only the compiler rejects repeated parameters and a misplaced `:=`.
            compile(text, _FILE, "eval", dont_inherit=True)
    except SyntaxError as error:
        line = min(error.lineno or 1, len(source.lines))
        span = Span(_FILE, line, max(error.offset or 0, 0), 1, source.lines[line - 1])
        raise CaptureError("bad-text", error.msg, "write one Python lambda", span) from None
    except ValueError as error:
        raise CaptureError("bad-text", str(error), "write one Python lambda") from None
    except (RecursionError, MemoryError):
        raise _too_deep() from None
    if not isinstance(expression.body, ast.Lambda):
        raise CaptureError(
            "bad-text",
            "the text is not a lambda",
            "name the arguments, as in `lambda row: row['qty'] > 5`",
            source.span(expression.body),
        )
    return Definition(expression.body, source)


def _check_nesting(text: str) -> None:
    operators = [0]
    for token in re.finditer(_TOKEN, text):
        if token["string"]:
            if token["format"]:
                _check_nesting(re.sub("['\"#]", " ", token["string"]).replace("}", "},"))
        elif token["operator"]:
            operators[-1] += 1
        elif token[0] == ",":
            operators[-1] = 0
        elif token[0] in "([{":
            operators[-1] += 1
            operators.append(0)
        elif token[0] in ")]}" and len(operators) > 1:
            operators.pop()
        if len(operators) > MAX_NESTING or operators[-1] > MAX_OPERATORS:
            raise _too_deep()


def _too_deep() -> CaptureError:
    return CaptureError("text-too-deep", "the text is nested too deeply", "flatten the expression")
