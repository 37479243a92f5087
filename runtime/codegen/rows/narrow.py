"""What the generated loops call: the rules for pairs, and the steps that keep state."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Callable, ItemsView, Iterable, Iterator, KeysView, ValuesView
from functools import partial
from itertools import chain, count
from typing import Any

from exprser.errors import ExprserError
from exprser.values.records import field_values

from ... import formats
from ...failures import brief, kind_of
from ...plan.planner import lazy_record
from ...shuffle.scratch import dump, load

_SCALARS = frozenset({type(None), bool, int, float, str, bytes})


def as_pair(record: Any) -> Any:
    """A record that a keyed step can take. A list of two will do, since JSON has no tuples."""
    if isinstance(record, tuple | list) and len(record) == 2:
        return record
    raise ExprserError(
        "not-a-pair",
        f"it needs (key, value) pairs, but got {kind_of(record)}",
        "make pairs first, with key_by(...) or map(lambda r: (key, value))",
    )


def given_pair(item: Any) -> Any:
    """One pair from a mapper or reducer."""
    if isinstance(item, tuple) and len(item) == 2:
        return item
    raise _bad_result(f"it gave {brief(item)}, {kind_of(item)}, where a pair belongs")


def given_pairs(result: Any) -> Iterable[Any]:
    """The items of what a mapper or reducer returned."""
    if result is None:
        return ()
    if isinstance(result, tuple):
        return (result,)
    if isinstance(result, list | Iterator):
        return result
    raise _bad_result(f"it returned {brief(result)}, {kind_of(result)}")


def needs_copies(record: Any) -> bool:
    """Whether a record with several readers holds a defaultdict, which grows when it is read.

    A record that holds an iterator is refused.
    """
    pending, seen, grows = [record], set(), False
    while pending:
        value = pending.pop()
        if type(value) in _SCALARS or id(value) in seen:
            continue
        seen.add(id(value))  # A list that is held many times is searched once.
        if isinstance(value, dict):
            grows |= isinstance(value, defaultdict)
            pending += [*value, *value.values()]
        elif isinstance(value, ItemsView):  # Its pairs are new objects, whose ids may be reused.
            pending += chain(*value)
        elif isinstance(value, tuple | list | set | frozenset | deque | KeysView | ValuesView):
            pending += value
        elif isinstance(value, Iterator):
            raise lazy_record("the record has more than one reader, but holds")
        else:
            pending += field_values(value)
    return grows


def copier(zero: Any) -> Callable[[], Any] | None:
    """What makes a private copy of a zero value, or None if it is immutable."""
    if _is_immutable(zero):
        return None
    if type(zero) in (list, set, dict) and not zero:
        return type(zero)
    return partial(load, dump(zero))


def sampler(how: tuple[bool, float, int], branch: int, stage: int, task: int) -> Callable[[], Any]:
    """Draws for one record: whether to keep it or, with replacement, a range of its copies."""
    from math import exp
    from random import Random

    with_replacement, fraction, seed = how
    # `random` is the one method whose sequence Python promises to keep.
    draw = Random(seed % 2**65 << 96 | branch << 64 | stage << 40 | task).random
    if not with_replacement:
        return lambda: draw() < fraction
    floor = exp(-fraction)

    def poisson() -> range:
        copies, product = 0, draw()
        while product > floor:
            copies, product = copies + 1, product * draw()
        return range(copies)

    return poisson


def indexer(stage: int, task: int) -> Callable[[], int]:
    """Numbers the records of a stage that runs as one task."""
    return count().__next__


def namer(stage: int, task: int) -> Callable[[Any, Any], Any]:
    """Keys a report's pairs by member name, and gives each value its place in the input."""
    places, name = count((stage << 24 | task) << 36), formats.report_key
    return lambda key, value: (name(key), (next(places), value))


def settle(merge: Callable[[Iterable[Any]], Any] | None, name: str, placed: Any) -> Any:
    """One member of a report, after the place of its first record."""
    place, value = placed[0]
    if len(placed) > 1:
        if merge is None:
            raise formats.report_clash(name)
        value = merge(value for _, value in placed)
    return place, (name, value)


def _is_immutable(value: Any) -> bool:
    if type(value) is tuple:
        return all(map(_is_immutable, value))
    return type(value) in _SCALARS


def _bad_result(message: str) -> ExprserError:
    hint = "return None, a 2-tuple (key, value), or a list or generator of 2-tuples"
    return ExprserError("not-a-pair", message, hint)
