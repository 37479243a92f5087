import csv
import io
import random
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from exprser import ExprserError
from exprser.analysis.fields import Fields
from exprser_runtime.formats import InputFormat, read_items
from exprser_runtime.formats.csv import reader
from exprser_runtime.formats.csv.boundaries import last_row_end
from exprser_runtime.formats.csv.dialect import Dialect
from exprser_runtime.formats.csv.rows import flatten
from reading import batches_of, outcomes, records, split_batches

CSV = InputFormat("csv")
CELLS = st.text('a é,;"\n\r\x0c', max_size=5)


@given(
    st.lists(st.tuples(CELLS, CELLS, CELLS)),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from([1, 7, None]),
)
def test_what_the_csv_module_writes_is_read_back(rows, delimiter, quoting, block):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, quoting=quoting).writerows([("x", "y", "z"), *rows])
    expected = [dict(zip("xyz", row)) for row in rows if "".join(row).strip()]
    assert records(batches_of(CSV, text.getvalue().encode(), block)) == expected


@pytest.mark.parametrize("delimiter", [",", ", "])
def test_looking_back_finds_the_row_end_that_parsing_forward_does(delimiter):
    for size in range(7):
        for letters in product('a ,"\n', repeat=size):
            text = "".join(letters) + "\n"
            lines = [*text.splitlines(keepends=True), "end"]
            reader = csv.reader(lines, skipinitialspace=" " in delimiter)
            ends = [0, *(reader.line_num for _ in reader)]
            expected = len("".join(lines[: ends[-2]]))
            assert last_row_end(text.encode(), 0, len(text), Dialect(delimiter)) == expected, text


def test_a_flattened_block_has_the_cells_that_the_csv_module_finds():
    flattened = 0
    for size in range(7):
        for letters in product('a,"\n\r', repeat=size):
            text = "".join(letters) + "\n"
            if flat := flatten(text, Dialect(",")):
                reader = csv.reader(io.StringIO(text, newline=""), strict=True)
                assert flat.cells == [cell for row in reader for cell in [*(row or [""]), flat.end]]
                assert (flat.rows, flat.lines) == (flat.cells.count(flat.end), reader.line_num)
                flattened += '"' in text
    assert flattened > 1000


@settings(max_examples=300)
@given(st.text('ab,,""\n\n\r ', max_size=40), st.integers(1, 9))
def test_malformed_text_reads_the_same_in_any_blocks(body, block):
    data = b"x,y\n" + body.encode()
    assert outcomes(batches_of(CSV, data, block)) == outcomes(batches_of(CSV, data))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("numbered", [False, True])
def test_splits_give_the_records_and_lines_of_one_pass(tmp_path, seed, numbered):
    pick = random.Random(seed).choice
    cells = ["a", '"b\nb,\nb"', '5" nail', '""', '"c""\r\n"', '"d" e', "", "é", '"open'][: 6 + seed]
    ends = ["\n", "\r\n", "\r"]
    rows = (f"{n},{pick(cells)},{pick(cells)}{pick(ends)}" for n in range(1500))
    data = ('\ufeff"x,",y,z\n' + "".join(rows)).encode()
    path = tmp_path / "in.csv"
    path.write_bytes(data)
    expected = outcomes(batches_of(CSV, data))
    assert len(expected) > 1000
    assert outcomes(split_batches(CSV, path, split_size=333, numbered=numbered)) == expected
    assert outcomes(split_batches(CSV, io.BytesIO(data), split_size=777)) == expected


def test_ragged_rows_are_bad_even_when_they_cancel_out():
    assert outcomes(batches_of(CSV, b"x,y\n1\n2,3,4\n5,6\n")) == [
        (2, "ragged-row"),
        (3, "ragged-row"),
        (4, {"x": "5", "y": "6"}),
    ]


def test_a_quote_opened_by_mistake_costs_one_row_not_the_rows_below():
    data = b'x,y\n1,"oops\n2,b\n3,"c"\n4,"Big" Joe\n5,"again\n6,f\n'
    assert outcomes(batches_of(CSV, data)) == [
        (2, "unclosed-quote"),
        (3, {"x": "2", "y": "b"}),
        (4, {"x": "3", "y": "c"}),
        (5, "bad-quoting"),
        (6, "unclosed-quote"),
        (7, {"x": "6", "y": "f"}),
    ]


def test_a_quote_that_stays_open_past_the_limit_stops_the_read(monkeypatch):
    monkeypatch.setattr(reader, "LINE_LIMIT", 100)
    with pytest.raises(ExprserError, match=r"(?s)unclosed-quote.*in:3"):
        batches_of(CSV, b'x,y\n1,2\n3,"' + b"4,5\n" * 100, 16)


def test_a_huge_field_is_read_and_the_csv_module_keeps_its_limit():
    limit = csv.field_size_limit()
    field = "a\n" * 300_000
    assert records(batches_of(CSV, f'x,y\n1,"{field}"'.encode())) == [{"x": "1", "y": field}]
    assert csv.field_size_limit() == limit


def test_a_record_is_located_with_its_source_text():
    [batch] = batches_of(CSV, b'x,y\n\n1,"a\nb"\n,\n2,c\n')
    assert [(span.line, span.text) for span in map(batch.locate, (0, 1))] == [
        (3, '1,"a\nb"'),
        (6, "2,c"),
    ]


@pytest.mark.parametrize("last", [b"6", b'"6"'])
def test_only_the_columns_that_the_job_reads_are_built(last):
    data = b"x,y,z\n1,2,3\n4,5," + last
    some = CSV._replace(fields=Fields(("z",), ("x", "absent"), False))
    assert records(batches_of(some, data)) == [{"x": "1", "z": "3"}, {"x": "4", "z": "6"}]
    assert records(batches_of(CSV._replace(fields=Fields(whole=False)), data)) == [{}, {}]


def test_wide_rows_keep_every_column():
    names = [f"c{n}" for n in range(300)]
    data = f"{','.join(names)}\n{','.join(names).upper()}\n".encode()
    assert records(batches_of(CSV, data)) == [{name: name.upper() for name in names}]


def test_without_a_header_rows_are_lists():
    found = batches_of(CSV._replace(header=False), b"\n1;2\n;\n3;4\n5\n")
    assert outcomes(found) == [(2, ["1", "2"]), (4, ["3", "4"]), (5, "ragged-row")]


def test_lines_that_are_given_one_at_a_time_may_share_a_row():
    found = read_items(CSV, ["", "x;y", "1;2", '3;"a', 'b"'], size=1)
    assert records(found) == [{"x": "1", "y": "2"}, {"x": "3", "y": "a\nb"}]
