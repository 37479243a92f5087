"""Timing, comparing results, and printing tables."""

import gc
import math
import time


def _leaves(value):
    if isinstance(value, tuple | list):
        return [leaf for item in value for leaf in _leaves(item)]
    return (
        [leaf for item in value.items() for leaf in _leaves(item)]
        if type(value) is dict
        else [value]
    )


def fingerprint(records):
    """The same for the same records in any order and nesting.

    Engines add floats in different orders, so those count only by their total, to seven digits.
    """
    count = hashes = floats = 0
    for leaves in map(_leaves, records):
        count += 1
        hashes += hash(tuple(leaf for leaf in leaves if type(leaf) is not float))
        floats += sum(leaf for leaf in leaves if type(leaf) is float)
    return count, hashes, f"{floats:.7g}"


def timed(run, read=lambda result: result):
    """The wall-clock time of `run`, and a function that gives the fingerprint of its results."""
    gc.collect()
    start = time.perf_counter()
    result = run()
    return time.perf_counter() - start, lambda: fingerprint(read(result))


def race(name, sides, repeat):
    """Each side's best time, once all are seen to give the same results.

    A side gives what `timed` does, or None. They take turns, so that all meet the same noise.
    """
    best, prints = dict.fromkeys(sides), {}
    for _ in range(repeat):
        for side, run in sides.items():
            if timing := run():
                best[side] = min(timing[0], best[side] or math.inf)
                prints[side] = prints.get(side) or timing[1]()
            del timing  # Its results would be in the next side's way.
    if len(set(prints.values())) > 1:
        raise SystemExit(f"{name}: the results differ: {prints}")
    return best


def mean(ratios):
    ratios = list(ratios)
    return math.prod(ratios) ** (1 / len(ratios))


def heading(title, *columns):
    print(f"\n### {title}\n\n| {' | '.join(columns)} |\n|{'---|' * len(columns)}", flush=True)


def row(*cells):
    shown = ("-" if c is None else f"{c:.2f}" if isinstance(c, float) else str(c) for c in cells)
    print(f"| {' | '.join(shown)} |", flush=True)
