"""Every Python writes the same bytes: each one that CI runs must match the recorded digests.

After a deliberate change of the format or the lowering, run this file as a script.
"""

import json
import math
import operator
import re
import sys
from collections import namedtuple
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from functools import partial, reduce
from pathlib import Path

import pytest

import exprser

DIGESTS = Path(__file__).with_name("digests.json")

STOP = {"the", "a", "of", 1, (2, None), frozenset({b"x", 2.5})}
CONFIG = {"limit": 5, "größe": {"\U0001fae8": [1.5, -0.0]}}
VALUES = [10**30, float("nan"), "\ud800", Decimal("1.10"), date(2020, 1, 2), timedelta(1, 2)]
WORD = re.compile(r"\w+", re.IGNORECASE)
Point = namedtuple("Point", "x y", defaults=[0])


@dataclass(frozen=True)
class Scale:
    factor: int

    def apply(self, x: int) -> int:
        """Neither this nor the annotations travel."""
        return x * self.factor


@exprser.helper
def tally(rows, limit):
    counts: dict[str, int] = {}
    first, *rest = rows
    for key, n in rest:
        try:
            counts[key] = counts.get(key, 0) + int(n)
        except (ValueError, TypeError) as error:
            raise KeyError(f"{key}: {error}") from None
        if len(counts) > limit:
            break
    else:
        yield first
    yield from sorted(counts, key=counts.get)


@exprser.helper
def nested(xs):
    low = min(xs)

    def shifted(x):
        return x - low

    return [shifted(x) for x in xs]


FUNCTIONS = {
    "arithmetic": lambda a, b: -a + -1 * 2**-b - (-0.0) // (1 + 2j) % 10**20,
    "logic": lambda a, b: (not a or (b and 0 < a <= b)) if a is None else a in (1, 2) or b in {3},
    "displays": lambda x: ([*x, 1], (*x,), {*x}, {1: 2, **x}, (), x[1:], x[::-1], x[1, 2]),
    "comprehensions": lambda xs: {k: [y for y in v if (z := y)] + [z] for k, (*v, _) in xs},
    "generator": lambda xs: sum(x * y for x in xs for y in {n for n in x}),
    "f-strings": lambda x, w: f"{x}a" "b" f"{x!r:>{w}}{x=}{x:}{{}}{x:{w}.{w}f}{'c'}" f"d" f"",
    "templates": lambda r: "{} {:.2f}".format(r[0], r[1]) + "{a!r}".format(a=r) + "%s %r" % (r, r),
    "captures": lambda x: x in STOP or VALUES[x] or CONFIG["größe"]["\U0001fae8"] or CONFIG.get(x),
    "library": lambda x: (math.sqrt(x) * math.pi, json.dumps(x, indent=1), date.fromisoformat(x)),
    "zones": lambda x: datetime.fromtimestamp(x, tz=UTC).year,
    "patterns": lambda s: (WORD.findall(s), re.match(r"a\d", s, re.I | re.S), re.sub("a", "b", s)),
    "callbacks": lambda xs: reduce(operator.add, map(str.upper, filter(None, xs))),
    "getters": lambda xs: sorted(xs, key=operator.itemgetter(1, 0)),
    "types": lambda x: (isinstance(x, int | None), isinstance(x, (date, Decimal))),
    "records": lambda x: (Point(x).y, Scale(factor=x)),
    "attempt": lambda s: exprser.attempt(lambda: int(s), None),
    "helpers": lambda rows: (tally(rows, CONFIG["limit"]), nested(rows)),
    "method": Scale(3).apply,
    "bare": str.split,
    "partial": partial(round, ndigits=2),
    "text": "lambda r: r['qty'] > 5 and urllib.parse.quote(r['name'])",
}  # fmt: skip


def digest(function):
    return exprser.digest(exprser.serialize(function))


@pytest.mark.parametrize("name", FUNCTIONS)
def test_this_python_writes_the_recorded_bytes(name):
    assert digest(FUNCTIONS[name]) == json.loads(DIGESTS.read_text())[name]


def test_layout_and_spelling_do_not_change_the_bytes():
    from math import sqrt as root

    assert digest(lambda x: root(x) + 0x10) == digest("lambda x: (math.sqrt( x ) # root\n + 16)")


@pytest.mark.skipif(sys.version_info < (3, 15), reason="unpacking in comprehensions is from 3.15")
def test_unpacking_in_a_comprehension_is_an_inner_loop():
    longhand = "lambda xs: [item for x in xs for item in x]"
    assert digest("lambda xs: [*x for x in xs]") == digest(longhand)
    for text in ("lambda xs: {**x for x in xs}", "lambda x: t'{x}'"):
        with pytest.raises(exprser.CaptureError, match="unsupported-syntax"):
            digest(text)


if __name__ == "__main__":
    digests = {name: digest(function) for name, function in FUNCTIONS.items()}
    DIGESTS.write_text(json.dumps(digests, indent=2) + "\n")
