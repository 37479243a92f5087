"""The operators that a job's steps may name, and what makes a list of steps a job.

A step's `op` is the builder's method and its `options` are that method's keywords, less those left
at their defaults. The builder and the loader apply the same checks, so what builds also loads.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from exprser.errors import ExprserError, PayloadError, counted
from exprser.policy import DEFAULT, Policy
from exprser.tree import Function, Step

from ..formats import InputFormat, OutputFormat, input_format, output_format
from ..formats.spec import INPUT_OPTIONS, OUTPUT_OPTIONS

MAX_STEPS = 5000
MAX_INPUTS = 64
DEFAULT_INPUT = "input"
REQUIRED: Any = object()
_PRIVATE = "private"
"""An option that only the loader sets, on each reader of a job that a field policy applies to."""


class Argument(NamedTuple):
    """A function if `arity` is set, and otherwise an option."""

    name: str
    arity: int | None = None
    default: Any = REQUIRED
    accepts: Callable[[Any], bool] = lambda value: True
    wanted: str = ""


class Operator(NamedTuple):
    params: tuple[Argument, ...] = ()
    """In the order of the builder's signature."""
    inputs: range = range(1, 2)
    """How many jobs it takes, its receiver included."""

    @property
    def functions(self) -> tuple[Argument, ...]:
        return tuple(param for param in self.params if param.arity is not None)

    @property
    def options(self) -> tuple[Argument, ...]:
        return tuple(param for param in self.params if param.arity is None)


def _is_name(value: Any) -> bool:
    """Names become folders, and stand before the `=` of `name=path`."""
    if type(value) is not str or not 0 < len(value) <= 64 or value[0] in "_-":
        return False
    return value.replace("_", "").replace("-", "").isalnum()


def _are_names(value: Any) -> bool:
    if type(value) is not tuple or not all(map(_is_name, value)):
        return False
    return len({name.casefold() for name in value}) == len(value)


def _flag(name: str, default: bool) -> Argument:
    return Argument(name, None, default, lambda value: type(value) is bool, "True or False")


def _format_options(names: Sequence[str], defaults: dict[str, Any]) -> tuple[Argument, ...]:
    return tuple(Argument(name, default=defaults[name]) for name in names)


_NAME_RULE = "up to 64 letters, digits, '_' and '-', starting with a letter or digit"
_NAME = Argument(
    "name", None, DEFAULT_INPUT, _is_name, f"{_NAME_RULE}; a path goes to collect or run"
)
_N = Argument("n", accepts=lambda n: type(n) is int and 0 <= n < 2**62, wanted="a count, 0 or more")
_FRACTION = Argument(
    "fraction",
    accepts=lambda value: type(value) is float and 0 <= value <= 100,
    wanted="a number from 0 to 1, or up to 100 with replacement",
)
_SEED = Argument("seed", None, 0, lambda n: type(n) is int and abs(n) < 2**64, "a 64-bit integer")
_LONGEST_WINDOW, _MOST_OVERLAP = 10**10, 10_000


def _seconds(name: str, default: int | None, least: float) -> Argument:
    def accepts(value: Any) -> bool:
        return type(value) in (int, float) and least <= value <= _LONGEST_WINDOW

    return Argument(name, None, default, accepts, f"a timedelta or seconds, from {least:g} to 1e10")


_LENGTHS = tuple(_seconds(name, None, 1e-6) for name in ("size", "slide", "gap"))
_KEY = Argument("key", 1, None)
_UNARY = Operator((Argument("function", 1),))
_BINARY = Operator((Argument("function", 2),))
_FOLD = Operator((Argument("zero"), Argument("add", 2), Argument("merge", 2)))
_JOIN = Operator(inputs=range(2, 3))
_MANY = Operator(inputs=range(2, MAX_INPUTS + 1))

OPERATORS: dict[str, Operator] = {
    **{
        kind: Operator((_NAME, *_format_options(names, InputFormat._field_defaults)), range(1))
        for kind, names in INPUT_OPTIONS.items()
    },
    "map": _UNARY,
    "filter": _UNARY,
    "flat_map": _UNARY,
    "key_by": _UNARY,
    "keys": Operator(),
    "values": Operator(),
    "map_values": _UNARY,
    "flat_map_values": _UNARY,
    "mapper": _UNARY,
    "sample": Operator((_flag("with_replacement", False), _FRACTION, _SEED)),
    "zip_with_index": Operator(),
    "union": _MANY,
    "window": Operator((Argument("time", 1), *_LENGTHS, _seconds("lateness", 0, 0))),
    "reducer": _BINARY,
    "reduce_by_key": _BINARY,
    "aggregate_by_key": _FOLD,
    "combine_by_key": Operator((Argument("create", 1), Argument("add", 2), Argument("merge", 2))),
    "group_by_key": Operator(),
    "count_by_key": Operator(),
    "count_by_value": Operator(),
    "distinct": Operator(),
    "join": _JOIN,
    "left_join": _JOIN,
    "right_join": _JOIN,
    "full_join": _JOIN,
    "subtract_by_key": _JOIN,
    "cogroup": _MANY,
    "sort_by": Operator((Argument("key", 1), _flag("ascending", True))),
    "sort_by_key": Operator((_flag("ascending", True),)),
    "top": Operator((_N, _KEY)),
    "take": Operator((_N,)),
    "count": Operator(),
    "reduce": _BINARY,
    "aggregate": _FOLD,
    "json_report": Operator(
        (
            Argument("convert_key", 1, None),
            Argument("convert_value", 1, None),
            Argument("merge", 2, None),
            *_format_options(OUTPUT_OPTIONS["report"], OutputFormat._field_defaults),
        )
    ),
    "outputs": Operator(
        (Argument("names", accepts=_are_names, wanted=f"distinct names of {_NAME_RULE}"),),
        range(1, MAX_INPUTS + 1),
    ),
}

METHODS: dict[str, Operator] = OPERATORS | {
    "map_partitions": _UNARY,
    "fold_by_key": Operator((Argument("zero"), Argument("function", 2))),
    "take_ordered": Operator((_N, _KEY)),
    **dict.fromkeys(["intersection", "subtract", "cartesian"], _JOIN),
    **dict.fromkeys(["sum", "mean", "stats"], Operator()),
    **dict.fromkeys(["min", "max"], Operator((_KEY,))),
}
"""Every method that builds a job: the operators, and the shorthands that no payload names."""


def option(step: Step, name: str) -> Any:
    """The value of a step's option, given or default."""
    default = next(param.default for param in OPERATORS[step.op].options if param.name == name)
    return step.options.get(name, default)


def source_format(step: Step) -> InputFormat:
    options = {k: v for k, v in step.options.items() if k not in ("name", _PRIVATE)}
    return input_format(step.op, options)._replace(private=is_private(step))


def is_private(step: Step) -> bool:
    return _PRIVATE in step.options


def report_format(step: Step) -> OutputFormat:
    return output_format("report", step.options)


def input_names(steps: Sequence[Step]) -> list[str]:
    return [option(step, "name") for step in steps if not step.inputs]


def output_steps(steps: Sequence[Step]) -> dict[str, int]:
    """The position of the step that gives each output, by name. A lone output's name is empty."""
    last = steps[-1]
    if last.op != "outputs":
        return {"": len(steps) - 1}
    return dict(zip(last.options["names"], last.inputs, strict=True))


def job_around(function: Function) -> tuple[Step, ...]:
    """What a lone function means as a job: a map over JSON lines."""
    if function.arity != 1:
        raise PayloadError(
            "wrong-arity",
            f"an expression is given one JSON line at a time, but takes {function.arity} values",
            "give it one parameter, as in `lambda row: row[0] + row[1]`",
        )
    return Step("jsonl", (), (), {}), Step("map", (0,), (function,), {})


def load_steps(
    payload: bytes, policy: Policy | None = None, checked: tuple[Step, ...] = ()
) -> tuple[Step, ...]:
    """A job's steps for a run. Its parameters and secrets are not bound yet.

    `checked` is an earlier result of `checked_steps(payload, policy)`, to save decoding again.
    """
    from exprser import wire

    policy = policy or DEFAULT
    steps = checked or checked_steps(payload, policy)
    if checked:
        wire.open_envelope(payload, policy)  # A signature may have expired since.
    if policy.restricts_fields:
        steps = tuple(
            step if step.inputs else step._replace(options={**step.options, _PRIVATE: True})
            for step in steps
        )
    return steps


def checked_steps(payload: bytes, policy: Policy | None) -> tuple[Step, ...]:
    """A payload's steps, if `policy` allows them. A lone function is a map over JSON lines."""
    from exprser.load import load

    from .field_policy import enforce

    root = load(payload, policy)
    steps = job_around(root) if isinstance(root, Function) else root
    check(steps)
    enforce(steps, policy or DEFAULT)
    return steps


def check(steps: Sequence[Step]) -> None:
    """Raises `PayloadError` unless `steps`, whose functions are already validated, is a job."""
    try:
        if not steps:
            raise _bad_step("a job needs an input")
        for position, step in enumerate(steps):
            if not all(0 <= earlier < position for earlier in step.inputs):
                raise _bad_step(f"step {position + 1} reads a step that does not come before it")
            check_step(step, [steps[earlier].op for earlier in step.inputs])
        check_graph(steps)
    except ExprserError as error:
        raise PayloadError(error.code, error.message, error.hint) from None


def check_graph(steps: Sequence[Step]) -> None:
    if len(steps) > MAX_STEPS:
        raise ExprserError(
            "too-many-steps",
            f"the job has {len(steps):,} steps; the limit is {MAX_STEPS:,}",
            "run it in parts, chained by --format records and Job.records()",
        )
    if len({earlier for step in steps for earlier in step.inputs}) != len(steps) - 1:
        raise _bad_step("the job has a step whose records nothing uses")
    seen = set()
    for name in input_names(steps):
        if name in seen:
            raise ExprserError(
                "duplicate-input",
                f"two different inputs are both named {name!r}",
                'give each its own name, as in Job.csv(name="orders")',
            )
        seen.add(name)


def operator(op: str) -> Operator:
    if op not in OPERATORS:
        raise ExprserError(
            "unknown-operator",
            f"there is no operator {op!r:.60}",
            "if a newer exprser built this job, upgrade this one",
        )
    return OPERATORS[op]


def check_step(step: Step, upstream: Sequence[str]) -> None:
    """Checks one step, given the operators of the steps that it reads."""
    known = operator(step.op)
    if len(upstream) not in known.inputs:
        low, high = known.inputs[0], known.inputs[-1]
        wanted = str(low) if low == high else f"{low} to {high}"
        raise _bad_step(f"{step.op} takes {wanted} jobs, not {len(upstream)}")
    for op in upstream:
        if op == "outputs" or (op == "json_report" and step.op != "outputs"):
            raise _bad_step(f"{op} ends a job, so {step.op} cannot follow it", f"move {op} last")
    if len(step.functions) != len(known.functions):
        raise _bad_step(f"{step.op} takes {len(known.functions)} functions")
    for param, function in zip(known.functions, step.functions, strict=True):
        is_missing = function is None and param.default is REQUIRED
        if is_missing or (function is not None and function.arity != param.arity):
            arguments = counted(param.arity or 0, "argument")
            raise _bad_step(f"{step.op} needs a {param.name} that takes {arguments}")
    _check_options(step, known)


def _check_options(step: Step, known: Operator) -> None:
    params = {param.name: param for param in known.options}
    for name, value in step.options.items():
        if name not in params:
            raise _bad_step(f"{step.op} has no option {name!r:.60}")
        if not params[name].accepts(value):
            raise _bad_option(step, params[name])
    for param in known.options:
        if param.default is REQUIRED and param.name not in step.options:
            raise _bad_step(f"{step.op} needs {param.name}")
    # Building a format checks its options.
    if not known.inputs[-1]:
        source_format(step)
    elif step.op == "json_report":
        report_format(step)
    elif step.op == "outputs" and len(step.options["names"]) != len(step.inputs):
        raise _bad_step("outputs needs one name for each job")
    elif step.op == "window":
        _check_window(*(option(step, param.name) for param in _LENGTHS))
    elif step.op == "sample" and not option(step, "with_replacement"):
        fraction = option(step, "fraction")
        if fraction > 1:
            raise _bad_option(step, _FRACTION)


def _check_window(size: float | None, slide: float | None, gap: float | None) -> None:
    if not (size or gap) or (gap and (size or slide)):
        hint = "give size= for tumbling windows, size= and slide= for sliding, or gap= for sessions"
        raise _bad_step("window needs either a size or a gap", hint)
    if size and slide and not slide <= size <= slide * _MOST_OVERLAP:
        raise _bad_step(
            f"window cannot take slide={slide} with size={size}",
            f"give a slide that puts each record in 1 to {_MOST_OVERLAP:,} windows",
        )


def _bad_option(step: Step, param: Argument) -> ExprserError:
    shown = f"{step.options[param.name]!r:.60}"
    return _bad_step(f"{step.op} cannot take {param.name}={shown}", f"give {param.wanted}")


def _bad_step(message: str, hint: str = "docs/operators.md lists what each takes") -> ExprserError:
    return ExprserError("bad-step", message, hint)
