"""The language's cases, as data that any back end can run.

Each line of a `.jsonl` file here has a lambda's `text`, its `args` as a Python literal, and either
the `result` as a literal or the name of the `error`. A lazy result is given as a list.
"""

import ast
import json
import urllib.parse  # noqa: F401 (CPython's run of a case needs the submodule)
from collections.abc import Iterator
from pathlib import Path

import pytest

from column_checks import agree, in_columns
from exprser import library
from exprser_runtime import Job
from shipping import settled, ship

CASES = [
    pytest.param(json.loads(line), id=f"{path.stem}:{number}")
    for path in sorted(Path(__file__).parent.glob("*.jsonl"))
    for number, line in enumerate(path.read_text("utf-8").split("\n")[:-1], 1)
]


def on_cpython(text, args):
    return eval(text, dict(library.text_scope()))(*args)


def as_callable(text, args):
    return ship(text)(*args)


def in_a_fused_stage(text, args):
    """The case as the middle one of three steps. Its arguments arrive as one record."""
    function = ast.parse(text, mode="eval").body
    call = f"({text})({', '.join(f'record[{at}]' for at in range(len(args)))})"
    step = text if len(function.args.args) == 1 else f"lambda record: {call}"
    first = "lambda record: record[0]" if step is text else "lambda record: record"
    last = "lambda x: [list(x)]" if isinstance(function.body, ast.GeneratorExp) else "lambda x: [x]"
    try:
        (result,) = Job.records().map(first).map(step).flat_map(last).collect([args])
    except Exception as error:
        raise error.__cause__ or error from None
    return result


@pytest.mark.parametrize("run", [on_cpython, as_callable, in_a_fused_stage])
@pytest.mark.parametrize("case", CASES)
def test_each_back_end_gives_the_recorded_answer(case, run):
    try:
        result = run(case["text"], ast.literal_eval(case["args"]))
        result = list(result) if isinstance(result, Iterator) else result
    except Exception as error:
        assert type(error).__name__ == case.get("error"), error
    else:
        assert repr(settled(result)) == repr(settled(ast.literal_eval(case.get("result", "..."))))


@pytest.mark.parametrize("case", CASES)
def test_columns_give_the_recorded_answer_or_mask_the_error(case):
    text, args = case["text"], ast.literal_eval(case["args"])
    if "error" not in case and isinstance(on_cpython(text, args), Iterator):
        how = "each"
    else:
        how = "__call__"
    if not args:
        text, args = text.replace("lambda", "lambda unused", 1), [None]
    masked = agree(in_columns(text), lambda *args: on_cpython(text, args), [args, args], how=how)
    # Columns leave to the row loop what depends on the order in which items are taken.
    if not any(part in text for part in (":=", "any(", "groupby")):
        assert masked == ["error" in case] * 2
