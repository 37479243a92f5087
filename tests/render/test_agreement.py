"""A rendering evaluates as its payload does, and as the code that both came from."""

from hypothesis import given, settings
from hypothesis import strategies as st

import exprser
from expressions import arguments, define, helper_text, lambda_text
from expressions import evaluate as in_cpython
from rendering import evaluate
from shipping import effects


def assert_agreement(original, payload, random):
    source = exprser.to_source(payload)
    rendered, loaded = evaluate(source), exprser.deserialize(payload)
    for _ in range(4):
        args = arguments(random)
        shown, shipped = effects(rendered, args), effects(loaded, args)
        assert shown == effects(original, args), source
        # Only the loaded function has guards, such as against changing an argument in place.
        assert shown == shipped or shipped[0] is exprser.ExprserError, source


@settings(max_examples=150)
@given(st.randoms(use_true_random=False))
def test_a_rendered_expression_evaluates_as_its_payload(random):
    text = lambda_text(random)
    assert_agreement(in_cpython(text), exprser.serialize(text), random)


@settings(max_examples=60)
@given(st.randoms(use_true_random=False))
def test_a_rendered_helper_evaluates_as_its_payload(random):
    helper = define(helper_text(random))
    assert_agreement(helper, exprser.serialize(helper), random)
