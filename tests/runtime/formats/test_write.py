import csv
import io
import json
import re
from collections import Counter, namedtuple
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from ipaddress import ip_address

import pytest
from hypothesis import given
from hypothesis import strategies as st

from exprser import ExprserError
from exprser_runtime.formats import Document, InputFormat, OutputFormat, encode, report_key
from reading import batches_of, outcomes, records, split_batches

Point = namedtuple("Point", "x y")
TEXT = st.text('a%é"\\\t\n\r\x1b\ud800', max_size=4)
SCALARS = st.none() | st.booleans() | st.integers() | TEXT
JSON = st.recursive(
    SCALARS | st.floats(allow_nan=False, allow_infinity=False),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.tuples(inner, inner)
        | st.dictionaries(TEXT, inner, max_size=3)
    ),
    max_leaves=8,
)


@dataclass
class Sale:
    item: str
    qty: int


def written(kind, *chunks, **options):
    fmt, out = OutputFormat(kind, **options), io.BytesIO()
    document = Document(fmt, out.write)
    for chunk in chunks:
        document.add(encode(fmt, chunk))
    document.finish()
    return out.getvalue()


def sheet(*chunks, **options):
    text = written("csv", *chunks, **options).decode("utf-8-sig")
    return list(csv.reader(io.StringIO(text, newline="")))


def dumped(value, **options):
    options = {"separators": (",", ":")} | options
    return (json.dumps(value, ensure_ascii=False, **options) + "\n").encode(
        errors="backslashreplace"
    )


@given(st.lists(JSON, max_size=6), st.integers(1, 4))
def test_json_lines_are_what_json_dumps_writes(values, copies):
    values *= copies
    assert written("jsonl", values) == b"".join(map(dumped, values))


@given(st.lists(st.lists(TEXT | JSON, max_size=3).map(tuple) | TEXT, max_size=5))
def test_tsv_has_bare_escaped_strings_and_json_for_the_rest(rows):
    escapes = str.maketrans({"\\": "\\\\", "\t": "\\t", "\n": "\\n", "\r": "\\r"})

    def cell(value):
        if type(value) is not str:
            return dumped(value)[:-1]
        return value.translate(escapes).encode(errors="backslashreplace")

    lines = [b"\t".join(map(cell, row if type(row) is tuple else [row])) for row in rows]
    assert written("tsv", rows) == b"".join(line + b"\n" for line in lines)


@pytest.mark.parametrize(
    ("value", "in_tsv", "in_json", "in_csv"),
    [
        (None, "null", "null", ""),
        (True, "true", "true", "true"),
        (-1e22, "-1e+22", "-1e+22", "-1e+22"),
        (float("nan"), "NaN", None, "NaN"),
        (float("-inf"), "-Infinity", None, "'-Infinity"),
        (Decimal("-1.10"), "-1.10", '"-1.10"', "-1.10"),
        (date(2024, 3, 1), "2024-03-01", '"2024-03-01"', "2024-03-01"),
        (
            datetime(2024, 3, 1, tzinfo=UTC),
            *[q + "2024-03-01T00:00:00+00:00" + q for q in ("", '"', "")],
        ),
        (timedelta(minutes=1.5), *["90.0"] * 3),
        (ip_address("::1"), "::1", '"::1"', "::1"),
        ({10, 2, "a", (1, 2), None}, *['[2,10,"a",[1,2],null]'] * 3),
        (Point(1, 2), *["[1,2]"] * 3),
        (Sale("saw", 1), *['{"item":"saw","qty":1}'] * 3),
        (Counter({1: 2, date(2024, 3, 1): 1}), *['{"1":2,"2024-03-01":1}'] * 3),
        ([float("inf")], None, None, None),
        (b"x", None, None, None),
        (1j, None, None, None),
        ({(1, 2): 3}, None, None, None),
        ({1: 0, "1": 0}, None, None, None),
        pytest.param(10**5000, None, None, None, id="huge"),
        ("\ud800", "\\ud800", '"\\ud800"', None),
    ],
)
def test_each_type_has_its_documented_form_or_is_an_error(value, in_tsv, in_json, in_csv):
    for form, expected in [
        (lambda: written("tsv", [(0, value)]).decode()[2:-1], in_tsv),
        (lambda: written("jsonl", [value]).decode()[:-1], in_json),
        (lambda: sheet([(0, value)])[1][1], in_csv),
    ]:
        if expected is None:
            with pytest.raises(ExprserError, match="unwritable-value"):
                form()
        else:
            assert form() == expected


def test_csv_has_one_header_and_lines_up_dicts_by_key():
    chunks = [{"a": 1, "b": "x\ny"}, {"b": "é", "a": 2}], [], [{"b": '"', "a": 3}]
    assert sheet(*chunks) == [["a", "b"], ["1", "x\ny"], ["2", "é"], ["3", '"']]
    assert written("csv", [("a", 1)]) == b"\xef\xbb\xbfkey,value\r\na,1\r\n"


def test_csv_columns_come_from_the_option_or_from_record_fields():
    assert sheet([{"a": 1, "b": 2}], columns=("b", "c")) == [["b", "c"], ["2", ""]]
    assert sheet([(1, 2)], columns=("p", "q")) == [["p", "q"], ["1", "2"]]
    assert sheet([Point(1, 2)], columns=("y", "x")) == [["y", "x"], ["2", "1"]]
    assert sheet([Sale("saw", 1)]) == [["item", "qty"], ["saw", "1"]]
    assert sheet(columns=("a",)) == [["a"]]


@pytest.mark.parametrize(
    "chunks",
    [
        [[{"a": 1}, {"b": 1}]],
        [[{"a": 1}], [{"a": 1, "b": 1}]],
        [[(1, 2), (1,)]],
        [[(1,), {"a": 1}]],
    ],
)
def test_records_that_make_no_one_table_are_an_error(chunks):
    with pytest.raises(ExprserError, match="unwritable-value"):
        sheet(*chunks)


@pytest.mark.parametrize(
    "text", ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1", "\r1", "-1\n=2"]
)
def test_a_formula_stays_text_unless_raw_csv_is_asked_for(text):
    assert sheet([{text: "ok"}, {text: text}]) == [["'" + text], ["ok"], ["'" + text]]
    assert sheet([{text: text}], raw=True) == [[text], [text]]


def test_negative_numbers_stay_numbers():
    assert sheet([(-5, "-1.5", "a=b")])[1] == ["-5", "-1.5", "a=b"]


@given(st.dictionaries(TEXT, JSON, max_size=4), st.sampled_from([None, 0, 2]), st.booleans())
def test_a_report_is_what_json_dumps_writes(report, indent, sort_keys):
    pairs = sorted(report.items()) if sort_keys else list(report.items())
    separators = (",", ":" if indent is None else ": ")
    expected = dumped(report, indent=indent, sort_keys=sort_keys, separators=separators)
    assert written("report", pairs[:1], pairs[1:], indent=indent, sort_keys=sort_keys) == expected


def test_report_keys_are_spelled_as_json_spells_them():
    for key in ["a", 1, 1.5, True, None, float("nan")]:
        assert [report_key(key)] == list(json.loads(json.dumps({key: 0})))
    with pytest.raises(ExprserError, match="convert_key"):
        report_key((1, 2))


@pytest.mark.parametrize("kind", ["tsv", "jsonl", "csv", "report"])
def test_no_control_character_reaches_a_terminal(kind):
    shown = written(kind, [("\x1b[2J\x9b\x7f\u202e\r", "é")], terminal=True).decode()
    assert re.sub("[\t\n]", "", shown).isprintable()
    assert "\\u001b[2J\\u009b\\u007f\\u202e" in shown and "é" in shown


def test_records_are_not_written_to_a_terminal():
    with pytest.raises(ExprserError, match="binary-to-terminal"):
        written("records", terminal=True)


RECORDS = InputFormat("records")


def test_records_files_keep_exact_types_and_can_be_concatenated():
    values = [(1, [1.0, True]), {frozenset({2}): b"x"}, Decimal("1.10"), 2**80, "\ud800"]
    data = written("records", values[:2], values[2:]) + written("records") + written("records", [0])
    assert repr(records(batches_of(RECORDS, data, 3))) == repr([*values, 0])


def test_a_large_records_file_is_split_and_numbered_by_record(tmp_path):
    (path := tmp_path / "in").write_bytes(
        written("records", *([n, n + 1] for n in range(1, 99, 2)))
    )
    assert outcomes(split_batches(RECORDS, path, split_size=100)) == [(n, n) for n in range(1, 99)]


def test_a_records_file_that_is_cut_or_altered_is_an_error():
    data = written("records", ["a"], ["b"])
    for damaged in [*(data[:size] for size in range(len(data))), data.replace(b"\xa1a", b"\xa1c")]:
        with pytest.raises(ExprserError, match="bad-records-file"):
            batches_of(RECORDS, damaged)
