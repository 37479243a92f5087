import subprocess
import sys

import pytest

import exprser
from exprser import PayloadError, Policy, deserialize, load, wire
from sample_trees import POLICY, SAMPLES


def code(payload, policy=None):
    return deserialize(payload, policy=policy).__code__


def test_what_one_caller_does_to_its_function_reaches_no_other():
    payload = wire.encode(SAMPLES["statements"])
    first, second = deserialize(payload), deserialize(payload)
    first.note = "mine"
    for function in [first, *first.__globals__.values()]:
        if getattr(function, "__globals__", None) is first.__globals__:
            function.__code__ = (lambda *_: "changed").__code__
    first.__globals__.clear()
    for other in (second, deserialize(payload)):
        assert other(["2"]) == [("2", 2)] and not hasattr(other, "note")


def test_a_payload_seen_before_is_not_compiled_again_but_its_policy_still_counts():
    payload = wire.encode(SAMPLES["expressions"])
    assert code(payload, POLICY) is code(bytearray(payload), POLICY)
    for policy in (None, POLICY.replace(max_nodes=5), POLICY.replace(digests=[])):
        with pytest.raises(PayloadError):
            deserialize(payload, policy=policy)


def test_two_callers_never_share_a_constant_that_either_could_change():
    payload = exprser.serialize("lambda k: table[k]", names={"table": {"a": [1]}})
    deserialize(payload)("a").append(2)
    assert deserialize(payload)("a") == [1]


def test_a_table_of_scalars_is_decoded_once():
    payload = exprser.serialize("lambda k: table.get(k)", names={"table": {"a": 1}})
    assert code(payload) is code(payload)


def test_the_cache_is_bounded_by_count_and_by_bytes(monkeypatch):
    first, *others = [exprser.serialize(f"lambda x: x - {n}") for n in range(7001, 7004)]
    for limit, value in [("_MAX_CACHED", 2), ("_MAX_CACHED_BYTES", 2 * len(first))]:
        with monkeypatch.context() as patch:
            patch.setattr(load, limit, value)
            policy = Policy(max_steps=1000 + value)
            kept = code(first, policy)
            assert code(first, policy) is kept
            for payload in others:
                deserialize(payload, policy=policy)
            assert code(first, policy) is not kept


def test_the_callable_takes_exactly_the_function_s_parameters():
    payload = exprser.serialize("lambda a, b: a - b")
    assert deserialize(payload, arity=2)(3, 1) == 2
    with pytest.raises(TypeError):
        deserialize(payload)(1, 2, 3)
    with pytest.raises(PayloadError, match="takes 2 arguments, not 1"):
        deserialize(payload, arity=1)


def test_importing_and_using_the_language_leaves_the_process_as_it_was():
    program = """
import atexit, copyreg, gc, os, pkgutil, signal, sys
import astor, logging, msgpack, re, typing, weakref  # These register things for themselves.

def state():
    hooks = sys.meta_path, sys.path_hooks, gc.callbacks, copyreg.dispatch_table, os.environ
    handlers = [*map(signal.getsignal, (signal.SIGINT, signal.SIGALRM)), sys.excepthook]
    return [*map(list, hooks), handlers, atexit._ncallbacks(), gc.get_threshold(), gc.isenabled()]

before = state()
import exprser
for module in pkgutil.walk_packages(exprser.__path__, "exprser."):
    __import__(module.name)
assert exprser.portable("lambda x: x + 1")(1) == 2
assert state() == before
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_a_job_is_not_a_function():
    with pytest.raises(PayloadError, match="wrong-kind"):
        deserialize(wire.encode(SAMPLES["job"]))
