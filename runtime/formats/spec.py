"""What a job says about its formats. Options may come from a payload, so all are checked."""

from __future__ import annotations

import codecs
import os
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from exprser.analysis.fields import Fields
from exprser.errors import ExprserError
from exprser.library.shapes import ANY, STR, Shape, tuple_of

if TYPE_CHECKING:
    from .columns.pacer import Pacer


class InputFormat(NamedTuple):
    kind: str
    encoding: str = "utf-8"
    errors: str = "strict"
    """"strict" makes a line with undecodable bytes a bad record; "replace" reads them as U+FFFD."""
    header: bool = True
    delimiter: str | None = None
    quoting: bool | None = None
    """None reads quotes, but refuses a field that may be several rows with stray quotes."""
    escape: str | None = None
    comment: str | None = None
    """None skips no line, but refuses a header that may be a comment."""
    skip: int | None = None
    """Lines above the header. None lets the columns that the job reads find the header."""
    footer: int | None = None
    """Rows to drop at the end. None drops none, but refuses a last row that looks like totals."""
    pad: bool = False
    private: bool = False
    """A field policy applies: the header is the first row, and no error quotes the file."""
    pacer: Pacer | None = None
    """If set, by the process that reads, records may come in columns where that pays."""
    fields: Fields = Fields()
    """What the job reads of each record. It comes from the job's trees, not from its options."""

    @property
    def shape(self) -> Shape:
        """What every record is."""
        if self.kind == "csv":
            return Shape(dict, STR, STR) if self.header else Shape(list, STR)
        return {"lines": STR, "files": tuple_of(STR, STR)}.get(self.kind, ANY)


class OutputFormat(NamedTuple):
    kind: str = "tsv"
    columns: tuple[str, ...] | None = None
    raw: bool = False
    """CSV for programs: no byte order mark, and no guard against formulas."""
    indent: int | None = None
    sort_keys: bool = False
    file: str = "json_output"
    ext: str = ".json"
    terminal: bool = False
    """The bytes go to a terminal. Set by whoever runs the job."""


COMPRESSIONS = {"gzip": ".gz", "zstd": ".zst", "bzip2": ".bz2", "xz": ".xz"}
"""The suffix for each name that `compression=` takes."""

_TEXT = ("encoding", "errors")
INPUT_OPTIONS = {
    "lines": _TEXT,
    "csv": (*_TEXT, "header", "delimiter", "quoting", "escape", "comment", "skip", "footer", "pad"),
    "jsonl": _TEXT,
    "json": _TEXT,
    "parquet": (),
    "records": (),
    "files": _TEXT,
}
OUTPUT_OPTIONS = {
    "tsv": (),
    "jsonl": (),
    "json": (),
    "csv": ("columns", "raw"),
    "parquet": ("columns",),
    "records": (),
    "report": ("indent", "sort_keys", "file", "ext"),
}
BINARY = ("records", "parquet")
_SUFFIXES = {f".{kind}": kind for kind in OUTPUT_OPTIONS if kind != "report"} | {".ndjson": "jsonl"}


def file_format(path: object) -> str | None:
    """The format of the one file that an output path names. None for a folder, or for no path."""
    if not isinstance(path, str | os.PathLike) or os.path.isdir(path):
        return None
    stem, suffix = os.path.splitext(os.fspath(path).lower())
    return _SUFFIXES.get(os.path.splitext(stem)[1] if suffix in COMPRESSIONS.values() else suffix)


def input_format(kind: str, options: Mapping[str, Any] | None = None) -> InputFormat:
    fmt = InputFormat(kind, **_checked(kind, options or {}, INPUT_OPTIONS))
    if fmt.delimiter and fmt.delimiter in (fmt.escape, fmt.comment):
        raise ExprserError(
            "bad-format-option",
            f"{fmt.delimiter!r} cannot be both the delimiter and the escape or comment mark",
            "give each its own character",
        )
    return fmt


def output_format(kind: str, options: Mapping[str, Any] | None = None) -> OutputFormat:
    chosen = _checked(kind, options or {}, OUTPUT_OPTIONS)
    if chosen.get("columns"):
        chosen["columns"] = tuple(chosen["columns"])
    return OutputFormat(kind, **chosen)


def pack(value: tuple[Any, ...]) -> tuple[Any, ...]:
    """A format or a piece of a split as plain tuples, to be sent to a task."""
    return tuple(pack(part) if isinstance(part, tuple) else part for part in value)


def unpack_input(packed: Sequence[Any]) -> InputFormat:
    always, sometimes, whole = packed[-1]
    return InputFormat._make([*packed[:-1], Fields(tuple(always), tuple(sometimes), whole)])


def unpack_output(packed: Sequence[Any]) -> OutputFormat:
    kind, columns, *rest = packed
    return OutputFormat(kind, columns and tuple(columns), *rest)


def _is_encoding(value: Any) -> bool:
    try:
        "".encode(value)  # Unlike `codecs.lookup`, this refuses zlib, base64 and the like.
        name = codecs.lookup(value).name
    except (LookupError, TypeError, ValueError):
        return False
    return name not in ("idna", "punycode")  # For host names: they take no error handler.


def _is_columns(value: Any) -> bool:
    if type(value) not in (list, tuple):
        return value is None
    return all(type(name) is str for name in value) and 0 < len(set(value)) == len(value)


def _is_name_part(value: Any) -> bool:
    return type(value) is str and value.isprintable() and not {"/", "\\"} & set(value)


def _is_mark(value: Any, lengths: range) -> bool:
    """Whether `value` is None, or text that can mark something in a CSV file."""
    if type(value) is not str:
        return value is None
    return len(value) in lengths and value.isascii() and not set('"?\r\n') & set(value)


def _is_count(value: Any, most: int) -> bool:
    return value is None or (type(value) is int and 0 <= value <= most)


_Rule = tuple[Callable[[Any], bool], str]
_FLAG: _Rule = (lambda value: type(value) is bool, "True or False")
_CHARACTER: _Rule = (
    lambda value: _is_mark(value, range(1, 2)),
    "one ASCII character other than a quote, `?` or a line end",
)
_RULES: dict[str, _Rule] = {
    "encoding": (_is_encoding, 'the name of a text encoding, such as "cp1252" or "utf-16"'),
    "errors": (lambda value: value in ("strict", "replace"), '"strict" or "replace"'),
    "header": _FLAG,
    "delimiter": _CHARACTER,
    "quoting": (lambda value: value is None or type(value) is bool, "True or False"),
    "escape": _CHARACTER,
    "comment": (lambda value: _is_mark(value, range(9)), 'up to 8 ASCII characters, such as "#"'),
    "skip": (lambda value: _is_count(value, 100_000), "a number of lines, up to 100,000"),
    "footer": (lambda value: _is_count(value, 100), "a number of rows, up to 100"),
    "pad": _FLAG,
    "columns": (_is_columns, "a list of distinct column names"),
    "raw": _FLAG,
    "indent": (lambda value: _is_count(value, 16), "None or 0 to 16 spaces"),
    "sort_keys": _FLAG,
    "file": (
        lambda value: _is_name_part(value) and value[:1] not in ("", "."),
        "a file name with no folder and no leading dot",
    ),
    "ext": (_is_name_part, 'the end of a file name, such as ".json"'),
}


def _checked(
    kind: str, options: Mapping[str, Any], allowed: Mapping[str, tuple[str, ...]]
) -> dict[str, Any]:
    if type(kind) is not str or kind not in allowed:
        raise ExprserError(
            "unknown-format", f"there is no format {kind!r:.60}", f"use {', '.join(allowed)}"
        )
    for name, value in options.items():
        if name not in allowed[kind]:
            raise ExprserError(
                "bad-format-option",
                f"the {kind} format has no option {name!r:.60}",
                f"it takes {', '.join(allowed[kind]) or 'none'}",
            )
        accepts, wanted = _RULES[name]
        if not accepts(value):
            raise ExprserError(
                "bad-format-option", f"{name} cannot be {value!r:.60}", f"give {wanted}"
            )
    return dict(options)
