"""A task of a broadcast join: a split of the large side, and then the stage that reads the join."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from exprser.errors import ExprserError

from ..formats.batch import Batch
from ..job.settings import Handling
from ..shuffle.broadcast import SmallSide
from ..shuffle.pairs import KeysValues
from ..shuffle.reduce import located
from .events import Pairs
from .program import Program
from .summary import Tally
from .task import Event, run_task, start_task

_GATHERED = 8 << 20
"""Bytes of pairs that are looked up together, since Arrow hashes the small side for each lookup."""


def run_joined(
    program: Program,
    stage: int,
    batches: Iterable[Batch],
    small_pairs: KeysValues,
    tally: Tally,
    handling: Handling,
    ordinal: int,
) -> Iterator[Event]:
    """As `run_task` for `stage`, but the pairs that come out are those of the join's reader.

    The reader's failures come after all of `stage`'s, so that their order does not depend on how
    many pairs were looked up together.
    """
    plan, [lane] = program.plan, program.plan.stages[stage].lanes
    assert lane.shuffle is not None
    small = SmallSide(plan.shuffles[lane.shuffle], 1 - lane.side, small_pairs)
    reader = start_task(program, plan.reader(lane.shuffle), tally, handling, ordinal)
    gathering = handling._replace(buffer=min(handling.buffer, _GATHERED), run=None, sorts=False)
    rejected: list[Event] = []
    failure = None
    for event in run_task(program, stage, batches, tally, gathering, ordinal):
        if not isinstance(event, Pairs):
            yield event
        elif failure is None:
            records = small.joined((event.keys, event.values))
            try:
                for later in reader.read(located(plan, lane.shuffle, records)):
                    if isinstance(later, Pairs):
                        yield later
                    else:
                        rejected.append(later)
            except ExprserError as error:
                failure = error
    yield from rejected
    if failure:
        raise failure
    yield from reader.finish()
    tally.counts[f"matched {lane.number}"] += small.matched
    tally.matched[f"join {lane.shuffle}"] |= small.matched_bits()
