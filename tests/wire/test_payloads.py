import contextlib

import cloudpickle
import msgpack
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import exprser
from exprser import PayloadError, Policy, values, wire
from exprser import tree as t
from exprser.load import load
from exprser.tree import Const as C
from exprser.tree import Var as V
from sample_trees import POLICY, SAMPLES, function, row

PAYLOADS = {name: wire.encode(root) for name, root in SAMPLES.items()}
LIMIT = 5


def refusal(payload, policy=None):
    with pytest.raises(PayloadError) as caught:
        load(payload, policy)
    return caught.value.code


def sealed(*functions, constants=(), records=(), steps=(), kind=wire.FUNCTION):
    entries = [f if type(f) is bytes else values.pack(f) for f in functions]
    return wire.Envelope(kind, msgpack.packb([constants, records, entries, steps])).seal()


def of_body(body, **tables):
    return sealed(["", 1, ["x"], body], **tables)


@pytest.mark.parametrize(
    "ordinary",
    [
        lambda x: x + 1,
        lambda r: r["qty"] > LIMIT,
        lambda line: [(w, 1) for w in line.split()],
        lambda word, counts: (word, sum(counts)),
        lambda r: r["price"] * r["qty"] * (0.9 if r["country"] in ("US", "CA") else 1.0),
    ],
)
def test_an_ordinary_lambda_takes_a_quarter_of_its_pickle(ordinary):
    assert 4 * len(exprser.serialize(ordinary)) <= len(cloudpickle.dumps(ordinary))


def test_variables_are_renumbered_and_unused_ones_dropped():
    def identity(slot, *names):
        return function(t.Comprehension("list", (t.Loop(V(0), V(slot), ()),), V(slot)), *names)

    assert wire.encode(identity(2, "x", "unused", "y")) == wire.encode(identity(1, "x", "y"))


def test_equal_constants_and_helpers_travel_and_are_decoded_once():
    def user(name):
        helper = function(t.Index(t.Captured("T", {"needle": 1}), V(0)), name="look")
        return function(row(t.Apply(helper, (V(0),)), t.Captured(name, {"needle": 1})))

    payload = wire.encode((t.Step("a", (), (user("A"),), {}), t.Step("b", (0,), (user("B"),), {})))
    assert payload.count(b"needle") == payload.count(b"look") == 1
    first, second = (step.functions[0].body.items for step in load(payload))
    assert first[0].function is second[0].function
    assert first[1].value is second[1].value


def test_values_that_are_equal_but_not_the_same_stay_apart():
    items = [1, True, 1.0, 0.0, -0.0]
    for node in (C, lambda value: t.Captured("v", value)):
        loaded = load(wire.encode(function(row(*map(node, items)))))
        assert repr([item.value for item in loaded.body.items]) == repr(items)


def test_a_prepared_function_gives_what_encoding_afresh_would():
    def build(a, b):
        helpers = [function(t.Captured("v", value)) for value in (a, b)]
        return function(row(*[t.Apply(helper, (V(0),)) for helper in helpers]))

    prepared = wire.PreparedFunction(build(1, 2))
    for pair in [(3, 4), (5, 5), ([1], {2}), (1, True), (0, 0)]:
        assert prepared.payload(pair) == wire.encode(build(*pair))
    with pytest.raises(exprser.CaptureError, match="`v`"):
        prepared.payload([1, object()])


@pytest.mark.parametrize("name", ["increment", "job"])
def test_every_truncation_and_every_changed_bit_is_refused(name):
    payload = PAYLOADS[name]
    for at in range(len(payload)):
        refusal(payload[:at])
        for bit in range(8):
            refusal(payload[:at] + bytes([payload[at] ^ 1 << bit]) + payload[at + 1 :])
    refusal(payload + b"\0")


def test_each_fault_of_the_envelope_has_its_code():
    payload = PAYLOADS["increment"]
    assert refusal(cloudpickle.dumps(len)) == refusal("text") == refusal(b"") == "not-a-payload"
    assert refusal(payload[:5] + b"\3" + payload[6:]) == "unsupported-version"
    assert refusal(payload[:-1]) == refusal(wire.Envelope(2, b"").seal()) == "damaged-payload"
    assert refusal(wire.Envelope(0, b"", (wire.Signature(b"k", b"s"),)).seal()) == "damaged-payload"
    assert refusal(payload, Policy(max_payload_bytes=len(payload) - 1)) == "payload-too-large"
    assert load(memoryview(payload), Policy(max_payload_bytes=len(payload))) == load(payload)


ONE, TWO = values.encode(1), values.encode(2)
PLAIN = ["", 1, ["x"], 0]


@pytest.mark.parametrize(
    "payload",
    [
        sealed(b"\x94\xa0\xcc\x01\x91\xa1x\x00"),
        sealed(b"\x94\xa0\x01\x91\xa1x\xca\x3f\x80\x00\x00"),
        sealed(["", 1, ["x", "unused"], 0]),
        sealed(["", 1, ["x", "a", "b"], [4, "+", [29, 0, [2]], [29, 0, [1]]]]),
        sealed(PLAIN, PLAIN),
        sealed(PLAIN, steps=[["map", [], [], b"\x80"]]),
        sealed(PLAIN, records=[["namedtuple", "P", []]]),
        of_body(0, constants=[ONE]),
        of_body([4, "+", [2, "a", 1], [2, "b", 0]], constants=[ONE, TWO]),
        of_body([2, "a", -1], constants=[ONE]),
        of_body([1, ONE]),
        of_body([0, "text"]),
        of_body([3, "-", 0, "extra"]),
    ],
)
def test_another_spelling_of_a_tree_is_refused(payload):
    assert refusal(payload) == "not-canonical"


def test_a_helper_cannot_call_itself_or_a_later_one():
    assert refusal(of_body([24, 0, [0], []])) == "malformed-payload"
    assert refusal(of_body([24, -1, [0], []])) == "malformed-payload"


@pytest.mark.parametrize("depth", [101, 900, 100_000])
def test_deep_nesting_is_refused(depth):
    assert (
        refusal(sealed(b"\x94\xa0\x01\x91\xa1x" + b"\x93\x03\xa1-" * depth + b"\0")) == "too-deep"
    )


def test_reading_stops_before_a_huge_tree_is_built():
    nodes = [12, "list", [[12, "list", [[]] * 1000]] * 3000]
    assert refusal(of_body(nodes)) == "too-many-nodes"
    headers = b"\xdd\x00\x10\x00\x00" * 1000 + bytes(1 << 20)
    assert refusal(of_body([2, "a", 0], constants=[headers])) == "bad-value"


def loads_or_is_refused(payload):
    """Whatever is accepted is canonical and compiles."""
    with contextlib.suppress(PayloadError):
        root = load(payload, POLICY)
        assert wire.encode(root) == payload
        if isinstance(root, t.Function):
            assert callable(exprser.deserialize(payload, policy=POLICY))


@settings(max_examples=1500)
@given(st.sampled_from(sorted(PAYLOADS)), st.randoms(use_true_random=False))
def test_changed_bytes_under_a_repaired_checksum_give_only_payload_errors(name, random):
    envelope = wire.unseal(PAYLOADS[name])
    changed = bytearray(envelope.body)
    for _ in range(random.choice([1, 1, 2, 4])):
        at = random.randrange(len(changed))
        changed[at : at + random.choice([0, 1, 1, 1])] = random.randbytes(
            random.choice([0, 1, 1, 1])
        )
    loads_or_is_refused(envelope._replace(body=bytes(changed)).seal())


def positions(item):
    for at, part in enumerate(item):
        yield item, at
        if type(part) is list:
            yield from positions(part)


ATOMS = [None, True, 0, 1, 5, -1, 1.5, "", "__class__", "eval", "is", "pop", "dict", b"", []]


@settings(max_examples=1500)
@given(st.sampled_from(["expressions", "statements"]), st.randoms(use_true_random=False))
def test_a_rearranged_tree_is_refused_or_compiles(name, random):
    constants, records, entries, _ = msgpack.unpackb(wire.unseal(PAYLOADS[name]).body)
    functions = [msgpack.unpackb(entry) for entry in entries]
    for _ in range(random.choice([1, 1, 2])):
        places = [*positions(functions)]
        (parent, at), (donor, donor_at) = random.choices(places, k=2)
        graft = msgpack.unpackb(msgpack.packb(donor[donor_at]))
        new = random.choice([graft, graft, random.choice(ATOMS), random.randrange(41)])
        parent[at : at + random.choice([0, 1, 1, 1])] = random.choice([[new]] * 5 + [[]])
    loads_or_is_refused(sealed(*functions, constants=constants, records=records))
