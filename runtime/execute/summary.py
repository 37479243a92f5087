"""What a run counts as it goes, and what it tells at the end."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from itertools import compress, repeat
from operator import eq, itemgetter
from typing import Any, NamedTuple

from exprser.errors import ExprserError, counted, printable
from exprser.parameters import to_text

from ..failures import brief
from ..plan.redaction import Redactor
from ..plan.stages import Lane, Plan
from ..shuffle.keys import family
from ..shuffle.runs import Sample

_MAX_NOTES = 20
_MAX_WIDTH, _MAX_DEPTH = 8, 2
"""How far into a join's keys types are noted. Beyond that, they are taken to match."""


class JoinCounts(NamedTuple):
    """How many of each side's pairs found a partner."""

    step: str
    matched_left: int
    unmatched_left: int
    matched_right: int
    unmatched_right: int


class Summary(NamedTuple):
    """What a run read, wrote and decided. Prints as the command line's closing summary does."""

    records_in: int
    """Records of all inputs together."""
    records_out: int
    """Results of all outputs together."""
    rejected: int
    """Bad records that were skipped."""
    seconds: float
    """How long the run took."""
    outputs: dict[str, int]
    """Records in each named output."""
    joins: tuple[JoinCounts, ...]
    """For each join, how many pairs of each side were matched and unmatched."""
    notes: tuple[str, ...]
    """What the readers decided, such as skipping a title above a header."""
    stage_seconds: tuple[float, ...]
    """How long each stage took."""
    retries: int
    """Tasks that were run again because their process was killed."""
    records_in_columns: int = 0
    """How many of `records_in` column kernels ran, rather than the row loop."""
    params: Mapping[str, Any] = {}
    """The value that each of the job's parameters had."""

    @property
    def columnar_share(self) -> float:
        """`records_in_columns`, as a share of `records_in` from 0 to 1."""
        return self.records_in_columns / (self.records_in or 1)

    def __str__(self) -> str:
        lines = [
            f"{counted(self.records_in, 'record')} in, {self.records_out:,} out, "
            f"{self.rejected:,} rejected, {self.seconds:.2f} s"
        ]
        lines += [
            f"  {printable(f'{name}={to_text(value)}')}" for name, value in self.params.items()
        ]
        if self.records_in_columns:  # Rounded down, so that 100% means all.
            lines[0] += f", {1000 * self.records_in_columns // self.records_in / 10:g}% in columns"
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
        """"in", "in columns", "rejected", "retries", "out N", "lane N" and "join N FIELD"."""
        self.notes: dict[str, None] = {}
        self.key_types: dict[str, str] = {}
        """A key, as text, by "SHUFFLE SIDE TYPE", for each side of each join.

        The TYPE of a key's part is a path, such as "tuple of 2/0/str".
        """
        self.samples: list[tuple[int, bytes, int]] = []
        """Of steady shuffles' pairs: each is the shuffle's number, a key's rank and a weight."""
        self.matched: dict[str, int] = defaultdict(int)
        """By "join N", for each broadcast join, the bits of `SmallSide.matched_bits`."""

    def data(self) -> list[Any]:
        matched = {n: bits.to_bytes(bits.bit_length() // 8 + 1) for n, bits in self.matched.items()}
        notes = list(self.notes)[:_MAX_NOTES]
        return [dict(self.counts), notes, self.key_types, self.samples, matched]

    def absorb(self, data: Any) -> None:
        """Adds another's `data`. Raises ValueError if it is anything else."""
        match data:
            case [dict(counts), list(notes), dict(key_types), list(samples), dict(matched)] if (
                {*map(type, [*counts, *notes, *key_types, *key_types.values()])} <= {str}
                and {*map(type, counts.values())} <= {int}
                and all(map(_is_sample, samples))
                and {(type(n), type(bits)) for n, bits in matched.items()} <= {(str, bytes)}
            ):
                for name, count in counts.items():
                    self.counts[name] += count
                self.notes.update(dict.fromkeys(notes[: max(0, _MAX_NOTES - len(self.notes))]))
                self.key_types = key_types | self.key_types
                self.samples += map(tuple, samples)
                for name, bits in matched.items():
                    self.matched[name] |= int.from_bytes(bits)
            case _:
                raise ValueError("not a tally")

    def samples_of(self, shuffle: int) -> list[Sample]:
        return [(rank, weight) for number, rank, weight in self.samples if number == shuffle]

    def count_join(self, shuffle: int, counts: Iterable[int]) -> None:
        """Adds to a join's counts, which are given in the order of `JoinCounts`."""
        for field, count in zip(JoinCounts._fields[1:], counts, strict=True):
            self.counts[f"join {shuffle} {field}"] += count

    def note_keys(self, lane: Lane, keys: list[Any]) -> None:
        """Keeps an example of each type of key that goes to one side of a join."""
        self._note_parts(f"{lane.shuffle} {lane.side} ", keys, keys, _MAX_DEPTH)

    def _note_parts(self, path: str, parts: list[Any], keys: list[Any], depth: int) -> None:
        """`parts` has what each of `keys` holds at `path`."""
        kinds = set(map(type, parts))
        for kind in kinds:
            name, opens = path + family(kind), depth and issubclass(kind, tuple | list)
            if not opens and name in self.key_types:
                continue
            alike, owners = (parts, keys) if len(kinds) == 1 else _having(type, kind, parts, keys)
            if opens:
                self._note_rows(name, alike, owners, depth - 1)
            else:
                self.key_types[name] = brief(owners[0])

    def _note_rows(self, kind: str, rows: list[Any], keys: list[Any], depth: int) -> None:
        widths = set(map(len, rows))
        for width in widths:
            name = f"{kind} of {width if width <= _MAX_WIDTH else 'many'}"
            if width > _MAX_WIDTH and name in self.key_types:
                continue
            alike, owners = (rows, keys) if len(widths) == 1 else _having(len, width, rows, keys)
            if name not in self.key_types:
                self.key_types[name] = brief(owners[0])
            for at in range(width if width <= _MAX_WIDTH else 0):
                self._note_parts(f"{name}/{at}/", list(map(itemgetter(at), alike)), owners, depth)

    def _key_types_of(self, shuffle: int, side: int) -> dict[str, str]:
        prefix = f"{shuffle} {side} "
        return {
            name.removeprefix(prefix): key
            for name, key in self.key_types.items()
            if name.startswith(prefix)
        }

    def check_join(self, plan: Plan, shuffle: int) -> None:
        """Refuses a join that cannot match anything because its sides' keys differ in type."""
        step = plan.shuffles[shuffle].step
        left, right = self._key_types_of(shuffle, 0), self._key_types_of(shuffle, 1)
        if plan.shuffles[shuffle].keeps[0] and (clash := _clash(left, right)):
            masked = Redactor(plan.steps).masked
            ours, theirs = (
                f"{masked(side[path])} ({' in a '.join(path.split('/')[::-2])})"
                for side, path in zip((left, right), clash, strict=True)
            )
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
            count = counts[f"out {at}"]
            total += count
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
            records_in_columns=min(counts["in columns"], counts["in"]),
        )


def _is_sample(data: Any) -> bool:
    return isinstance(data, list | tuple) and [*map(type, data)] == [int, bytes, int]


def _having(
    trait: Callable[[Any], object], value: object, parts: list[Any], keys: list[Any]
) -> tuple[list[Any], list[Any]]:
    """The `parts` whose `trait` equals `value`, and the keys that hold those parts."""
    chosen = list(map(eq, map(trait, parts), repeat(value)))
    return list(compress(parts, chosen)), list(compress(keys, chosen))


def _clash(left: Iterable[str], right: Iterable[str], path: str = "") -> tuple[str, str] | None:
    """A type from each side, if what the two hold at `path` can never be equal."""
    ours, theirs = (
        {name for name in side if name.startswith(path) and "/" not in name[len(path) :]}
        for side in (left, right)
    )
    if not (ours and theirs):
        return None
    if ours.isdisjoint(theirs):
        # A part that is None is missing, and says nothing of the type that it would have.
        missing = {f"{path}NoneType"} if path else set()
        ours, theirs = ours - missing, theirs - missing
        # Unlike a tuple's, a list's length is no part of its type.
        lists = all(any(x.startswith(f"{path}list") for x in side) for side in (ours, theirs))
        return (min(ours), min(theirs)) if ours and theirs and not lists else None
    clashes = []
    for shared in sorted(ours & theirs):
        parts = (_clash(left, right, f"{shared}/{at}/") for at in range(_MAX_WIDTH))
        if not (clash := next(filter(None, parts), None)):
            return None
        clashes.append(clash)
    return clashes[0]
