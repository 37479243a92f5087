"""Which shuffles can give results while their input goes on, and what each waits for.

Such a shuffle's every key starts with a bound of the key's window, as `(start, end, key)` does. So
in key order, the windows that have closed come first. A bound is followed through the steps that
only pass it on; any other shuffle needs all of its input.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from exprser import tree
from exprser.errors import ExprserError

from .stages import Lane, Node, Plan, Shuffle
from .windows import Windows


class Closing(NamedTuple):
    windows: Windows
    """The `lateness` in this is always 0, since each `window` step keeps its own."""
    group: int
    """Shuffles that share a `window` step have the same group, and one watermark."""
    to_end: int
    """What to add to a key's leading bound to get its window's end, in microseconds."""
    makes_sessions: bool = False
    """The shuffle belongs to a session `window` step, so its keys have no bounds yet."""


class _Bound(NamedTuple):
    """A window's start or end.

    This module describes a record by a `_Bound`, by a list of descriptions if the record is a
    tuple, or by None if nothing is known.
    """

    step: int
    is_end: bool


class Closings:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._pairs: dict[int, list[Any]] = {}
        self._joined: dict[int, int] = {}
        self.clocks: list[tuple[int, Node]] = []
        """Each node that keeps a clock, after the position of its stage."""
        found: list[Closing | None] = [None] * len(plan.shuffles)
        for position, stage in enumerate(plan.stages):
            record = None
            if isinstance(stage.source, int):
                shuffle, pairs = plan.shuffles[stage.source], self._pairs.get(stage.source, [])
                found[stage.source] = self._closing(shuffle, pairs)
                key = _common([_part(pair, 0) for pair in pairs])
                record = {"pairs": [key, None], "keys": key}.get(shuffle.gives)
            self._follow(position, stage.flow, record)
        self.of = [each and each._replace(group=self.group(each.group)) for each in found]
        """For each shuffle; None if it must wait for the end of the input."""

    def group(self, step: int) -> int:
        """The group of a `window` step."""
        while step in self._joined:
            step = self._joined[step]
        return step

    def refusal(self, why: str) -> ExprserError | None:
        """The error for the first shuffle that needs all its input, if there is one."""
        if None not in self.of:
            return None
        label = self._plan.label(self._plan.shuffles[self.of.index(None)].step)
        hint = "put .window(time, size=...) before a by-key step, so that each window gives results"
        if self.clocks:
            hint = "after .window(...), use only by-key steps whose keys still start with the "
            hint += "window's start and end, and give all sides of a join the same windows"
        if self._plan.shuffles[self.of.index(None)].kind == "join":
            hint += "; to look records up in a fixed table, use TABLE = dict(other.collect(path))"
        message = f"{label} has no window, so it needs the end of its input, but {why}"
        return ExprserError("needs-window", message, hint)

    def _closing(self, shuffle: Shuffle, pairs: list[Any]) -> Closing | None:
        makes_sessions = self._plan.steps[shuffle.step].op == "window"
        leads = [_leading(_part(_part(pair, 1), 0) if makes_sessions else pair) for pair in pairs]
        bounds = [lead[0] for lead in leads if lead and isinstance(lead[0], _Bound)]
        kinds = {(self._windows(bound.step), bound.is_end) for bound in bounds}
        if len(bounds) < len(pairs) or len(kinds) != 1 or shuffle.descending or shuffle.single:
            return None
        [(windows, is_end)] = kinds
        if not windows.slide:  # Sessions close by their ends, and so not in key order.
            ends = [lead[1:2] == [lead[0]._replace(is_end=True)] for lead in leads]
            if is_end or not all(ends) or shuffle.kind == "sort":
                return None
        first, *others = sorted({self.group(bound.step) for bound in bounds})
        self._joined |= dict.fromkeys(others, first)
        return Closing(windows, first, 0 if is_end else windows.size, makes_sessions)

    def _windows(self, step: int) -> Windows:
        return Windows.of(self._plan.steps[step])._replace(lateness=0)

    def _follow(self, stage: int, flow: Sequence[Node | Lane], record: Any) -> None:
        for item in flow:
            if isinstance(item, Node):
                if item.op in ("window", "stamp"):
                    self.clocks.append((stage, item))
                self._follow(stage, item.then, _after(item, record))
            elif item.shuffle is not None:
                self._pairs.setdefault(item.shuffle, []).append(record)


def _after(node: Node, record: Any) -> Any:
    key, value = _part(record, 0), _part(record, 1)
    bounds = [_Bound(node.step, False), _Bound(node.step, True), None]
    match node.op:
        case "window" | "sessions":
            return [bounds, None]
        case "stamp":
            return [None, [bounds, None]]
        case "filter" | "sample" | "share":
            return record
        case "keys" | "values":
            return key if node.op == "keys" else value
        case "map_values" | "flat_map_values":
            return [key, None]
    function = node.function
    if not function or any(type(part) is tree.Let for part in tree.walk(function.body)):
        return None
    body, arguments = function.body, [key, value] if function.arity == 2 else [record]
    if node.op in ("flat_map", "mapper") and type(body) is tree.Comprehension:
        return _value(body[-1], arguments)
    result = _value(body, arguments)
    return {"map": result, "mapper": result, "key_by": [result, record]}.get(node.op)


def _value(node: Any, arguments: list[Any]) -> Any:
    match node:
        case tree.Var(slot):
            return _part(arguments, slot)
        case tree.Index(inner, tree.Const(int(at))):
            return _part(_value(inner, arguments), at)
        case tree.Slice(inner, tree.Const(None | 0), tree.Const(int(stop)), tree.Const(None)):
            whole = _value(inner, arguments)
            return whole[:stop] if isinstance(whole, list) else None
        case tree.Display("tuple", items) if tree.Star not in map(type, items):
            return [_value(item, arguments) for item in items]
    return None


def _part(whole: Any, at: int) -> Any:
    return whole[at] if isinstance(whole, list) and -len(whole) <= at < len(whole) else None


def _leading(value: Any) -> Any:
    """The innermost of the tuples that `value` starts with."""
    while isinstance(_part(value, 0), list):
        value = value[0]
    return value if isinstance(value, list) else None


def _common(values: list[Any]) -> Any:
    """What is known of any of `values`. Bounds of steps that meet in a shuffle are alike."""
    if values and all(isinstance(value, list) for value in values):
        return [_common(list(parts)) for parts in zip(*values, strict=False)]
    are_bounds = all(isinstance(value, _Bound) for value in values)
    return values[0] if are_bounds and len({value.is_end for value in values}) == 1 else None
