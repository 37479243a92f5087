"""What a map or a reduce refuses, because the pipe could not give the job's exact result."""

from __future__ import annotations

from exprser.errors import ExprserError

from ...plan.stages import Plan
from ..parcels import is_linewise
from .lines import Sorted
from .order import Order
from .rounds import Rounds, refuse_sampling

_ENGINE = "or use `exprser run --engine hadoop`"


def check(plan: Plan, rounds: Rounds, order: Order) -> None:
    if (order.round or 1) > rounds.count:
        raise ExprserError(
            "bad-stage",
            f"there is no stage {order.round}: the job has {rounds.count}",
            "stages count from 1; without --stage, one reduce runs them all",
        )
    if order.action == "map" and (order.round or 1) == 1:
        _check_input(plan, rounds, order)
    if order.plain:
        _check_plain(plan, order)
    if not order.driven:
        refuse_sampling(plan, inputs_too=True)
        if order.reducers is not None and order.action != "combine":
            _check_reducers(plan, rounds, order)


def check_marks(rounds: Rounds, order: Order, job: str, source: Sorted) -> int:
    """The round that `source` is the input of."""
    if any(marks.job != job for marks in source.marks):
        raise ExprserError(
            "not-map-output",
            "the input is from the map of another job",
            "give map and reduce the same JOB; if a .py file captures a value that changes from"
            " run to run, use a payload from `exprser build`",
        )
    found = sorted({marks.round for marks in source.marks})
    wanted = order.round or min(found, default=1)
    if found and found != [wanted]:
        other = next(round_ for round_ in found if round_ != wanted)
        raise ExprserError(
            "bad-stage",
            f"this reduce runs stage {wanted}, but has input for stage {other}",
            "run the stages in order, with a sort before each reduce",
        )
    absent = [name for name, stage in rounds.inputs.items() if stage not in source.sources]
    if found == [1] and absent:
        raise ExprserError(
            "incomplete-input",
            f"no map has read the input {absent[0]!r}",
            f"sort the output of `exprser map JOB --input {absent[0]}` in with the others",
        )
    return wanted


def _check_input(plan: Plan, rounds: Rounds, order: Order) -> None:
    names = rounds.inputs
    if order.input not in names and (order.input or len(names) > 1):
        raise ExprserError(
            "wrong-inputs",
            f"the job's inputs are {', '.join(map(repr, names))}, and a map reads one of them",
            "run `exprser map JOB --input NAME` for each, and sort their output together",
        )
    source = plan.stages[names[order.input] if order.input else 0].source
    assert not isinstance(source, int)
    fmt = source.format
    if order.reducers is None or order.parcels or is_linewise(fmt):
        return
    if not is_linewise(fmt._replace(kind="lines")) or fmt.kind != "csv":
        raise _not_exact(
            f"Hadoop gives a mapper lines, which breaks up {fmt.kind} input in {fmt.encoding}",
            f"give it lines or JSON lines in UTF-8, {_ENGINE}",
        )
    if order.offset:
        raise _not_exact(
            "Hadoop has cut a CSV file, so this mapper has no header, and may be inside quotes",
            f"keep files whole with -D mapreduce.input.fileinputformat.split.minsize={1 << 50}, "
            + _ENGINE,
        )


def _check_plain(plan: Plan, order: Order) -> None:
    from ..local.sides import two_sided

    shuffles = two_sided(plan.steps).shuffles
    if order.round is not None and (order.round > 1 or len(plan.shuffles) > 1):
        problem = "--plain carries only the first stage's pairs, so it takes no --stage"
    elif shuffles and shuffles[0].kind == "sort":
        problem = f"{plan.label(shuffles[0].step)} orders values, and --plain would order text"
    elif not shuffles and order.action != "map":
        problem = "the job has no shuffle, so only `map --plain` has work to do"
    else:
        return
    raise _not_exact(problem, "leave out --plain on both sides")


def _check_reducers(plan: Plan, rounds: Rounds, order: Order) -> None:
    if order.reducers == 0 and plan.shuffles and order.action == "map" and not order.plain:
        return  # Its lines can be the input of a later job, as each input of a join is.
    if (order.reducers or 0) <= 1 or (order.plain and order.action == "map"):
        return
    round_ = order.round or 1
    if rounds.needs_one_reducer(round_):
        raise _not_exact(
            f"stage {round_} needs all its keys in order, but has {order.reducers} reducers",
            f"set -numReduceTasks 1, {_ENGINE}",
        )
    # Without convert_key, each reducer's report has keys of its own.
    later = [plan.steps[s.step] for s, at in zip(plan.shuffles, rounds.of, strict=True) if at > 1]
    alone = all(step.op == "json_report" and not step.functions[0] for step in later)
    if order.action == "reduce" and order.round is None and not alone:
        raise _not_exact(
            f"the job has {rounds.count} stages, which {order.reducers} reducers cannot run apart",
            f"set -numReduceTasks 1, run a Hadoop job for each --stage, {_ENGINE}",
        )


def _not_exact(message: str, hint: str) -> ExprserError:
    return ExprserError("not-exact", message, hint)
