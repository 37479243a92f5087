"""JSON lines, with the values that `json.loads` gives.

msgspec parses what it accepts, which it reads as `json` does. Whatever it refuses (NaN, lone
surrogates, floats out of range, real mistakes) is left for `json` to decide.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import Any, TypedDict

import msgspec

from exprser.analysis.fields import Fields
from exprser.errors import ExprserError

from .batch import Bad, Batch, Origin, line_places, thinned_batch
from .spec import InputFormat
from .text import Block, damage, split_lines


def read_jsonl(fmt: InputFormat, source: Iterable[Block], origin: Origin) -> Iterator[Batch]:
    decode = _decoder(fmt.fields)
    first = 0
    for text, damaged in source:
        lines = split_lines(text)
        place = line_places(origin, first, lines)
        records: list[Any] = []
        bad: list[Bad] = []
        dropped: list[int] = []
        unread = iter(lines)
        while len(records) + len(dropped) < len(lines):
            try:
                records.extend(map(decode, unread))  # It keeps what came before an error.
            except (ValueError, RecursionError, msgspec.MsgspecError):
                at = len(records) + len(dropped)
                line = lines[at]
                if line.strip():
                    problem = (damaged and damage(fmt, line)) or _load(line, records)
                    if not problem:
                        continue
                    bad.append(Bad(len(records), problem, place, at))
                dropped.append(at)
        yield thinned_batch(records, place, dropped, bad)
        first += len(lines)


@lru_cache(maxsize=16)
def _decoder(fields: Fields) -> Callable[[str], Any]:
    names = fields.always + fields.sometimes
    # msgspec misses the members of a TypedDict whose names are not ASCII.
    if fields.whole or not all(name.isascii() and name.isprintable() for name in names):
        return msgspec.json.Decoder().decode
    # The other members are checked but never built.
    record = TypedDict("record", dict.fromkeys(names, Any), total=False)  # type: ignore[misc]
    return msgspec.json.Decoder(record).decode


def _load(line: str, records: list[Any]) -> ExprserError | None:
    try:
        records.append(json.loads(line))
    except json.JSONDecodeError as error:
        reason = f"{error.msg.removesuffix(' at')} at column {error.colno}"
    except ValueError:
        reason = "a number has too many digits"
    except RecursionError:
        reason = "it is nested too deeply"
    else:
        return None
    return ExprserError(
        "bad-json",
        f"the line is not valid JSON: {reason}",
        "each line must hold one JSON value; `jq -c .` mends indented JSON, `jq -c .[]` an array",
    )
