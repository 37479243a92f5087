import functools
import math
import re
from decimal import Decimal
from types import SimpleNamespace

import pytest

import exprser
from exprser import wire
from exprser.capture import cache, capture
from shipping import agrees, refusal


def check(function, *inputs):
    """Each time, the payload is the one that a first capture gives."""
    for _ in range(3):
        assert agrees(function, *inputs) == wire.encode(capture(function))


def test_a_function_seen_before_is_not_lowered_again(monkeypatch):
    make = lambda n, table: lambda x: math.floor(x) + n + table[x]
    exprser.serialize(make(1, [1]))
    monkeypatch.setattr("exprser.capture.lower", None)
    agrees(make(2, [5, 6]), 1)


def test_captures_are_read_again():
    function = lambda x: (x, a, b)
    values = 1, True, 1.0, 0.0, -0.0, "a", [1], [True], (1,), Decimal("1.0"), Decimal("1.00"), None
    for a in values:  # noqa: B007
        for b in values[::3]:  # noqa: B007
            check(function, 0)


def test_a_change_inside_a_captured_container_is_seen():
    table = {"a": [1], "b": ([],)}
    function = lambda key: table[key]
    for change in (
        lambda: table["a"].append(2),
        lambda: table["a"].__setitem__(0, 1.0),
        lambda: table["b"][0].append(Decimal(1)),
        lambda: table["b"][0].append(3),
    ):
        check(function, "a", "b")
        change()
    table["token"] = "hunter2"
    assert refusal(function).code == "credential"


def test_a_folded_lookup_follows_its_key_and_its_container():
    config, key = {"a": 1, "b": 2}, "a"
    function = lambda x: (config.get(key, x), key in config)
    for key in ("a", "b", "absent", "a"):  # noqa: B007
        check(function, 0)
    del config["a"]
    check(function, 0)


def test_a_name_that_is_bound_to_another_function_is_seen():
    function = lambda x: step(x)
    rivals = math.floor, math.ceil, lambda x: -x, lambda x: x * 2, functools.partial(max, 9)
    for step in (*rivals, functools.partial(max, 8, 10), {1.5: 0}.get, {1.5: 1}.__contains__):  # noqa: B007
        check(function, 1.5)


def test_values_that_shape_the_tree_are_seen():
    function = lambda s: (re.findall(pattern, s), template.format(s), isinstance(s, kind))
    for pattern, template, kind in (("a", "{}", str), ("b", "{}", str), ("b", "<{}>", int)):  # noqa: B007
        check(function, "ab")


def test_two_names_for_one_object_can_part():
    first = second = SimpleNamespace(n=1)
    function = lambda x: (first.n, second.n)
    check(function, 0)
    second = SimpleNamespace(n=2)
    check(function, 0)


def test_a_method_is_told_from_its_function_and_follows_its_object():
    class Scale:
        def __init__(self, real):
            self.real = real

        def apply(self, x):
            return self.real * x

    assert capture(Scale.apply).arity == 2
    exprser.serialize(Scale.apply)
    check(Scale(2).apply, 1)
    check(Scale(3).apply, 1)


def test_text_reads_its_names_again():
    for n in (1, 2, "a"):
        assert exprser.deserialize(exprser.serialize("lambda: n", names={"n": n}))() == n
    assert refusal("lambda: n").code == "unknown-name"


def test_the_policy_applies_to_a_function_seen_before():
    text, small = "a", exprser.Policy(max_payload_bytes=200)
    function = lambda x: x + x + x + text
    exprser.serialize(function)
    with pytest.raises(exprser.CaptureError):
        exprser.serialize(function, policy=exprser.Policy(max_nodes=2))
    exprser.serialize(function, policy=small)
    text = "a" * 190
    with pytest.raises(exprser.CaptureError):
        exprser.serialize(function, policy=small)


def test_the_cache_is_bounded():
    for n in range(cache.MAX_ENTRIES + 20):
        exprser.serialize(f"lambda: {n}")
    assert len(cache._entries) == cache.MAX_ENTRIES
