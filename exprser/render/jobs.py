"""A job's steps as the method calls that build it."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Sequence
from textwrap import indent
from typing import TYPE_CHECKING

from .. import tree
from .syntax import call, name
from .text import write

if TYPE_CHECKING:
    from .module import Module

METHODS = frozenset(
    """lines csv jsonl json parquet records files outputs map filter flat_map key_by keys values
    map_values flat_map_values mapper sample zip_with_index union window reducer reduce_by_key
    aggregate_by_key combine_by_key group_by_key count_by_key count_by_value distinct join
    left_join right_join full_join subtract_by_key cogroup sort_by sort_by_key top take count
    reduce aggregate json_report""".split()  # noqa: SIM905
)
"""Any other operator is written with `Job.step`, since a stranger could name any method."""
_LEADING = ("zero", "n")
"""The options that a method takes before its functions."""
_WIDTH = 88


def job_source(steps: Sequence[tree.Step], module: Module) -> list[str]:
    """Assignments that leave the job in `job`. A step with one reader is chained to that reader."""
    readers = Counter(earlier for step in steps for earlier in step.inputs)
    last = module.names.claim("job", "job")
    variables: dict[int, str] = {}
    statements, chain = [], list[str]()
    for at, step in enumerate(steps):
        written = write(_call(step, [variables.get(n, "_") for n in step.inputs], module))
        chain.append(written.removeprefix("_") if chain else written)
        following = steps[at + 1] if at + 1 < len(steps) else None
        if step.inputs and readers[at] == 1 and following and _continues(following, at):
            continue
        label = f"step{at + 1}" if step.inputs else str(step.options.get("name", step.op))
        label = {"csv": "rows", "json": "items", "jsonl": "rows"}.get(label, label)
        variables[at] = module.names.claim(label, "step") if following else last
        line = f"{variables[at]} = {''.join(chain)}"
        if chain[1:] and (len(line) > _WIDTH or "\n" in line):
            line = "\n".join([f"{variables[at]} = (", *(indent(c, "    ") for c in chain), ")"])
        statements.append(line)
        chain = []
    return statements


def _continues(step: tree.Step, earlier: int) -> bool:
    return step.op in METHODS and step.op != "outputs" and step.inputs[:1] == (earlier,)


def _call(step: tree.Step, variables: list[str], module: Module) -> ast.expr:
    inputs: list[ast.expr] = [*map(name, variables)]
    functions = [*map(module.argument, step.functions)]
    options = {key: module.value(value) for key, value in step.options.items()}

    def method(owner: ast.expr, op: str) -> ast.expr:
        return ast.Attribute(owner, op, ast.Load())

    names = step.options.get("names")
    if step.op == "outputs" and type(names) is tuple and len(names) == len(inputs):
        return call(method(name("Job"), step.op), named=zip(map(str, names), inputs, strict=True))
    if step.op in METHODS and step.op != "outputs":
        owner, *others = inputs or [name("Job")]
        leading = [options.pop(key) for key in _LEADING if key in options]
        given = max((at + 1 for at, each in enumerate(step.functions) if each), default=0)
        return call(
            method(owner, step.op), *others, *leading, *functions[:given], named=options.items()
        )
    lists = [ast.List(each, ast.Load()) for each in (inputs, functions)]
    return call(
        method(name("Job"), "step"), module.value(step.op), *lists, module.value(step.options)
    )
