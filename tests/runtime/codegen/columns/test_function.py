"""Whole functions on columns: each record has CPython's result or is masked."""

import gc
import os
import random
import re
from collections import namedtuple
from datetime import date

import pyarrow as pa
import pytest

import expressions
import exprser
from column_checks import agree, in_columns, on_cpython
from exprser.budget import NO_LIMIT
from exprser.tree import RecordType
from exprser.values.records import record_class
from exprser_runtime.columns import Encoded, Objects, from_python
from shipping import outcome

SEEDS = range(int(os.environ.get("SEEDS", 150)))
Pair = namedtuple("Pair", "key value")


def masked(function, values, how="__call__", policy=None):
    rows = [(value,) for value in values]
    flags = agree(in_columns(function, policy), on_cpython(function), rows, how=how)
    return [value for value, flag in zip(values, flags, strict=True) if flag]


def python_calls(function, values, how="__call__"):
    lowered = in_columns(function)
    assert not any(agree(lowered, on_cpython(function), [(v,) for v in values], how=how))
    return lowered.python_calls


def generated(seed):
    source = random.Random(seed)
    if seed % 4:
        text = expressions.lambda_text(source)
        function = expressions.evaluate(text)
        lowered = in_columns(text)
    else:
        text = expressions.helper_text(source)
        function = expressions.define(text)
        lowered = in_columns(function)
    return text, lowered, function, [expressions.arguments(source) for _ in range(12)]


def test_generated_functions_agree_with_cpython():
    vouched = succeeded = 0
    for seed in SEEDS:
        try:
            text, lowered, function, rows = generated(seed)
        except exprser.CaptureError:
            continue
        how = "each" if "yield" in text else ("__call__", "test")[seed % 7 == 0]
        try:
            flags = agree(lowered, function, rows, (from_python, Objects)[seed % 2], how)
        except Exception as error:
            error.add_note(f"{seed}: {text}")
            raise
        vouched += flags.count(False)
        succeeded += sum(isinstance(outcome(function, *row), str) for row in rows)
    assert vouched > 0.9 * succeeded > 0


@pytest.mark.parametrize(
    ("start", "updates", "end"),
    [
        ("", [], "return n, s, total, text"),
        ("", ["yield <any>"], "yield n, s, total"),
        ("out = []", ["out.append(<any>)", "out.extend([<int>, s])"], "return out"),
        ("table = {}", ["table[s] = <any>", "table[str(<int>)] = n"], "return table"),
        ("table = {'a': 0}", ["table['b'] = <int>", "total += table.get('b', 1)"], "return table"),
    ],
)
def test_generated_statements_agree_with_cpython(monkeypatch, start, updates, end):
    """Most helpers of `helper_text` change containers, and so run in Python as a whole."""
    pure = [line for line in expressions._UPDATES if not re.search("out|seen|table|groups", line)]
    monkeypatch.setattr(expressions, "_UPDATES", pure + updates * 4)
    yields, in_kernels = "yield" in end, 0
    for seed in SEEDS[::5]:
        source = random.Random(seed)
        body = expressions._Writer(source).statements(dict(expressions.VARIABLES), 2, False, yields)
        lines = [f"@exprser.helper\ndef f({expressions.PARAMS}):", "total, text = 0, ''", start]
        text = "\n    ".join([*lines, *body, end]) + "\n"
        function = expressions.define(text)
        try:
            lowered = in_columns(function)
        except exprser.CaptureError:
            continue
        rows = [expressions.arguments(source) for _ in range(8)] * 3
        try:
            agree(lowered, function, rows, how="each" if yields else "__call__")
        except Exception as error:
            error.add_note(text)
            raise
        in_kernels += not any("all of it" in note.reason for note in lowered.notes(yields))
    assert in_kernels > len(SEEDS) / 5 / 2


def test_a_branch_runs_only_on_the_records_that_take_it():
    function = "lambda x: x and 10 // x if x != 'a' else x.upper()"
    assert python_calls(function, [0, 5, "a", 2]) == 0
    assert masked("lambda x: 0 < x < 1 / x", [0, 0.5, 2, None]) == [None]


def test_only_the_records_that_raise_are_masked():
    values = ["1", " 2", "x", "٣", "9" * 30, None, 2.5]
    assert masked("lambda x: int(x) + 1", values) == ["x", None]


@exprser.helper
def classify(row):
    if not row:
        return None
    name, size = row.split(":")
    size = int(size)
    if size > 10:
        label = "large"
        size -= 10
    elif size < 0:
        raise ValueError(name)
    elif size:
        label = "small"
    return Pair(value=size, key=f"{name}/{label}")


def test_a_helper_with_assignments_and_branches():
    assert python_calls(classify, ["", "a:3", "b:30"]) == 0
    assert masked(classify, ["a:0", "a:3", "a:-1", "a", "b:30"]) == ["a:0", "a:-1", "a"]


@exprser.helper
def number(text):
    try:
        return int(text)
    except ValueError:
        return -1


def test_handled_errors_run_in_python_once_for_each_value():
    values = ["1", "-", "2", "-"] * 5
    assert python_calls(number, values) == 2
    assert python_calls("lambda x: attempt(lambda: int(x), None)", values) == 2
    assert masked(number, ["1", None]) == [None]


@exprser.helper
def tagged(line):
    yield "start"
    for word in line.split():
        if word == "skip":
            continue
        yield word
        if len(word) > 1:
            yield from [word[0], len(word)]
    if line:
        return
    yield "empty"


def test_a_generator_yields_in_order():
    assert python_calls(tagged, ["a bc skip d", "", "skip", "xyz"], "each") == 0


@exprser.helper
def scan(rows):
    total, last = 0, None
    for first, *rest in rows:
        if first < 0:
            continue
        if first == 9:
            break
        for item in rest:
            if item == 7:
                return "seven", total
            if item == last:
                break
            total += first * item
        else:
            last = first
    else:
        total += 0.5
    return last, total


def test_a_loop_that_carries_variables_takes_its_trips_in_turn():
    source = random.Random(1)
    numbers = [source.choices([-1, 1, 2, 3, 7, 9], k=source.randint(1, 3)) for _ in range(300)]
    values = [source.sample(numbers, source.randint(0, 5)) for _ in range(200)]
    assert python_calls(scan, values) < 20  # Only for arithmetic on constants.
    assert masked(scan, [[[1, 2]] * 100, []]) == []


@exprser.helper
def long_words(line):
    found = []
    if not line:
        return found
    found.append("")
    for word in line.split():
        if len(word) > 1:
            found.append(word)
    return found


def test_a_list_that_is_only_appended_to_needs_no_python():
    assert python_calls(long_words, ["", "a bc " * 50, "a"]) == 0


@exprser.helper
def doubled_words(line):
    found = []
    for word in line.split():
        found.extend([word, word])
    return found


@exprser.helper
def settings_of(line):
    found = {}
    for part in line.split():
        name, _, value = part.partition("=")
        found[name] = value
    return found


@pytest.mark.parametrize("helper", [doubled_words, settings_of])
def test_a_list_or_dict_that_is_only_filled_needs_no_python(helper):
    assert python_calls(helper, ["a=1 b=2 a=3", "a= b=c=d a", "a=4 b a"]) <= 1  # `3 == 3`


@exprser.helper
def enrich(row):
    row["n"] = int(row["n"])
    if row["n"] > 1:
        row["big"] = True
    return row


@exprser.helper
def aliased(row):
    other = row
    row["n"] = 0
    return other


def test_a_store_into_a_dict_that_nothing_else_holds_needs_no_python():
    assert python_calls(enrich, [{"n": "1"}, {"n": "2"}]) == 0
    assert python_calls(aliased, [{"n": "1"}, {"n": "2"}]) > 0
    assert masked(lambda row: (enrich(row)["n"], row["n"]), [{"n": "1"}]) == []


@pytest.mark.parametrize(
    "function",
    [
        "lambda s: [k for k in ('a,', 'c') if k in s]",
        "lambda s: dict(zip(('x', 'y'), s.split(',')))['y']",
        "lambda s: {k: r[k] for r in [{'a': s, 'b': 1}] for k in ('b', 'a')}",
    ],
)
def test_a_loop_over_constants_gives_kernels_their_constants(function):
    assert python_calls(function, ["a,b", "c,d,e"] * 4) <= 1


def test_comprehensions_nest_and_filter():
    function = "lambda s: [(w, n) for p in s.split(';') if (n := len(p)) > 1 for w in p.split()]"
    assert python_calls(function, ["a b;c;d e", "", "x;y z"], "each") == 0


def test_a_variable_that_a_loop_carries_is_not_guessed():
    assert masked("lambda xs: (t := 0, [t := t + x for x in xs])", [[1, 2]]) == [[1, 2]]


def test_what_has_no_kernel_runs_once_for_each_distinct_value():
    function = "lambda url: urllib.parse.urlparse(url).netloc.upper()"
    lowered = in_columns(function)
    rows = [("http://a/1",), ("http://b/",)] * 50
    agree(lowered, on_cpython(function), rows)
    assert lowered.python_calls == 2
    assert [note.reason for note in lowered.notes()] == ["urllib.parse.urlparse() has no kernel"]


def test_equal_values_of_different_types_are_not_confused():
    assert masked("lambda x: repr(x)", [1, 1.0, True, 0.0, -0.0, 1, (1,), (1.0,)]) == []


@pytest.mark.parametrize(
    "function",
    [
        "lambda x: set(x)",
        "lambda x: x.splitlines()",
        "lambda x: {'a': [1]}[x]",
        "lambda x: {}.get(x, [])",
    ],
)
def test_records_do_not_share_a_result_that_can_change(function):
    lowered = in_columns(function)
    first, second = lowered(from_python(["a", "a"]))[0].to_python()
    (third,) = lowered(from_python(["a"]))[0].to_python()
    more = lowered(Encoded(pa.array([0, 0]), from_python(["a"])))[0].to_python()
    assert first == second == third == more[0]
    assert len({*map(id, (first, second, third, *more))}) == 5


def test_a_pyspark_row_is_searched_by_its_names():
    row = record_class(RecordType("row", "Row", ("name", "age")))
    assert masked(lambda x: x in row(name=x, age="3"), ["name", "Ann", "3"]) == []


def test_a_nan_keeps_its_identity():
    assert masked("lambda x: (x in [x], (x,) == (x,), len({x, x}))", [1.0, float("nan")])


def test_a_later_step_reuses_what_an_earlier_one_computed():
    lines = from_python(["a,b", "c,d", "e"])
    keep, _ = in_columns("lambda s: len(s.split(',')) > 1").test(lines)
    fields, _ = in_columns("lambda s: s.split(',')")(lines.filter(keep))
    assert fields.to_python() == [["a", "b"], ["c", "d"]]
    assert fields.items.to_python() == ["a", "b", "c", "d", "e"]


def test_a_function_that_changes_its_argument_runs_whole():
    assert masked("lambda r: (r.pop('a'), r)", [{"a": 1, "b": 2}, {"b": 1}]) == [{"b": 1}]


def test_a_pattern_that_re2_lacks_is_explained():
    lowered = in_columns(r"lambda s: re.findall(r'(?<=a)b', s)")
    assert "look-around" in lowered.notes()[0].reason


AMPLIFIERS = [
    "lambda n: len('a' * n)",
    "lambda n: sum(i for i in range(n))",
    "lambda n: len([0 for i in range(n) for j in range(n)])",
    "lambda n: len('ab'.ljust(n).replace(' ', 'xxxxxxxx').upper())",
    "lambda n: [s.count(c) for s in ['ab' * n] for c in s][:1]",
    "lambda n: [len(set(s)) for s in [list(range(n))] for c in s][:1]",
    "lambda n: attempt(lambda: len(list(range(n))), -1)",
    "lambda n: (2 ** n).bit_length()",
]


@pytest.mark.parametrize("text", AMPLIFIERS)
@pytest.mark.parametrize("steps", [100, 20_000])
def test_a_record_that_the_budget_would_stop_is_masked(text, steps):
    policy = exprser.Policy(max_steps=steps, max_output_bytes=8 * steps, input_multiple=0)
    shipped = exprser.deserialize(exprser.serialize(text), policy=policy)
    rows = [(n,) for n in (1, 4, 20, 100, 1000, 10**5, 10**7, 10**12)]
    assert agree(in_columns(text, policy), shipped, rows)[-1]


def test_without_a_budget_no_work_is_done_that_python_would_skip():
    unlimited = exprser.Policy(max_steps=NO_LIMIT, max_output_bytes=NO_LIMIT)
    masked("lambda n: any(i > n for i in itertools.count())", [1, 2], policy=unlimited)
    unused = Encoded(pa.array([0, 0, 0, 0]), from_python([70, 10**15]))
    assert in_columns("lambda n: 2 ** n", unlimited)(unused)[0].to_python() == [2**70] * 4


def test_a_table_that_is_written_inline_is_made_once():
    function = "lambda s: (s.translate(str.maketrans('a', 'b')), s in set('ab'), {'a': 1}.get(s))"
    assert python_calls(function, ["a", "c"]) == 0


def test_a_kernel_does_nothing_that_the_policy_does_not_allow():
    days = [date(2024, 1, 1), date(2024, 1, 2)]
    no_dates = exprser.Policy(groups=["builtins"])
    assert masked("lambda x: x.replace(day=1)", days, policy=no_dates) == days
    masked("lambda x: [item for item in x]", ["ab", {1}], policy=exprser.Policy(groups=[]))


def test_one_huge_record_does_not_mask_the_whole_batch():
    assert len(masked("lambda n: sum(i for i in range(n))", [3] * 63 + [10**12])) <= 4


def test_arrow_memory_is_freed_without_the_garbage_collector():
    pattern = re.compile(r"(\w+):(\d+)")
    steps = [
        in_columns(classify),
        in_columns(number),
        in_columns(lambda s: [m.group(1) for w in s.split() if (m := pattern.match(w))] or str(s)),
    ]

    def run():
        lines = from_python(["a:3", "b:30", "", None] * 1000)
        for step in steps:
            step(lines)

    run()
    gc.collect()
    gc.disable()
    try:
        before = pa.total_allocated_bytes()
        run()
        assert pa.total_allocated_bytes() == before
    finally:
        gc.enable()
