"""What changed between two payloads, with new flows of fields, and new capabilities, first.

Values are compared by their encodings, not as they are shown, so a change shows even in one that
is masked or too large to print.
"""

from __future__ import annotations

from collections.abc import Container, Iterator, Sequence
from difflib import SequenceMatcher, unified_diff
from itertools import islice
from typing import Any, Literal, NamedTuple

from exprser import tree
from exprser.policy import Policy

from ..job.operators import DEFAULT_INPUT
from .contents import for_reading, read_steps, title
from .findings import plain
from .inspection import COSTS, Inspection, describe, view_step
from .listing import SMALL, Listing
from .masking import Mask
from .value_changes import value_changes

_MOST_LINES, _LONGEST_LINE = 100, 2000
"""How much of one value's changes is shown without `full`."""


class StepChange(NamedTuple):
    change: Literal["added", "removed", "changed"]
    step: str
    """Its number and operator: in the second payload, unless it was removed."""
    lines: tuple[str, ...]
    """As in a unified diff: each starts with `-`, `+` or a space, or with `!` for a remark."""


class Difference(NamedTuple):
    """What changed from one payload to another. Prints as `exprser diff` does."""

    digests: tuple[str, str]
    flows: tuple[str, ...]
    """Flows of input fields that are new in the second payload, or wider."""
    gained: tuple[str, ...]
    """Capabilities that only the second payload has."""
    lost: tuple[str, ...]
    steps: tuple[StepChange, ...]
    signers_added: tuple[str, ...]
    signers_removed: tuple[str, ...]

    @property
    def same(self) -> bool:
        """Whether both hold the same code and values, whoever signed them."""
        return self.digests[0] == self.digests[1]

    def __str__(self) -> str:
        sections = {
            "new or wider flows": [f"+ {each}" for each in self.flows],
            "new capabilities": [f"+ {each}" for each in self.gained],
            **{f"{each.step} {each.change}": [*each.lines] for each in self.steps},
            "capabilities no longer used": [f"- {each}" for each in self.lost],
            "signers": [
                *(f"- {each}" for each in self.signers_removed),
                *(f"+ {each}" for each in self.signers_added),
            ],
            "digest": [] if self.same else [f"- {self.digests[0]}", f"+ {self.digests[1]}"],
        }
        shown = ["\n".join([f"{name}:", *lines]) for name, lines in sections.items() if lines]
        if not self.steps:
            names_only = "only names, or the order of steps, differ"
            shown.insert(0, "no changes to code or values" if self.same else names_only)
        return "\n\n".join(shown)

    def as_dict(self) -> dict[str, Any]:
        """The same facts as JSON-ready data."""
        return {"same": self.same, **self._asdict(), "steps": [s._asdict() for s in self.steps]}


class _Side:
    """One step, written out with its own helpers and values."""

    def __init__(self, position: int, step: tree.Step, mask: Mask, full: bool) -> None:
        self.position, self.step, self.full = position, step, full
        self.title = title(position, step)
        self.listing = listing = Listing(mask)
        view = view_step(position, step, listing)
        self.constants = {c.identifier: (key[1], c) for key, c in listing.constants.items()}
        described = (listing.describe(constant) for _, constant in self.constants.values())
        self.values = {value.identifier: value for value in described}
        captured = [*map(str, self.values.values())]
        self.lines = "\n".join([*captured, *listing.definitions(), view.call]).split("\n")
        self.key = (*self.lines, *(encoding for encoding, _ in self.constants.values()))


def diff(old: bytes, new: bytes, *, policy: Policy | None = None, full: bool = False) -> Difference:
    """What a reviewer who approved `old` must read to approve `new`.

    Without `full`, a long list of changes to one value is cut short, and says so.
    """
    steps = [read_steps(payload, for_reading(policy), check_hosts=False) for payload in (old, new)]
    mask = Mask()
    mask.learn_from([*steps[0], *steps[1]])
    before, after = (
        describe(*pair, policy, mask, full=False) for pair in zip((old, new), steps, strict=True)
    )
    had, has = _capabilities(before), _capabilities(after)
    gained, lost = [c for c in has if c not in had], [c for c in had if c not in has]
    if COSTS.index(after.cost) > COSTS.index(before.cost):
        gained.append(f"cost class {after.cost} (was {before.cost})")
    olds, news = ([_Side(at, step, mask, full) for at, step in enumerate(side)] for side in steps)
    return Difference(
        (before.digest, after.digest),
        tuple(_wider_flows(before, after)),
        tuple(gained),
        tuple(lost),
        tuple(_step_changes(olds, news)),
        tuple(signer for signer in after.signers if signer not in before.signers),
        tuple(signer for signer in before.signers if signer not in after.signers),
    )


def _wider_flows(before: Inspection, after: Inspection) -> Iterator[str]:
    olds = before.lineage
    if before.kind == after.kind == "expression":  # A parameter may be renamed freely.
        renamed = {a.input: b.input for a, b in zip(before.reads, after.reads, strict=False)}
        olds = tuple(old._replace(input=renamed.get(old.input, "")) for old in olds)
    for flow in after.lineage:
        if not any(old.covers(flow) for old in olds):
            was = [old.how for old in olds if flow.column and old._replace(how=flow.how) == flow]
            yield f"{flow} (was {was[0]})" if was else str(flow)


def _capabilities(seen: Inspection) -> dict[str, None]:
    """The gravest first."""
    found = [
        *(f"host function {name}" for name in seen.host_functions),
        *(each for each in seen.findings if not each.startswith("host-function:")),
        *(f"secret {name}" for name in seen.secrets),
        *(f"parameter {declaration}" for declaration in seen.parameters),
        *(f"library group {group}" for group in seen.groups),
    ]
    for read in seen.reads:
        # A lone function's parameter may be renamed freely.
        named = seen.kind == "job" and read.input != DEFAULT_INPUT
        source = f"the input {read.input}" if named else "the input"
        found += [f"reads field {field!r} of {source}" for field in read.fields]
        if read.whole:
            found.append(f"reads whole records of {source}")
    found += [f"calls {name}" for names in seen.groups.values() for name in names]
    return dict.fromkeys(map(plain, found))


def _aligned(olds: list[_Side], news: list[_Side]) -> Iterator[tuple[_Side | None, _Side | None]]:
    """Equal steps are matched first, and those between them by operator."""
    outer = SequenceMatcher(None, [s.key for s in olds], [s.key for s in news], autojunk=False)
    for _, a, a_end, b, b_end in outer.get_opcodes():
        left, right = olds[a:a_end], news[b:b_end]
        inner = SequenceMatcher(None, [s.step.op for s in left], [s.step.op for s in right])
        for verdict, c, c_end, d, d_end in inner.get_opcodes():
            if verdict == "equal":
                yield from zip(left[c:c_end], right[d:d_end], strict=True)
            else:
                yield from ((old, None) for old in left[c:c_end])
                yield from ((None, new) for new in right[d:d_end])


def _step_changes(olds: list[_Side], news: list[_Side]) -> Iterator[StepChange]:
    pairs = [*_aligned(olds, news)]
    moved = {old.position: new.position for old, new in pairs if old and new}
    kept = set(moved.values())
    readers: dict[int, list[int]] = {}
    for side in news:
        for source in side.step.inputs:
            readers.setdefault(source, []).append(side.position)
    for old, new in pairs:
        if old and new:
            lines = [*_changed_lines(old, new), *_changed_values(old, new)]
            before = [moved.get(_nearest(at, olds, moved)) for at in old.step.inputs]
            if before != [_nearest(at, news, kept) for at in new.step.inputs]:
                now, earlier = _titles(new.step.inputs, news), _titles(old.step.inputs, olds)
                lines.append(f"! reads {now}, not {earlier} as before")
            if lines:
                yield StepChange("changed", new.title, tuple(lines))
        elif new:
            reads = _titles(new.step.inputs, news) or "an input"
            feeds = _titles(readers.get(new.position, ()), news) or "the output"
            lines = [*_whole(new, "+"), f"! reads {reads}; feeds {feeds}"]
            yield StepChange("added", new.title, tuple(lines))
        elif old:
            yield StepChange("removed", old.title, tuple(_whole(old, "-")))


def _nearest(position: int, sides: list[_Side], shared: Container[int]) -> int:
    """Looks upstream, past steps that were only put into the chain or taken out of it."""
    while position not in shared and len(inputs := sides[position].step.inputs) == 1:
        position = inputs[0]
    return position


def _titles(positions: Sequence[int], sides: list[_Side]) -> str:
    return ", ".join(sides[at].title for at in positions)


def _changed_lines(old: _Side, new: _Side) -> Iterator[str]:
    for line in islice(unified_diff(old.lines, new.lines, n=5, lineterm=""), 3, None):
        yield "  ..." if line.startswith("@@") else f"{line[0]} {line[1:]}"


def _whole(side: _Side, sign: str) -> Iterator[str]:
    yield from (f"{sign} {line}" for line in side.lines)
    yield from _large_values(side, sign, ())


def _large_values(side: _Side, sign: str, known: Container[str]) -> Iterator[str]:
    """With `full`, the values that a step's lines only name, unless they are among `known`."""
    for identifier, (_, constant) in side.constants.items():
        if side.full and identifier not in known and side.values[identifier].source is None:
            text = str(Listing(side.listing.mask, full=True).describe(constant))
            yield from (f"{sign} {line}" for line in text.split("\n"))


def _changed_values(old: _Side, new: _Side) -> Iterator[str]:
    """The changes that the lines, being masked or short, may not show."""
    yield from _large_values(old, "-", new.constants)
    yield from _large_values(new, "+", old.constants)
    for identifier, (encoding, constant) in new.constants.items():
        was, earlier = old.constants.get(identifier, (encoding, constant))
        if was != encoding:
            yield f"! the value of {identifier} changed"
            if max(len(was), len(encoding)) > SMALL:
                lines = value_changes(earlier.value, constant.value, new.listing)
                yield from lines if new.full else _shortened(lines)


def _shortened(lines: Iterator[str]) -> Iterator[str]:
    for line in islice(lines, _MOST_LINES):
        if len(line) > _LONGEST_LINE:
            line = line[:_LONGEST_LINE] + "... (cut short; --full shows it)"
        yield line
    if next(lines, None):
        yield "! more changes are not shown; --full shows them all"
