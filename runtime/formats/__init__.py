"""Bytes to records, and records to bytes.

The parent process owns the file system: it finds files, cuts them into splits and commits
output. A task sees only descriptors and plain data, so it can run confined. Names load on first
use.
"""

from typing import TYPE_CHECKING

from .files import Files
from .spec import (
    InputFormat,
    OutputFormat,
    input_format,
    output_format,
    pack,
    unpack_input,
    unpack_output,
)
from .storage import file_errors, storage_error

if TYPE_CHECKING:
    from .batch import Bad, Batch
    from .columns import input_fields
    from .folder import OutputFolder, part_name
    from .header import Layout
    from .read import read_items, read_split, read_stream
    from .rejects import Rejects
    from .report import report_clash, report_key
    from .splits import Input, Split
    from .write import Document, encode

__all__ = [
    "Bad",
    "Batch",
    "Document",
    "Files",
    "Input",
    "InputFormat",
    "Layout",
    "OutputFolder",
    "OutputFormat",
    "Rejects",
    "Split",
    "encode",
    "file_errors",
    "input_fields",
    "input_format",
    "output_format",
    "pack",
    "part_name",
    "read_items",
    "read_split",
    "read_stream",
    "report_clash",
    "report_key",
    "storage_error",
    "unpack_input",
    "unpack_output",
]

_HOMES = {
    "batch": ("Bad", "Batch"),
    "columns": ("input_fields",),
    "folder": ("OutputFolder", "part_name"),
    "header": ("Layout",),
    "read": ("read_items", "read_split", "read_stream"),
    "rejects": ("Rejects",),
    "report": ("report_clash", "report_key"),
    "splits": ("Input", "Split"),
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
