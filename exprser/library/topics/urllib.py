"""urllib.parse, which only takes text apart and puts it together."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ...budget.weight import weigh
from .. import encodings
from ..costs import Arguments, length
from ..declare import Topic
from ..entry import NOTHING, Cost, Demand
from ..formats import PRINTED
from ..results import DICT, LIST
from ..shapes import ANY, BYTES, STR

TOPIC = Topic()


def function(signature: str, returns: Any, cost: Cost, call: str, result: Any) -> None:
    example = f"urllib.parse.{signature.partition('(')[0]}{call}"
    TOPIC.function(f"urllib.parse.{signature}", returns, cost, example, result)


def _coded(predict: Callable[..., Demand], growth: float) -> Cost:
    """The cost of a function that takes `encoding=` and `errors=`."""

    def settle(arguments: Arguments) -> float | None:
        width = encodings.settle_encode(arguments)
        return None if width is None or "doseq" in arguments else growth * max(width / 4, 1)

    return Cost(20, 4, growth, predict, settle)


def _quote(string: Any, safe: Any = "", encoding: Any = None, errors: Any = None) -> Demand:
    demand = encodings.encode(string, encoding, errors) if length(string) else NOTHING
    return demand._replace(elements=3 * demand.elements)


def _unquote(string: Any, encoding: Any = None, errors: Any = None) -> Demand:
    if isinstance(string, str) and "%" not in string:
        return NOTHING
    return encodings.decode(string, encoding, errors)


def _parse(
    qs: Any,
    keep_blank_values: Any = False,
    strict_parsing: Any = False,
    encoding: Any = None,
    errors: Any = None,
    max_num_fields: Any = None,
    separator: Any = "&",
) -> Demand:
    return _unquote(qs, encoding, errors)


def _urlencode(
    query: Any, doseq: Any = False, safe: Any = "", encoding: Any = None, errors: Any = None
) -> Demand:
    if not length(query):
        return NOTHING
    size = weigh(query)
    if doseq:
        # A key is written again for each of its values.
        pairs = query.items() if isinstance(query, dict) else query
        size += sum(weigh(pair[0]) * length(pair[1]) for pair in pairs if _is_pair(pair))
    return _quote(range(size * 3), safe, encoding, errors)


def _is_pair(pair: Any) -> bool:
    return isinstance(pair, (tuple, list)) and len(pair) == 2 and not isinstance(pair[1], str)


_URL = Cost(60, 1, growth=2)
_QUOTE, _UNQUOTE, _QUERY = _coded(_quote, 12), _coded(_unquote, 1), _coded(_parse, 4)
_OPTIONS = "keep_blank_values:peek=, strict_parsing:peek=, encoding=, errors=, max_num_fields="

function("urlparse(url, scheme=, allow_fragments:peek=)", ANY, _URL, '("//A:80/b").hostname', "a")
function("urlsplit(url, scheme=, allow_fragments:peek=)", ANY, _URL, '("/a?b=1").query', "b=1")
function("urlunparse(components)", ANY, _URL, '(("", "", "/a", "", "b", ""))', "/a?b")
function("urlunsplit(components)", ANY, _URL, '(("", "", "/a", "b", ""))', "/a?b")
function("urljoin(base, url, allow_fragments:peek=)", ANY, _URL, '("/a/b", "c")', "/a/c")
function("urldefrag(url)", ANY, _URL, '("/a#b").url', "/a")
function("quote(string, safe=, encoding=, errors=)", ANY, _QUOTE, '("a b")', "a%20b")
function("quote_plus(string, safe=, encoding=, errors=)", ANY, _QUOTE, '("a b")', "a+b")
function("quote_from_bytes(bs, safe=)", STR, Cost(20, 2, 3), '(b"a b")', "a%20b")
function("unquote(string, encoding=, errors=)", ANY, _UNQUOTE, '("a%20b")', "a b")
function("unquote_plus(string, encoding=, errors=)", ANY, _UNQUOTE, '("a+b")', "a b")
function("unquote_to_bytes(string)", BYTES, Cost(20, 2, 4), '("a%20b")', b"a b")
function(f"parse_qs(qs, {_OPTIONS}, separator=)", DICT, _QUERY, '("a=1&a=2")', {"a": ["1", "2"]})
function(f"parse_qsl(qs, {_OPTIONS}, separator=)", LIST, _QUERY, '("a=1")', [("a", "1")])
function(
    "urlencode(query, doseq:peek=, safe=, encoding=, errors=)",
    STR,
    _coded(_urlencode, PRINTED),
    '({"a": 1, "b": "c d"})',
    "a=1&b=c+d",
)
for _class, _maker in (("Parse", "urlparse"), ("Split", "urlsplit"), ("Defrag", "urldefrag")):
    _example = f'urllib.parse.{_maker}("/a#b").geturl()'
    TOPIC.method(f"urllib.parse.{_class}Result.geturl()", ANY, _URL, _example, "/a#b")
