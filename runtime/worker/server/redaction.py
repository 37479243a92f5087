"""Keeps a dataset's records, values and paths out of what a team is told.

The team gets the step, the code and a reference. The operator finds the reference in the audit
line, with the file and line, and on standard error with the text of a failure or a note.
"""

from __future__ import annotations

import re
import sys
from typing import Any

from exprser.errors import ExprserError, printable

from ...failures import NEVER_SKIPPED, RecordError
from ...job.operators import OPERATORS

_STEP = re.compile(r"step \d{1,5} \((\w+)\)")
_MOST_LISTED = 1000
"""References in one audit line. Later rejects share the request's own."""


class Redaction:
    def __init__(self, request: str, facts: dict[str, Any]) -> None:
        self._request, self._facts = request, facts

    def error(self, error: ExprserError, fatal: bool = True) -> ExprserError:
        found = _STEP.search(error.message)
        step = found[0] if found and found[1] in OPERATORS else "the job"
        place = error.span and str(error.span._replace(text="", column=0))
        reference = self._reference({"code": error.code, "step": step, "place": place}, fatal)
        if fatal and not isinstance(error, RecordError):  # The place tells all about a bad record.
            _tell_operator(reference, f"error[{error.code}]: {error.message}; {error.hint}")
        message = f"{step} failed on a dataset, so the details are withheld; reference {reference}"
        hint = "the worker's operator can look the reference up"
        if isinstance(error, RecordError) and fatal and error.code not in NEVER_SKIPPED:
            hint += '; to skip such records, use on_error="skip" (--on-error skip)'
        redacted = type(error).__new__(type(error))
        ExprserError.__init__(redacted, error.code, message, hint)
        return redacted

    def note(self, note: object) -> str:
        reference = self._reference({"code": "note"}, True)
        _tell_operator(reference, str(note))
        return f"a note on reading the input is withheld; reference {reference}"

    def _reference(self, details: dict[str, Any], always: bool) -> str:
        listed = self._facts.setdefault("references", {})
        if len(listed) >= _MOST_LISTED and not always:
            return self._request
        reference = f"{self._request}-{len(listed) + 1}"
        listed[reference] = details
        return reference


def _tell_operator(reference: str, text: str) -> None:
    print(f"reference {reference}: {printable(text[:2000])}", file=sys.stderr, flush=True)
