"""The operators' predictions, against what Python then makes."""

from datetime import date
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from exprser.library.formats import format_demand, percent_growth, spec_growth
from exprser.library.operators import BINARY
from exprser.library.shapes import FLOAT, INT, STR, tuple_of

VALUES = st.one_of(
    st.integers(-(10**60), 10**60),
    st.floats(),
    st.text(max_size=30),
    st.sampled_from([Decimal("1e500"), Decimal("-1e-500"), None, [1.5, "é"], date(2024, 9, 25)]),
)
SIZES = st.sampled_from(["", "7", "600"])


def optional(*choices):
    return st.sampled_from(["", *choices])


@given(optional("-", "#0+"), SIZES, optional(".3", ".500"), st.sampled_from("sradfexgc"), VALUES)
def test_a_template_makes_no_more_than_predicted(flags, width, precision, conversion, value):
    hole = f"{flags}{width}{precision}{conversion}"
    for template, values in ((f"%%%{hole}!", (value,)), (f"%(a(b)){hole}" * 2, {"a(b)": value})):
        demand = BINARY["%"](template, values)
        try:
            text = template % values
        except (TypeError, ValueError, OverflowError):
            continue
        assert len(text) <= demand.elements


@given(
    optional("9<", "*^+"), SIZES, optional(","), optional(".3", ".500"), optional(*"sdfe%b"), VALUES
)
def test_a_spec_makes_no_more_than_predicted(align, width, grouping, precision, kind, value):
    spec = align + width + grouping + precision + kind
    demand = format_demand(value, spec)
    try:
        text = format(value, spec)
    except (TypeError, ValueError, OverflowError):
        return
    assert len(text) <= demand.elements


@given(st.integers(-(10**40), 10**40), st.integers(0, 300))
def test_a_big_int_has_about_the_predicted_words(a, b):
    for op, result in (("*", a * a), ("**", a**b), ("<<", a << b)):
        words = BINARY[op](a, a if op == "*" else b).elements
        assert result.bit_length() / 30 == pytest.approx(words, abs=5)


def test_repeating_counts_the_repeated_items_deeply():
    assert BINARY["*"](["x" * 1000], 1000).elements >= 1_000_000
    assert BINARY["*"](10**400, "").elements == BINARY["*"]("ab", -1).elements == 0
    assert BINARY["**"](-1, 10**400).steps == BINARY["<<"](0, 10**400).steps == 0


def test_only_a_modest_literal_has_a_factor():
    assert spec_growth(">10") and spec_growth(",.2f", FLOAT) and percent_growth("%s: %5.1f%%")
    assert percent_growth("%s %03d", tuple_of(STR, INT)) and percent_growth("%d", INT)
    for spec in (">1000", ".1000e", "n", "%Y", ".2f"):
        assert spec_growth(spec) is None
    for template in ("%1000s", "%*s", "%(a)s%(a)s", "%d"):
        assert percent_growth(template) is None
