import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from exprser import ExprserError
from exprser_runtime.formats import InputFormat, input_format, read_items, read_stream
from reading import batches_of, outcomes, records

LINES = InputFormat("lines")


@given(
    st.text("a é😀\n\r\x0c\x85\u2028"),
    st.sampled_from(["utf-8", "utf-16", "gb18030"]),
    st.integers(1, 9),
)
def test_lines_are_those_of_a_text_file_whatever_the_block_size(text, encoding, block):
    expected = [line.removesuffix("\n") for line in io.StringIO(text, newline=None)]
    found = batches_of(InputFormat("lines", encoding), text.encode(encoding), block)
    assert outcomes(found) == list(enumerate(expected, 1))


@pytest.mark.parametrize("block", [1, 100])
def test_only_a_leading_byte_order_mark_is_dropped(block):
    data = "\ufeffa\n\ufeffb".encode()
    assert records(batches_of(LINES, data, block)) == ["a", "\ufeffb"]


def test_a_byte_order_mark_alone_is_an_empty_file():
    assert records(batches_of(LINES, b"\xef\xbb\xbf")) == []


def test_a_line_may_be_longer_than_many_blocks():
    assert records(batches_of(LINES, b"x" * 3_000_000 + b"\ny")) == ["x" * 3_000_000, "y"]


def test_undecodable_bytes_spoil_only_their_line_and_name_the_option():
    found = batches_of(LINES, b"ok\ncaf\xe9\nfine\n\xc3")
    assert outcomes(found) == [
        (1, "ok"),
        (2, "undecodable-input"),
        (3, "fine"),
        (4, "undecodable-input"),
    ]
    shown = str(found[0].bad[0].error())
    assert "0xe9" in shown and "in:2" in shown and "encoding=" in shown


def test_undecodable_bytes_can_be_replaced_or_read_in_their_encoding():
    assert records(batches_of(InputFormat("lines", errors="replace"), b"caf\xe9")) == ["caf\ufffd"]
    assert records(batches_of(InputFormat("lines", "cp1252"), b"caf\xe9")) == ["café"]


def test_a_line_is_passed_on_before_more_is_read():
    arrivals = [b"first\nsec"]
    assert next(read_stream(LINES, lambda size: arrivals.pop())).records == ["first"]


def test_a_whole_file_is_one_record():
    fmt = InputFormat("files")
    assert records(batches_of(fmt, b"\xef\xbb\xbfa\r\nb", 2)) == [("in", "a\nb")]
    assert outcomes(batches_of(fmt, b"a\n\xff\n")) == [(2, "undecodable-input")]


def test_items_lose_one_line_end_and_become_exact_strings():
    class Text(str):
        pass

    found = records(read_items(LINES, ["\ufeffa\n", Text("b\r\n"), "", "c\n\n"], size=2))
    assert found == ["a", "b", "", "c\n"]
    assert {type(line) for line in found} == {str}


@pytest.mark.parametrize("kind", ["lines", "csv", "jsonl", "files"])
def test_items_of_the_wrong_type_are_refused(kind):
    with pytest.raises(ExprserError, match="wrong-input-type"):
        list(read_items(InputFormat(kind), [7]))


@pytest.mark.parametrize(
    "options",
    [{"encoding": "zlib"}, {"encoding": 7}, {"errors": "ignore"}, {"delimiter": ";;"}, {"x": 1}],
)
def test_bad_options_are_refused(options):
    with pytest.raises(ExprserError, match="bad-format-option"):
        input_format("csv", options)
