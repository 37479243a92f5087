"""What a run counts as it goes, and what it tells at the end."""

from __future__ import annotations

from collections import defaultdict
from typing import Any, NamedTuple

from exprser.errors import ExprserError, printable

from .failures import brief
from .keys import family
from .stages import Lane, Plan

_MAX_NOTES = 20


class JoinCounts(NamedTuple):
    """How many of each side's pairs found a partner."""

    step: str
    matched_left: int
    unmatched_left: int
    matched_right: int
    unmatched_right: int


class Summary(NamedTuple):
    records_in: int
    records_out: int
    rejected: int
    seconds: float
    outputs: dict[str, int]
    """Records in each named output."""
    joins: tuple[JoinCounts, ...]
    notes: tuple[str, ...]
    """What the readers decided, such as skipping a title above a header."""
    stage_seconds: tuple[float, ...]
    retries: int
    """Tasks that were run again because their process was killed."""

    def __str__(self) -> str:
        records = "record" if self.records_in == 1 else "records"
        lines = [
            f"{self.records_in:,} {records} in, {self.records_out:,} out, "
            f"{self.rejected:,} rejected, {self.seconds:.2f} s"
        ]
        lines += [f"  {name}: {count:,} out" for name, count in self.outputs.items()]
        lines += [
            f"  {join.step}: left {join.matched_left:,} matched, {join.unmatched_left:,} unmatched;"
            f" right {join.matched_right:,} matched, {join.unmatched_right:,} unmatched"
            for join in self.joins
        ]
        if self.retries:
            lines.append(f"  tasks retried: {self.retries:,}")
        return "\n".join([*lines, *(f"  {printable(note)}" for note in self.notes)])


class Tally:
    """A task's counters, or the sum of many. `data` and `absorb` carry one between processes."""

    def __init__(self) -> None:
        self.counts: dict[str, int] = defaultdict(int)
        """"in", "rejected", "retries", "out N" by output, "lane N", and "join N FIELD"."""
        self.notes: dict[str, None] = {}
        self.key_types: dict[str, str] = {}
        """A key, as text, by "SHUFFLE SIDE TYPE", for each side of each join."""

    def data(self) -> list[Any]:
        return [dict(self.counts), list(self.notes)[:_MAX_NOTES], self.key_types]

    def absorb(self, data: Any) -> None:
        """Adds another's `data`. Raises ValueError if it is anything else."""
        match data:
            case [dict(counts), list(notes), dict(key_types)] if {
                *map(type, [*counts, *notes, *key_types, *key_types.values()])
            } <= {str} and {*map(type, counts.values())} <= {int}:
                for name, count in counts.items():
                    self.counts[name] += count
                self.notes.update(dict.fromkeys(notes[: max(0, _MAX_NOTES - len(self.notes))]))
                self.key_types = key_types | self.key_types
            case _:
                raise ValueError("not a tally")

    def note_keys(self, lane: Lane, keys: list[Any]) -> None:
        """Keeps an example of each type of key that goes to one side of a join."""
        for kind in set(map(type, keys)):
            name = f"{lane.shuffle} {lane.side} {family(kind)}"
            if name not in self.key_types:
                self.key_types[name] = brief(next(key for key in keys if type(key) is kind))

    def check_join(self, plan: Plan, shuffle: int) -> None:
        """Refuses a join that cannot match anything because its sides' keys differ in type."""
        step = plan.shuffles[shuffle].step
        left, right = (
            {
                name.removeprefix(prefix): key
                for name, key in self.key_types.items()
                if name.startswith(prefix)
            }
            for prefix in (f"{shuffle} 0 ", f"{shuffle} 1 ")
        )
        if left and right and left.keys().isdisjoint(right) and plan.shuffles[shuffle].keeps[0]:
            ours, theirs = (f"{side[min(side)]} ({min(side)})" for side in (left, right))
            raise ExprserError(
                "join-key-types",
                f"the sides of {plan.label(step)} share no key type: "
                f"the left has {ours}, and the right has {theirs}",
                'convert one side\'s keys, as in key_by(lambda r: int(r["id"]))',
            )

    def summary(self, plan: Plan, seconds: float, stage_seconds: tuple[float, ...] = ()) -> Summary:
        counts = self.counts
        total, named, joins = 0, {}, []
        for at, output in enumerate(plan.outputs):
            total += (count := counts[f"out {at}"])
            if output.name:
                named[output.name] = count
        for at, shuffle in enumerate(plan.shuffles):
            if shuffle.kind == "join":
                found = [counts[f"join {at} {field}"] for field in JoinCounts._fields[1:]]
                joins.append(JoinCounts(plan.label(shuffle.step), *found))
        return Summary(
            records_in=counts["in"],
            records_out=total,
            rejected=counts["rejected"],
            seconds=seconds,
            outputs=named,
            joins=tuple(joins),
            notes=tuple(self.notes)[:_MAX_NOTES],
            stage_seconds=stage_seconds,
            retries=counts["retries"],
        )
