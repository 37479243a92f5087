"""A field policy held against a job: the fields that it uses, and the readers that it chooses.

The job picks its reader, so a reader or an option that could put one field's value under
another's name is refused, as is any that is not known here.
"""

from __future__ import annotations

import codecs
import re
from collections.abc import Collection, Iterator, Sequence

from exprser.analysis.lineage import ReadSite
from exprser.analysis.lineage.policy import Breach, breaches
from exprser.errors import PayloadError
from exprser.policy import Policy
from exprser.tree import Step

from .lineage import FIELDED, trace

_ASCII_SAFE = re.compile(r"utf-8(-sig)?|ascii|iso8859-\d+|cp125\d|mac-roman")
"""Encodings in which a delimiter or a quote is always its own ASCII byte."""


def enforce(steps: Sequence[Step], policy: Policy) -> None:
    if breach := next(job_breaches(steps, policy), None):
        raise breach.error(steps[breach.site.step].label(breach.site.step))


def refuse_guesses(steps: Sequence[Step], supplied: Collection[str]) -> None:
    """Refuses a job that makes pseudonyms of the inputs `supplied` by the person who runs it."""
    lineage = trace(steps).lineage
    for field in lineage.tracer.hashed:
        if (name := lineage.inputs[field.input]) in supplied:
            raise PayloadError(
                "pseudonym-of-other-text",
                f"the job makes a pseudonym of the uploaded input {name!r}, so could test a guess",
                "give that input a dataset; an upload may hold pseudonyms from an earlier run",
            )


def job_breaches(steps: Sequence[Step], policy: Policy) -> Iterator[Breach]:
    if not policy.restricts_fields:
        return
    for at, step in enumerate(steps):
        if not step.inputs and (choice := _unsafe_choice(step)):
            yield Breach(
                "reader-not-allowed",
                f"{choice}, which could expose any field",
                "under a field policy, read CSV with a header, JSON, Parquet or records; "
                "the options are a usual delimiter, errors=, and UTF-8 or a one-byte encoding, "
                "but a worker's operator can set any other on a dataset",
                ReadSite(at),
            )
    yield from breaches(trace(steps).lineage, policy)


def _unsafe_choice(step: Step) -> str | None:
    if step.op not in FIELDED:
        return "reads text that has no fields"
    for name, value in step.options.items():
        is_safe = (
            name in ("name", "errors")
            or (name == "delimiter" and value in (",", ";", "\t", "|"))
            or (name == "encoding" and _ASCII_SAFE.fullmatch(codecs.lookup(value).name))
        )
        if not is_safe:
            return f"reads with {name}={value!r:.40}"
    return None
