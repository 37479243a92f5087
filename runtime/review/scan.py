"""Reviewing files and folders. Nothing that is reviewed is imported or run.

Every message and quoted line passes through the mask last, when all credentials are known.
"""

from __future__ import annotations

import os
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from hashlib import sha256
from typing import Any, TypeVar

from exprser.errors import ExprserError, Span, counted
from exprser.policy import DEFAULT, Policy
from exprser.wire import MAGIC

from ..io.storage import file_errors
from .contents import named_functions
from .findings import RULES, Candidate, Finding, Place, Remark, Report
from .masking import Mask
from .payloads import check_payload
from .source.checking import FunctionReview, SourceReview
from .source.documents import read_document
from .source.marking import add_marks
from .source.sites import may_have_sites

_SOURCE = (".py", ".ipynb")
_PAYLOAD = ".xpr"
_WORDS = ("message", "hint", "reason")
_SKIPPED = ("__pycache__", "node_modules", "site-packages")

_Placed = TypeVar("_Placed", Finding, Remark, Candidate)


def review(
    *paths: str | os.PathLike[str],
    policy: Policy | None = None,
    migrate: bool = False,
    ignore: Collection[str] = (),
    fix: bool = False,
) -> Report:
    """Reviews payloads, `.py` files, notebooks, and the folders that hold them.

    `migrate` also judges the functions in PySpark, Dask and mrjob code. `fix` first marks those of
    them, in the `.py` files under `paths`, that need only that. `ignore` lists rules to leave out.
    """
    if unknown := set(ignore) - set(RULES):
        hint = f"the rules are {', '.join(RULES)}"
        raise ExprserError("unknown-rule", f"there is no rule {min(unknown)!r}", hint)
    given = [os.fspath(path) for path in paths]
    scan = _Scan(policy or DEFAULT, migrate or fix, [os.curdir, *filter(os.path.isdir, given)])
    files = dict.fromkeys(file for path in given for file in scan.files_in(path))
    for file in files:
        scan.read(file)
    if not fix:
        return scan.report(ignore)
    fixes = _fix(scan.report(()).findings, files)
    return review(*paths, policy=policy, migrate=True, ignore=ignore)._replace(fixes=tuple(fixes))


def _fix(findings: Iterable[Finding], files: Iterable[str]) -> list[Remark]:
    lines: dict[str, set[int]] = defaultdict(set)
    for finding in findings:
        if finding.id == "unmarked-helper":
            lines[os.path.realpath(finding.place.span.file)].add(finding.place.span.line)
    fixes = []
    for file in files:
        if file.endswith(".py") and (marked := lines.pop(os.path.realpath(file), None)):
            with file_errors(file):
                add_marks(file, marked)
            fixes.append(Remark(f"marked {counted(len(marked), 'function')}", Place(Span(file))))
    return fixes


def review_payload(
    payload: bytes, *, policy: Policy | None = None, name: str = "payload"
) -> Report:
    """Reviews a payload that is in memory, calling it `name`."""
    scan = _Scan(policy or DEFAULT, False, [])
    scan.add_payload(payload, name)
    return scan.report(())


class _Scan:
    def __init__(self, policy: Policy, migrate: bool, roots: list[str]) -> None:
        self._policy, self._migrate, self._roots = policy, migrate, roots
        self._files = self._functions = 0
        self._findings: list[Finding] = []
        self._unknown: list[Remark] = []
        self._failures: list[Remark] = []
        self._migration: list[Candidate] = []

    def files_in(self, path: str) -> Iterator[str]:
        if not os.path.isdir(path):
            yield os.path.normpath(path)
            return
        for folder, folders, names in os.walk(path, onerror=self._fail):
            folders[:] = sorted(name for name in folders if not _is_skipped(folder, name))
            files = (os.path.normpath(os.path.join(folder, name)) for name in sorted(names))
            yield from filter(_is_reviewable, files)

    def read(self, file: str) -> None:
        try:
            if file.endswith(_SOURCE):
                self._add_source(file)
            else:
                with open(file, "rb") as stream:
                    self.add_payload(stream.read(self._largest + 1), file)
        except (OSError, ExprserError) as error:
            self._fail(error, file)
        except RecursionError:
            self._failures.append(Remark("it is nested too deeply to follow", Place(Span(file))))

    @property
    def _largest(self) -> int:
        return max(self._policy.max_payload_bytes, DEFAULT.max_payload_bytes)

    def _fail(self, error: OSError | ExprserError, file: str = "") -> None:
        if isinstance(error, OSError):
            failure = Remark(error.strerror or str(error), Place(Span(file or error.filename)))
        else:
            failure = Remark(error.message, Place(error.span or Span(file)))
        self._failures.append(failure)

    def add_payload(self, payload: bytes, file: str) -> None:
        mask = Mask()
        steps, findings = check_payload(payload, file, self._policy, mask)
        self._files += 1
        self._functions += sum(len(named_functions(step)) for step in steps)
        self._findings += (_masked(finding, mask) for finding in findings)

    def _add_source(self, file: str) -> None:
        document = read_document(file)
        self._files += 1
        if may_have_sites("\n".join(document.lines), migrate=self._migrate):
            mask = Mask()
            source = SourceReview(document, self._roots, self._policy, mask)
            for outcome in source.outcomes(migrate=self._migrate):
                self._functions += outcome.site.certain
                self._findings += (_masked(finding, mask) for finding in outcome.findings)
                if outcome.site.foreign:
                    candidate = _candidate(outcome)
                    self._migration.append(_masked(candidate, mask))
                    marks = outcome.marks if candidate.verdict != "refused" else ()
                    self._findings += (_masked(_unmarked(place), mask) for place in marks)
                else:
                    self._unknown += (_masked(remark, mask) for remark in outcome.unknown)
            for item in source.field_outcomes():
                if isinstance(item, Finding):
                    self._findings.append(_masked(item, mask))
                else:
                    self._unknown.append(_masked(item, mask))

    def report(self, ignore: Collection[str]) -> Report:
        findings = _in_order(finding for finding in self._findings if finding.id not in ignore)
        return Report(
            self._files,
            self._functions,
            tuple(_fingerprinted(findings)),
            _in_order(self._unknown),
            tuple(self._failures),
            _in_order(self._migration),
        )


def _is_skipped(folder: str, name: str) -> bool:
    is_environment = os.path.exists(os.path.join(folder, name, "pyvenv.cfg"))
    return name.startswith(".") or name in _SKIPPED or is_environment


def _is_reviewable(file: str) -> bool:
    """Whether it is source or a payload, which is known by its first bytes under any name."""
    if not os.path.isfile(file):
        return False
    if file.endswith((*_SOURCE, _PAYLOAD)):
        return True
    try:
        with open(file, "rb") as stream:
            return stream.read(len(MAGIC)) == MAGIC
    except OSError:
        return False


def _candidate(outcome: FunctionReview) -> Candidate:
    operator, place = outcome.site.operator, outcome.place
    if refusals := [finding for finding in outcome.findings if finding.code]:
        return Candidate(operator, "refused", refusals[0].message, place)
    if outcome.unknown:
        needed = " and ".join(dict.fromkeys(remark.message for remark in outcome.unknown))
        marked = "once marked, " if outcome.marks else ""
        return Candidate(operator, "unknown", f"{marked}it depends on {needed}", place)
    return Candidate(operator, "ships-once-marked" if outcome.marks else "ships", "", place)


def _unmarked(place: Place) -> Finding:
    message = "this function has statements, so it needs the mark @exprser.helper"
    return Finding("unmarked-helper", message, "--fix adds the mark in a .py file", place)


def _masked(item: _Placed, mask: Mask) -> _Placed:
    texts: dict[str, Any] = {k: mask.hide(v) for k, v in item._asdict().items() if k in _WORDS}
    return item._replace(place=item.place._replace(span=mask.excerpt(item.place.span)), **texts)


def _in_order(items: Iterable[_Placed]) -> tuple[_Placed, ...]:
    """Each once, though a helper may be reached from many functions."""

    def position(item: _Placed) -> tuple[str | int, ...]:
        span = item.place.span
        return span.file, item.place.file_line, span.line, span.column

    return tuple(sorted(dict.fromkeys(items), key=position))


def _fingerprinted(findings: Iterable[Finding]) -> Iterator[Finding]:
    """Made of what survives edits elsewhere in the file, and of nothing that is masked."""
    seen: Counter[str] = Counter()
    for finding in findings:
        span = finding.place.span
        what = " ".join(span.text.split()) or finding.message
        file = os.path.relpath(span.file).replace(os.sep, "/")
        identity = ascii((finding.id, finding.code, file, what))
        seen[identity] += 1
        digest = sha256(f"{identity}{seen[identity]}".encode()).hexdigest()
        yield finding._replace(fingerprint=digest[:32])
