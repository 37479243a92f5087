"""Trees that between them hold every kind of node and of value. The golden payloads are these."""

import datetime as dt
import ipaddress
import re
import time
from collections import Counter, OrderedDict
from decimal import Decimal
from urllib.parse import urldefrag, urlparse, urlsplit
from zoneinfo import ZoneInfo

import exprser
from exprser import tree as t
from exprser.tree import Const as C
from exprser.tree import Var as V
from exprser.values import records


@exprser.host_function("sample.double")
def double(x):
    return 2 * x


POLICY = exprser.Policy(host_functions=[double])
POINT = t.RecordType("namedtuple", "Point", ("x", "y"))

VALUES = [
    *(None, True, False, 0, -1, 255, 2**63, -(2**63), 2**64, -(2**63) - 1, -(2**71), 10**40),
    *(0.5, -0.0, float("inf"), 1 - 2j, "", "é\ud800", b"", b"\xc7\x00\x00"),
    *([], (), [(1, [2])], {3: "a", (1,): None, "k": {}}, {2, 1, 300}, frozenset({(1, "a")})),
    *(range(1, 2**70, 3), Counter("aab"), OrderedDict(b=1, a=2), Decimal("-1.50E+7")),
    *(dt.date(2024, 2, 29), dt.time(1, 2, 3, 4, fold=1), dt.timedelta(-1, 2, 3)),
    dt.datetime(2024, 10, 27, 2, 30, tzinfo=ZoneInfo("Europe/Paris"), fold=1),
    ZoneInfo("UTC"),
    *(dt.UTC, dt.timezone(dt.timedelta(hours=-5), "EST"), dt.date(2021, 1, 3).isocalendar()),
    *(
        time.struct_time((2024, 1, 2, 3, 4, 5, 1, 2, -1)),
        re.compile(r"\d+", re.I),
        re.compile(b"a"),
    ),
    *map(ipaddress.ip_address, ["10.0.0.1", "::ffff:1.2.3.4", "fe80::1%eth0"]),
    *map(ipaddress.ip_network, ["10.0.0.0/8", "2001:db8::/32"]),
    *map(ipaddress.ip_interface, ["10.0.0.1/8", "2001:db8::1/64"]),
    *(
        split(url)
        for split in (urlparse, urlsplit, urldefrag)
        for url in ("s://a/b?q#f", b"s://a#f")
    ),
    records.make_record(POINT, (1, 2)),
    records.make_record(t.RecordType("dataclass", "f.<locals>.Box", ("items",)), ([1],)),
    records.make_record(t.RecordType("frozen", "Key", ("id",)), (1,)),
    records.make_record(t.RecordType("row", "Row", ("a", "count(1)")), (1, 2)),
]


def function(body, *variables, arity=1, name=""):
    return t.Function(name, arity, variables or ("x",), body)


def row(*items):
    return t.Display("tuple", items)


_INCREMENT = function(t.Binary("+", V(0), C(1)), "n", name="increment")
_ODD = t.Loop(V(0), V(1), (t.Binary("%", V(1), C(2)),))
_PAIRS = t.Loop(t.Call("enumerate", (V(0),)), t.Unpack((V(2), t.Star(V(3)))), ())
_KEY = t.Keyword("key", t.Lambda((V(4),), t.Unary("-", V(4))))
_FIRST = t.Index(V(0), C(0))

EXPRESSIONS = function(
    row(
        t.If(t.Compare(("<", "is not"), (C(0), _FIRST, C(None))), C("yes"), C(b"no")),
        t.Logic("or", (C(False), C(1.5), C(2**70), C(1j))),
        t.Display("list", (t.Star(t.Slice(V(0), C(1), C(None), C(None))),)),
        t.Dict((t.Pair(C("a"), C(1)), t.Pair(None, t.Captured("EXTRA", {"b": 2})))),
        t.Comprehension("list", (_ODD,), t.Apply(_INCREMENT, (V(1),))),
        t.Comprehension("dict", (_PAIRS,), t.Pair(V(2), V(3))),
        t.Format((C("n="), t.Hole(_FIRST, "r", C(">3")))),
        t.Call("sorted", (V(0),), (_KEY,)),
        t.Method(C(re.compile("a+")), "findall", (C("baa"),)),
        t.Host("sample.double", (t.Let(_FIRST, (V(5),)),)),
        t.Field(t.Build(POINT, (V(5),), (t.Keyword("y", C(0)),)), "x"),
        t.IsInstance(V(0), ("list", "str")),
        t.Attempt(C(-1), t.Lambda((), t.Call("int", (C("-"),)))),
    ),
    *("xs", "odd", "at", "rest", "item", "first"),
)

_PARSE = t.Try(
    (t.Update(V(2), "+", t.Call("int", (V(3),))),),
    (
        t.Handler(("ValueError",), V(4), (t.Yield(V(4)), t.Jump("continue"))),
        t.Handler(("TypeError", "KeyError"), None, (t.Raise("", ()),)),
    ),
    (t.Let(V(2), (t.Index(V(1), V(3)),)),),
)
_GENERATOR = function(
    t.Block(
        (
            t.Let(t.Dict(()), (V(1),)),
            t.Let(C(0), (V(2),)),
            t.Fold(V(0), V(3), (_PARSE,), (t.Yield(t.Star(t.Method(V(1), "items", ()))),)),
            t.When(V(2), (t.Return(C(None)),), (t.Raise("ValueError", (C("empty"),)),)),
        )
    ),
    *("texts", "seen", "total", "text", "why"),
    name="totals",
)
STATEMENTS = function(t.Call("list", (t.Apply(_GENERATOR, (V(0),)),)))

_SPLIT = function(t.Method(V(0), "split", ()), "line")
_ONE = function(row(V(0), C(1)), "word")
_ADD = function(t.Binary("+", V(0), V(1)), "a", "b", arity=2)
JOB = (
    t.Step("lines", (), (), {}),
    t.Step("flat_map", (0,), (_SPLIT,), {}),
    t.Step("map", (1,), (_ONE,), {}),
    t.Step("reduce_by_key", (2,), (_ADD,), {}),
    t.Step("top", (3,), (None,), {"n": 2}),
)

_EXTENDED = t.Call("dict", (), (t.Keyword("", t.Dict((t.Pair(None, V(0)),))),))
COPY = function(t.If(t.IsType(V(0), ("dict",)), _EXTENDED, V(0)))

PARAMETERS = function(
    row(
        t.Param("least", "int", 1, 100),
        t.Param("tags", "list[str]", choices=("a", "b"), max_length=2),
        t.Pseudonym("pepper", V(0)),
    )
)

SAMPLES = {
    "copy": COPY,
    "increment": function(t.Binary("+", V(0), C(1))),
    "expressions": EXPRESSIONS,
    "statements": STATEMENTS,
    "values": function(t.Captured("VALUES", VALUES)),
    "job": JOB,
}
