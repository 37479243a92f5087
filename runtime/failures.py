"""An exception in a fused loop, told in the user's terms: the step, the record and its place."""

from __future__ import annotations

import reprlib
from collections.abc import Sequence
from typing import Any, NamedTuple

from exprser.errors import ExprserError, LimitError, Span
from exprser.tree import Step

from .number_hints import number_hint

SKIP_HINT = 'mend the step, or skip such records with on_error="skip" (--on-error skip)'
NEVER_SKIPPED = ("report-key-clash", "lazy-record", "ambiguous-header")
"""Skipping one of these would lose results, or misread the records after it."""

_brief = reprlib.Repr()
_brief.maxlevel = 4
_brief.maxstring = _brief.maxother = 120
_brief.maxdict = _brief.maxlist = _brief.maxtuple = 12


class RecordError(ExprserError):
    """A record could not be read, or a step failed on it."""


class Failure(NamedTuple):
    step: int
    value: Any
    """What the step was given."""
    cause: Exception

    @property
    def can_skip(self) -> bool:
        if isinstance(self.cause, LimitError | MemoryError):
            return False
        return not isinstance(self.cause, ExprserError) or self.cause.code not in NEVER_SKIPPED

    def error(self, label: str, span: Span | None, hint: str = SKIP_HINT) -> ExprserError:
        cause, where = self.cause, f"{label} failed on {brief(self.value)}"
        error: ExprserError
        if isinstance(cause, MemoryError):
            hint = "build smaller values, or raise the memory limit"
            error = LimitError("out-of-memory", f"{where}: it ran out of memory", hint, span)
        elif isinstance(cause, ExprserError):
            kind = LimitError if isinstance(cause, LimitError) else RecordError
            error = kind(cause.code, f"{where}: {cause.message}", cause.hint or hint, span)
        else:
            reason = f"{type(cause).__name__}: {_text(cause)}".removesuffix(": ")
            if likely := number_hint(cause) or _field_hint(cause):
                hint = f'{likely}; on_error="skip" (--on-error skip) skips such records'
            error = RecordError("bad-record", f"{where}: {reason}", hint, span)
        error.__cause__ = cause
        return error


class Refused(Exception):
    """The pair at `position` in a lane could not be folded, or has no usable key."""

    def __init__(self, position: int, value: Any, cause: Exception) -> None:
        self.position = position
        self.value = value
        self.cause = cause

    def failure(self, step: int, steps: Sequence[Step]) -> Failure:
        """A fold of all records gives them one key, which is the planner's and is not shown."""
        is_keyless = steps[step].op in ("reduce", "aggregate")
        return Failure(step, self.value[1] if is_keyless else self.value, self.cause)


class ValuesOf(NamedTuple):
    """Stands in errors for a key's values, where the plan keeps them in a form of its own."""

    key: Any

    def __repr__(self) -> str:
        return f"the values of the key {brief(self.key)}"


def kind_of(value: Any) -> str:
    """What a value is, as in "an int" or "a tuple of 3"."""
    name = type(value).__name__
    size = f" of {len(value)}" if isinstance(value, tuple | list) else ""
    return "None" if value is None else f"{'an' if name[0] in 'aeioAEIO' else 'a'} {name}{size}"


def brief(value: Any) -> str:
    """A short `repr`, whatever the value's size."""
    try:
        text = _brief.repr(value)
    except ValueError:  # It holds an integer with too many digits to print.
        text = kind_of(value)
    return text if len(text) <= 400 else text[:400] + "..."


def _field_hint(cause: Exception) -> str:
    """PySpark's rows have their fields as attributes, so ported code reads them that way."""
    if isinstance(cause, AttributeError) and str(cause).startswith("'dict' object has no"):
        return 'a row is a dict, so read its field as row["name"], not row.name'
    return ""


def _text(cause: Exception) -> str:
    if not all(isinstance(argument, str) for argument in cause.args) and type(cause) is KeyError:
        return ", ".join(map(brief, cause.args))
    text = str(cause)
    return text if len(text) <= 300 else text[:300] + "..."
