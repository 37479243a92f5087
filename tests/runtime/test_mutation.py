"""Steps and folds that change what they are given."""

import collections
import copy
import functools
import heapq

import pytest

import exprser
from exprser import tree, wire
from exprser.compile import changes
from exprser.library import copies
from exprser_runtime import Job


@exprser.helper
def tally(counts, word):
    counts[word] = counts.get(word, 0) + 1
    return counts


@exprser.helper
def add_counts(counts, more):
    for word, count in more.items():
        counts[word] = counts.get(word, 0) + count
    return counts


@exprser.helper
def extend(a, b):
    a.extend(b)
    return a


@exprser.helper
def priced(row):
    row["total"] = row["qty"] * 2
    row["tags"].append("priced")
    del row["tmp"]
    return row


def test_no_other_reader_sees_a_steps_change():
    rows = [{"qty": n, "tmp": 0, "tags": []} for n in range(3)]
    before, source = copy.deepcopy(rows), Job.records()
    results = Job.outputs(priced=source.map(priced), plain=source).collect(rows)
    assert results == {"priced": [*map(priced, copy.deepcopy(before))], "plain": before}
    assert rows == before


def test_a_field_that_a_step_sets_need_not_be_in_the_file(tmp_path):
    @exprser.helper
    def doubled(row):
        row.update(total=int(row["qty"]) * 2)
        return row["total"]

    (tmp_path / "a.csv").write_text("qty\n2\n")
    assert Job.csv().map(doubled).collect(tmp_path / "a.csv") == [4]


@pytest.mark.parametrize("options", [{}, {"workers": 2, "isolate": True}, {"memory": "32M"}])
def test_a_fold_changes_neither_its_records_nor_its_zero(options):
    pairs, zero = [(n % 3, [n]) for n in range(30)], {"start": 0}
    before = copy.deepcopy(pairs)
    joined = Job.records().reduce_by_key(extend).collect(pairs, **options)
    assert joined == [(key, [*range(key, 30, 3)]) for key in range(3)]
    counted = Job.records().map_values(len).aggregate_by_key(zero, tally, add_counts)
    assert counted.collect(pairs, **options) == [(key, {"start": 0, 1: 10}) for key in range(3)]
    assert (pairs, zero) == (before, {"start": 0})


def test_a_record_that_a_fold_keeps_and_changes_later_is_copied():
    @exprser.helper
    def chain(kept, row):
        if kept:
            kept[-1]["next"] = row["n"]
        kept.append(row)
        return kept

    rows = [{"n": 1}, {"n": 2}]
    assert Job.records().aggregate([], chain, extend).collect(rows) == [
        [{"n": 1, "next": 2}, rows[1]]
    ]
    assert rows == [{"n": 1}, {"n": 2}]


@exprser.helper
def everything(state, value):
    state["n"] += 1
    state["list"].append(value)
    state["list"][0] = value
    state["list"] += [value, value]
    state["list"].pop(1)
    state["set"].add(value)
    state["set"] |= {value * 2}
    state["set"].discard(3)
    state["counts"].update([value, "any"])
    state["groups"].setdefault(len(str(value)), []).append(value)
    state["groups"][str(value)] = []
    del state["groups"][str(value)]
    heapq.heappush(state["heap"], len(str(value)))
    state["sum"] += value
    return state


def test_a_skipped_record_leaves_nothing_in_the_accumulator():
    values = [n if n % 7 else "bad" for n in range(300)]
    zero = {"n": 0, "list": [], "set": set(), "counts": collections.Counter(), "groups": {}}
    expected = copy.deepcopy(zero := zero | {"heap": [], "sum": 0})
    for value in values:
        expected = expected if value == "bad" else everything(expected, value)
    job = Job.records().aggregate(zero, everything, lambda a, b: a)
    [found] = job.collect(values, on_error="skip")
    assert found == expected and [*found["groups"]] == [*expected["groups"]]


@pytest.mark.parametrize("add", [tally, lambda counts, word: {**counts, word: 1}])
def test_a_growing_accumulator_is_never_copied_even_to_skip_records(add, monkeypatch):
    saved, undo = [], changes.Journal.undo
    monkeypatch.setattr(
        changes.Journal, "undo", lambda self: (saved.extend(self.saved), undo(self))
    )
    words = [[] if n % 100 == 0 else f"word{n}" for n in range(40_000)]
    job = Job.records().aggregate({}, add, add_counts)
    # Copying the accumulator for each record would be far past this budget.
    policy = exprser.Policy(max_steps=1000, max_output_bytes=1000, input_multiple=64)
    [counts] = job.collect(words, on_error="skip", workers=1, policy=policy)
    assert len(counts) == 39_600 and not saved


def test_a_key_that_a_skipped_record_only_looked_up_is_taken_back():
    @exprser.helper
    def start(_):
        return collections.defaultdict(list)

    @exprser.helper
    def add(groups, text):
        groups[text].append(int(text))
        return groups

    job = Job.records().combine_by_key(start, add, lambda a, b: a)
    job = job.map_values(lambda groups: dict(groups))
    pairs = [("k", text) for text in ("first", "1", "bad", "2")]
    assert job.collect(pairs, on_error="skip") == [("k", {"1": [1], "2": [2]})]


@exprser.helper
def count_remainder(acc, x):
    acc[x % 3] += 1
    return acc


@exprser.helper
def add_tallies(a, b):
    for key in b:
        a[key] += b[key]
    return a


@exprser.helper
def latest(acc, x):
    acc.append(x)
    return acc


@pytest.mark.parametrize(
    ("zero", "add", "merge"),
    [
        (collections.defaultdict(int), count_remainder, add_tallies),
        (collections.deque(maxlen=2), latest, lambda a, b: a + b),
    ],
)
def test_a_defaultdict_or_a_deque_is_a_zero_and_a_stored_record(zero, add, merge, tmp_path):
    job = Job.records().aggregate_by_key(zero, add, merge)
    pairs = [(n % 2, n) for n in range(9)]
    expected = [(k, functools.reduce(add, range(k, 9, 2), zero.copy())) for k in (0, 1)]
    job.run(pairs, tmp_path / "out.records")
    assert repr(Job.records().collect(tmp_path / "out.records")) == repr(expected)
    assert not zero
    shown = repr(zero).partition("(")[0]
    assert f"collections.{shown}(" in exprser.to_source(job.serialize())


def test_a_payload_cannot_hold_a_defaultdict_as_a_constant():
    table = tree.Captured("table", [collections.defaultdict(int)])
    with pytest.raises(exprser.PayloadError, match="defaultdict"):
        exprser.deserialize(wire.encode(tree.Function("", 0, (), table)))


@exprser.helper
def remainders(xs):
    counts = collections.defaultdict(int)
    for x in xs:
        counts[x % 3] += 1
    return counts


def test_a_key_that_one_reader_adds_to_a_defaultdict_is_not_seen_by_another(tmp_path):
    (tmp_path / "in.jsonl").write_text("[1, 4]\n")
    numbers = Job.jsonl().flat_map(lambda xs: xs)
    folded = numbers.aggregate(collections.defaultdict(int), count_remainder, add_tallies)
    for counts in (Job.jsonl().map(remainders), folded):
        job = counts.map(lambda d: d[9]).union(counts.map(lambda d: len(d)))
        assert job.collect(tmp_path / "in.jsonl") == [0, 1]


@pytest.mark.parametrize("merge", [extend, lambda a, b: a + b])
def test_a_reports_merge_owns_its_accumulator(merge, monkeypatch):
    copied = []
    for name in ("deep_copy", "shallow_copy"):
        monkeypatch.setattr(copies, name, lambda value: copied.append(value[:]) or value[:])
    pairs = [(n, [n]) for n in range(50)]
    report = Job.records().json_report(convert_key=lambda _: "all", merge=merge)
    assert report.collect(pairs) == [("all", [*range(50)])]
    assert copied == [[0]] and pairs[0] == (0, [0])
