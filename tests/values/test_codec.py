import contextlib
import decimal
import ipaddress
import re
import struct
from collections import Counter, OrderedDict, defaultdict

import msgpack
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from exprser import CaptureError, PayloadError
from exprser.values import MAX_DEPTH, MAX_INT_BITS, codec, decode, encode, freeze, limits
from sample_trees import VALUES

KEYS = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text(st.characters(exclude_categories=()))
    | st.binary()
    | st.decimals(allow_nan=False)
    | st.datetimes(timezones=st.none() | st.timezones().filter(lambda z: z.key != "localtime"))
    | st.timedeltas()
    | st.ip_addresses(),
    lambda inner: st.tuples(inner, inner) | st.frozensets(inner, max_size=3),
    max_leaves=4,
)
PLAIN = st.recursive(
    KEYS | st.sets(KEYS, max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=5,
)


def exactly(value):
    """What tells values apart that `==` does not."""
    if isinstance(value, set | frozenset):
        return type(value), sorted(repr(exactly(item)) for item in value)
    if isinstance(value, dict):
        return type(value), [exactly(item) for item in value.items()]
    if isinstance(value, list | tuple):
        return type(value), [exactly(item) for item in value]
    return type(value), struct.pack(">d", value) if type(value) is float else repr(value)


def tagged(tag, *parts):
    return msgpack.packb([msgpack.ExtType(tag, b""), *parts])


def nested(depth, wrap=lambda inner: [inner]):
    value = 0
    for _ in range(depth):
        value = wrap(value)
    return value


@pytest.mark.parametrize("value", VALUES, ids=lambda value: type(value).__name__)
@pytest.mark.parametrize("canonical", [True, False])
def test_each_type_comes_back_exactly(value, canonical):
    assert exactly(decode(encode(value), canonical=canonical)) == exactly(value)


@given(PLAIN)
def test_any_plain_value_comes_back_exactly(value):
    assert exactly(decode(encode(value))) == exactly(freeze(value, "v")) == exactly(value)


def test_sets_are_written_sorted_and_dicts_in_their_order():
    assert encode(set([8, 0])) == encode(set([0, 8])) == tagged(1, 0, 8)
    assert encode({"b": 1, "a": 2}) != encode({"a": 2, "b": 1})
    ordered = OrderedDict(a=1, b=2)
    ordered.move_to_end("a")
    assert list(freeze(ordered, "v")) == ["b", "a"]


def test_the_decimal_context_does_not_change_the_bytes():
    with decimal.localcontext(capitals=0, prec=1):
        assert encode(decimal.Decimal("1.25E+9")) == tagged(8, "1.25E+9")


def test_a_frozen_value_is_a_private_copy():
    table = {"a": [1]}
    frozen = freeze(table, "table")
    table["a"].append(2)
    assert frozen == {"a": [1]}


@pytest.mark.parametrize(
    ("value", "hint"),
    [
        (re.IGNORECASE, ".value"),
        (bytearray(b"a"), "bytes(...)"),
        (memoryview(b"a"), "bytes(...)"),
        (defaultdict(lambda: 0), "dict(...)"),
        (type("Text", (str,), {})("a"), "str(...)"),
        (type("Real", (float,), {})(1), "float(...)"),
        (type("date", (), {})(), "host function"),
        ({}.keys(), "list(...)"),
        (len, "host function"),
    ],
)
def test_what_would_change_type_is_refused_by_name_with_a_hint(value, hint):
    for holder in (value, {"k": [(value,)]}, Counter({1: value})):
        with pytest.raises(CaptureError, match="`CONFIG` cannot be shipped") as caught:
            freeze(holder, "CONFIG")
        assert hint in caught.value.hint
        with pytest.raises(CaptureError):
            encode(holder)


def test_cycles_depth_sharing_and_huge_integers_are_refused_before_they_are_expanded():
    cycle = []
    cycle.append(cycle)
    shallow_then_deep = nested(60)
    for value, code in [
        (cycle, "value-too-deep"),
        (nested(MAX_DEPTH + 1), "value-too-deep"),
        (
            [shallow_then_deep, nested(60, lambda inner: [inner or shallow_then_deep])],
            "value-too-deep",
        ),
        (nested(90, lambda inner: (inner, inner)), "value-too-large"),
        (["x" * 10**5] * 10**5, "value-too-large"),
        ([("x" * 10**5, 1)] * 10**5, "value-too-large"),
        ([(n, 1 << MAX_INT_BITS) for n in range(100)], "unshippable-value"),
        ([{"k": bytearray()} for _ in range(100)], "unshippable-value"),
        (nested(MAX_DEPTH - 1, lambda inner: [inner or [(1, 2)] * 100]), "value-too-deep"),
        (1 << MAX_INT_BITS, "unshippable-value"),
        ([*range(100), 1 << MAX_INT_BITS], "unshippable-value"),
        ([re.compile("(a+)+b")], "exponential-pattern"),
    ]:
        with pytest.raises(CaptureError) as caught:
            freeze(value, "v")
        assert caught.value.code == code


@pytest.mark.parametrize(
    "row",
    [
        lambda n: (f"name {n}", 128 + n, n / 3, n % 2 == 0),
        lambda n: [str(n) if n % 3 else None],
        lambda n: {"id": 128 + n, "city": "é" * n},
        lambda n: (n, [n]),
    ],
)
def test_a_table_measures_the_same_as_its_rows_one_by_one(row):
    rows = [row(n) for n in range(100)]
    each = [limits._measure([one], 0, 10**6, {}, True) for one in rows]
    expected = sum(size for size, _ in each), max(height for _, height in each)
    assert limits._measure(rows, 0, 10**6, {}, True) == expected


def test_the_deepest_value_that_freezes_also_loads():
    for wrap in (lambda inner: [inner], lambda inner: frozenset({inner, 1})):
        value = freeze(nested(MAX_DEPTH, wrap), "v")
        assert encode(decode(encode(value))) == encode(value)


@pytest.mark.parametrize("wrap", [lambda inner: [inner], lambda inner: {"k": inner}])
def test_a_value_without_tags_is_held_to_the_same_depth(wrap):
    for innermost in (1, "a"):
        value = innermost
        for _ in range(MAX_DEPTH):
            value = wrap(value)
        assert decode(encode(value)) == value
        with pytest.raises(PayloadError, match="value-too-deep"):
            decode(encode(value).replace(encode(innermost), b"\x90"))


LARGE_TABLE = {f"key {n}": n for n in range(70_000)}


@pytest.mark.parametrize("last", [0, [1, {"a": None}], (1, 2), decimal.Decimal(1)])
def test_a_large_table_comes_back_in_order(last):
    table = LARGE_TABLE | {"last": last}
    frozen = freeze(table, "table")
    assert frozen is not table
    assert [*decode(encode(frozen)).items()] == [*table.items()]


def test_a_large_table_has_one_encoding():
    repeated = encode(LARGE_TABLE).replace(b"key 69999", b"key 69998")
    for data in (repeated, b"\xdf\x00\x00\x00\x01\x01\x02"):
        with pytest.raises(PayloadError, match="canonical"):
            decode(data)


HOSTILE = {
    "large table that ends early": encode(LARGE_TABLE)[:-5],
    "table with a header past any array's": b"\xdf\xff\xff\xff\xff",
    "timestamp": msgpack.packb(msgpack.Timestamp(1)),
    "ext with data": msgpack.packb(msgpack.ExtType(0, b"x")),
    "truncated": encode([1, 2])[:-1],
    "trailing": encode(1) * 2,
    "unhashable key": b"\x81\x90\x00",
    "path as zone": tagged(15, "../zone"),
    "local zone": tagged(15, "localtime"),
    "unknown zone": tagged(15, "No/Where"),
    "debug flag": tagged(16, "a", 128),
    "exponential": tagged(16, "(a+)+b", 32),
    "huge integer": tagged(4, b"\1" * (MAX_INT_BITS // 8 + 2)),
    "wrong part": tagged(8, 1),
    "impossible date": tagged(9, 2023, 2, 29),
    "dunder field": tagged(3, "dataclass", "P", ["__class__"], 1),
    "code as a name": tagged(3, "namedtuple", "P()", ["x"], 1),
    "missing field": tagged(3, "namedtuple", "P", ["x"]),
}


@pytest.mark.parametrize("data", HOSTILE.values(), ids=HOSTILE)
@pytest.mark.parametrize("canonical", [True, False])
def test_hostile_bytes_are_a_payload_error(data, canonical):
    with pytest.raises(PayloadError):
        decode(data, canonical=canonical)


@pytest.mark.parametrize(
    "data",
    [
        b"\xcc\x01",
        b"\x82\x01\x01\x01\x02",
        tagged(1, 2, 1),
        tagged(1, 1, 1),
        tagged(4, b"\1"),
        tagged(8, " 1"),
        tagged(99),
        msgpack.packb([0, msgpack.ExtType(0, b"")]),
        encode(nested(MAX_DEPTH + 1)),
    ],
)
def test_other_spellings_are_refused_but_are_plain_data_in_bulk(data):
    with pytest.raises(PayloadError):
        decode(data)
    assert encode(decode(data, canonical=False))


def test_keys_that_all_collide_are_refused():
    keys = [n * (2**61 - 1) for n in range(300)]
    for value in (set(keys), dict.fromkeys(keys)):
        with pytest.raises(PayloadError, match="same hash"):
            decode(encode(value))


def test_the_patterns_and_record_types_of_one_payload_are_bounded(monkeypatch):
    monkeypatch.setattr(codec, "MAX_BUILT", 2)
    decoder = codec.Decoder()
    for name in "ABA":
        decoder.read(tagged(3, "frozen", name, []))
    with pytest.raises(PayloadError, match="too-many-patterns"):
        decoder.read(tagged(16, "a", 32))


@settings(max_examples=1000)
@given(st.sampled_from([encode(value) for value in VALUES]), st.randoms(use_true_random=False))
def test_changed_bytes_are_refused_or_are_some_value_s_encoding(data, random):
    changed = bytearray(data)
    changed[random.randrange(len(data))] = random.randrange(256)
    with contextlib.suppress(PayloadError):
        assert encode(decode(bytes(changed))) == changed


@pytest.mark.parametrize("canonical", [True, False])
@pytest.mark.parametrize("fields", [range(10**18), ipaddress.ip_network("::/0"), "ab", {"a": 1}])
def test_a_record_s_fields_are_not_iterated_unless_they_are_a_list(fields, canonical):
    data = b"\x94\xc7\x00\x03" + encode("namedtuple") + encode("P") + encode(fields)
    with pytest.raises(PayloadError, match="fields are not a list"):
        decode(data, canonical=canonical)


@pytest.mark.parametrize("item", [set(), [], {}, (), "ab"])
def test_the_values_of_one_decoder_share_a_limit_on_their_memory(item):
    data = encode([item] * 1000)
    decoder = codec.Decoder(max_bytes=400_000)
    assert decoder.read(data) == [item] * 1000
    with pytest.raises(PayloadError, match="max_decoded_bytes"):
        for _ in range(15):
            decoder.read(data)


def test_a_zone_that_is_a_folder_does_not_tell_the_folder():
    with pytest.raises(PayloadError, match="bad-value") as caught:
        decode(b"\x92\xc7\x00\x0f" + encode("Europe"))
    assert "/" not in caught.value.message
