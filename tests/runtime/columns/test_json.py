"""A parser builds only what was read before, yet gives what `json.loads` does for any path."""

import json

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from exprser_runtime.columns import Dicts, Encoded, Lists, Mixed
from exprser_runtime.columns.json import JsonParser

KEYS = st.sampled_from(["a", "b", "é", '"', ""])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**70), 2**70) | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner),
    max_leaves=8,
)
PIECES = [*'{}[]:,-.e0 \n\t\\"', '"a"', '"c":', "1", "true", "nul", "1e999", "\\u00", "\x01", "NaN"]
NEAR_JSON = st.lists(st.sampled_from(PIECES), max_size=6).map(lambda x: f'{{"c":{"".join(x)}}}')
TEXTS = st.lists(st.builds(json.dumps, VALUES) | NEAR_JSON, min_size=1, max_size=8)


def check(column, expected, path):
    """Follows `path` into every dict, and through every list, comparing at the end."""
    if isinstance(column, Encoded):
        check(column.decoded, expected, path)
    elif isinstance(column, Mixed):
        for rows, piece in column.pieces:
            check(piece, [expected[row] for row in rows.to_pylist()], path)
    elif isinstance(column, Lists):
        assert column.lengths.to_pylist() == [*map(len, expected)]
        check(column.flat, [item for items in expected for item in items], path)
    elif path and isinstance(column, Dicts):
        values, absent = column.field(path[0])
        has = [path[0] in found for found in expected]
        assert has == ([True] * len(has) if absent is None else [not x for x in absent.to_pylist()])
        kept = values.filter(pa.array(has, pa.bool_()))
        check(kept, [found[path[0]] for found in expected if path[0] in found], path[1:])
    else:
        assert repr(column.to_python()) == repr(expected)


@settings(max_examples=150)
@given(st.lists(st.tuples(TEXTS, st.lists(KEYS, max_size=3)), max_size=3))
def test_any_path_of_any_batch_has_the_values_of_json_loads(batches):
    parser = JsonParser()
    for texts, path in batches * 2:
        column, unparsed = parser.parse(pa.array(texts))
        parsed = [True] * len(texts) if unparsed is None else [not x for x in unparsed.to_pylist()]
        expected = [json.loads(text) for text, kept in zip(texts, parsed, strict=True) if kept]
        check(column.filter(pa.array(parsed)), expected, path)


@pytest.mark.parametrize(
    "member", ["9" * 5000, "[" * 5000 + "]" * 5000, "01", '"\\x"', '"\t"', "[1,]", "1} {"]
)
def test_a_member_that_python_refuses_is_noticed_though_it_is_never_read(member):
    texts = ['{"a": 1}', f'{{"a": 1, "b": {member}}}', json.dumps({"a": 1, "b": "x" * 5000})]
    assert JsonParser().parse(pa.array(texts))[1].to_pylist() == [False, True, False]


def test_items_that_are_only_counted_are_not_built_and_can_still_be_read():
    parser, texts = JsonParser(), pa.array(['{"a": [{"b": 1.0}, {"b": 18446744073709551616}]}'])
    for _ in range(2):
        lists = parser.parse(texts)[0].field("a")[0]
        assert lists.lengths.to_pylist() == [2]
    assert not any(isinstance(item, dict) for item in lists.items._values)
    assert repr(lists.to_python()) == repr([[{"b": 1.0}, {"b": 2**64}]])
