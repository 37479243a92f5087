"""The examples that do their work in helpers, beside the plain loops that they would replace."""

import csv
import json
import runpy
from collections import defaultdict
from itertools import combinations
from math import sqrt
from pathlib import Path

import inputs
from measuring import heading, race, row, timed

FOLDER = Path(__file__).parent.parent / "examples"


def plain_sessions(path, example):
    users = defaultdict(list)
    with open(path, encoding="utf-8") as lines:
        for click in map(json.loads, lines):
            users[click["user"]].append((click["time"], click["page"]))
    return [
        (user, visit) for user, clicks in users.items() for visit in example["sessions"](clicks)
    ]


def plain_similarity(path, example):
    users, sums = defaultdict(list), defaultdict(lambda: [0.0, 0.0, 0.0, 0])
    with open(path, newline="", encoding="utf-8") as file:
        for rating in csv.DictReader(file):
            users[rating["user"]].append((rating["item"], float(rating["rating"])))
    for ratings in users.values():
        for (a, x), (b, y) in combinations(sorted(ratings), 2):
            total = sums[a, b]
            total[0] += x * y
            total[1] += x * x
            total[2] += y * y
            total[3] += 1
    least = example["MIN_USERS"]
    return [(pair, t[0] / sqrt(t[1] * t[2])) for pair, t in sums.items() if t[3] >= least]


def run(size):
    heading(f"Examples, seconds on {size // 10**6} MB", "Example", "exprser", "plain loop")
    for name, data, plain in (
        ("sessions", "clicks", plain_sessions),
        ("item_similarity", "reviews", plain_similarity),
    ):
        example, path = runpy.run_path(FOLDER / f"{name}.py"), inputs.path(data, size)
        sides = {
            "exprser": lambda: timed(lambda: example["job"].collect(path)),
            "plain loop": lambda: timed(lambda: plain(path, example)),
        }
        row(name, *race(name, sides, 1).values())
