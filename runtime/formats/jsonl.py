"""JSON lines, with the values that `json.loads` gives.

msgspec parses what it accepts, which it reads as `json` does. Whatever it refuses (NaN, lone
surrogates, floats out of range, real mistakes) is left for `json` to decide.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import chain
from typing import Any, TypedDict

import msgspec

from exprser.analysis.fields import Fields
from exprser.errors import ExprserError, Span

from .batch import Bad, Batch, Origin, line_places, thinned_batch
from .spec import InputFormat
from .text import BOM, TextBlock, damage, split_lines

_USE_JSON = "Job.json() reads an array's items, or indented values one after another"
_INDENTED = re.compile(r"\s*(\[|\{\s*[\r\n][ \t]*\".*|\[\s*\{(.*,)?)[ \t]*[\r\n]")


def read_jsonl(
    fmt: InputFormat, source: Iterable[TextBlock], origin: Origin, opening: bool, closing: bool
) -> Iterator[Batch]:
    """`opening` and `closing` say that `source` starts, and ends, where a file does."""
    if opening:
        source = _unless_one_document(fmt, iter(source), origin, closing)
    decode = line_decoder(fmt.fields)
    first = 0
    for text, damaged, _ in source:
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


def _unless_one_document(
    fmt: InputFormat, source: Iterator[TextBlock], origin: Origin, closing: bool
) -> Iterator[TextBlock]:
    """`source`, or a refusal of the whole file if it is indented JSON or a single array."""
    taken: list[TextBlock] = []
    text = ""
    named = fmt.fields.always or fmt.fields.sometimes
    # A line may be an array, as a pair is. An array of objects alone in its file is a document.
    suspect = re.compile(r"\s*(\{\s*\Z|\[)" if named else r"\s*(\{\s*\Z|\[\s*([{\]]|\Z))")
    for block in source:
        taken.append(block)
        text += block.text
        if _INDENTED.match(text):
            raise _one_document("JSON whose values span lines", origin.span(0))
        alone = not re.search(r"\S[ \t]*[\r\n]\s*\S", text)
        if block.damaged or (text.strip() and not (alone and suspect.match(text))):
            break
    else:
        if closing and re.search(r"\]\s*\Z" if named else r"[\[}]\s*\]\s*\Z", text):
            raise _one_document("one JSON array", origin.span(0, text[:200].strip()))
    return chain(taken, source)


def _one_document(what: str, span: Span) -> ExprserError:
    return ExprserError("bad-json", f"the input is {what}, not JSON lines", _USE_JSON, span)


@lru_cache(maxsize=16)
def line_decoder(fields: Fields) -> Callable[[str], Any]:
    names = fields.always + fields.sometimes
    # msgspec misses the members of a TypedDict whose names are not ASCII.
    if fields.whole or not all(name.isascii() and name.isprintable() for name in names):
        return msgspec.json.Decoder().decode
    # The other members are checked but never built.
    record = TypedDict("record", dict.fromkeys(names, Any), total=False)  # type: ignore[misc]
    return msgspec.json.Decoder(record).decode


def _load(line: str, records: list[Any]) -> ExprserError | None:
    try:
        records.append(json.loads(line.lstrip(BOM)))  # `cat` leaves each file's mark in place.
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
        f"each line must hold one JSON value; {_USE_JSON}",
    )
