"""Lines as a column of strings."""

from __future__ import annotations

from ...columns import Array, Scalars
from ..spec import InputFormat
from .text import Parsed, Parser, Text, others, rows_at, starts_after


def lines_of(text: Text) -> Array:
    ends = text.line_feeds
    return text.substrings(starts_after(ends), text.without_returns(ends))


def parser(fmt: InputFormat) -> Parser:
    return _parse


def _parse(layout: None, text: Text) -> Parsed:
    odd = rows_at(text.line_feeds, text.damaged)
    return Parsed(text.line_feeds, odd, Scalars(others(odd, lines_of(text))))
