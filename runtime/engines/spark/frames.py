"""A DataFrame as input. Its partitions reach their tasks as Arrow batches, and are read as Rows.

Arrow carries the types that it gives back as a Row holds them. A DataFrame in which the job may
read any other type, such as a timestamp or a map, is converted by PySpark, row by row.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from tempfile import TemporaryFile
from typing import Any, BinaryIO, NamedTuple

from exprser.analysis.fields import Fields
from exprser.tree import RecordType

from ...execute.cluster.storage import Storage
from ...execute.cluster.task import GROUP, Assignment, Group, Item, run, run_groups
from ...execute.events import Records
from ...execute.inputs import Items
from ...formats.read import Piece
from ...io.splits import Part, Split
from ...job.classes import restored

ITEMS = "position long, sequence long, block string, item binary"
"""The columns of what tasks give: the group, the item's turn, a block's name, and the item."""
_SAME_IN_ARROW = (
    *("boolean", "byte", "short", "integer", "long", "float", "double", "decimal"),
    *("string", "date", "timestamp_ntz", "void"),
)


class Frame(NamedTuple):
    """An input that is a DataFrame. Each partition is a task."""

    frame: Any
    name: str

    def items(self, job: Assignment, group: Group) -> Any:
        """A DataFrame of what the tasks give. `item_in` reads one of its rows."""
        each = partial(_run_partition, job, group, self.name, self.frame.schema)
        # `mapInArrow` looks each column up by name, which fails for one that has a dot.
        numbered = self.frame.toDF(*(f"c{at}" for at in range(len(self.frame.columns))))
        return numbered.mapInArrow(each, ITEMS)


def narrowed(frame: Any, fields: Fields) -> Any:
    """`frame` with only the columns that the job subscripts, so that Spark reads no others."""
    names = frame.columns
    distinct = len({name.lower() for name in names}) == len(names)
    # Which columns there are shows in `"name" in row`, and in the error for a missing one.
    if fields.whole or fields.sometimes or not distinct or not {*fields.always} <= {*names}:
        return frame
    kept = fields.always or names[:1]
    return frame.select(*("`{}`".format(name.replace("`", "``")) for name in kept))


def suits_arrow(schema: Any) -> bool:
    def suits(kind: Any) -> bool:
        is_array = kind.typeName() == "array"
        return suits(kind.elementType) if is_array else kind.typeName() in _SAME_IN_ARROW

    distinct = 0 < len(set(schema.names)) == len(schema.names)
    return distinct and all(suits(field.dataType) for field in schema)


def pickled(item: Item) -> bytes:
    from pyspark.serializers import CPickleSerializer

    data: bytes = CPickleSerializer().dumps(item)  # As an RDD's items travel.
    return data


def item_in(row: Any) -> Item:
    from pyspark.serializers import CPickleSerializer

    item: Item = CPickleSerializer().loads(bytes(row["item"]))
    return item


def block_name(label: tuple[int, int]) -> str:
    return "{:x}-{:x}".format(*label)


def run_rows(job: Assignment, batches: Iterable[Any]) -> Iterator[Any]:
    """Runs the groups that a partition describes, on the blocks that the partition holds."""
    rows = (row for batch in batches for row in batch.to_pylist())
    return _batches(run_groups(job, map(item_in, rows), Storage()))


def _batches(items: Iterable[tuple[Group, Item]]) -> Iterator[Any]:
    """An Arrow batch of `ITEMS` for each item."""
    import pyarrow as pa

    for sequence, (group, item) in enumerate(items):
        block = pa.array([None if isinstance(item[0], str) else block_name(item[0])], pa.string())
        columns = [[group.position], [sequence], block, [pickled(item)]]
        yield pa.record_batch(columns, names=["position", "sequence", "block", "item"])


def _run_partition(
    job: Assignment, batch: Group, name: str, schema: Any, batches: Any
) -> Iterator[Any]:
    from pyspark import TaskContext
    from pyspark.sql import Row

    index = TaskContext.get().partitionId()
    classes = {RecordType("row", "Row", tuple(schema.names)): Row(*schema.names)}

    def with_rows(label: Any, data: Any) -> Item:
        if isinstance(data, Records):
            data = data._replace(records=restored(data.records, classes))
        return label, data

    with TemporaryFile() as file:
        group = batch.alone(index, _task(f"<{name}, partition {index}>", schema, batches, file))
        yield from _batches((group, with_rows(*item)) for item in run(job, [(GROUP, group)]))


def _task(name: str, schema: Any, batches: Iterator[Any], file: BinaryIO) -> Split | Items:
    import pyarrow as pa

    from ...formats.tables import AS_ROWS, to_stream

    if not suits_arrow(schema):  # Only on Spark Connect.
        try:
            from pyspark.sql.conversion import ArrowTableToRowsConversion
        except ImportError:  # Before PySpark 4.
            from pyspark.sql.connect.conversion import ArrowTableToRowsConversion

        tables = (pa.Table.from_batches([batch]) for batch in batches)
        converted = (ArrowTableToRowsConversion.convert(table, schema) for table in tables)
        return Items(chain.from_iterable(converted), name)
    parts, before = [], 0
    for batch in batches:
        rows = batch.rename_columns(schema.names).replace_schema_metadata(AS_ROWS)
        start, size = file.tell(), file.write(to_stream(rows))
        parts.append(Part(Piece(name, name, start, start + size, before), file, size, 0))
        before += len(batch)
    file.flush()
    return Split(parts, shared=True)
