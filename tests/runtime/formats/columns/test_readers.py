"""The column readers give the row readers' records, places, bad records, notes and errors."""

import io
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from exprser import ExprserError
from exprser.analysis.fields import Fields
from exprser_runtime.formats import InputFormat, read_stream
from exprser_runtime.formats.batch import ColumnRecords
from exprser_runtime.formats.columns.pacer import Pacer
from in_columns import in_columns


def everything(fmt, data):
    """All that a reader gives, in order, and how many of the records came in columns."""
    seen, notes, columnar = [], set(), 0
    try:
        for batch in read_stream(fmt, io.BytesIO(data).read, "in"):
            found = [(bad.index, 0, str(bad.error())) for bad in batch.bad]
            found += [(at, 1, (repr(x), batch.locate(at))) for at, x in enumerate(batch.records)]
            seen += [what for *_, what in sorted(found, key=lambda item: item[:2])]
            notes.update(batch.notes)
            if isinstance(batch.records, ColumnRecords):
                columnar += len(batch.records.column)
    except ExprserError as error:
        seen.append(str(error))
    return seen, notes, columnar


def agree(fmt, data, chunk=200, turns=(True,)):
    *expected, _ = everything(fmt, data)
    with in_columns(chunk, turns):
        *found, columnar = everything(fmt._replace(pacer=Pacer()), data)
    assert found == expected
    return columnar


def files(plain, odd):
    """Mostly plain lines, so that the odd ones are taken out of chunks that stay in columns."""
    lines = st.lists(st.one_of(plain, plain.map(bytes), plain.map(bytes), odd), max_size=40)
    ends = st.sampled_from([b"\n", b"\n", b"\r\n", b"\r"])
    return st.builds(
        lambda lines, end, last: end.join(lines) + end * last, lines, ends, st.booleans()
    )


def made_of(*pieces, most=8):
    encoded = [piece if isinstance(piece, bytes) else piece.encode() for piece in pieces]
    return st.lists(st.sampled_from(encoded), max_size=most).map(b"".join)


SCHEDULES = {
    "chunk": st.integers(20, 400),
    "turns": st.sampled_from([(True,), (True, True, False)]),
}
ENCODINGS = st.sampled_from(["utf-8", "utf-8", "cp1252", "ascii"])
DAMAGE = (b"\xff", b"\xc3", b"\xed\xa0\x80", b"\xc0\x80", b"\xf4\x90\x80\x80", b"\x81")


@settings(max_examples=150)
@given(
    files(made_of("a", " ", "é", "字", "😀"), made_of("a", "\r", "\ufeff", "\x85", "\0", *DAMAGE)),
    ENCODINGS,
    st.sampled_from(["strict", "replace"]),
    st.fixed_dictionaries(SCHEDULES),
)
def test_lines(data, encoding, errors, schedule):
    agree(InputFormat("lines", encoding, errors), b"the first line\n" + data, **schedule)


CELLS = st.sampled_from(
    [b"1", b"x y", b"", b"name", "é".encode(), b'"a,b"', b'"say ""hi"""', b'""', b'5" disk']
    + [b'"two\nlines"', b'"cr\r\nlf"', b'""""', b" ", b'"id"', b'a""b', b'",,\n,,\n,,"']
)
ROWS = st.lists(CELLS, min_size=3, max_size=3).map(b",".join)
ODD_ROWS = made_of(
    ",", ",", '"', "a", " ", "\n", "\r", "#", "\\", "\u3000", b"\xff"
) | st.sampled_from(
    [b"id,name,n", b"\xef\xbb\xbfid,name,n", b"Total,1,2", b"# a,b,c", b'"a"b,c,d', b"a,b,c,"]
)
OPTIONS = st.fixed_dictionaries(
    {},
    optional={
        "header": st.booleans(),
        "quoting": st.booleans(),
        "footer": st.integers(0, 2),
        "pad": st.booleans(),
        "fields": st.sampled_from([Fields(("n",), (), False), Fields(("id", "name"), (), False)]),
    },
) | st.sampled_from([{"escape": "\\"}, {"comment": "#"}, {"encoding": "latin-1"}])
HEADS = st.sampled_from(
    [
        b"id,name,n\n",
        b"\xef\xbb\xbfid,name,n\r\n",
        b"# note\nid,name,n\n",
        b"id,,n\n",
        b'"id",name,n\n',
    ]
)


@settings(max_examples=400)
@given(HEADS, files(ROWS, ODD_ROWS), OPTIONS, st.fixed_dictionaries(SCHEDULES))
def test_csv(head, data, options, schedule):
    agree(InputFormat("csv", **options), head + b"1,a,2\n3,b,4\n" + data, **schedule)


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**70), 2**70) | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("abé"), inner),
    max_leaves=6,
)
OBJECTS = st.dictionaries(st.sampled_from("abc"), VALUES).map(lambda x: json.dumps(x).encode())
ODD_JSON = made_of("{", "}", "[", "]", '"a"', ":", ",", "1", " ", "1e999", '"\\ud800"', b'"\xff"')


@settings(max_examples=150)
@given(
    files(OBJECTS, ODD_JSON | st.sampled_from([b'{"a":1} {"a":2}', b'{"a":1,"a":2}', b'{"b":01}'])),
    st.sampled_from([Fields(), Fields(("a",), (), False)]),
    st.fixed_dictionaries(SCHEDULES),
)
def test_json_lines(data, fields, schedule):
    agree(InputFormat("jsonl", fields=fields), data, **schedule)


@pytest.mark.parametrize(
    ("kind", "head", "plain", "odd"),
    [
        ("lines", b"", "héllo\r\n".encode(), b"h\xe9llo\r\n"),
        ("csv", b"key,value\n", b"k1,v2\n", b"k1\n"),
        ("csv", b"key,value\n", b'"k","a ""b"",\nc"\r\n', b'"k"x,v\n'),
        ("csv", b"key,value\n", b'5" disk,\n', b" , \n"),
        ("csv", "имя;город\n".encode(), "Ия;Гори\n".encode(), "имя;город\n".encode()),
        ("jsonl", b"", b'{"a": [1, {"b": null}]}\n', b'{"a": NaN}\n{"a": [1, \n\n'),
    ],
)
def test_odd_rows_do_not_take_their_neighbours_out_of_columns(kind, head, plain, odd):
    data = head + (plain * 99 + odd) * 50
    assert agree(InputFormat(kind), data, chunk=2000) > 0.9 * 4950


@pytest.mark.parametrize(
    "data", [b'[{"a": 1}, {"a": 2}]\n', b'{\n  "a": 1\n}\n', b"\x1f\x8b\x08\n" * 9]
)
def test_a_file_of_another_kind_is_refused_as_by_the_row_reader(data):
    assert everything(InputFormat("jsonl"), data)[0][0].startswith("error[")
    agree(InputFormat("jsonl"), data)
