"""A job that iterates over a set gives one answer, whatever the hash seed, workers or back end."""

import os
import subprocess
import sys

import pytest

import exprser
from exprser_runtime import Job

SCRIPT = """
import hashlib
from collections import Counter, OrderedDict, deque, namedtuple
from dataclasses import dataclass
from itertools import chain, combinations, starmap
import exprser
from exprser_runtime import Job
from exprser_runtime.job import settings

settings.LARGE_INPUT = 0
STOP = {"w1", "w2", "w3", "w4", "w5"}

@exprser.helper
def statements(line):
    found = []
    for word in set(line.split()):
        found.append(word)
    found += set(line.split())
    first, *rest = set(line.split())
    words = set(line.split())
    return found, first, rest, words.pop(), len(words)

Pair = namedtuple("Pair", "a b")

@dataclass(frozen=True)
class Box:
    held: set

lines = Job.lines()
sets = lines.map(lambda line: set(line.split()))
jobs = [
    lines.flat_map(lambda line: combinations(set(line.split()), 2)).count_by_value(),
    lines.flat_map(lambda line: set(line.split())),
    lines.map(lambda line: [word for word in STOP if word in line]),
    lines.map(lambda line: [*Counter(line.split()).keys() - STOP]),
    lines.map(lambda line: [x for x in {(w, None, len(w)) for w in line.split()}]),
    lines.map(lambda line: list(map(list, [set(line.split())]))),
    lines.map(statements),
    sets.map(lambda s: [word.upper() for word in s]),
    sets.map(lambda s: (" ".join(s), max(s, key=len), next(iter(s)), dict.fromkeys(s))),
    sets.map(lambda s: (list(s), tuple(s), sorted(s, key=len), list(enumerate(s)))),
    sets.map(lambda s: f"{s} {frozenset(s)!r}" + str(s)),
    sets.map(lambda s: ("%s" % s, "%r %d" % (s, 1), "%(s)s" % {"s": s}, f"{[(1, s)]}")),
    sets.map(lambda s: repr([Pair(s, Box(s)), deque([s]), OrderedDict(a=s), {frozenset(s): 1}])),
    sets.map(lambda s: (str({1: s}.values()), str({frozenset(s)}), [*zip(*[s, STOP])])),
    sets.map(lambda s: ([*chain.from_iterable(x for x in [s])], [*chain(*[s])])),
    sets.map(lambda s: [a + b for a, b in {frozenset(two) for two in combinations(s, 2)}]),
    sets.filter(lambda s: len(s) == 5).map(
        lambda s: [*starmap(lambda a, b, c, d, e: a, [s])]
    ),
    sets.key_by(len).flat_map_values(lambda s: s),
    sets.key_by(len).reduce_by_key(lambda a, b: a | b).map_values(list),
]
for job in jobs:
    options = {"workers": 1, "columnar": False}, {"workers": 1}, {"workers": 2}
    answers = {repr(job.collect("in", **each)) for each in options}
    print(len(answers), hashlib.sha256(answers.pop().encode()).hexdigest())
"""


def test_results_do_not_depend_on_the_hash_seed_or_the_workers(tmp_path):
    lines = (" ".join(f"w{n * k % 13}" for k in range(1, 6)) for n in range(1500))
    (tmp_path / "in").write_text("\n".join(lines))
    (tmp_path / "script.py").write_text(SCRIPT)
    first, second = (
        subprocess.check_output(
            [sys.executable, "script.py"], cwd=tmp_path, env=os.environ | {"PYTHONHASHSEED": seed}
        ).splitlines()
        for seed in "12"
    )
    assert first == second and {line[:2] for line in first} == {b"1 "}


def test_text_comes_sorted_and_numbers_keep_pythons_order():
    job = Job.records().map(lambda items: (list(set(items)), str(set(items))))
    numbers = [10, 3, 8, 1 << 40]
    assert job.collect([["b", "c", "a"], numbers, []]) == [
        (["a", "b", "c"], "{'a', 'b', 'c'}"),
        (list(set(numbers)), str(set(numbers))),
        ([], "set()"),
    ]


def test_a_function_outside_a_job_keeps_pythons_order():
    words = [f"w{n}" for n in range(50)]
    assert exprser.deserialize(exprser.serialize(lambda xs: [*set(xs)]))(words) == [*set(words)]


def test_a_value_that_holds_a_set_prints_as_in_python():
    def shown(s):
        return repr([(s,), {1: s}.items(), {frozenset(s): set()}, {frozenset(s)}])

    sets = [{"a"}, {10, 3, 8}]
    assert Job.records().map(exprser.helper(shown)).collect(sets) == [*map(shown, sets)]


def test_printing_calls_no_method_of_a_callers_own_container():
    class Own(dict):
        values = copy = __copy__ = clear = None

    assert Job.records().map(lambda d: repr([d])).collect([Own(a={"b"})]) == ["[{'a': {'b'}}]"]


def test_a_list_of_unknown_type_takes_a_sets_items_in_sorted_order():
    @exprser.helper
    def words(groups):
        found = []
        for group in groups:
            found += group
        return found

    letters = "abcdefghijklmnop"
    assert Job.records().map(words).collect([[set(letters)]]) == [[*letters]]


def test_a_helper_in_a_job_can_take_a_remainder_in_place():
    @exprser.helper
    def remainder(value):
        value %= 3
        return value

    assert Job.records().map(remainder).collect([4, 5, "n=%d"]) == [1, 2, "n=3"]


@pytest.mark.parametrize(
    "text",
    [
        "lambda s: list(collections.Counter(s))",
        "lambda s: [(c := collections.Counter()).update(s), list(c)][1]",
        "lambda s: [(d := {}).update({(x, 1) for x in s}), list(d)][1]",
        "lambda s: [(d := collections.OrderedDict()).update({(x, 1) for x in s}), list(d)][1]",
        "lambda s: [row[0] for row in csv.reader(s)]",
        "lambda s: [row['x'] for row in csv.DictReader(s, ['x'])]",
    ],
)
def test_a_library_function_reads_a_set_in_sorted_order(text):
    letters = "abcdefghijklmnop"
    assert Job.records().map(text).collect([set(letters)]) == [[*letters]]
