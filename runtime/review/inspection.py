"""Everything that a payload does, set out for a reviewer. Nothing in it is run."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from textwrap import indent
from typing import Any, Literal, NamedTuple

from exprser import parameters, tree
from exprser.analysis import analyse
from exprser.analysis.lineage import Lineage
from exprser.errors import counted, printable
from exprser.policy import DEFAULT, Policy
from exprser.render.text import write
from exprser.wire import digest
from exprser.wire.signing import approvals

from .contents import (
    LONE,
    for_reading,
    host_calls,
    library_calls,
    lineage_of,
    named_functions,
    read_steps,
)
from .findings import plain
from .flows import FieldFlow, as_lines, as_mermaid, as_openlineage, field_flows
from .listing import Listing, Value
from .masking import Mask
from .payloads import check_steps

COSTS = ("constant", "linear", "polynomial", "metered")


class StepView(NamedTuple):
    number: int
    operator: str
    inputs: tuple[int, ...]
    """The numbers of the steps that it reads."""
    options: dict[str, str]
    functions: dict[str, str]
    """Source by parameter; for a function with a name, that name."""
    cost: str | None

    def __str__(self) -> str:
        if self.operator == LONE:
            return self.call
        usual = self.inputs in ((), (self.number - 1,))
        notes = [] if usual else [f"reads {', '.join(f'step {n}' for n in self.inputs)}"]
        notes += filter(None, [self.cost])
        head = f"# step {self.number}" + (f": {'; '.join(notes)}" if notes else "")
        return f"{head}\n{self.call}"

    @property
    def call(self) -> str:
        if self.operator == LONE:
            return self.functions[LONE]
        options = [f"{name}={source}" for name, source in self.options.items()]
        labelled = [*self.functions] != ["function"]
        functions = [
            f"{role}={text}" if labelled else text for role, text in self.functions.items()
        ]
        arguments = [*options, *functions]
        line = f"{self.operator}({', '.join(arguments)})"
        if len(line) <= 88 and "\n" not in line:
            return line
        return "\n".join([f"{self.operator}(", *(indent(f"{a},", "    ") for a in arguments), ")"])


class Reads(NamedTuple):
    """What is read of the records of one input, or of one parameter of a lone function."""

    input: str
    fields: tuple[str, ...]
    whole: bool
    """Records are also used in other ways, so more than `fields` may be read."""

    def __str__(self) -> str:
        named = [*map(ascii, self.fields)]
        if self.whole:
            named.append("the whole record")
        return f"{ascii(self.input)[1:-1]}: {', '.join(named) or 'nothing'}"


class Inspection(NamedTuple):
    """What a payload can do. Prints as `exprser inspect` does."""

    kind: Literal["expression", "job"]
    digest: str
    bytes: int
    signers: tuple[str, ...]
    """The fingerprint of each key whose signature is true, trusted or not."""
    approvals: tuple[str, ...]
    """The same signatures for people: key file, time, expiry and note."""
    findings: tuple[str, ...]
    """What `review` finds in the code and values, such as each masked credential."""
    cost: str
    """The costliest class among its functions."""
    groups: dict[str, tuple[str, ...]]
    """The library's functions and methods that it calls, by group."""
    host_functions: tuple[str, ...]
    parameters: tuple[str, ...]
    """Each declaration, with its type and bounds."""
    secrets: tuple[str, ...]
    reads: tuple[Reads, ...]
    lineage: tuple[FieldFlow, ...]
    captured: tuple[Value, ...]
    definitions: tuple[str, ...]
    """The source of record classes, helpers and other named functions."""
    steps: tuple[StepView, ...]

    def facts(self) -> list[tuple[str, list[str]]]:
        """The headings and lines that come before the source."""
        size = counted(self.bytes, "byte")
        if self.kind == "job":
            size = f"{counted(len(self.steps), 'step')}, {size}"
        library = [f"{group}: {', '.join(names)}" for group, names in self.groups.items()]
        return [
            (self.kind, [size]),
            ("digest", [self.digest]),
            ("signers", [*self.approvals] or ["none"]),
            ("cost", [self.cost]),
            ("library", library or ["none"]),
            ("host functions", [ascii(name)[1:-1] for name in self.host_functions] or ["none"]),
            ("parameters", [*self.parameters]),
            ("secrets", [*self.secrets]),
            ("reads", [*map(str, self.reads)] or ["nothing"]),
            ("lineage", [*as_lines(self.lineage)] or ["no field reaches an output"]),
            ("findings", [*self.findings]),
        ]

    @property
    def header(self) -> str:
        """The `facts`, as text."""
        rows = [
            f"{'' if at else heading:16}{line}"
            for heading, lines in self.facts()
            for at, line in enumerate(lines)
        ]
        return "\n".join(rows)

    @property
    def source(self) -> str:
        """The captured values, helpers and steps, as text."""
        paragraphs = []
        if self.captured:
            paragraphs.append("\n".join(["# captured values", *map(str, self.captured)]))
        paragraphs += self.definitions
        steps = "\n".join(map(str, self.steps))
        is_among_definitions = self.kind == "expression" and steps.isidentifier()
        if not is_among_definitions:
            paragraphs.append(steps)
        return "\n\n".join(paragraphs)

    def __str__(self) -> str:
        return f"{self.header}\n\n{self.source}"

    def as_dict(self) -> dict[str, Any]:
        """The same facts as JSON-ready data."""
        listed = ("reads", "lineage", "captured", "steps")
        return self._asdict() | {k: [each._asdict() for each in getattr(self, k)] for k in listed}

    def as_openlineage(self) -> dict[str, Any]:
        """The lineage, as the `inputs` and `outputs` of an OpenLineage event."""
        return as_openlineage(self.lineage)

    def as_mermaid(self) -> str:
        """The lineage, as a Mermaid flowchart."""
        return as_mermaid(self.lineage)


def inspect(payload: bytes, *, policy: Policy | None = None, full: bool = False) -> Inspection:
    """What `payload` does. `full` shows large values too; credentials are always masked."""
    steps = read_steps(payload, for_reading(policy), check_hosts=False)
    mask = Mask()
    mask.learn_from(steps)
    return describe(payload, steps, policy, mask, full=full)


def describe(
    payload: bytes, steps: Sequence[tree.Step], policy: Policy | None, mask: Mask, *, full: bool
) -> Inspection:
    listing, signed = Listing(mask, full=full), approvals(payload, policy)
    findings = check_steps(steps, "", policy or DEFAULT, mask)
    views = tuple(view_step(position, step, listing) for position, step in enumerate(steps))
    calls = sorted({call for step in steps for call in library_calls(step)})
    lineage, declared = lineage_of(steps), parameters.declared(tuple(steps)).values()
    return Inspection(
        kind="expression" if steps[0].op == LONE else "job",
        digest=digest(payload),
        bytes=len(payload),
        signers=tuple(each.fingerprint for each in signed),
        approvals=tuple(printable(str(each)) for each in signed),
        findings=tuple(dict.fromkeys(plain(f"{f.id}: {mask.hide(f.message)}") for f in findings)),
        cost=_costliest(view.cost for view in views) or COSTS[0],
        groups={group: tuple(n for g, n in calls if g == group) for group in dict(calls)},
        host_functions=tuple(sorted({node.name for step in steps for node in host_calls(step)})),
        parameters=tuple(plain(mask.hide(parameters.describe(each))) for each in declared),
        secrets=tuple(map(plain, parameters.secret_names(tuple(steps)))),
        reads=tuple(_reads(lineage, mask)),
        lineage=tuple(field_flows(lineage, mask)),
        captured=tuple(map(listing.describe, listing.constants.values())),
        definitions=tuple(listing.definitions()),
        steps=views,
    )


def view_step(position: int, step: tree.Step, listing: Listing) -> StepView:
    return StepView(
        position + 1,
        step.op,
        tuple(earlier + 1 for earlier in step.inputs),
        {name: write(listing.literal(value)) for name, value in step.options.items()},
        listing.functions(step),
        _costliest(
            analyse(parameters.with_placeholders(function)).cost
            for _, function in named_functions(step)
        ),
    )


def _costliest(costs: Iterable[str | None]) -> str | None:
    return max(filter(None, costs), key=COSTS.index, default=None)


def _reads(lineage: Lineage, mask: Mask) -> Iterable[Reads]:
    used = lineage.used()
    for number, name in lineage.inputs.items():
        own = [field for field in used if field.input == number]
        named = tuple(mask.hide(field.name) for field in own if field.path)
        yield Reads(name, named, len(named) < len(own))
