"""A report as a SARIF 2.1.0 log.

Findings are results. What the scan could not read or know is a notification, so a clean report
has no results.
"""

from __future__ import annotations

import os
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import quote

from exprser.errors import printable

from .findings import RULES, Finding, Place, Remark, Report

_SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)
_ESCAPES = str.maketrans({"[": r"\[", "]": r"\]", "\\": "\\\\", "{": "{{", "}": "}}"})
"""A message's brackets would make links, and its braces placeholders."""


def to_sarif(report: Report) -> dict[str, Any]:
    """The log, as JSON-ready data."""
    rules = [
        {
            "id": rule_id,
            "shortDescription": {"text": rule.summary},
            "fullDescription": {"text": rule.description},
            "help": {"text": rule.help},
            "defaultConfiguration": {"level": rule.severity},
        }
        for rule_id, rule in RULES.items()
    ]
    notes = [*report.unknown, *(Remark(each.outcome, each.place) for each in report.migration)]
    invocation = {
        "executionSuccessful": not report.failures,
        "exitCode": report.exit_code,
        "toolExecutionNotifications": [
            *(_notification("error", remark) for remark in report.failures),
            *(_notification("note", remark) for remark in notes),
        ],
    }
    run = {
        "tool": {"driver": {"name": "exprser", "version": version("exprser"), "rules": rules}},
        "invocations": [invocation],
        "columnKind": "unicodeCodePoints",
        "results": [*map(_result, report.findings)],
    }
    return {"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}


def _result(finding: Finding) -> dict[str, Any]:
    return {
        "ruleId": finding.id,
        "ruleIndex": [*RULES].index(finding.id),
        "level": finding.severity,
        "message": _message(". Hint: ".join(filter(None, (finding.message, finding.hint)))),
        "locations": [_location(finding.place)],
        "partialFingerprints": {"exprser/v1": finding.fingerprint},
        **({"properties": {"code": finding.code}} if finding.code else {}),
    }


def _notification(level: str, remark: Remark) -> dict[str, Any]:
    return {
        "level": level,
        "message": _message(remark.message),
        "locations": [_location(remark.place)],
    }


def _message(text: str) -> dict[str, str]:
    return {"text": printable(text).translate(_ESCAPES)}


def _location(place: Place) -> dict[str, Any]:
    span = place.span
    path = Path(span.file)
    uri = path.as_uri() if path.is_absolute() else quote(os.fsencode(path.as_posix()))
    # Code scanning services need a line, even in a file that has none.
    region: dict[str, Any] = {"startLine": place.file_line or span.line or 1}
    if span.column and not place.file_line:
        region |= {"startColumn": span.column, "endColumn": span.column + max(span.width, 1)}
    physical = {"artifactLocation": {"uri": uri}, "region": region}
    if not place.within:
        return {"physicalLocation": physical}
    name = f"{place.within}, line {span.line}" if span.line else place.within
    return {"physicalLocation": physical, "logicalLocations": [{"name": printable(name)}]}
