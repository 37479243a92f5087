"""Timing, comparing results, and printing tables."""

import gc
import math
import time

import msgspec


def fingerprint(records):
    """The same for the same records in any order, whether pairs are tuples or lists."""
    count = total = 0
    for record in records:
        count, total = count + 1, total + hash(msgspec.json.encode(record))
    return count, total


def timed(run, read=lambda result: result, repeat=1):
    """The best wall-clock time of `run`, and the fingerprint of its results."""
    best = math.inf
    for _ in range(repeat):
        result = None
        gc.collect()
        start = time.perf_counter()
        result = run()
        best = min(best, time.perf_counter() - start)
    return best, fingerprint(read(result))


def agreed(name, timings):
    """The times alone, once every side is seen to have given the same results."""
    prints = {side: timing[1] for side, timing in timings.items() if timing}
    if len(set(prints.values())) > 1:
        raise SystemExit(f"{name}: the results differ: {prints}")
    return {side: timing and timing[0] for side, timing in timings.items()}


def mean(ratios):
    ratios = list(ratios)
    return math.prod(ratios) ** (1 / len(ratios))


def heading(title, *columns):
    print(f"\n### {title}\n\n| {' | '.join(columns)} |\n|{'---|' * len(columns)}", flush=True)


def row(*cells):
    shown = ("-" if c is None else f"{c:.2f}" if isinstance(c, float) else str(c) for c in cells)
    print(f"| {' | '.join(shown)} |", flush=True)
