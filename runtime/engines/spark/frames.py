"""A DataFrame as input. Its partitions reach their tasks as Arrow batches, and are read as Rows.

Arrow carries the types that it gives back as a Row holds them. A DataFrame in which the job may
read any other type, such as a timestamp or a map, is converted by PySpark, row by row.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from itertools import chain
from tempfile import TemporaryFile
from typing import Any, BinaryIO, NamedTuple

from exprser.analysis.fields import Fields
from exprser.tree import RecordType

from ...execute.cluster.task import GROUP, Assignment, Group, Item, run
from ...execute.events import Records
from ...execute.inputs import Items
from ...formats.read import Piece
from ...io.splits import Part, Split
from ...job.classes import restored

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
        return numbered.mapInArrow(each, "item binary")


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


def item_in(row: Any) -> Item:
    from pyspark.serializers import CPickleSerializer

    item: Item = CPickleSerializer().loads(bytes(row.item))  # As an RDD's items travel.
    return item


def _run_partition(
    job: Assignment, group: Group, name: str, schema: Any, batches: Any
) -> Iterator[Any]:
    import pyarrow as pa
    from pyspark import TaskContext
    from pyspark.serializers import CPickleSerializer
    from pyspark.sql import Row

    index = TaskContext.get().partitionId()
    classes = {RecordType("row", "Row", tuple(schema.names)): Row(*schema.names)}
    with TemporaryFile() as file:
        task = _task(f"<{name}, partition {index}>", schema, batches, file)
        for label, data in run(job, [(GROUP, group.alone(index, task))]):
            if isinstance(data, Records):
                data = data._replace(records=restored(data.records, classes))
            yield pa.record_batch({"item": [CPickleSerializer().dumps((label, data))]})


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
