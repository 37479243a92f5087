"""Bytes to records, and records to bytes.

A task sees only descriptors and plain data, so it can run confined. Names load on first use.
"""

from typing import TYPE_CHECKING

from .spec import (
    InputFormat,
    OutputFormat,
    input_format,
    output_format,
    pack,
    unpack_input,
    unpack_output,
)

if TYPE_CHECKING:
    from .batch import Bad, Batch
    from .csv.layout import Layout
    from .read import read_items, read_split, read_stream
    from .report import report_clash, report_key
    from .write import Document, encode

__all__ = [
    "Bad",
    "Batch",
    "Document",
    "InputFormat",
    "Layout",
    "OutputFormat",
    "encode",
    "input_format",
    "output_format",
    "pack",
    "read_items",
    "read_split",
    "read_stream",
    "report_clash",
    "report_key",
    "unpack_input",
    "unpack_output",
]

_HOMES = {
    "batch": ("Bad", "Batch"),
    "csv.layout": ("Layout",),
    "read": ("read_items", "read_split", "read_stream"),
    "report": ("report_clash", "report_key"),
    "write": ("Document", "encode"),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        from importlib import import_module

        for home, names in _HOMES.items():
            if name in names:
                value = globals()[name] = getattr(import_module(f"{__name__}.{home}"), name)
                return value
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
