import pytest

import exprser
from exprser.analysis.fields import Fields
from exprser.analysis.lineage import read_by
from exprser.capture import capture

COLUMN = "captured"


@exprser.helper
def price(rate, row):
    base = row["base"]
    if row["free"]:
        return 0
    return base * rate * row["qty"]


@exprser.helper
def guarded(row):
    try:
        return row["a"]
    except KeyError:
        return None


@exprser.helper
def rebound(row):
    row = {"b": row["a"]}
    return row["b"]


@pytest.mark.parametrize(
    ("function", "always", "sometimes", "whole"),
    [
        (lambda r: (r["a"], int(r[COLUMN]), r["a"]), "a captured", "", False),
        (lambda r: r["b"] if r["a"] else r["c"], "a", "b c", False),
        (lambda r: r["a"] and r["b"], "a", "b", False),
        (lambda r: r["a"] < r["b"] < r["c"], "a b", "c", False),
        (lambda r: ("a" in r, r.get("b", r["c"])), "c", "a b", False),
        (lambda r: [r["c"] for x in r["a"] if r["b"]], "a", "b c", False),
        (lambda r: sorted(r["a"], key=lambda x: r["b"]), "a", "b", False),
        (lambda r: exprser.attempt(lambda: r["a"], r["b"]), "b", "a", False),
        (lambda r: price(2, r), "base free", "qty", False),
        (guarded, "", "a", False),
        (rebound, "", "a b", False),
        (lambda r: (r["a"], r), "a", "", True),
        (lambda r: r[r["a"]], "a", "", True),
        (lambda r: r.get("a", r), "", "a", True),
        (lambda r: len(r), "", "", True),
        (lambda r: 1, "", "", False),
    ],
)
def test_a_field_is_always_read_only_if_no_path_avoids_it(function, always, sometimes, whole):
    expected = Fields(tuple(always.split()), tuple(sometimes.split()), whole)
    assert read_by(capture(function)) == expected
