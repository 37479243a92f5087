"""Inferred shapes hold for the values that CPython really gives."""

import copy
import random
from collections.abc import Iterator

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from expressions import arguments, define, helper_text, lambda_text
from exprser.analysis import result_shape
from exprser.capture import capture
from exprser.library.shapes import ANY, INT, STR, Shape
from library_checks import fits, shape_of


def check(text, rng):
    """Asserts that the inferred shape holds, and says whether that shape promised anything."""
    original = define(text)
    function, promised = capture(original), False
    for args in [arguments(rng) for _ in range(3)]:
        shapes = [shape_of(arg) if rng.random() < 0.9 else ANY for arg in args]
        shape = result_shape(function, shapes)
        try:
            result = original(*copy.deepcopy(args))
            result = [*result] if isinstance(result, Iterator) else result
        except Exception:
            continue
        assert fits(result, shape), (text, args, shape)
        promised |= shape != ANY
    return promised


@settings(max_examples=300)
@given(st.randoms(use_true_random=False), st.booleans())
def test_a_result_has_its_inferred_shape(rng, is_helper):
    check(helper_text(rng) if is_helper else f"f = {lambda_text(rng)}", rng)


def test_inference_knows_something_of_most_results():
    rng = random.Random(0)
    assert sum(check(f"f = {lambda_text(rng)}", rng) for _ in range(200)) > 100


@pytest.mark.parametrize(
    ("body", "shape"),
    [
        ("n = 0\nfor _ in s: n += 1\nreturn n", INT),
        ("a = s\nif len(s): a = s.lower()\nreturn a", STR),
        ("a = s\nfor c in s: a = len(c)\nreturn a", ANY),
        ("a = s\ntry:\n a = int(s)\n a = s\nexcept ValueError:\n return a\nreturn s", ANY),
        ("words = s.split()\nreturn words", Shape(list, STR)),
        ("words = s.split()\nalias = words\nalias.append(1)\nreturn words", Shape(list)),
    ],
)
def test_shapes_follow_assignments_and_changes(body, shape):
    helper = define("@exprser.helper\ndef f(s):\n    " + body.replace("\n", "\n    "))
    assert result_shape(capture(helper), [STR]) == shape
