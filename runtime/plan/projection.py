"""What a whole job reads of one input's records, found by following them from step to step."""

from __future__ import annotations

from collections.abc import Sequence

from exprser.analysis.fields import Fields, combined, names_in, read_by
from exprser.tree import Step

_CONSUME = ("map", "flat_map", "mapper", "count")
"""Steps past which a record survives only through their function."""
_FORWARD = ("filter", "union", "sample", "take", "sort_by", "top")
"""Steps that give records on as they are, having shown them only to their function."""


def input_fields(steps: Sequence[Step], position: int) -> Fields:
    """The fields that the job reads of the records that step `position` gives.

    A field that is subscripted after a filter counts as always read, unless the filter itself
    allows for fields being absent.
    """
    downstream: dict[int, list[Fields]] = {}
    for at in range(len(steps) - 1, position, -1):
        if steps[at].inputs:
            read = _read_through(steps[at], combined(*downstream.get(at, [Fields()])))
            for source in steps[at].inputs:
                downstream.setdefault(source, []).append(read)
    read = combined(*downstream.get(position, [Fields()]))
    if not read.whole:
        return read
    # Records that travel on, as through a join, may meet any lookup in the job.
    functions = [function for step in steps[position:] for function in step.functions if function]
    return combined(read, Fields(sometimes=names_in(*functions)))


def _read_through(step: Step, later: Fields) -> Fields:
    if step.op not in (*_CONSUME, *_FORWARD, "key_by"):
        return Fields()
    own = combined(*(read_by(function) for function in step.functions if function))
    if step.op in _CONSUME:
        return own
    if step.op == "key_by" or (step.op in ("sort_by", "top") and not any(step.functions)):
        return own._replace(whole=True)
    if step.op == "filter" and (own.sometimes or own.whole):
        later = Fields((), later.always + later.sometimes, later.whole)
    return combined(own, later)
