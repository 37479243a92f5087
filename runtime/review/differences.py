"""What changed between two payloads, with what the second can newly do first.

Values are compared by their encodings, not as they are shown, so a change shows even in one that
is masked or too large to print.
"""

from __future__ import annotations

from collections.abc import Container, Iterator, Sequence
from difflib import SequenceMatcher, unified_diff
from itertools import islice
from typing import Any, Literal, NamedTuple

from exprser import tree, values
from exprser.errors import printable
from exprser.policy import DEFAULT, Policy
from exprser.render.module import Constant
from exprser.render.text import write

from ..job.operators import DEFAULT_INPUT
from .contents import read_steps, title
from .inspection import COSTS, Inspection, describe, view_step
from .listing import SMALL, Listing
from .masking import Mask
from .payloads import check_steps

_MOST_ENTRIES = 10


class StepChange(NamedTuple):
    change: Literal["added", "removed", "changed"]
    step: str
    """Its number and operator: in the second payload, unless it was removed."""
    lines: tuple[str, ...]
    """As in a unified diff: each starts with `-`, `+` or a space, or with `!` for a remark."""


class Difference(NamedTuple):
    digests: tuple[str, str]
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
        return {"same": self.same, **self._asdict(), "steps": [s._asdict() for s in self.steps]}


class _Side:
    """One step, written out with its own helpers and values."""

    def __init__(self, position: int, step: tree.Step, mask: Mask) -> None:
        self.position, self.step = position, step
        self.title = title(position, step)
        self.listing = listing = Listing(mask)
        view = view_step(position, step, listing)
        self.constants = {c.identifier: (key[1], c) for key, c in listing.constants.items()}
        captured = [str(listing.describe(constant)) for _, constant in self.constants.values()]
        self.lines = "\n".join([*captured, *listing.definitions(), view.call]).split("\n")
        self.key = (*self.lines, *(encoding for encoding, _ in self.constants.values()))


def diff(old: bytes, new: bytes, *, policy: Policy | None = None) -> Difference:
    """What a reviewer who approved `old` must read to approve `new`."""
    steps = [read_steps(payload, policy, check_hosts=False) for payload in (old, new)]
    mask = Mask()
    mask.learn_from([*steps[0], *steps[1]])
    before, after = (
        describe(*pair, mask, full=False) for pair in zip((old, new), steps, strict=True)
    )
    had, has = _capabilities(before, steps[0], mask), _capabilities(after, steps[1], mask)
    gained, lost = [c for c in has if c not in had], [c for c in had if c not in has]
    if COSTS.index(after.cost) > COSTS.index(before.cost):
        gained.append(f"cost class {after.cost} (was {before.cost})")
    olds, news = ([_Side(at, step, mask) for at, step in enumerate(side)] for side in steps)
    return Difference(
        (before.digest, after.digest),
        tuple(gained),
        tuple(lost),
        tuple(_step_changes(olds, news)),
        tuple(signer for signer in after.signers if signer not in before.signers),
        tuple(signer for signer in before.signers if signer not in after.signers),
    )


def _capabilities(seen: Inspection, steps: Sequence[tree.Step], mask: Mask) -> dict[str, None]:
    """The gravest first."""
    findings = [f for f in check_steps(steps, "", DEFAULT, mask) if f.id != "host-function"]
    found = [
        *(f"host function {name}" for name in seen.host_functions),
        *(f"{finding.id}: {mask.hide(finding.message)}" for finding in findings),
        *(f"library group {group}" for group in seen.groups),
    ]
    for read in seen.reads:
        # A lone function's parameter may be renamed freely.
        named = seen.kind == "job" and read.input != DEFAULT_INPUT
        source = f"the input {read.input}" if named else "the input"
        found += [f"reads field {field!r} of {source}" for field in read.fields]
        found += [f"reads whole records of {source}"] * read.whole
    found += [f"calls {name}" for names in seen.groups.values() for name in names]
    return dict.fromkeys(
        printable(each).encode("ascii", "backslashreplace").decode() for each in found
    )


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
            lines = [*(f"+ {line}" for line in new.lines), f"! reads {reads}; feeds {feeds}"]
            yield StepChange("added", new.title, tuple(lines))
        elif old:
            yield StepChange("removed", old.title, tuple(f"- {line}" for line in old.lines))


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


def _changed_values(old: _Side, new: _Side) -> Iterator[str]:
    """Remarks on changes that the lines, being masked or short, may not show."""
    for identifier, (encoding, constant) in new.constants.items():
        was, earlier = old.constants.get(identifier, (encoding, constant))
        if was != encoding:
            yield f"! the value of {identifier} changed"
            if max(len(was), len(encoding)) > SMALL:
                yield from _changed_entries(earlier, constant, new.listing)


def _changed_entries(old: Constant, new: Constant, listing: Listing) -> Iterator[str]:
    before, after = _entries(old.value), _entries(new.value)
    for sign, ours, theirs in (("-", before, after), ("+", after, before)):
        only = [encoding for encoding in ours if encoding not in theirs]
        for encoding in only[:_MOST_ENTRIES]:
            parts = (write(listing.value(part)) for part in ours[encoding])
            shown = ": ".join(parts) if len(encoding) <= SMALL else "(too large to show)"
            yield from (f"{sign}   {line}" for line in shown.split("\n"))
        if len(only) > _MOST_ENTRIES:
            yield f"{sign}   and {len(only) - _MOST_ENTRIES:,} more"


def _entries(value: Any) -> dict[bytes, tuple[Any, ...]]:
    if isinstance(value, dict):
        return {values.encode([*item]): item for item in value.items()}
    items = value if isinstance(value, list | tuple | set | frozenset) else ()
    return dict(sorted({values.encode(item): (item,) for item in items}.items()))
