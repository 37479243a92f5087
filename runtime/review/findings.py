"""What a review finds, and the rules that it finds them by.

A rule's id and severity are stable: filters and dashboards are built on them.
"""

from __future__ import annotations

from collections import Counter
from typing import Any, Literal, NamedTuple

from exprser.errors import Span, counted, printable

MRJOB_TASKS = ("mapper", "combiner", "reducer")


class Rule(NamedTuple):
    severity: Literal["error", "warning"]
    summary: str
    description: str
    help: str


RULES = {
    "not-shippable": Rule(
        "error",
        "A function cannot be shipped, or a payload cannot be loaded.",
        "Capture refuses the function, or the loader refuses the payload, so the job cannot run.",
        "Follow the finding's hint. docs/errors.md explains the error code that it gives.",
    ),
    "captured-credential": Rule(
        "error",
        "A value that looks like a credential would travel.",
        "Captured values are stored in the payload as they are, where anyone who has it can read "
        "them. This one has the name or the shape of a password, a token or a key.",
        "Use exprser.secret for a pseudonym's key, and a host function for any other credential. "
        "If the payload was shared, revoke the credential.",
    ),
    "policy-breach": Rule(
        "error",
        "A loader with this policy would refuse it.",
        "The code is valid, but it breaks one of the policy's limits, reads a field or uses a "
        "function that the policy does not allow, or lacks the approval that the policy needs.",
        "Change the job as the hint says, or ask the policy's owner to allow what it does.",
    ),
    "costly-pattern": Rule(
        "warning",
        "Crafted text can make a pattern backtrack for long.",
        "The regular expression has repeats that can match the same text, so matching can take "
        "polynomial or exponential time.",
        "Bound the repeats, or narrow them so that no two can match the same characters.",
    ),
    "super-linear-cost": Rule(
        "warning",
        "A call's work can grow faster than its input.",
        "The function nests loops or searches over its input, so one large record can use up its "
        "budget.",
        "Replace the inner loop with a set, a dict or a join.",
    ),
    "host-function": Rule(
        "warning",
        "It calls code on the worker that a review cannot see.",
        "A host function is installed where the job runs. It is outside the payload, its "
        "signatures and its budgets, and may do anything with its arguments.",
        "Review the function where it is installed, then list it in the policy.",
    ),
    "frozen-environment": Rule(
        "warning",
        "An environment variable is frozen into the payload.",
        "The variable was read when the job was built, so every run uses that same value.",
        "For a value that changes between runs, declare a parameter with exprser.param.",
    ),
    "unmarked-helper": Rule(
        "warning",
        "A function that is being ported ships once it is marked.",
        "The function has statements, so it needs the @exprser.helper mark and nothing else.",
        "Run exprser review --migrate --fix, which adds the marks and the import.",
    ),
    "large-constant": Rule(
        "warning",
        "A constant is too large to be read.",
        "A captured value of more than 256 KiB travels in the payload, and nobody can review it.",
        "Check where the value comes from, or read it as a second input and join.",
    ),
}


class Place(NamedTuple):
    span: Span
    within: str = ""
    """The part of the file that `span` does not tell: a payload's step, or a notebook's cell."""
    file_line: int = 0
    """In a notebook, where `span` counts lines of the cell: the line of the JSON file."""

    def __str__(self) -> str:
        file = f"{self.span.file}, {self.within}" if self.within else self.span.file
        return str(self.span._replace(file=file))

    @property
    def brief(self) -> str:
        return str(self._replace(span=self.span._replace(text="")))

    def as_dict(self) -> dict[str, Any]:
        file, line, column, width, _ = self.span
        return {"file": file, "within": self.within, "line": line, "column": column, "width": width}


class Finding(NamedTuple):
    """One problem that a review found, with its place and a hint."""

    id: str
    message: str
    hint: str
    place: Place
    code: str = ""
    """The code of the error that capture or the loader would raise, if one would."""
    fingerprint: str = ""
    """The same for as long as the file's name and the line's text are."""

    @property
    def severity(self) -> str:
        """Either "error" or "warning"."""
        return RULES[self.id].severity

    def __str__(self) -> str:
        cause = f" ({self.code})" if self.code else ""
        lines = [printable(f"{self.severity}[{self.id}]: {self.message}{cause}"), f"  {self.place}"]
        return "\n".join([*lines, f"  hint: {printable(self.hint)}"] if self.hint else lines)

    def as_dict(self) -> dict[str, Any]:
        """The same facts as JSON-ready data."""
        return {"id": self.id, "severity": self.severity, **_flat(self)}


class Remark(NamedTuple):
    """Something about a place that is no finding."""

    message: str
    place: Place

    def __str__(self) -> str:
        return f"{self.place.brief}: {printable(self.message)}"

    def as_dict(self) -> dict[str, Any]:
        return _flat(self)


class Candidate(NamedTuple):
    """A function that PySpark or Dask code passes to an operator, or a task of an mrjob class."""

    operator: str
    verdict: Literal["ships", "ships-once-marked", "unknown", "refused"]
    reason: str
    place: Place

    @property
    def outcome(self) -> str:
        verdicts = {
            "ships": "would ship",
            "ships-once-marked": "ships once marked",
            "unknown": "may ship",
            "refused": "would not ship",
        }
        return ": ".join(filter(None, (self.operator, verdicts[self.verdict], self.reason)))

    def __str__(self) -> str:
        return str(Remark(self.outcome, self.place))

    def as_dict(self) -> dict[str, Any]:
        return _flat(self)


class Report(NamedTuple):
    """The outcome of a review. Prints as `exprser review` does."""

    files: int
    functions: int
    findings: tuple[Finding, ...]
    unknown: tuple[Remark, ...]
    """What only running the source would tell."""
    failures: tuple[Remark, ...]
    """Files that could not be read."""
    migration: tuple[Candidate, ...]
    fixes: tuple[Remark, ...] = ()
    """What `fix` changed."""

    @property
    def exit_code(self) -> int:
        """0 when clean, 1 for findings, 2 when the scan failed."""
        if self.failures:
            return 2
        return 1 if self.findings else 0

    def as_dict(self) -> dict[str, Any]:
        """The same facts as JSON-ready data."""
        return {
            field: [each.as_dict() for each in value] if isinstance(value, tuple) else value
            for field, value in self._asdict().items()
        }

    def __str__(self) -> str:
        paragraphs = [
            *map(str, self.findings),
            "\n".join(map(str, self.migration)),
            "\n".join(f"fixed: {remark}" for remark in self.fixes),
            "\n".join(f"unknown: {remark}" for remark in self.unknown),
            "\n".join(f"failed: {remark}" for remark in self.failures),
            self._summary(),
        ]
        return "\n\n".join(filter(None, paragraphs))

    def _summary(self) -> str:
        found = counted(len(self.findings), "finding") if self.findings else "no findings"
        parts = [f"{counted(self.files, 'file')}, {counted(self.functions, 'function')}: {found}"]
        if self.migration:
            count = Counter(each.verdict for each in self.migration)
            tasks = any(each.operator in MRJOB_TASKS for each in self.migration)
            origin = "PySpark, Dask and mrjob" if tasks else "PySpark and Dask"
            parts.append(
                f"{count['ships']} of {len(self.migration)} {origin} functions would ship, "
                f"{count['ships-once-marked']} more once marked, {count['unknown']} may, "
                f"and {count['refused']} would not"
            )
        if self.failures:
            parts.append(f"{counted(len(self.failures), 'file')} could not be read")
        return "; ".join(parts)


def _flat(item: Finding | Remark | Candidate) -> dict[str, Any]:
    return {k: v for k, v in item._asdict().items() if k != "place"} | item.place.as_dict()


def plain(text: str) -> str:
    """`text` as printable ASCII, in which no name can pass for another."""
    return printable(text).encode("ascii", "backslashreplace").decode()
