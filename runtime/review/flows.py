"""A payload's lineage as a list of flows, and that list as text, OpenLineage and Mermaid."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from importlib.metadata import version
from itertools import groupby
from typing import Any, NamedTuple

from exprser.analysis.lineage import How, InputField, Lineage

from .findings import plain
from .masking import Mask

EVERYTHING = "*"
"""As a field, the whole record. As a column, all of a result that has no column of its own."""

_WIDTHS = [how.name.lower() for how in How]
_FACET = (
    "https://openlineage.io/spec/facets/1-2-0/ColumnLineageDatasetFacet.json"
    "#/$defs/ColumnLineageDatasetFacet"
)
_SUBTYPES = {
    "copied": "IDENTITY",
    "derived": "TRANSFORMATION",
    "pseudonymised": "TRANSFORMATION",
    "aggregated": "AGGREGATION",
    "filter": "FILTER",
    "group": "GROUP_BY",
    "join": "JOIN",
    "sort": "SORT",
    "check": "FILTER",
}


class FieldFlow(NamedTuple):
    """One way in which one input field affects one output."""

    output: str
    column: str | None
    """A key or a position, such as `1.total`. None if the field only decides."""
    input: str
    field: str
    how: str
    """Into a column: copied, derived, aggregated or pseudonymised. Otherwise filter, group, join
    or sort; or check, for a field that can only make a record fail."""

    @property
    def source(self) -> str:
        """The input and its field, as text."""
        whole = self.field == EVERYTHING
        return plain(f"all of {self.input}" if whole else f"{self.input}[{self.field!r}]")

    def __str__(self) -> str:
        if self.column is None:
            return f"{self.source} decides {plain(self.output)}: {self.how}"
        return f"{self.source} reaches {plain(self.target)}: {self.how}"

    @property
    def target(self) -> str:
        """The output and its column, as text."""
        is_whole = self.column in (None, EVERYTHING)
        return self.output if is_whole else f"{self.output} column {self.column}"

    def covers(self, other: FieldFlow) -> bool:
        """Whether a reviewer who accepted this flow has accepted `other`."""
        holds = self.field in (EVERYTHING, other.field) or other.field.startswith(f"{self.field}.")
        if not holds or (self.output, self.input) != (other.output, other.input):
            return False
        if self.column is None or other.column is None:
            return self.how == other.how or (other.how == "check" and self.how != "pseudonymised")
        wide_enough = _WIDTHS.index(self.how) >= _WIDTHS.index(other.how)
        return wide_enough and self.column in (EVERYTHING, other.column)


def field_flows(lineage: Lineage, mask: Mask) -> Iterator[FieldFlow]:
    def flow(output: str, column: str | None, field: InputField, how: str) -> FieldFlow:
        names = column and mask.hide(column), lineage.inputs[field.input]
        return FieldFlow(output or "output", *names, mask.hide(field.name) or EVERYTHING, how)

    listed: set[InputField] = set()
    for output in lineage.outputs:
        for column in output.columns:
            label = ".".join(map(str, column.path)) or EVERYTHING
            for field, how in column.sources.items():
                listed.add(field)
                yield flow(output.name, label, field, how.name.lower())
        for role, fields in output.decided_by.items():
            listed.update(fields)
            yield from (flow(output.name, None, field, role) for field in fields)
    # A record that fails is missing from every output.
    for field in lineage.used():
        if listed.isdisjoint([field, *field.parents()]):
            yield from (flow(output.name, None, field, "check") for output in lineage.outputs)


def as_lines(flows: Sequence[FieldFlow]) -> Iterator[str]:
    """A line for each column, and for each way of deciding."""

    def heading(flow: FieldFlow) -> str:
        return f"{flow.target} <-" if flow.column else f"{flow.output}, {flow.how} by"

    for label, alike in groupby(flows, heading):
        sources = (f"{f.source} ({f.how})" if f.column else f.source for f in alike)
        yield f"{plain(label)} {', '.join(sources)}"


def as_openlineage(flows: Sequence[FieldFlow]) -> dict[str, Any]:
    """The `inputs` and `outputs` of an OpenLineage event, with a column-lineage facet on each."""
    facets: dict[str, dict[str, Any]] = {}
    entries: dict[FieldFlow, dict[str, Any]] = {}
    for flow in flows:
        facet = facets.setdefault(flow.output, {"fields": {}, "dataset": []})
        listed = facet["dataset"]
        if flow.column:
            listed = facet["fields"].setdefault(flow.column, {"inputFields": []})["inputFields"]
        transformation = {
            "type": "DIRECT" if flow.column else "INDIRECT",
            "subtype": _SUBTYPES[flow.how],
            "description": flow.how,
            "masking": flow.how == "pseudonymised",
        }
        if (key := flow._replace(how="")) not in entries:
            entries[key] = _dataset(flow.input, field=flow.field, transformations=[])
            listed.append(entries[key])
        entries[key]["transformations"].append(transformation)
    origin = {"_producer": f"urn:exprser:{version('exprser')}", "_schemaURL": _FACET}
    return {
        "inputs": [*map(_dataset, dict.fromkeys(flow.input for flow in flows))],
        "outputs": [
            _dataset(name, facets={"columnLineage": origin | facet})
            for name, facet in facets.items()
        ],
    }


def _dataset(name: str, **more: Any) -> dict[str, Any]:
    """A payload names no paths, so its inputs and outputs have a namespace of their own."""
    return {"namespace": "exprser", "name": name, **more}


def as_mermaid(flows: Sequence[FieldFlow]) -> str:
    """A flowchart from fields to columns. A dotted arrow only decides."""
    boxes: dict[tuple[str, str], dict[str, str]] = {}

    def node(side: str, box: str, label: str) -> str:
        count = sum(map(len, boxes.values()))
        return boxes.setdefault((side, box), {}).setdefault(label, f"n{count}")

    arrows = []
    for flow in flows:
        source = node("input", flow.input, flow.field)
        target = node("output", flow.output, flow.column or "(which records, in what order)")
        arrows.append(f"  {source} {'-->' if flow.column else '-.->'}|{flow.how}| {target}")
    lines = ["flowchart LR"]
    for number, ((_, title), nodes) in enumerate(boxes.items()):
        lines.append(f'  subgraph s{number}["{_label(title)}"]')
        lines += [*(f'    {key}["{_label(label)}"]' for label, key in nodes.items()), "  end"]
    return "\n".join([*lines, *arrows])


def _label(text: str) -> str:
    """Entity codes keep a name from being read as Mermaid, Markdown or HTML."""
    return "".join(c if c.isalnum() or c in " .,_-()" else f"#{ord(c)};" for c in plain(text))
