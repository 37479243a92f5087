"""Fuzzers for the parsers that exprser wrote. `make fuzz` runs them all.

A target takes bytes. Anything but a return or an `ExprserError`, within the limits of time and
memory, is a fault. Each input that showed a fault is kept in `tests/fuzz/cases/TARGET/`, which the
tests replay.
"""

from pathlib import Path

CASES = Path(__file__).parents[2] / "fuzz" / "cases"
MAX_SECONDS = 20
MAX_MEGABYTES = 1024
