import ast
import builtins
import collections
import dataclasses
import datetime as dt
import decimal
import ipaddress
import math
import re
import time
import unicodedata
import urllib.parse
import zoneinfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

import exprser
from exprser import tree, values, wire
from exprser.render import text
from exprser.render.module import Module
from exprser.values import records
from rendering import evaluate
from shipping import outcome

Point = collections.namedtuple("Point", "x y")


@dataclasses.dataclass(frozen=True)
class Size:
    width: int
    height: int


def rendered(function, **options):
    return exprser.to_source(exprser.serialize(function, **options))


@pytest.mark.parametrize(
    "source",
    [
        "lambda x: x + 1",
        "lambda: ()",
        "lambda r: (r['k'], r['v'][1:-1:2])",
        "lambda x: (-1) ** x",
        "lambda x: (1).bit_length() + x",
        "lambda a, b: {**(a or b), 1 + a: b}",
        "lambda line: [(w, 1) for w in line.split() if w]",
        "lambda a, b: f'{a!r:>{b}} {{and}} {b:.2f}'",
        "lambda xs: sorted(xs, key=lambda p: (-p[1], p[0]))",
        "lambda x: (y := x + 1) * y if 0 < x <= 9 else not x",
    ],
)
def test_a_lambda_that_needs_nothing_is_just_its_text(source):
    assert rendered(source) == source


def test_imports_constants_records_and_helpers_come_before_the_function():
    limits = {"most": 3}

    @exprser.helper
    def total(items):
        result = 0
        for item in items:
            try:
                result += int(item)
            except ValueError as error:
                raise KeyError(str(error)) from None
        return result

    def original(items):
        return Point(math.sqrt(total(items)), limits["most"])

    source = rendered(original)
    assert source.startswith("import collections\nimport math\n\nPoint = ")
    assert "limits_most = 3\n" in source
    assert "def total(items):\n" in source
    for items in (["4", "5"], ["x"], None):
        assert outcome(evaluate(source), items) == outcome(original, items)


def test_a_long_lambda_is_wrapped_and_still_one_expression():
    long = "lambda r: " + " and ".join(f"r['column_{n}'] > {n}" for n in range(20))
    source = rendered(long)
    assert max(map(len, source.splitlines())) < 100
    assert ast.dump(ast.parse(source, mode="eval")) == ast.dump(ast.parse(long, mode="eval"))


@pytest.mark.parametrize(
    "value",
    [
        *[None, -0.0, math.inf, -math.inf, math.nan, complex(-0.0, -1), range(1, 9, 2)],
        *["\u202e\x1b[0m\ud800'\"", b"\xff\n", set(), frozenset(), {1, "a", (2,)}, frozenset({1})],
        *[{(1, 2): [3.0, True]}, collections.Counter("aab"), collections.OrderedDict(b=1, a=2)],
        *[decimal.Decimal("-1.50"), dt.date(2020, 2, 29), dt.timedelta(-1, 5), dt.timedelta()],
        *[dt.time(1, 2, fold=1), dt.datetime(2020, 1, 1, tzinfo=dt.UTC), time.gmtime(0)],
        dt.datetime(2021, 10, 31, 2, 30, fold=1, tzinfo=zoneinfo.ZoneInfo("Europe/Paris")),
        *[dt.timezone(dt.timedelta(hours=-3), "BRT"), dt.date(2021, 1, 3).isocalendar()],
        *[re.compile(r"\d+", re.I | re.M), re.compile(b"a"), urllib.parse.urlsplit("//h/p?q")],
        *[
            ipaddress.ip_network("10.0.0.0/8"),
            ipaddress.ip_interface("::1/64"),
            Point(1, Size(2, 3)),
        ],
        collections.namedtuple("Odd", ["a", "class"], rename=True)(1, 2),
        records.make_record(tree.RecordType("row", "Row", ("count(1)", "a")), (1, 2)),
        pytest.param(-(7**9000), id="huge"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_captured_value_is_written_with_its_exact_type(value):
    source = rendered("lambda: [held]", names={"held": value})
    assert source.isascii()
    assert values.encode(evaluate(source)()) == values.encode([value])


def test_a_large_table_is_written_whole_in_short_lines():
    table = {f"key {n}": (n, -n) for n in range(8000)}
    source = rendered("lambda k: table[k]", names={"table": table})
    assert max(map(len, source.splitlines())) < 100
    assert evaluate(source)("key 7999") == (7999, -7999)


@pytest.mark.parametrize(
    "original",
    [
        lambda x: "{}".format("\n".join(x)),
        lambda x: f"\u202e{x!a}\t'\"",
        lambda x: "{}".format("{}'".format('{}"'.format("{}'''".format('{}"""'.format(x))))),
        lambda x: "{:{}}".format(len(x), "\n>5"),
        lambda x: "{}".format({1: x}),
    ],
)
def test_formats_that_are_hard_to_spell_keep_their_meaning(original):
    source = rendered(original)
    assert source.isascii()
    assert evaluate(source)(["a", "é"]) == original(["a", "é"])


def test_a_host_function_is_looked_up_by_its_name():
    @exprser.host_function("geo.country")
    def country(ip):
        return ip[:2]

    source = rendered(lambda ip: country(ip))
    assert source == "lambda ip: host_functions['geo.country'](ip)"


def test_keywords_follow_a_helpers_renamed_parameters():
    def scale(len, max):
        return len * 10 + max

    assert evaluate(rendered(lambda x: scale(max=x, len=x + 1)))(1) == 21


def test_fields_outside_ascii_are_spelled_out():
    Row = collections.namedtuple("Row", ["name", "n\u0430me"])
    source = rendered("lambda r: r.n\u0430me")
    assert source == "lambda r: getattr(r, 'n\\u0430me')"
    assert evaluate(source)(Row("latin", "cyrillic")) == "cyrillic"


HOSTILE = ["len", "Ien", "l", "I", "x", "\u0445", "\uff58", "x_2", "x__2", "math", "class", "", "1"]
HOSTILE += ["x\u202e", "\x1b[2J", "[red]", "__builtins__", "None", "a" * 500, "MASKED", "_", "é"]
NAMES = st.sampled_from(HOSTILE) | st.text(max_size=3)


@given(st.lists(NAMES, min_size=7, max_size=7))
def test_no_choice_of_names_makes_two_things_look_alike(names):
    a, b, c, captured, other, helper_name, parameter = names
    helper = tree.Function(
        helper_name, 1, (parameter,), tree.Binary("+", tree.Var(0), tree.Captured(other, 100))
    )
    inner = tree.Display("tuple", (tree.Var(2), tree.Var(0), tree.Captured(captured, 7)))
    items = (
        tree.Comprehension("list", (tree.Loop(tree.Var(1), tree.Var(2), ()),), inner),
        tree.Apply(helper, (tree.Call("len", (tree.Var(1),)),)),
        tree.Call("math.floor", (tree.Var(0),)),
    )
    source = Module().source(tree.Function("", 2, (a, b, c), tree.Display("list", items)))
    assert evaluate(source)(1.5, "z") == [[("z", 1.5, 7)], 101, 1]
    assert source.isascii() and source.replace("\n", "").isprintable()
    last = ast.parse(source).body[-1]
    shown = {node.id for node in ast.walk(last) if isinstance(node, ast.Name)}
    outlines = {re.sub("_+", "_", re.sub("[I1]", "l", name)) for name in shown}
    assert len(outlines) == len({unicodedata.normalize("NFKC", name) for name in shown}) == 7
    assert shown & set(dir(builtins)) <= {"len", "_"}


def test_a_tree_at_the_depth_limit_is_rendered():
    body = tree.Var(0)
    for _ in range(98):
        body = tree.Display("list", (body,))
    source = exprser.to_source(wire.encode(tree.Function("", 1, ("x",), body)))
    assert repr(evaluate(source)(1)) == "[" * 98 + "1" + "]" * 98


@pytest.mark.parametrize("depth", [250, 2000])
def test_a_tree_too_deep_for_python_is_refused_in_words(depth):
    body = tree.Var(0)
    for _ in range(depth):
        body = tree.Display("list", (body,))
    with pytest.raises(exprser.PayloadError, match="not-renderable"):
        Module().source(tree.Function("", 1, ("x",), body))


def test_text_that_reads_back_as_other_code_is_never_given_out():
    misleading = ast.BinOp(ast.Constant(-1), ast.Pow(), ast.Constant(2))
    with pytest.raises(exprser.PayloadError) as caught:
        text.write(misleading)
    assert caught.value.code == "not-renderable"


def test_a_damaged_payload_is_refused():
    with pytest.raises(exprser.PayloadError):
        exprser.to_source(exprser.serialize("lambda x: x")[:-1])
