"""The methods of str and bytes. `format` is absent: a literal template is lowered at capture."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING, Any, Unpack

from .. import encodings
from ..costs import (
    COPY,
    MODEST,
    SCAN,
    SMALL,
    Arguments,
    amount,
    forwards,
    grows_with,
    length,
    modest,
    window,
)
from ..declare import Topic
from ..entry import BULK, NOTHING, Cost, Demand, Passes
from ..results import DICT, STRINGS
from ..shapes import BOOL, BYTES, INT, STR, Shape, tuple_of

if TYPE_CHECKING:
    from ..declare import Options

TOPIC = Topic()
function, method = TOPIC.function, TOPIC.method

TOPIC.expose("str", "format")

_THIRDS = tuple_of(STR, STR, STR)
_AS_BYTES = {STR: BYTES, STRINGS: Shape(list, BYTES), _THIRDS: tuple_of(BYTES, BYTES, BYTES)}


def _encoded(result: Any) -> Any:
    if isinstance(result, (list, tuple)):
        return type(result)(map(_encoded, result))
    return result.encode() if isinstance(result, str) else result


def both(
    signature: str,
    returns: Shape,
    cost: Cost,
    example: str,
    result: Any,
    **options: Unpack[Options],
) -> None:
    """Declare a method of str, and its twin on bytes."""
    options["fresh"] = returns is STRINGS
    method(f"str.{signature}", returns, cost, example, result, **options)
    pieces = example.split('"')
    pieces[:-1:2] = [piece + "b" for piece in pieces[:-1:2]]
    twin = _AS_BYTES.get(returns, returns)
    options["kernel"] = None
    method(f"bytes.{signature}", twin, cost, '"'.join(pieces), _encoded(result), **options)


# Case and classes. One character can change case into three.

_CASE = Cost(rate=BULK, growth=3)

both(
    "lower()",
    STR,
    Cost(rate=BULK, growth=2),
    '"Ab".lower()',
    "ab",
    kernel="lower",
    passes=Passes.SAME_TEXT,
)
both("upper()", STR, _CASE, '"Ab".upper()', "AB", kernel="upper")
both("title()", STR, _CASE, '"a b".title()', "A B", kernel="title")
both("capitalize()", STR, _CASE, '"a b".capitalize()', "A b", kernel="capitalize")
both("swapcase()", STR, _CASE, '"Ab".swapcase()', "aB", kernel="swapcase")
method(
    "str.casefold()",
    STR,
    _CASE,
    '"Straße".casefold()',
    "strasse",
    kernel="casefold",
    passes=Passes.SAME_TEXT,
)
both("isalnum()", BOOL, SCAN, '"a1".isalnum()', True, kernel="isalnum")
both("isalpha()", BOOL, SCAN, '"a1".isalpha()', False, kernel="isalpha")
both("isascii()", BOOL, SCAN, '"a".isascii()', True, kernel="isascii")
both("isdigit()", BOOL, SCAN, '"12".isdigit()', True, kernel="isdecimal")
both("islower()", BOOL, SCAN, '"a".islower()', True, kernel="islower")
both("isspace()", BOOL, SCAN, '" ".isspace()', True)
both("istitle()", BOOL, SCAN, '"Ab".istitle()', True, kernel="istitle")
both("isupper()", BOOL, SCAN, '"a".isupper()', False, kernel="isupper")
method("str.isdecimal()", BOOL, SCAN, '"²".isdecimal()', False, kernel="isdecimal")
method("str.isnumeric()", BOOL, SCAN, '"½".isnumeric()', True, kernel="isdecimal")
method("str.isidentifier()", BOOL, SCAN, '"a_1".isidentifier()', True)
method("str.isprintable()", BOOL, SCAN, '"\\n".isprintable()', False)

# Searching and cutting


def _naive(text: Any, /, sep: Any = None, *_: Any, maxsplit: Any = None) -> Demand:
    """Stripping and searching backwards may compare all of `sep` at every position."""
    if length(sep) <= MODEST:
        return NOTHING
    return Demand(0, 1, length(text) * length(sep) * BULK / 8)


def _naive_in(name: str, growth: float) -> Cost:
    def settle(arguments: Arguments) -> float | None:
        known = arguments.get(name)
        absent = known is None or known.shape.type is type(None)
        return growth if absent or modest(arguments, name) is not None else None

    return Cost(rate=BULK, growth=growth, predict=_naive, settle=settle)


def _backwards(found: int | None, text: Any, _: Any, start: Any, end: Any = None, /) -> int:
    first, last = window(text, start, end)
    return last - (first if found is None or found < 0 else found)


_FIND = SCAN._replace(covers=forwards)
_COUNT = SCAN._replace(covers=lambda _, *args: forwards(None, *args))
_SPLIT = Cost(rate=1 / 4, growth=2)
_STRIP = _naive_in("chars", 1)
_RSPLIT = _naive_in("sep", 2)._replace(rate=1 / 4)
_RFIND = _naive_in("sub", 0)._replace(covers=_backwards)

both("split(sep=, maxsplit=)", STRINGS, _SPLIT, '"a b".split()', ["a", "b"], kernel="split")
both(
    "rsplit(sep=, maxsplit=)",
    STRINGS,
    _RSPLIT,
    '"a.b.c".rsplit(".", 1)',
    ["a.b", "c"],
    kernel="rsplit",
)
both("splitlines(keepends:peek=)", STRINGS, _SPLIT, '"a\\nb".splitlines()', ["a", "b"])
both(
    "partition(sep, /)",
    _THIRDS,
    COPY,
    '"a=b=c".partition("=")',
    ("a", "=", "b=c"),
    kernel="partition",
)
both(
    "rpartition(sep, /)",
    _THIRDS,
    _naive_in("sep", 1),
    '"a=b".rpartition("=")',
    ("a", "=", "b"),
    kernel="rpartition",
)
both("strip(chars=, /)", STR, _STRIP, '" a ".strip()', "a", kernel="strip", passes=Passes.SAME_TEXT)
both(
    "lstrip(chars=, /)",
    STR,
    _STRIP,
    '"007".lstrip("0")',
    "7",
    kernel="lstrip",
    passes=Passes.SAME_TEXT,
)
both(
    "rstrip(chars=, /)",
    STR,
    _STRIP,
    '"a.,".rstrip(",.")',
    "a",
    kernel="rstrip",
    passes=Passes.SAME_TEXT,
)
both(
    "removeprefix(prefix, /)", STR, COPY, '"www.a".removeprefix("www.")', "a", kernel="removeprefix"
)
both("removesuffix(suffix, /)", STR, COPY, '"a.gz".removesuffix(".gz")', "a", kernel="removesuffix")
both(
    "startswith(self:peek, prefix, start=, end=, /)",
    BOOL,
    SCAN,
    '"ab".startswith("a")',
    True,
    kernel="startswith",
)
both(
    "endswith(self:peek, suffix, start=, end=, /)",
    BOOL,
    SCAN,
    '"ab".endswith(("b", "c"))',
    True,
    kernel="endswith",
)
both("count(sub, start=, end=, /)", INT, _COUNT, '"aba".count("a")', 2, kernel="count")
both("find(sub, start=, end=, /)", INT, _FIND, '"aba".find("c")', -1, kernel="find")
both("index(sub, start=, end=, /)", INT, _FIND, '"aba".index("b")', 1, kernel="index")
both("rfind(sub, start=, end=, /)", INT, _RFIND, '"aba".rfind("a")', 2, kernel="rfind")
both("rindex(sub, start=, end=, /)", INT, _RFIND, '"aba".rindex("a")', 2)

# Growing


def _pad(text: Any, width: Any, fill: Any = None, /) -> Demand:
    return Demand(max(length(text), amount(width)))


def _expandtabs(text: Any, /, tabsize: Any = 8) -> Demand:
    if not isinstance(text, (str, bytes)):
        return NOTHING
    tabs = str.count(text, "\t") if isinstance(text, str) else bytes.count(text, b"\t")
    return Demand(len(text) + tabs * amount(tabsize))


def _replace(text: Any, old: Any, new: Any, /, count: Any = -1) -> Demand:
    extra = length(new) - length(old)
    if extra <= 0:
        return Demand(len(text))
    try:
        found = str.count(text, old) if isinstance(text, str) else bytes.count(text, old)
    except (TypeError, ValueError):
        return NOTHING
    if isinstance(count, int) and count >= 0:
        found = min(found, count)
    return Demand(len(text) + found * extra)


def _settle_replace(arguments: Arguments) -> float | None:
    old, new = modest(arguments, "old"), modest(arguments, "new")
    if new is None:
        return None
    return max(1, new / old) if old and old > 0 else 1 + abs(new)


def _join(separator: Any, parts: Any, /) -> Demand:
    count = length(parts)
    try:
        size = count if isinstance(parts, (str, range)) else count and sum(map(len, parts))
    except TypeError:
        return NOTHING
    return Demand(size + len(separator) * count)


def _settle_join(arguments: Arguments) -> float | None:
    size = modest(arguments, "self")
    return None if size is None else 1 + abs(size)


_CODES = frozenset({int, type(None)})


def _longest(table: Any) -> int:
    values = table.values() if isinstance(table, dict) else table
    if _CODES.issuperset(map(type, values)):
        return 1
    return max(map(len, filter(str.__instancecheck__, values)), default=1) or 1


def _translate(text: Any, table: Any, /) -> Demand:
    if not isinstance(table, (dict, list, tuple)):
        return Demand(len(text))
    if len(table) <= MODEST and (longest := _longest(table)) <= 4:
        return Demand(len(text) * longest, 1, len(table))
    size = 0
    for character, count in Counter(text).items():
        code = ord(character)
        found = [table.get(code)] if isinstance(table, dict) else table[code : code + 1]
        size += count * _longest(found)
    return Demand(size, 1, len(text))


def _settle_translate(arguments: Arguments) -> float | None:
    table = arguments["table"]
    if table.constant and type(table.value) is dict and (size := _longest(table.value)) <= MODEST:
        return size
    return None


_PAD = Cost(
    rate=BULK, predict=_pad, settle=grows_with("width", scale=1 / 2), quick=("width", int, 60)
)
_TABS = Cost(rate=BULK, predict=_expandtabs, settle=grows_with("tabsize", absent=8))
_REPLACE = Cost(
    rate=BULK, growth=5, predict=_replace, settle=_settle_replace, quick=("new", str, 4)
)
_JOIN = Cost(1, 1 / 4, 3, _join, _settle_join, quick=("self", str, 2), gather=("iterable",))
_TRANSLATE = Cost(predict=_translate, settle=_settle_translate)

both("ljust(width, fillchar=, /)", STR, _PAD, '"a".ljust(3, ".")', "a..", kernel="ljust")
both("rjust(width, fillchar=, /)", STR, _PAD, '"a".rjust(3)', "  a", kernel="rjust")
both("center(width, fillchar=, /)", STR, _PAD, '"a".center(3, "*")', "*a*")
both("zfill(width, /)", STR, _PAD, '"7".zfill(3)', "007", kernel="zfill")
both("expandtabs(tabsize=)", STR, _TABS, '"a\\tb".expandtabs(2)', "a b")
both(
    "replace(old, new, /, count=)",
    STR,
    _REPLACE,
    '"a-b".replace("-", "+")',
    "a+b",
    kernel="replace",
)
both(
    "join(iterable, /)",
    STR,
    _JOIN,
    '", ".join(["a", "b"])',
    "a, b",
    iterates=("iterable",),
    kernel="join",
)
method(
    "str.translate(table:peek, /)",
    STR,
    _TRANSLATE,
    '"ab".translate({97: "x"})',
    "xb",
    kernel="translate",
)
method("bytes.translate(table, /, delete=)", BYTES, COPY, 'b"ab".translate(None, b"a")', b"b")
function(
    "str.maketrans(x, y=, z=, /)",
    DICT,
    Cost(growth=2),
    'str.maketrans("a", "b")',
    {97: 98},
    fresh=True,
)
function(
    "bytes.maketrans(frm, to, /)",
    BYTES,
    SMALL._replace(growth=129),
    'b"ab".translate(bytes.maketrans(b"a", b"x"))',
    b"xb",
)

# Between text and bytes

_ENCODE = Cost(rate=BULK, growth=4, predict=encodings.encode, settle=encodings.settle_encode)
_DECODE = Cost(rate=BULK, predict=encodings.decode, settle=encodings.settle_decode)

method(
    "str.encode(encoding=, errors=)",
    BYTES,
    _ENCODE,
    '"é".encode()',
    b"\xc3\xa9",
    checked=encodings.NAMES,
    kernel="encode",
)
method(
    "bytes.decode(encoding=, errors=)",
    STR,
    _DECODE,
    'b"\\xe9".decode("latin-1")',
    "é",
    checked=encodings.NAMES,
)
method("bytes.hex(sep=, bytes_per_sep=)", STR, _CASE, 'b"\\x01\\xff".hex()', "01ff")
function("bytes.fromhex(string, /)", BYTES, COPY, 'bytes.fromhex("01ff")', b"\x01\xff")
