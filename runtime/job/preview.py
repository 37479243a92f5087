"""The first records after each step of a job, for finding out what a step does.

Each step's records come from an ordinary run of the job up to that step. So a preview is confined,
and bound by a policy, exactly as a run is.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from html import escape
from io import BytesIO, StringIO
from itertools import islice, tee
from typing import TYPE_CHECKING, Any, NamedTuple

from exprser.errors import ExprserError, printable
from exprser.tree import Step

from ..failures import brief
from .lineage import trace
from .operators import input_names, option

if TYPE_CHECKING:
    from exprser.analysis.fields import Fields

    from ..api import Job


class StepPreview(NamedTuple):
    label: str
    records: list[Any]
    error: ExprserError | None = None
    """What stopped the run before it had given enough records."""

    def lines(self) -> list[str]:
        shown = [printable(brief(record)) for record in self.records]
        if self.error:
            shown.append(printable(f"error[{self.error.code}]: {self.error.message}"))
        return shown or ["(no records)"]


class Preview(list[StepPreview]):
    """Prints as a table, and displays as one in a notebook."""

    def __repr__(self) -> str:
        width = max(len(step.label) for step in self)
        rows = []
        for step in self:
            rows.append("-" * width + "-+-" + "-" * 40)
            for at, line in enumerate(step.lines()):
                rows.append(f"{'' if at else step.label:{width}} | {line}")
        return "\n".join([f"{'step':{width}} | first records", *rows])

    def _repr_html_(self) -> str:
        cell = '<td style="text-align: left; vertical-align: top"><pre>{}</pre></td>'
        rows = []
        for step in self:
            text = "\n".join(step.lines())
            rows.append(f"<tr>{cell.format(escape(step.label))}{cell.format(escape(text))}</tr>")
        return f"<table><tr><th>step</th><th>first records</th></tr>{''.join(rows)}</table>"


def first_records(label: str, run: Callable[[], Iterable[Any]], n: int) -> StepPreview:
    """The first `n` results of `run`, or as many as come before an error."""
    records: list[Any] = []
    try:
        for record in islice(run(), n):
            records.append(record)
    except ExprserError as error:
        return StepPreview(label, records, error)
    return StepPreview(label, records)


def csv_columns(steps: Sequence[Step]) -> dict[str, Fields]:
    """The columns that the job names, for each CSV input."""
    lineage = trace(steps).lineage
    readers = {at: option(step, "name") for at, step in enumerate(steps) if step.op == "csv"}
    return {name: lineage.fields(at) for at, name in readers.items()}


def naming_columns(job: Job, earlier: Sequence[Job], columns: Mapping[str, Fields]) -> Job:
    """`job`, with a branch for each CSV input that reads its `columns` and gives no records.

    A CSV reader finds its header by the columns that a job names, and the job up to an early step
    may name none. `earlier` holds the job up to each step so far, readers included.
    """
    readers = {option(each._step, "name"): each for each in earlier if each._step.op == "csv"}
    for name in input_names(job.steps()):
        if name in readers:
            # A field is never None, so each filter drops every row. `column` is frozen at once.
            rows = readers[name]
            for column in columns[name].always:
                rows = rows.filter(lambda row: row[column] is None)  # noqa: B023
            for column in columns[name].sometimes:
                rows = rows.filter(lambda row: row.get(column, "") is None)  # noqa: B023
            if rows is not readers[name]:  # A row that reached the output would be read whole.
                job = job.union(rows.map(lambda row: None))
    return job


def reopener(source: Any) -> Callable[[], Any]:
    """Gives each run the same records. What a stream or an iterator gives is kept in memory."""
    if hasattr(source, "read") and isinstance(source, Iterable):
        content = source.read()  # type: ignore[attr-defined]
        return lambda: BytesIO(content) if isinstance(content, bytes) else StringIO(content, "")
    if isinstance(source, Iterator):
        return tee(source, 1)[0].__copy__  # type: ignore[attr-defined,no-any-return]
    return lambda: source
