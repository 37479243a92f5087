"""JSON lines as a column, in which only the members that the job reads are built."""

from __future__ import annotations

from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from ...columns import either
from ...columns.arrays import TEXT
from ...columns.json import JsonParser
from ..jsonl import line_decoder
from ..spec import InputFormat
from .lines import lines_of
from .text import POSITION, RETURN, Parsed, Parser, Text, rows_at, shifted


def parser(fmt: InputFormat) -> Parser:
    return partial(_parse, JsonParser(line_decoder(fmt.fields)))


def _parse(json: JsonParser, layout: None, text: Text) -> Parsed:
    if RETURN in text.data:
        column, unparsed = json.parse(lines_of(text))
    else:  # The lines are parsed where they lie.
        offsets = pa.concat_arrays([pa.array([0], POSITION), shifted(text.line_feeds, 1)])
        buffers = [None, offsets.buffers()[1], text.bytes.buffers()[1]]
        column, unparsed = json.parse_lines(pa.Array.from_buffers(TEXT, len(offsets) - 1, buffers))
    odd = either(unparsed, rows_at(text.line_feeds, text.damaged))
    return Parsed(text.line_feeds, odd, column if odd is None else column.filter(pc.invert(odd)))
