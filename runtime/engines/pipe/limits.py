"""What a map or a reduce refuses, because the pipe could not give the job's exact result."""

from __future__ import annotations

from exprser.errors import ExprserError

from ...execute.portable import is_linewise
from ...execute.streaming.command import Command
from ...execute.streaming.lines import Sorted
from ...execute.streaming.rounds import Rounds
from ...plan.stages import Plan, sampling_step

_ENGINE = "or use `exprser run --engine hadoop`"


def check(plan: Plan, rounds: Rounds, command: Command) -> None:
    if (command.round or 1) > rounds.count:
        raise ExprserError(
            "bad-stage",
            f"there is no stage {command.round}: the job has {rounds.count}",
            "stages count from 1; without --stage, one reduce runs them all",
        )
    if command.action == "map" and (command.round or 1) == 1:
        _check_input(plan, rounds, command)
    if command.plain:
        _check_plain(plan, command)
    _check_sampling(plan)
    if command.reducers is not None and command.action != "combine":
        _check_reducers(plan, rounds, command)


def check_marks(rounds: Rounds, command: Command, job: str, source: Sorted) -> int:
    """The round that `source` is the input of."""
    if any(marks.job != job for marks in source.marks):
        raise ExprserError(
            "not-map-output",
            "the input is from the map of another job",
            "give map and reduce the same JOB; if a .py file captures a value that changes from"
            " run to run, use a payload from `exprser build`",
        )
    found = sorted({marks.round for marks in source.marks})
    wanted = command.round or min(found, default=1)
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


def _check_input(plan: Plan, rounds: Rounds, command: Command) -> None:
    names = rounds.inputs
    if command.input not in names and (command.input or len(names) > 1):
        raise ExprserError(
            "wrong-inputs",
            f"the job's inputs are {', '.join(map(repr, names))}, and a map reads one of them",
            "run `exprser map JOB --input NAME` for each, and sort their output together",
        )
    source = plan.stages[names[command.input] if command.input else 0].source
    assert not isinstance(source, int)
    fmt = source.format
    if command.reducers is None or is_linewise(fmt):
        return
    if not is_linewise(fmt._replace(kind="lines")) or fmt.kind != "csv":
        raise _not_exact(
            f"Hadoop gives a mapper lines, which breaks up {fmt.kind} input in {fmt.encoding}",
            f"give it lines or JSON lines in UTF-8, {_ENGINE}",
        )
    if command.offset:
        raise _not_exact(
            "Hadoop has cut a CSV file, so this mapper has no header, and may be inside quotes",
            f"keep files whole with -D mapreduce.input.fileinputformat.split.minsize={1 << 50}, "
            + _ENGINE,
        )


def _check_sampling(plan: Plan) -> None:
    """What `sample` draws depends on how records are cut into tasks, which the pipe cannot set."""
    for step in map(sampling_step, plan.stages):
        if step is not None:
            message = f"{plan.label(step)} would not draw the same records here as it does locally"
            raise _not_exact(message, "use `exprser run`, with any engine")


def _check_plain(plan: Plan, command: Command) -> None:
    from ...execute.sides import two_sided

    shuffles = two_sided(plan.steps).shuffles
    if command.round is not None and (command.round > 1 or len(plan.shuffles) > 1):
        problem = "--plain carries only the first stage's pairs, so it takes no --stage"
    elif shuffles and shuffles[0].kind == "sort":
        problem = f"{plan.label(shuffles[0].step)} orders values, and --plain would order text"
    elif not shuffles and command.action != "map":
        problem = "the job has no shuffle, so only `map --plain` has work to do"
    else:
        return
    raise _not_exact(problem, "leave out --plain on both sides")


def _check_reducers(plan: Plan, rounds: Rounds, command: Command) -> None:
    if command.reducers == 0 and plan.shuffles and command.action == "map" and not command.plain:
        return  # Its lines can be the input of a later job, as each input of a join is.
    if (command.reducers or 0) <= 1 or (command.plain and command.action == "map"):
        return
    round_ = command.round or 1
    if rounds.needs_one_reducer(round_):
        raise _not_exact(
            f"stage {round_} needs all its keys in order, but has {command.reducers} reducers",
            f"set -numReduceTasks 1, {_ENGINE}",
        )
    # Without convert_key, each reducer's report has keys of its own.
    later = [plan.steps[s.step] for s, at in zip(plan.shuffles, rounds.of, strict=True) if at > 1]
    alone = all(step.op == "json_report" and not step.functions[0] for step in later)
    if command.action == "reduce" and command.round is None and not alone:
        raise _not_exact(
            f"the job has {rounds.count} stages, and {command.reducers} reducers can run only one",
            f"set -numReduceTasks 1, run a Hadoop job for each --stage, {_ENGINE}",
        )


def _not_exact(message: str, hint: str) -> ExprserError:
    return ExprserError("not-exact", message, hint)
