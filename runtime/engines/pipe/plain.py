"""Untyped `key<TAB>value` lines, for when the other side is someone else's program.

Nothing is escaped, marked or combined. A line splits at its first tab, as in Hadoop.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from exprser.errors import ExprserError

from ...execute.streaming.lines import unsorted
from ...failures import brief
from ...formats import InputFormat, read_stream
from ...formats.forms import Column, by_type, cell_texts, columns_of
from ...formats.text import Read
from ...plan.planner import plan
from ...plan.stages import Plan
from ...shuffle.pairs import KeyValueLists


def text_of(pairs: list[Any]) -> bytes:
    keys, values = (list(by_type(column, _cells)) for column in columns_of(pairs, (0, 1)))
    for texts, what, marks in (keys, "key", "\t\n\r"), (values, "value", "\n\r"):
        together = "".join(texts)
        if mark := next((mark for mark in marks if mark in together), None):
            raise ExprserError(
                "not-plain-text",
                f"--plain cannot write the {what} {brief(next(t for t in texts if mark in t))},"
                f" which holds {mark!r}",
                "replace that character in the job, or leave out --plain on both sides",
            )
    lines = map("\t".join, zip(keys, values, strict=True))
    return "\n".join([*lines, ""]).encode(errors="backslashreplace")


def read_pairs(read: Read, uncombined: Plan) -> Iterator[KeyValueLists]:
    """Sorted lines as keys and values."""
    last, number = "", _number_reader(uncombined)
    for batch in read_stream(InputFormat("lines"), read):
        if batch.bad:
            raise batch.bad[0].error()
        keys, values = [], []
        for at, line in enumerate(batch.records):
            key, _, value = line.partition("\t")
            # Hadoop compares keys; `sort` compares lines, and so the tabs after them too.
            if key < last and key + "\t" < last + "\t":
                raise unsorted(f": {brief(key)} follows {brief(last)}", batch.locate(at))
            try:
                values.append(number(value) if number else value)
            except ValueError:
                raise ExprserError(
                    "not-plain-text",
                    f"the job folds numbers, and the value {brief(value)} is not one",
                    "write a key, one tab and a number on each line",
                    batch.locate(at),
                ) from None
            keys.append(key)
            last = key
        if keys:
            yield keys, values


def _cells(kind: type, values: Column) -> Iterable[str]:
    return values if issubclass(kind, str) else cell_texts(kind, values)


def _number_reader(uncombined: Plan) -> Callable[[str], Any] | None:
    """Values are text, unless the job folds its own numbers: `"1" + "1"` would pass for a sum."""
    if not uncombined.shuffles[0].fold:
        return None
    kind = plan(uncombined.steps).shuffles[0].values[0].type
    return kind if kind in (int, float) else None
