"""What runs on executors. Spark is given these functions by name, and plain data."""

from __future__ import annotations

import gc
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any, NamedTuple

from ...execute.cluster.task import (
    FAILED,
    GROUP,
    REJECTED,
    RESULT,
    Assignment,
    Group,
    Item,
    as_records,
    run,
)
from ...execute.inputs import Items
from ...shuffle.weights import weigh


def run_partition(
    job: Assignment, batch: Group, name: str, index: int, records: Iterable[Any]
) -> Iterator[Item]:
    """The task whose input is a partition of the user's RDD."""
    return run(job, [(GROUP, batch.alone(index, Items(records, f"<{name}, partition {index}>")))])


def run_routed(job: Assignment, routed: Iterable[tuple[int, Item]]) -> Iterator[Item]:
    """The group that a partition describes, on the blocks that the partition holds."""
    return run(job, (item for _, item in routed))


class Report(NamedTuple):
    """What the driver is told of a partition. Small output comes along, to save fetching it."""

    told: list[Item]
    """Its items but for the blocks and, unless `whole`, the results and skipped records."""
    whole: bool
    blocks: dict[Any, bytes] | None


def report(room: int, items: Iterable[Item]) -> Iterator[Report]:
    """Blocks that weigh over `room` together are left where they are, and so are results."""
    told, blocks, of_results, of_blocks = [], {}, 0, 0
    for label, data in items:
        if label in (RESULT, REJECTED):
            of_results += weigh(data) + 512
            if of_results <= room:
                told.append((label, data))
        elif isinstance(label, str):
            told.append((label, data))
        else:
            of_blocks += len(data)
            if of_blocks <= room:
                blocks[label] = data
    _freeze_imports(len(sys.modules))
    if of_results > room:
        told = list(all_but((RESULT, REJECTED), told))
    yield Report(told, of_results <= room, blocks if of_blocks <= room else None)


@cache
def _freeze_imports(count: int) -> None:
    """Hides what `count` modules hold from the collection that PySpark makes after every task.

    With Arrow and pandas imported, that collection takes longer than a small task does.
    """
    gc.collect()
    gc.freeze()


def route(readers: Any, item: Item) -> list[tuple[int, Item]]:
    """A block, once for each partition that reads it."""
    return [(partition, item) for partition in readers.value.get(item[0], ())]


def all_but(labels: tuple[str, ...], items: Iterable[Item]) -> Iterator[Item]:
    """The items that are no blocks, and have none of these labels."""
    return (item for item in items if isinstance(item[0], str) and item[0] not in labels)


def records_of(output: int, items: Iterable[Item]) -> Iterator[Any]:
    for label, event in items:
        if label == FAILED:  # The partition was lost, and could not be made again.
            raise event
        if label == RESULT and event.output == output:
            yield from as_records(event).records
