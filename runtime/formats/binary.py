"""Says what a file looks like when a text reader cannot read it at all.

This only words a refusal. No file is ever read in another format or encoding than the job names.
"""

from __future__ import annotations

import codecs
import re

from exprser.errors import ExprserError, Span

from .spec import InputFormat

HEAD = 4096
"""How many of a file's first bytes are looked at."""

_EXPORT = "export it as CSV"
_UNPACK = "give it as a file whose name ends in {}, or unpack it first".format
_SIGNATURES = (
    (rb"PAR1[\x00\x15]", "a Parquet file", "read it with Job.parquet()"),
    (rb"\xb1exprser-records", "a records file", "read it with Job.records()"),
    (rb"PK\x03\x04.*(\[Content_Types]\.xml|xl/|docProps/)", "an Excel (xlsx) file", _EXPORT),
    (rb"PK\x03\x04.*opendocument", "an OpenDocument (ods) file", _EXPORT),
    (rb"PK(\x03\x04|\x05\x06)", "a zip archive or an xlsx file", _UNPACK(".zip")),
    (rb"\xd0\xcf\x11\xe0", "an Excel (xls) file", _EXPORT),
    (rb".{257}ustar( {2})?\x00", "a tar archive", _UNPACK(".tar")),
    (rb"\x1f\x8b\x08", "gzip data", _UNPACK(".gz")),
    (rb"BZh[1-9]1AY&SY", "bzip2 data", _UNPACK(".bz2")),
    (rb"\xfd7zXZ\x00", "xz data", _UNPACK(".xz")),
    (rb"\x28\xb5\x2f\xfd", "Zstandard data", _UNPACK(".zst")),
    (rb"ARROW1\x00", "an Arrow file", "load it, and give the table to Job.records()"),
    (rb"Obj\x01", "an Avro file", "convert it to Parquet or JSON lines"),
    (rb"SEQ[\x04-\x06]", "a Hadoop SequenceFile", "convert it to Parquet or JSON lines"),
    (rb"\x80[\x02-\x05]", "a pickle", "if you trust it, load it and give it to Job.records()"),
    (
        rb"7z\xbc\xaf|Rar!\x1a|\x04\x22\x4d\x18|\xff\x06\x00\x00sNaPpY",
        "7z, RAR, LZ4 or Snappy data",
        "unpack it first",
    ),
    (rb"SQLite format 3\x00", "an SQLite database", _EXPORT),
    (rb"%PDF-\d\.\d[\r\n]", "a PDF document", "extract its text first"),
    (rb"\x89PNG|\xff\xd8\xff|GIF8[79]a.*\x00", "an image", "leave it out, with a glob"),
)
_NOT_HEADERS = (
    (
        rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"[^"\n]*"\s*:',
        "JSON",
        "read it with Job.jsonl() or Job.json()",
    ),
    (rb"(?i)\s*<(!doctype html|html[ >])", "a web page", "fetch the CSV file itself"),
)
"""Text that would otherwise pass for a CSV file's header."""
_WIDE = ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be")
_CONTROLS = "[\0\x02-\x06\x0e-\x19]"
"""Not those that logs use for colour and bells, nor those that serve as delimiters."""


def refusal(fmt: InputFormat, head: bytes, name: str) -> ExprserError | None:
    """Why the file that starts with `head` is not text in `fmt`'s encoding, if that is plain."""
    encoding = codecs.lookup(fmt.encoding).name
    starts_with_header = fmt.kind == "csv" and fmt.header and fmt.skip is None
    starts_with_header &= not (fmt.comment or fmt.fields.always)  # Either could pass over a line.
    for signature, kind, hint in _SIGNATURES + _NOT_HEADERS * starts_with_header:
        if re.match(signature, head, re.DOTALL):
            return ExprserError("not-text", f"the input looks like {kind}", hint, Span(name))
    # A job that names a byte order is believed, and "utf-16" needs only that there is a mark.
    marked = head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE))
    if encoding in _WIDE or (marked and encoding in ("utf-16", "utf-32")):
        return None
    if wide := _wide_encoding(head):
        mark = "" if len(wide) == 6 else " with no byte order mark"
        return ExprserError(
            "undecodable-input",
            f"the input is not {fmt.encoding} text: it looks like {wide[:6].upper()}{mark}",
            f'name its encoding, as in Job.{fmt.kind}(encoding="{wide}")',
            Span(name),
        )
    controls = re.findall(_CONTROLS, head.decode(encoding.removesuffix("-sig"), "ignore"))
    varied = len(set(controls)) > 3 and len(controls) * 50 > len(head)
    if fmt.errors == "strict" and (varied or len(controls) == len(head) > 64):
        return ExprserError(
            "not-text",
            "the input looks like binary data",
            'leave it out, with a glob; errors="replace" reads it as text all the same',
            Span(name),
        )
    return None


def _wide_encoding(head: bytes) -> str | None:
    if head.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    head = head[: len(head) // 4 * 4]  # It may have been cut inside a character.
    for encoding in _WIDE if head.count(0) > 1 else ():
        text = head.decode(encoding, "replace").removesuffix("\ufffd")
        has_lines = text.count("\n") * 2 > head.count(b"\n")
        if (has_lines or (len(text) > 1 and text.isascii())) and not re.search(
            f"{_CONTROLS}|\ufffd", text
        ):
            return encoding
    return None
