import io
import json
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from exprser import ExprserError
from exprser_runtime import Job
from exprser_runtime.formats import InputFormat, json_values, read_stream
from reading import batches_of, outcomes, records

JSON = InputFormat("json")
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner, max_size=3)
    ),
    max_leaves=6,
)


@given(st.lists(VALUES, max_size=5), st.sampled_from([None, 2]), st.sampled_from([1, 5, None]))
def test_an_array_gives_its_items_and_other_values_themselves(values, indent, block):
    assert records(batches_of(JSON, json.dumps(values, indent=indent).encode(), block)) == values
    objects = [value for value in values if not isinstance(value, list)]
    data = "\n".join(json.dumps(value, indent=indent) for value in objects)
    assert records(batches_of(JSON, data.encode(), block)) == objects


def test_items_are_given_before_the_array_ends():
    arrivals = [b'[{"a": 1}, {"a"']
    assert next(read_stream(JSON, lambda size: arrivals.pop())).records == [{"a": 1}]


def test_items_are_located_and_undecodable_bytes_spoil_only_their_item():
    found = outcomes(batches_of(JSON, b'\xef\xbb\xbf[\n {"a":\n 1},\n "\xff",\r\n 3]\n[4]', 4))
    assert found == [(2, {"a": 1}), (4, "undecodable-input"), (5, 3), (6, 4)]


@pytest.mark.parametrize("data", ["[1,\n2", "[1,\n]", "[1\n2]", '{"a":\nx}', '1\n"a', "[]\n]"])
def test_a_syntax_error_stops_the_job_even_when_skipping(data):
    with pytest.raises(ExprserError, match=r"(?s)bad-json.*<input>:2"):
        Job.json().collect(io.BytesIO(data.encode()), on_error="skip")


def test_a_value_over_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(json_values, "LINE_LIMIT", 100)
    assert len(records(batches_of(JSON, json.dumps(["x" * 50] * 50).encode(), 16))) == 50
    with pytest.raises(ExprserError, match="line-too-long"):
        batches_of(JSON, json.dumps(["x" * 200]).encode(), 16)


@pytest.mark.parametrize("indent", [None, 0, 2])
@pytest.mark.parametrize("value", [[{"a": 1}, {"a": 2}], [{"a": 1}], []])
@pytest.mark.parametrize("job", [Job.jsonl().count(), Job.jsonl().map(lambda r: r["a"])])
def test_json_lines_refuses_a_document_and_names_the_reader_for_it(job, value, indent):
    data = json.dumps(value, indent=indent)
    for source in (io.BytesIO(data.encode()), data.splitlines()):
        with pytest.raises(ExprserError, match=r"Job\.json\(\)"):
            job.collect(source, on_error="skip")
    assert Job.json().collect(data.splitlines()) == value


def test_json_lines_refuses_an_indented_object():
    with pytest.raises(ExprserError, match=r"Job\.json\(\)"):
        Job.jsonl().collect(json.dumps({"a": [1]}, indent=1).splitlines(), on_error="skip")


@pytest.mark.parametrize("lines", [['["nail", 25]'], ['[{"a": 1}]', '[{"a": 2}]']])
def test_json_lines_may_be_arrays(lines):
    assert Job.jsonl().collect(lines) == list(map(json.loads, lines))


@given(st.lists(VALUES | st.floats(), min_size=4, max_size=8), st.sampled_from([None, 1]))
def test_items_that_start_alike_have_the_values_and_lines_of_items_read_singly(values, indent):
    items = [{"a": 1, "b": [{"a": 1, "b": value}] * 2} for value in values]
    data = json.dumps(items, indent=indent).encode()
    assert repr(records(batches_of(JSON, data))) == repr(items)
    with mock.patch.object(json_values._Scan, "_skim", return_value=False):
        singly = outcomes(batches_of(JSON, data))
    assert repr(outcomes(batches_of(JSON, data))) == repr(singly)
