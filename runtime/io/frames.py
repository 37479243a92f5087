"""A pandas, Polars or Arrow frame as input.

Its columns are copied into an Arrow stream in a temporary file, which every engine then reads as
it reads any file of records. This module imports neither pandas nor Polars.
"""

from __future__ import annotations

import io
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from exprser.analysis.fields import Fields

if TYPE_CHECKING:
    from .splits import Split

_SPLIT_BYTES = 16 << 20
_UNIFORM = ("string", "bytes", "boolean", "date", "decimal", "empty")
"""What pandas calls the columns of objects that Arrow holds without converting any."""


def is_frame(source: object) -> bool:
    """A Series exports Arrow data too, but is an iterable of its values."""
    cls = type(source)
    exports = hasattr(cls, "__arrow_c_stream__") or hasattr(cls, "collect_schema")
    return exports and any(hasattr(cls, name) for name in ("columns", "schema"))


def table_in(frame: Any, fields: Fields, name: str) -> Any:
    """The columns that the job reads, as a table, or as dicts if Arrow would alter a value."""
    import pyarrow as pa

    from ..formats.tables import chosen_columns

    if (pandas := sys.modules.get("pandas")) and isinstance(frame, pandas.DataFrame):
        return _from_pandas(pandas, frame, fields, name)
    if hasattr(frame, "collect_schema"):  # Polars, whose own export copies less when it is cut.
        frame = frame.lazy().collect().to_arrow()
    table = pa.RecordBatchReader.from_stream(frame).read_all()
    return table.select(chosen_columns(table.column_names, fields, name))


def _from_pandas(pandas: Any, frame: Any, fields: Fields, name: str) -> Any:
    """A missing value is None. An index is a field if it has a name."""
    import pyarrow as pa

    from ..formats.tables import chosen_columns, rows_of

    frame = frame.reset_index([x for x in frame.index.names if x and x not in frame.columns])
    columns, uniform = {}, True
    for key in chosen_columns(list(frame.columns), fields, name):
        series = frame[key]
        try:
            if series.dtype == object and pandas.api.types.infer_dtype(series) not in _UNIFORM:
                raise pa.ArrowInvalid
            columns[key] = pa.array(series, from_pandas=True)
            if isinstance(columns[key].type, pa.BaseExtensionType):  # A period is stored as an int.
                raise pa.ArrowInvalid
        except (pa.ArrowException, UnicodeError):
            columns[key], uniform = (
                series.astype(object).where(series.notna(), None).tolist(),
                False,
            )
    if columns and uniform and all(type(key) is str for key in columns):
        return pa.table(columns)
    values = [x if isinstance(x, list) else rows_of(x) for x in columns.values()]
    rows = zip(*values, strict=True) if values else [()] * len(frame)
    return [dict(zip(columns, row, strict=True)) for row in rows]


def table_splits(table: Any, name: str) -> Iterator[Split]:
    from ..formats.read import Piece
    from ..formats.tables import to_stream
    from .archives import temporary_copy
    from .splits import Part, Split

    step = max(1, _SPLIT_BYTES * len(table) // max(table.nbytes, 1))
    for first in range(0, len(table), step):
        some = table.slice(first, min(step, len(table) - first))
        copy = temporary_copy(io.BytesIO(to_stream(some)).read)
        yield Split([Part(Piece(name, name, line=first), copy, some.nbytes, some.nbytes)])
