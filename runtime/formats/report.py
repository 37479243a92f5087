"""The JSON report: one object with a member for each pair.

The job's stages apply the hooks and make the names distinct; this module spells them.
"""

from __future__ import annotations

import json
from json.encoder import encode_basestring
from typing import Any

from exprser.errors import ExprserError

from .forms import columns_of, json_texts, key_text
from .spec import OutputFormat


def report_key(key: Any) -> str:
    """The member name of a converted key. Keys with the same name clash."""
    try:
        return key if type(key) is str else key_text(key)
    except ExprserError as error:
        hint = 'give json_report a convert_key, such as `lambda key: "/".join(map(str, key))`'
        raise ExprserError(error.code, error.message, hint) from None


def report_clash(name: str) -> ExprserError:
    return ExprserError(
        "report-key-clash",
        f"more than one record has the key {name!r:.200} in the JSON report",
        "give json_report a merge, such as `lambda a, b: a + b`, or keep the keys apart",
    )


def report_members(fmt: OutputFormat, pairs: list[Any]) -> str:
    """The members, each after a comma."""
    names, values = columns_of(pairs, (0, 1))
    texts = json_texts(values)
    lead, colon = ",", ":"
    if fmt.indent is not None:
        lead, colon = ",\n" + " " * fmt.indent, ": "
    if fmt.indent is not None or fmt.sort_keys:
        lay_out = json.JSONEncoder(
            ensure_ascii=False, indent=fmt.indent, sort_keys=fmt.sort_keys, separators=(",", colon)
        ).encode
        texts = (
            lay_out(json.loads(text)).replace("\n", lead[1:]) if text[0] in "[{" else text
            for text in texts
        )
    members = zip(map(encode_basestring, names), texts, strict=True)
    return lead + lead.join(map(colon.join, members))
