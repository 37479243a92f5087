"""csv's readers, over given lines. A dialect is one of Python's own, never a registered one."""

from __future__ import annotations

import csv
from typing import Any

from ..declare import Topic
from ..entry import Cost
from ..results import DICT, LIST, holding

TOPIC = Topic()

TOPIC.expose("csv", "QUOTE_ALL QUOTE_MINIMAL QUOTE_NONE QUOTE_NONNUMERIC")

_DIALECTS = {"excel": csv.excel, "excel-tab": csv.excel_tab, "unix": csv.unix_dialect}
_OPTIONS = (
    "delimiter=, quotechar=, escapechar=, doublequote:peek=, skipinitialspace:peek=, "
    "lineterminator=, quoting=, strict:peek="
)


def _dialect(name: Any) -> Any:
    if isinstance(name, str) and name not in _DIALECTS:
        raise csv.Error("unknown dialect")
    return _DIALECTS[name] if isinstance(name, str) else name


def _reader(lines: Any, /, dialect: Any = None, **options: Any) -> Any:
    if dialect is None:
        return csv.reader(lines, **options)
    return csv.reader(lines, _dialect(dialect), **options)


def _dict_reader(
    f: Any,
    fieldnames: Any = None,
    restkey: Any = None,
    restval: Any = None,
    dialect: Any = "excel",
    **options: Any,
) -> Any:
    return csv.DictReader(f, fieldnames, restkey, restval, _dialect(dialect), **options)


TOPIC.function(
    f"csv.reader(lines, /, dialect=, *, {_OPTIONS})",
    holding(None, LIST),
    Cost(20, 1 / 2, growth=2),
    "next(csv.reader(['a,\"b,c\"']))",
    ["a", "b,c"],
    run=_reader,
    lazy=True,
    kernel="csv.reader",
)
TOPIC.function(
    f"csv.DictReader(f, fieldnames=, restkey=, restval=, dialect=, *, {_OPTIONS})",
    holding(None, DICT),
    # Every row repeats the header.
    Cost(40, endless=True),
    'next(csv.DictReader(["a,b", "1,2"]))',
    {"a": "1", "b": "2"},
    run=_dict_reader,
    lazy=True,
)
