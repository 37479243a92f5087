"""The dict subclasses, deque, and the methods of records. An inherited method is dict's entry."""

from __future__ import annotations

from collections import Counter, OrderedDict, defaultdict, deque, namedtuple
from collections.abc import Callable
from types import FunctionType
from typing import Any

from ...tree import RecordType
from ..costs import COPY, EACH, ORDER, SMALL
from ..declare import Topic
from ..entry import Callback, Cost, Feed, Passes, Trait, Use
from ..opaque import OpaqueFactory
from ..results import DICT, TUPLE
from ..shapes import ANY, NONE, Shape
from .containers import FROMKEYS

TOPIC = Topic({"collections.namedtuple": tuple, "collections.Row": tuple})
function, method = TOPIC.function, TOPIC.method

_COUNTER = 'collections.Counter("aab")'
_COUNT = Cost(20, 2, growth=2)

function(
    "collections.Counter(iterable=, /, **counts)",
    Shape(Counter),
    _COUNT,
    f'{_COUNTER}["a"]',
    2,
    fresh=True,
    iterates=("iterable",),
    kernel="Counter",
)
method(
    "collections.Counter.most_common(n=)",
    Shape(list, TUPLE),
    ORDER._replace(growth=1.5),
    f"{_COUNTER}.most_common(1)",
    [("a", 2)],
    fresh=True,
    kernel="most_common",
)
method("collections.Counter.total()", ANY, EACH, f"{_COUNTER}.total()", 3)
method(
    "collections.Counter.elements(self:spine)",
    ANY,
    Cost(endless=True),
    f'"".join({_COUNTER}.elements())',
    "aab",
    lazy=True,
)
method(
    "collections.Counter.copy(self:spine)",
    ANY,
    _COUNT,
    f'{_COUNTER}.copy()["b"]',
    1,
    fresh=True,
)
for _name in ("update", "subtract"):
    _signature = f"collections.Counter.{_name}(self:peek, iterable=, /, **counts)"
    method(
        _signature,
        NONE,
        _COUNT,
        f'{_COUNTER}.{_name}("b")',
        None,
        mutates=True,
        traits=Trait.SETS_KEYS,
    )


def _defaultdict(factory: Any = None, /) -> Any:
    return defaultdict(OpaqueFactory(factory) if type(factory) is FunctionType else factory)


function(
    "collections.defaultdict(default_factory:call=, /)",
    Shape(defaultdict),
    Cost(4),
    'collections.defaultdict(lambda: 0)["a"]',
    0,
    calls=Callback((), Feed.ITEMS, Use.EMIT, 0, outlives=True),
    fresh=True,
    traits=Trait.FILLS,
    run=_defaultdict,
)

_ORDERED = "collections.OrderedDict(a=1)"

function(
    "collections.OrderedDict(items=, /, **named:peek)",
    Shape(OrderedDict),
    Cost(rate=2),
    f'{_ORDERED}["a"]',
    1,
    fresh=True,
)
function(
    "collections.OrderedDict.fromkeys(iterable, value:peek=, /)",
    Shape(OrderedDict),
    FROMKEYS,
    'list(collections.OrderedDict.fromkeys("aba"))',
    ["a", "b"],
    fresh=True,
)
for _name, _result, _view in (
    ("keys", ["a"], Passes.KEYS),
    ("values", [1], Passes.VALUES),
    ("items", [("a", 1)], Passes.ENTRIES),
):
    _signature = f"collections.OrderedDict.{_name}(self:peek)"
    method(_signature, ANY, Cost(growth=1.5), f"list({_ORDERED}.{_name}())", _result, passes=_view)
method("collections.OrderedDict.copy()", ANY, EACH, f'{_ORDERED}.copy()["a"]', 1, fresh=True)
for _signature, _cost, _call, _outcome, _passes in (
    ("setdefault(self:peek, key, default:peek=)", EACH, 'setdefault("a")', 1, Passes.SETS_DEFAULT),
    ("update(self:peek, other=, /, **named:peek)", EACH, "update(b=2)", None, None),
    ("pop(self:peek, key, default:peek=)", EACH, 'pop("a")', 1, Passes.POPS),
    ("popitem(self:peek, last:peek=)", EACH, "popitem()", ("a", 1), None),
    ("move_to_end(self:peek, key, last:peek=)", SMALL, 'move_to_end("a")', None, None),
    ("clear(self:peek)", SMALL, "clear()", None, None),
):
    _example = f"{_ORDERED}.{_call}"
    method(
        f"collections.OrderedDict.{_signature}",
        ANY,
        _cost,
        _example,
        _outcome,
        mutates=True,
        traits=Trait.PICKS if "default:" in _signature else Trait.NONE,
        passes=_passes,
    )

_DEQUE = "collections.deque([1, 2])"

function(
    "collections.deque(iterable:spine=, maxlen=)",
    Shape(deque),
    Cost(4, 1 / 4),
    "list(collections.deque([1, 2, 3], maxlen=2))",
    [2, 3],
    fresh=True,
)
# `count` is left out: a new owner of that name would change the payloads that pass `xs.count`.
method("collections.deque.copy(self:spine)", ANY, COPY, f"{_DEQUE}.copy()[0]", 1, fresh=True)
for _signature, _call, _traits, _passes in (
    ("append(self:peek, item:peek, /)", "append(3)", Trait.APPENDS, Passes.APPENDS),
    ("appendleft(self:peek, item:peek, /)", "appendleft(0)", Trait.NONE, None),
    ("extend(self:peek, iterable:spine, /)", "extend([3])", Trait.APPENDS, Passes.EXTENDS),
    ("extendleft(self:peek, iterable:spine, /)", "extendleft([0])", Trait.NONE, None),
    ("remove(value, /)", "remove(1)", Trait.NONE, None),
    ("reverse(self:spine)", "reverse()", Trait.NONE, None),
    ("rotate(self:spine, n=, /)", "rotate(1)", Trait.NONE, None),
    ("clear(self:peek)", "clear()", Trait.NONE, None),
):
    _signature, _example = f"collections.deque.{_signature}", f"{_DEQUE}.{_call}"
    method(_signature, NONE, SMALL, _example, None, mutates=True, traits=_traits, passes=_passes)
for _name, _outcome, _passes in (("pop", 2, Passes.POPS), ("popleft", 1, None)):
    _signature, _example = f"collections.deque.{_name}(self:peek)", f"{_DEQUE}.{_name}()"
    method(
        _signature, ANY, EACH, _example, _outcome, mutates=True, traits=Trait.PICKS, passes=_passes
    )

# Each namedtuple class has its own method objects, but they all share one code object.

_MODEL = namedtuple("_MODEL", ())


def _stands_for(cls: type, kind: str) -> bool:
    """Whether this is the class that `records` makes for a record that has travelled."""
    record = vars(cls).get("__record__")
    return type(record) is RecordType and record.kind == kind


def _generated(*names: str) -> Callable[[type], bool]:
    def code(cls: type, name: str) -> object:
        return getattr(getattr(cls, name, None), "__code__", None)

    def accepts(cls: type) -> bool:
        original = issubclass(cls, tuple) and all(code(cls, n) is code(_MODEL, n) for n in names)
        # From 3.15 on, URL results have a `_replace` of their own.
        is_url = issubclass(cls, tuple) and cls.__module__ == "urllib.parse"
        return original or is_url or _stands_for(cls, "namedtuple")

    return accepts


def _is_row(cls: type) -> bool:
    original = (cls.__module__, cls.__name__) == ("pyspark.sql.types", "Row")
    return issubclass(cls, tuple) and (original or _stands_for(cls, "row"))


def _own(name: str) -> Callable[..., Any]:
    def run(record: Any, /, *args: Any, **keywords: Any) -> Any:
        return getattr(type(record), name)(record, *args, **keywords)

    return run


method(
    "collections.namedtuple._asdict(self:spine)",
    DICT,
    Cost(10, growth=32),
    'urllib.parse.urlsplit("//a")._asdict()["netloc"]',
    "a",
    run=_own("_asdict"),
    accepts=_generated("_asdict"),
    kernel="_asdict",
    fresh=True,
)
method(
    "collections.namedtuple._replace(self:spine, /, **fields:peek)",
    ANY,
    Cost(20),
    'urllib.parse.urlsplit("//a?q")._replace(query="").geturl()',
    "//a",
    run=_own("_replace"),
    accepts=_generated("_replace", "_make"),
    kernel="_replace",
)
method(
    "collections.Row.asDict(recursive:peek=)",
    DICT,
    Cost(10, 4, growth=32),
    "Row(a=1).asDict()",
    {"a": 1},
    run=_own("asDict"),
    accepts=_is_row,
    fresh=True,
)
