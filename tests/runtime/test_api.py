import io
import itertools
import json
import operator
import pickle
import re
import subprocess
import sys
from collections import Counter, namedtuple

import pytest

import exprser
from exprser import CaptureError, ExprserError, PayloadError, Policy, wire
from exprser_runtime import Files, Job, map_reduce
from plain_jobs import cramped
from shipping import code_of

LINES = ["first line", "second line", "third line"]
COUNTS = [("first", 1), ("line", 3), ("second", 1), ("third", 1)]
WORDS = Job.lines().flat_map(str.split).map(lambda w: (w, 1)).reduce_by_key(operator.add)
Point = namedtuple("Point", "x y")


def test_map_reduce_counts_words():
    pairs = map_reduce(lambda s: [(w, 1) for w in s.split()], lambda w, ns: (w, sum(ns)), LINES)
    assert pairs == COUNTS


def test_map_reduce_sorts_by_the_keys_that_the_reducer_gives():
    assert map_reduce(lambda x: (x, x), lambda k, vs: (-k, len(vs)), [1, 2, 2]) == [
        (-2, 2),
        (-1, 1),
    ]


def test_a_job_survives_its_payload_and_pickle():
    assert Job.deserialize(WORDS.serialize()).collect(LINES) == COUNTS
    assert pickle.loads(pickle.dumps(WORDS)).serialize() == WORDS.serialize()
    assert Job.deserialize(WORDS.serialize()).keys().take(1).collect(LINES) == ["first"]


def test_a_step_used_twice_is_encoded_once_and_its_input_is_read_once():
    shared = Job.records().key_by(lambda x: x % 2)
    job = shared.join(shared).union(Job.records().count())
    assert [step.op for step in job.steps()] == ["records", "key_by", "join", "count", "union"]
    assert job.collect(iter([1, 2])) == [(0, (2, 2)), (1, (1, 1)), 2]


def test_repr_shows_the_steps():
    assert repr(WORDS) == "<Job lines('input') -> flat_map -> map -> reduce_by_key>"


def test_mistakes_fail_where_the_step_is_added():
    lines = Job.lines()
    for mistake in lambda: lines.map(lambda a, b: a), lambda: lines.map(lambda p: open(p)):  # noqa: SIM115
        with pytest.raises(CaptureError):
            mistake()
    assert code_of(lines.take, -1) == "bad-step"
    assert code_of(lines.sample, 1.5) == "bad-step"
    assert code_of(lines.map, None) == "bad-step"
    assert code_of(lines.join, [1]) == "bad-step"
    assert code_of(lines.json_report().count) == "bad-step"
    assert code_of(Job.outputs, **{"../up": lines}) == "bad-step"
    assert code_of(lines.union, Job.csv()) == "duplicate-input"


@pytest.mark.parametrize(
    "change",
    [
        {"op": "system"},
        {"op": "join"},
        {"op": "reducer"},
        {"functions": (None,)},
        {"options": {"path": "x"}},
        {"op": "take", "functions": (), "options": {"n": "5"}},
        {"op": "lines", "inputs": (), "functions": (), "options": {"name": "other"}},
    ],
    ids=str,
)
def test_a_payload_with_a_wrong_step_is_refused(change):
    source, step = Job.lines().map(len).steps()
    with pytest.raises(PayloadError):
        Job.deserialize(wire.encode((source, step._replace(**change))))


def test_a_function_is_not_a_job():
    assert code_of(Job.deserialize, exprser.serialize(len)) == "not-a-job"


def test_a_run_is_held_to_its_policy():
    assert (
        WORDS.collect(LINES, policy=Policy(digests=[exprser.digest(WORDS.serialize())])) == COUNTS
    )
    with pytest.raises(PayloadError):
        WORDS.collect(LINES, policy=Policy(digests=[]))


def test_wrong_sources_and_settings_are_explained():
    joined = Job.records("a").join(Job.records("b"))
    assert code_of(joined.collect, [1]) == code_of(joined.collect, {"a": []}) == "wrong-inputs"
    assert code_of(WORDS.collect, 5) == "wrong-inputs"
    assert code_of(WORDS.run, LINES, 5) == "bad-sink"
    for bad in {"workers": 0}, {"memory": "lots"}, {"on_error": "x"}, {"engine": "x"}, {"cores": 1}:
        assert code_of(WORDS.collect, LINES, **bad) == "bad-setting"


def test_any_source_runs_into_any_sink(tmp_path):
    path = tmp_path / "in.txt"
    path.write_text(text := "\n".join(LINES))
    for source in path, str(path), Files(path), io.StringIO(text), io.BytesIO(text.encode()):
        assert WORDS.collect(source) == COUNTS
    table = "first\t1\nline\t3\nsecond\t1\nthird\t1\n"
    listed, called, stream, binary = [], [], io.StringIO(), io.BytesIO()
    for sink in listed, called.append, stream, binary, tmp_path / "out":
        summary = WORDS.run(LINES, sink)
        assert (summary.records_in, summary.records_out) == (3, 4)
    assert listed == called == COUNTS
    assert stream.getvalue() == binary.getvalue().decode() == table
    assert (tmp_path / "out" / "part-00000.tsv").read_text() == table


def test_named_outputs_collect_to_a_dict_and_write_a_folder_each(tmp_path):
    job = Job.outputs(words=WORDS, lines=Job.lines().count())
    assert job.collect(LINES) == {"words": COUNTS, "lines": [3]}
    assert ("lines", 3) in job.stream(LINES)
    assert job.run(LINES, tmp_path).outputs == {"words": 4, "lines": 1}
    assert (tmp_path / "lines" / "part-00000.tsv").read_text() == "3\n"
    assert code_of(job.run, LINES, io.StringIO()) == "bad-sink"


def test_sorted_output_stays_sorted_across_files(tmp_path):
    Job.records().sort_by(lambda x: -x).run(range(100), tmp_path, reducers=4)
    parts = [part.read_text().split() for part in sorted(tmp_path.glob("part-*"))]
    assert [len(part) for part in parts] == [25] * 4
    assert [int(n) for part in parts for n in part] == list(range(99, -1, -1))


def test_stream_and_take_read_no_more_than_they_need():
    numbers = itertools.count()
    doubled = Job.records().map(lambda x: 2 * x)
    assert list(itertools.islice(doubled.stream(numbers), 3)) == [0, 2, 4]
    assert next(numbers) == 3
    assert doubled.take(2).collect(itertools.count()) == [0, 2]


def test_whole_job_steps_on_no_records():
    assert Job.records().count().collect([]) == [0]
    assert Job.records().aggregate([], operator.add, operator.add).collect([]) == [[]]
    assert code_of(Job.records().reduce(operator.add).collect, []) == "empty-reduce"


def test_folds_change_neither_their_input_nor_each_others_zero():
    first, second = [1], [2]
    assert Job.records().reduce(operator.add).collect([first, second, first]) == [[1, 2, 1]]
    assert (first, second) == ([1], [2])
    job = Job.records().aggregate_by_key([[]], lambda acc, v: acc, lambda a, b: a)
    (_, a), (_, b) = job.collect([("a", 1), ("b", 2)])
    assert a == b == [[]] and a[0] is not b[0]


def test_changing_a_result_does_not_change_the_job():
    table = {"a": [1]}
    job = Job.records().map(lambda key: table[key])
    job.collect(["a"])[0].append(2)
    assert job.collect(["a"]) == [[1]]


def test_records_that_hold_iterators_are_neither_shared_nor_shuffled():
    lazy = Job.records().map(lambda x: (x, (i for i in range(x))))
    assert lazy.map_values(list).collect([2]) == [(2, [0, 1])]
    assert code_of(lazy.union(lazy).collect, [2]) == "lazy-record"
    assert code_of(lazy.group_by_key().collect, [2]) == "lazy-record"


@pytest.mark.parametrize(
    "function",
    [
        lambda s: {"w": map(int, s)},
        lambda s: Point(1, [reversed(s)]),
        lambda s: {"w": (c for c in s) if s else []},
        lambda s: [{"w": iter(c)} for c in s],
        lambda s: dict(w=re.compile("1").finditer(s)),
    ],
)
def test_an_iterator_inside_a_record_is_never_read_twice(function):
    lazy, other = Job.lines().map(function), Job.lines().map(lambda s: (0, s))
    both = Job.outputs(a=lazy.map(str), b=lazy.map(str))
    assert code_of(lambda: both.collect(["12"], on_error="skip")) == "lazy-record"
    assert code_of(lazy.key_by(lambda r: 0).join(other).collect, ["12"]) == "lazy-record"


def test_an_iterator_in_the_input_is_never_read_twice():
    both = Job.records().union(Job.records()).map(lambda r: list(r["w"]))
    assert code_of(both.collect, [{"w": iter("ab")}]) == "lazy-record"


def test_a_record_that_has_used_up_its_iterators_can_be_shared():
    kept = Job.lines().map(lambda s: {"w": next(map(int, s)), "n": sum(map(int, s))})
    assert kept.union(kept).collect(["12"]) == [{"w": 1, "n": 3}] * 2


def test_small_runs_give_back_the_callers_own_objects():
    assert type(Job.records().sort_by(lambda p: p.y).collect([Point(1, 2)])[0]) is Point


def test_a_sample_depends_on_its_seed_and_not_on_record_values():
    records = list(range(4000))
    sample = Job.records().sample(0.25, seed=1).collect(records)
    assert sample == Job.records().sample(False, 0.25, 1).collect(records)
    assert sample != Job.records().sample(0.25, seed=-1).collect(records)
    assert 900 < len(sample) < 1100
    assert len(Job.records().sample(0.25, seed=1).collect([0] * 4000)) == len(sample)
    copies = Counter(Job.records().sample(True, 2).collect(records))
    assert 7600 < copies.total() < 8400 and max(copies.values()) > 4


def test_the_summary_counts_a_joins_matches():
    job = Job.records("a").left_join(Job.records("b"))
    inputs = {"a": [(1, "x"), (1, "y"), (2, "z")], "b": [(1.0, "p"), (3, "q"), (4, "r")]}
    assert job.run(inputs, []).joins == (("step 3 (left_join)", 2, 1, 1, 2),)


def test_a_join_whose_sides_share_no_key_type_is_an_error():
    with pytest.raises(ExprserError, match=r"left has '17' \(str\), and the right has 17 \(number"):
        Job.records("a").join(Job.records("b")).collect({"a": [("17", 1)], "b": [(17, 2)]})


class TestJsonReport:
    def report(self, job, records):
        job.run(records, out := io.StringIO())
        return out.getvalue()

    def test_file_names_tell_map_only_jobs_apart(self, tmp_path):
        WORDS.json_report().run(LINES, tmp_path / "r")
        Job.records().json_report(file="f", ext=".js").run([], tmp_path / "m")
        assert json.loads((tmp_path / "r/json_output-r-00000.json").read_text()) == dict(COUNTS)
        assert (tmp_path / "m/f-m-00000.js").read_text() == "{}\n"

    def test_members_keep_their_order_unless_sorted(self):
        pairs = [(n * 7 % 30, n) for n in range(30)]
        with cramped():
            kept = json.loads(self.report(Job.records().json_report(), pairs))
            ordered = json.loads(self.report(Job.records().json_report(sort_keys=True), pairs))
        assert list(kept.items()) == [(str(key), n) for key, n in pairs]
        assert list(ordered.items()) == sorted(kept.items())

    def test_clashes_are_merged_from_left_to_right_after_conversion(self):
        job = Job.records().json_report(str.lower, lambda v: v * 2, lambda a, b: [a, b])
        assert (
            self.report(job, [("A", 1), ("b", 2), ("a", 3), ("A", 4)]) == '{"a":[[2,6],8],"b":4}\n'
        )

    def test_a_clash_without_merge_is_an_error_even_when_skipping(self, tmp_path):
        with pytest.raises(ExprserError, match="'1'") as caught:
            Job.records().json_report().run([(1, 0), ("1", 0)], tmp_path / "out", on_error="skip")
        assert caught.value.code == "report-key-clash"
        assert list(tmp_path.iterdir()) == []

    def test_a_converted_key_is_in_only_one_file(self, tmp_path):
        job = Job.records().json_report(lambda k: k % 9, merge=operator.add)
        job.run([(n, 1) for n in range(90)], tmp_path, reducers=3)
        parts = [json.loads(path.read_text()) for path in sorted(tmp_path.glob("*.json"))]
        assert parts == [{str(n): 10 for n in range(start, start + 3)} for start in (0, 3, 6)]


def test_a_list_of_paths_is_read_as_files_and_a_list_of_strings_as_lines(tmp_path):
    paths = [tmp_path / "b", tmp_path / "a"]
    for path in paths:
        path.write_text(path.name)
    assert Job.lines().collect(paths) == ["b", "a"]
    assert Job.lines().collect([str(paths[0]), "text"]) == [str(paths[0]), "text"]


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("reduceByKey", "; use reduce_by_key"),
        ("leftOuterJoin", "; use left_join(other)"),
        ("x", ""),
    ],
)
def test_a_pyspark_method_is_answered_with_what_to_write(name, advice):
    with pytest.raises(AttributeError) as caught:
        getattr(WORDS, name)
    assert str(caught.value) == f"a Job has no {name!r}{advice}"


@pytest.mark.parametrize(
    "setting",
    [{"policy": "p.toml"}, {"rejects": []}, {"progress": True}, {"overwrite": "no"}],
    ids=str,
)
def test_a_setting_of_the_wrong_type_is_refused(setting):
    assert code_of(WORDS.collect, LINES, **setting) == "bad-setting"


def test_a_value_that_cannot_be_written_is_shown_in_its_record():
    with pytest.raises(ExprserError) as caught:
        Job.records().run([("a", 1.0), ("b", float("nan"))], io.StringIO(), format="jsonl")
    assert (caught.value.code, caught.value.span.text) == ("unwritable-value", "('b', nan)")


@pytest.mark.parametrize(
    "job",
    [
        Job.records().reducer(lambda key, values: (key, 1 / (len(values) - 2))),
        Job.records().group_by_key().map_values(lambda values: 1 / (len(values) - 2)),
        Job.records().json_report(),
    ],
    ids=["reducer", "group", "report"],
)
def test_an_error_names_the_key_and_not_what_the_planner_made_of_its_values(job):
    with pytest.raises(ExprserError, match="failed on the values of the key 'b': ") as caught:
        job.collect([("a", 7), ("b", 7), ("b", 7)])
    assert caught.value.span.text == "the values of the key 'b'"


@pytest.mark.parametrize("skip", ["input()", "sys.stdin.buffer.readline()"])
def test_standard_input_is_read_on_from_where_the_script_left_it(skip):
    script = f"import sys, exprser_runtime as r; {skip}; print(r.Job.lines().collect(sys.stdin))"
    printed = subprocess.check_output([sys.executable, "-c", script], input=b"title\na\n")
    assert printed.strip() == b"['a']"


@pytest.mark.parametrize("reader", [Job.lines, Job.csv, Job.jsonl, Job.parquet])
def test_a_list_of_file_names_is_not_taken_for_lines(tmp_path, reader):
    (tmp_path / "a.txt").write_text("one\ntwo\n")
    names = [str(tmp_path / "a.txt")]
    with pytest.raises(ExprserError, match=r"these name files(.|\n)*Files\(paths\)"):
        reader().count().collect(names)
    assert Job.lines().collect(Files(names)) == ["one", "two"]
    assert Job.records().collect(names) == names


def test_a_field_that_is_read_as_an_attribute_is_told_to_use_brackets():
    with pytest.raises(ExprserError, match=r'hint: a row is a dict, so read its field as row\["'):
        Job.csv().map(lambda row: row.id).collect(["id", "1"])
