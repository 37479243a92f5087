"""JSON lines as a column, in which only the members that the job reads are built."""

from __future__ import annotations

from functools import partial

import pyarrow.compute as pc

from ...columns import either
from ...columns.json import JsonParser
from ..jsonl import line_decoder
from ..spec import InputFormat
from .lines import lines_of
from .text import Parsed, Parser, Text, rows_at


def parser(fmt: InputFormat) -> Parser:
    return partial(_parse, JsonParser(line_decoder(fmt.fields)))


def _parse(json: JsonParser, layout: None, text: Text) -> Parsed:
    column, unparsed = json.parse(lines_of(text))
    odd = either(unparsed, rows_at(text.line_feeds, text.damaged))
    return Parsed(text.line_feeds, odd, column if odd is None else column.filter(pc.invert(odd)))
