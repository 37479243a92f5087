"""The files in golden/ were written by earlier releases. Every release must load them."""

import hashlib
import re
import uuid
import zlib
from pathlib import Path
from typing import get_args

import msgpack
import pytest

import exprser
from exprser import tree, values, wire
from exprser.load import load
from exprser.values.forms import FORMS
from exprser.wire.layout import KINDS
from sample_trees import COPY, EXPRESSIONS, PARAMETERS, POLICY, SAMPLES, STATEMENTS, VALUES

SPECIFICATION = Path(__file__).parents[2] / "docs" / "wire-format.md"


def golden(name):
    return (Path(__file__).parent / "golden" / f"{name}.xpr").read_bytes()


@pytest.mark.parametrize("name", SAMPLES)
def test_a_tree_is_written_as_its_golden_payload(name):
    assert wire.encode(SAMPLES[name]) == golden(name)


@pytest.mark.parametrize("name", SAMPLES)
def test_a_golden_payload_loads_as_its_tree(name):
    loaded = load(golden(name), POLICY)
    assert loaded == SAMPLES[name]
    assert wire.encode(loaded) == golden(name)


def test_golden_payloads_give_their_answers():
    assert exprser.deserialize(golden("increment"))(1) == 2
    assert exprser.deserialize(golden("values"))(0) == VALUES
    assert exprser.deserialize(golden("expressions"), policy=POLICY)([1, 2]) == (
        *("yes", 1.5, [2], {"a": 1, "b": 2}, [2], {0: [1], 1: [2]}, "n=  1", [2, 1], ["aa"]),
        *(2, 1, True, -1),
    )
    why = "invalid literal for int() with base 10: 'x'"
    assert exprser.deserialize(golden("statements"))(["2", "x", "3"]) == [why, ("2", 2), ("3", 5)]


def test_a_golden_payload_of_format_2_gives_its_answer():
    assert wire.encode(PARAMETERS) == golden("parameters") and golden("parameters")[5] == 2
    policy = exprser.Policy(secrets={"pepper": b"Jefe"})
    function = exprser.deserialize(
        golden("parameters"), policy=policy, params={"least": 2, "tags": ["a"]}
    )
    rfc_4231 = "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843"
    assert function("what do ya want for nothing?") == (2, ["a"], rfc_4231)


def test_a_payload_claims_the_oldest_format_that_holds_it():
    for name, version in [("increment", 2), ("parameters", 1)]:
        with pytest.raises(exprser.PayloadError, match="not-canonical"):
            load(wire.unseal(golden(name))._replace(version=version).seal())


def test_a_new_kind_of_value_needs_format_2_but_bytes_that_look_like_its_tag_do_not():
    for item, version in [(b"\xc7\x00\x1f", 1), (uuid.UUID(int=1), 2), (0xC7001F, 1)]:
        payload = exprser.serialize("lambda: items", names={"items": [{item: (1,)}]})
        assert payload[5] == version and exprser.deserialize(payload)() == [{item: (1,)}]


def test_a_signature_made_by_release_0_2_still_holds():
    key = Path(__file__).parent / "golden" / "signer.pub"
    signed = golden("signed")
    assert exprser.deserialize(signed, policy=exprser.Policy(trusted_keys=[key]))(1) == 2
    assert exprser.digest(signed) == hashlib.sha256(golden("increment")).hexdigest()


def test_the_samples_hold_every_kind_of_node_and_value():
    functions = tree.functions(EXPRESSIONS, STATEMENTS, COPY, PARAMETERS)
    assert {type(n) for f in functions for n in tree.walk(f.body)} == set(get_args(tree.Node))
    later = [exprser.deserialize(golden("uuid"))()]
    assert later == [uuid.UUID(int=1)]
    later += values.decode(golden("containers"))
    assert repr(later[1:]) == "[defaultdict(<class 'list'>, {1: [2]}), deque([3], maxlen=4)]"
    assert {form.name for form in FORMS} <= {type(value).__name__ for value in VALUES + later}


def test_a_payload_written_from_the_specification_alone_is_the_same():
    function = msgpack.packb(["", 1, ["x"], [4, "+", 0, [0, 1]]])
    body = msgpack.packb([[], [], [function], []])
    start = msgpack.packb(["xpr", 1, 0, body, [], bytes(4)])[:-4]
    payload = start + zlib.crc32(start).to_bytes(4, "big")
    assert payload == golden("increment") == exprser.serialize(lambda x: x + 1)
    assert exprser.digest(payload) == hashlib.sha256(payload).hexdigest()


def test_the_specification_numbers_every_node_and_tag_as_the_code_does():
    text = SPECIFICATION.read_text(encoding="utf-8")
    for number, (cls, _) in KINDS.items():
        fields = re.search(rf"\| {number} \| {cls.__name__} \| (.*?) \|", text)[1]
        assert re.findall(r"`(\w+)`:", fields) == list(cls._fields)
    for form in FORMS:
        assert re.search(rf"\| [\d, ]*\b{form.tag}\b[\d, ]* \|[^|]*\b{form.name}\b", text), (
            form.name
        )
    assert f"{values.MAX_DEPTH} deep" in text
