"""The number and the fields of each kind of node. These are on the wire and never change.

A node is `[number, field, ...]`. A `Var` is a bare integer, and a `Const` is its bare value
unless that would be read as something else.
"""

from __future__ import annotations

from .. import tree as t

NODE, NODES, OPTIONAL, TEXT, TEXTS, HELPER, RECORD, VALUE = "nNosSfrv"

INTEGER, LITERAL, CAPTURED = range(3)
"""`[0, int]`, `[1, encoded value]` and `[2, name, position in the constants]`."""

BARE = frozenset({type(None), bool, float, str, bytes})

KINDS: dict[int, tuple[type, str]] = {
    3: (t.Unary, "sn"),
    4: (t.Binary, "snn"),
    5: (t.Logic, "sN"),
    6: (t.Compare, "SN"),
    7: (t.If, "nnn"),
    8: (t.Index, "nn"),
    9: (t.Slice, "nnnn"),
    10: (t.Field, "ns"),
    11: (t.Star, "n"),
    12: (t.Display, "sN"),
    13: (t.Pair, "on"),
    14: (t.Dict, "N"),
    15: (t.Unpack, "N"),
    16: (t.Loop, "nnN"),
    17: (t.Comprehension, "sNn"),
    18: (t.Hole, "nsn"),
    19: (t.Format, "N"),
    20: (t.Lambda, "Nn"),
    21: (t.Keyword, "sn"),
    22: (t.Call, "sNN"),
    23: (t.Method, "nsNN"),
    24: (t.Apply, "fNN"),
    25: (t.Host, "sNN"),
    26: (t.Build, "rNN"),
    27: (t.IsInstance, "nS"),
    28: (t.Attempt, "nn"),
    29: (t.Let, "nN"),
    30: (t.Update, "nsn"),
    31: (t.When, "nNN"),
    32: (t.Fold, "nnNN"),
    33: (t.Handler, "SoN"),
    34: (t.Try, "NNN"),
    35: (t.Raise, "sN"),
    36: (t.Return, "n"),
    37: (t.Yield, "n"),
    38: (t.Jump, "s"),
    39: (t.Block, "N"),
    40: (t.IsType, "nS"),
    41: (t.Param, "ssvvvv"),
    42: (t.Pseudonym, "sn"),
}

SINCE: dict[type, int] = {t.Param: 2, t.Pseudonym: 2}
"""The format version that added each kind of node that format 1 lacks."""
