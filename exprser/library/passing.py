"""The entries through which values pass unread, and how. Lineage follows fields through these.

An entry that is not listed counts as reading all of its arguments, which is always safe.
"""

from enum import Enum

from .entry import Entry


class Passes(Enum):
    """Each member's value lists its functions, and its methods of any type as `.name`."""

    SIZE = "len bool"
    SAME_TEXT = ".strip .lstrip .rstrip .lower .casefold"
    """Without arguments, these leave text as identifying as it was."""
    HASHES = "exprser.pseudonym"
    ITEMS = "list tuple iter reversed"
    SELECTS = "filter itertools.takewhile itertools.dropwhile itertools.filterfalse"
    ORDERS = "sorted"
    PICKS = "min max"
    """With a key. Without one, as `AGGREGATES`."""
    AGGREGATES = (
        "sum any all math.fsum math.prod functools.reduce statistics.mean statistics.fmean "
        "statistics.median statistics.mode statistics.stdev statistics.pstdev "
        "statistics.variance statistics.pvariance statistics.quantiles"
    )
    """These read everything, and make one value of a collection."""
    NEXT = "next"
    MAPS = "map"
    ZIPS = "zip"
    NUMBERS = "enumerate"
    KEYS = ".keys"
    VALUES = ".values"
    ENTRIES = ".items"
    LOOKS_UP = ".get"
    SETS_DEFAULT = ".setdefault"
    REMOVES = ".pop operator.delitem"
    APPENDS = ".append"
    EXTENDS = ".extend"
    SORTS = ".sort"


_BY_NAME = {name: rule for rule in Passes for name in rule.value.split()}


def passes(entry: Entry) -> Passes | None:
    return _BY_NAME.get(f".{entry.name.rpartition('.')[2]}" if entry.owner else entry.name)
