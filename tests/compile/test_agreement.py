"""Generated lambdas and helpers give CPython's value, type or exception type."""

import warnings

from hypothesis import assume, given, settings
from hypothesis import strategies as st

import exprser
from expressions import arguments, define, evaluate, helper_text, lambda_text
from exprser_runtime import Job
from shipping import effects

seeds = st.randoms(use_true_random=False)


def load(payload):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        return exprser.deserialize(payload)


@settings(max_examples=400)
@given(seeds, st.integers(1, 4))
def test_a_lambda_agrees_with_cpython(random, depth):
    text = lambda_text(random, depth)
    original, shipped = evaluate(text), load(exprser.serialize(text))
    for args in [arguments(random) for _ in range(4)]:
        assert effects(shipped, args) == effects(original, args), (text, args)


@settings(max_examples=150)
@given(seeds)
def test_a_helper_agrees_with_cpython(random):
    text = helper_text(random)
    original = define(text)
    shipped = load(exprser.serialize(original))
    for args in [arguments(random) for _ in range(4)]:
        found, afterwards = effects(shipped, args)
        assert afterwards == effects(lambda *_: None, args)[1], (text, args)
        # A loop can double a string on each trip.
        if found is not exprser.LimitError:
            assert found == effects(original, args)[0], (text, args)


@settings(max_examples=120)
@given(seeds, st.booleans())
def test_a_fused_function_agrees_record_after_record(random, is_helper):
    text = helper_text(random, 1) if is_helper else lambda_text(random)
    assume("yield" not in text)
    original = define(text if is_helper else f"generated = {text}")
    records = [arguments(random) for _ in range(4)]
    job = Job.records().map(lambda r: original(r[0], r[1], r[2], r[3], r[4], r[5], r[6]))
    expected = [effects(original, args)[0] for args in records]
    kept = [args for args, result in zip(records, expected) if not isinstance(result, type)]
    results = job.collect(kept)
    assert [effects(lambda: result, ())[0] for result in results] == [
        result for result in expected if not isinstance(result, type)
    ], text
