"""Every kernel gives CPython's result on awkward values, or leaves the row to Python."""
# ruff: noqa: E501, SIM905

import ast
import datetime as dt
import json
import os
import pickle
import subprocess
import sys
from collections import namedtuple
from decimal import Decimal

import pyarrow as pa
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

import exprser
from column_checks import agree, in_columns, on_cpython
from exprser import library
from exprser_runtime.codegen.columns import kernels
from exprser_runtime.columns import Encoded, Objects, Scalars, from_python

Point = namedtuple("Point", "x y")


def joined(*pieces, most=6):
    return st.lists(st.sampled_from(pieces), max_size=most).map("".join)


def ordinary(usual, awkward):
    """A kind of value: a few usual ones, which a kernel must compute, and a strategy."""
    return usual, st.sampled_from(usual) | awkward


EDGES = [sign * 2**power + step for sign in (1, -1) for power in (53, 63) for step in (-1, 0, 1)]
INTS = st.integers(-9, 9) | st.sampled_from(EDGES) | st.integers(-(2**63), 2**63)
FLOATS = st.floats() | st.integers(-99999, 99999).map(lambda n: n / 1000) | INTS.map(float)
ASCII = joined(*'abAB01 ,.-+\t\n\x1c\x00"', "ab", "::", most=8)
WIDE = joined(*'abAB1 ,.-"\\\x7f\néÉßİΣςǅ٣²\xa0\u2028\x85😀ſ', "ab", most=8)
MOMENTS = st.datetimes() | st.datetimes().map(lambda t: t.replace(microsecond=0))
ZONES = st.sampled_from(["Z", "+00:00", "-00:00", "+05:30", "-23:59", "+24:00", "+0100", ""])


def damaged(texts):
    def damage(text, at, piece):
        return text[:at] + piece + text[at + 1 :]

    return texts | st.builds(damage, texts, st.integers(0, 30), st.sampled_from(["", *"0369 -é"]))


def printed(template):
    return damaged(st.datetimes(dt.datetime(1000, 1, 1)).map(lambda t: t.strftime(template)))


DECIMALS = st.builds(
    "{}E-{}".format, INTS | st.integers(-999, 999), st.integers(0, 3) | st.integers(0, 19)
).map(Decimal) | st.sampled_from(
    [*map(Decimal, ["-0.0", "1E+2", "NaN", "Infinity", "0.5", "-0.005"])]
)
JSON = st.recursive(
    st.none() | st.booleans() | INTS | FLOATS | WIDE,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from("ab"), inner),
    max_leaves=3,
)
KINDS = {
    "i": ordinary([3, 8], INTS),
    "k": ordinary([1, 2], st.integers(-4, 70)),
    "f": ordinary([0.25, 0.7], FLOATS),
    "b": ordinary([True, False], st.booleans()),
    "s": ordinary(["ab a,B", "b,ab 1"], ASCII),
    "u": ordinary(["ab a,B", "b,ab 1"], WIDE),
    "n": ordinary(["12", "-7"], joined(*"0159-+._e x٣", "nan", "inf", "(1)", "0x", "9" * 17)),
    "I": ordinary([[1, 2], [3]], st.lists(INTS, max_size=4)),
    "F": ordinary([[0.1, 2.5], [3.0]], st.lists(FLOATS, max_size=5)),
    "S": ordinary([["a", "b"], ["ab"]], st.lists(WIDE, max_size=3)),
    "T": ordinary([(1, "a"), (2, "b")], st.tuples(INTS | FLOATS, WIDE)),
    "P": ordinary([Point(1, 2), Point(3, 4)], st.builds(Point, INTS, FLOATS)),
    "D": ordinary([{"a": 1}, {"a": 2}], st.dictionaries(st.sampled_from("ab"), INTS | st.none())),
    "J": ordinary(['{"a":1}', '{"a":2}'], damaged(JSON.map(json.dumps))),
    "m": ordinary([Decimal("2.50"), Decimal("-0.125")], DECIMALS),
    "M": ordinary(["2.50", "-7"], damaged(DECIMALS.map(str))),
    "R": ordinary([[(2, "a"), (1, "b"), (2, "A")], [(0, "")]], st.lists(st.tuples(st.integers(-2, 2), ASCII), max_size=5)),
    "Q": ordinary([[(0.5, 1), (-0.0, 2)], [(0.0, 3)]], st.lists(st.tuples(st.sampled_from([0.0, -0.0, 1.5, 1.5, 2.5]), st.integers(0, 3)), max_size=5)),
    "q": ordinary(['a,"b,""c""",', '""'], joined('"', ",", ",", "a", "é", '"a"', '""', '"a,b"', " ", "\n")),
    "v": ordinary(["a=1 b=2", "a=3 b=="], joined("a=1 ", "b=2 ", "a", "=", " ")),
    "d": ordinary([dt.date(2024, 2, 29), dt.date(1969, 1, 5)], st.dates()),
    "t": ordinary([dt.datetime(2024, 2, 29, 1, 2, 3), dt.datetime(1969, 1, 5)], MOMENTS),
    "w": ordinary([dt.timedelta(1, 5), dt.timedelta(-2)], st.timedeltas() | st.timedeltas(dt.timedelta(-9), dt.timedelta(9))),
    "e": ordinary([0, 1700000000], INTS | st.integers(-(10**11), 3 * 10**11)),
    "y": ordinary(["2024-02-29", "1969-01-05"], printed("%Y-%m-%d")),
    "o": ordinary(["2024-02-29T01:02:03", "1969-01-05T00:00:00"], damaged(MOMENTS.map(str)) | printed("%Y-%m-%dT%H:%M:%S")),
    "z": ordinary(["2024-02-29T01:02:03.250Z", "1969-01-05T00:00:00.000Z"], st.builds(str.__add__, printed("%Y-%m-%dT%H:%M:%S.250"), ZONES)),
    "l": ordinary(["29/Feb/2024:01:02:03 +0100", "05/Jan/1969:00:00:00 -0230"], st.builds(str.__add__, printed("%d/%b/%Y:%H:%M:%S "), ZONES)),
}  # fmt: skip

AWARE = "datetime.datetime.fromisoformat(a)"
UTC = "datetime.timezone.utc"
ORDERS = ("==", "!=", "<", "<=", ">", ">=")

# The kinds of the arguments a, b and c, and expressions that need no Python on the usual values.
CASES = {
    "ii if fi ff bi": [f"a {op} b" for op in ("+", "-", "*", "/", "%", *ORDERS)] + ["min(a, b)", "max(a, b)", "math.atan2(a, b)"],
    "ii bb": ["a & b", "a | b", "a ^ b"],
    "ii": ["a // b", "divmod(a, b)", "operator.add(a, b)", "operator.mod(a, b)", "operator.mul(a, b)"],
    "ik fk": ["a ** b", "math.pow(a, b)"],
    "i": ["a << 3", "a >> 3", "~a", "a // 7", "10 - a", "a in (3, 4)", "a in {3.0, 'x', True}", "f'{a:05d}|{a:>4}|{a:.1f}'", "'%03d|%-4d|%s%%' % (a, a, a)"],
    "f": ["a // 0.3", "math.log(a, 2)", "a % 2", "a ** 2", "a ** 0.5", "a.is_integer()", "round(a, 1)", "round(a, 11)", "f'{a:.2f}|{a:08.3f}|{a:.0f}|{a:.1%}'", "'%.2f' % a", "format(a, '*<9f')"]
    + [f"math.{name}(a)" for name in "sqrt exp log log2 log10 sin cos tan asin acos atan fabs radians degrees".split()],
    "i f b": [f"{name}(a)" for name in "- abs int float bool round str repr math.floor math.ceil math.trunc math.isnan math.isinf math.isfinite".split()]
    + ["round(a, 2)", "a == None", "a != None", "isinstance(a, int)", "type(a) is int", "max(a, 0)", "f'<{a}>'"],
    "n": ["int(a)", "float(a)"],
    "s u": [f"a.{name}()" for name in "lower upper casefold title capitalize swapcase isalnum isalpha isdigit isdecimal isnumeric islower isupper istitle isascii strip lstrip rstrip split encode".split()]
    + [f"a.{name}('ab')" for name in "strip lstrip rstrip split partition rpartition startswith endswith count find index removeprefix removesuffix".split()]
    + ["len(a)", "'ab' in a", "'ab' in a + '" + "x" * 60 + "'", "a.strip('é ')", "a.split(',', 1)", "a.split(',', maxsplit=0)", "a.rsplit('::', 1)", "a.rsplit(None)", "a.split(None, 1)", "a.split(None, 0)", "a.rsplit(None, 2)", "a.rsplit(',')", "a.rfind('ab')", "a.rfind('::')", "a.startswith(('a', 'é'))"]
    + [f"a[{bounds}]" for bounds in ("0", "2", "-1", "-3", "1:", ":2", "1:3", "-2:", ":-1", "-3:-1", "3:1", "-1:2", "2:-4", "-9:9", ":0", "::-1")]
    + ["a.replace('a', 'b')", "a.replace('ab', '')", "a.replace('a', 'éé', 1)", "a.ljust(5)", "a.rjust(5, 'é')", "a.zfill(5)", "f'{a:5}|{a!s}|{a:>3s}'", "'-'.join((a, 'x', a))", "'%5s' % a"]
    + ["a in {'a', 'ab'}", "{'ab a,B': 1, 'b,ab 1': 2.5, '': None}[a]", "{'a': (1, 2)}.get(a, 0)"]
    + [f"re.{method}(r'{pattern}', a) is None" for method in ("search", "match", "fullmatch") for pattern in (r"\w+\s.*", r"(?i)b$", r"\bab\b")]
    + [r"re.search(r'(\w)(,)?(?P<z>b| )', a).groups()", r"re.match(r'(?P<z>\S+)', a).groupdict()", r"re.search(r'(a)(.*?)b', a).group(0, 2)", r"re.search(r'(?P<z>a)', a)['z']"]
    + [rf"re.findall(r'{pattern}', a)" for pattern in ("[a-z]+", r"\w+", r"[^\s,]+", r"a(\w)", r"^a|b$", r"(a)?b", r"(\w)(,)?(.)")]
    + [r"re.split(r'[ ,]+', a)", r"re.split(r'\W', a)", r"re.sub(r'[^a-z]', '', a)", r"re.sub(r'\s+', ' ', a)", r"re.sub(r'(a)(\w)|(,)', r'\2-\3', a)"],
    "u ": ["list(a)", "a.translate({97: None, 44: ' ', 98: 99})", "next(csv.reader([a]))", "json.dumps({'b': a, 'a': (1, a)}, sort_keys=True)", "json.dumps([a], ensure_ascii=False, separators=(',', ':'))"],
    "if bf": ["json.dumps({'é': a, 'b': [b, None]})"],
    "uu ": ["list({'x': a, 'y': b}.items())", "tuple({'x': a}.keys())", "','.join({'x': a, 'y': b}.values())", "{'x': a}.items()", "{p[0]: p[1] + a for p in {'x': a, 'y': b}.items()}"],
    "uu": [f"a {op} b" for op in ("+", *ORDERS)] + ["min(a, b)"],
    "skk ukk Ikk": ["a[b:c]", "a[b - 3:]", "a[:c - 3]"],
    "I F S": ["len(a)", "a[0]", "a[-1]", "a[1:]", "tuple(a)", "list(a)", "any(a)", "all(a)", "min(a)", "max(a, default=None)", "sorted(a)", "sorted(a, reverse=True)", "list(enumerate(a, 1))", "list(zip(a, a[1:]))", "list(reversed(a))", "list(itertools.pairwise(a))", "list(filter(None, a))", "next((x for x in a if x), 0)", "list(map(lambda x: (x,), a))", "list(itertools.combinations(a, 2))", "next(x for x in a)", "max(a, key=lambda x: x > a[0])", "a.index(a[-1])", "a[::-1]", "a + a[1:]", "[0] + a"],
    "I F": ["sum(a)", "sum(x > 1 for x in a)"],
    "Ii Ff Su If": ["b in a", "a.count(b)"],
    "Ik": ["a[b - 2]"],
    "SI": ["dict(zip(a[:1], b))['a'] if a[0] == 'a' else 0"],
    "S": ["set(a)", "len(set(a))", "sorted(x for x in set(a))", "sorted({x for x in a})", "sorted(set(a))", "', '.join(a)", "''.join(x for x in a)"],
    "I F S R Q": ["sorted(a)", "max(a)", "min(a, key=lambda x: x)", "heapq.nlargest(2, a)", "heapq.nsmallest(2, a, key=lambda x: (x,))"],
    "I S R": ["len(set(a))", "sorted(set(a), reverse=True)", "collections.Counter(a)", "list(collections.Counter(a))", "[c for c in [collections.Counter(a), collections.Counter(a)]]", "list(collections.Counter(a).items())", "sum(list(collections.Counter(a).values()))", "collections.Counter(a).most_common(1)", "collections.Counter(a).most_common()", "sorted(collections.Counter(a).items(), key=lambda p: -p[1])"],
    "R Q": ["sorted(a, key=lambda p: -p[0])", "sorted(a, key=operator.itemgetter(0), reverse=True)", "max(a, key=lambda p: p[0])", "heapq.nlargest(2, a, key=lambda p: p[0])", "sorted((p for p in a), key=lambda p: len(a) * p[0])"],
    "I F ": ["statistics.median(a)"],
    "i f": ["bisect.bisect([0, 3, 3, 7.5], a)", "bisect.bisect_left((-1, 0.0, 3, 3, 1e999), a)"],
    "ii uu": ["{a, b}", "len({a, b})"],
    "M i": ["decimal.Decimal(a)"],
    "mm mi im": [f"a {op} b" for op in ("+", "-", "*", *ORDERS)],
    "m": ["float(a)", "bool(a)", "round(a, 1)", "1 - a", "a * 0 if a > 0 else a", "a.quantize(decimal.Decimal('0.01'))", "a.quantize(decimal.Decimal('1'), rounding=decimal.ROUND_HALF_UP)"],
    "q": ["next(csv.reader([a]))", "list(csv.reader([a], delimiter='|')) if a == '\"\"' else 0"],
    "v": ["dict(p.split('=', 1) for p in a.split())"],
    "kk": ["list(range(a))", "[n for n in range(a, b)]", "range(a, b)"],
    "T": ["a[1]", "a[::-1]", "list(a)", "len(a)", "a + (1,)", "a == (1, 'a')", "a in {(1, 'a')}"],
    "TT": ["a != b"],
    "P": ["a.y", "a[0]", "a._replace(y=a.x)", "a._asdict()"],
    "D": ["a['a']", "a.get('b')", "a.get('b', 0.5)", "'b' in a", "{**a, 'c': 1, 'a': 2}", "a | {'c': 1}", "dict(a, c=1)"],
    "J": ["json.loads(a)['a']", "json.loads(a)"],
    "d t": ["(a.year, a.month, a.day)", "a.weekday()", "a.isoweekday()", "a.toordinal()", "a.isoformat()", "str(a)", "a.strftime('%Y/%m/%d %H:%M:%S %a %A %b %B')", "f'{a:%Y}'"],
    "tk dk": ["a.replace(day=b)", "a.replace(month=b, year=2023)"],
    "f ": [f"datetime.datetime.fromtimestamp(a * 1e6, {UTC})"],
    "t": [f"a.replace(minute=0, microsecond=5, tzinfo={UTC})", "(a.hour, a.minute, a.second, a.microsecond)", "a.date()"],
    "dd tt ww": ["a < b", "a == b"],
    "dd tt": ["a - b"],
    "dw tw": ["a + b", "a - b"],
    "w": ["(a.days, a.seconds)", "a.total_seconds()"],
    "ik": ["datetime.timedelta(days=a, hours=b)"],
    "kk ": ["datetime.date(2024, a, b)", "datetime.datetime(2023, 2, a, b, b, a)"],
    "e": ["datetime.datetime.utcfromtimestamp(a)", f"datetime.datetime.fromtimestamp(a, {UTC})", "datetime.datetime.fromtimestamp(a, tz=datetime.timezone(datetime.timedelta(hours=-5))).hour"],
    "y": ["datetime.date.fromisoformat(a)", "datetime.datetime.strptime(a, '%Y-%m-%d')"],
    "y o z": [AWARE],
    "z": [f"{AWARE}.timestamp()", f"{AWARE}.isoformat()", f"{AWARE}.date()", f"{AWARE} + datetime.timedelta(hours=1)", f"{AWARE} - datetime.datetime(2020, 1, 1, tzinfo={UTC})"]
    + [f"{AWARE} {op} datetime.datetime(2020, 1, 1, tzinfo={UTC})" for op in ORDERS],
    "l": ["datetime.datetime.strptime(a, '%d/%b/%Y:%H:%M:%S %z')"],
}  # fmt: skip
EXPRESSIONS = [
    (kinds, f"lambda {', '.join('abc'[: len(kinds)])}: {expression}")
    for group, expressions in CASES.items()
    for kinds in group.split()
    for expression in expressions
]


CAPTURING = [
    ("I", lambda a: Point(*(a + a)[:2])),
    ("S", lambda a: Point(*map(len, a)) if len(a) > 1 else 0),
    ("if", lambda a, b: Point(**{"y": a, "x": b})),  # noqa: PIE804
    ("D", lambda a: Point(**a) if "b" in a else 0),
]
EXPRESSIONS += CAPTURING


def with_an_offset(values):
    """As a slice of a longer array, whose buffers start with another value."""
    column = from_python(values[-1:] + values)
    if isinstance(column, Scalars):
        return Scalars(column.array[1:])
    return column.slice(1, len(column))


def encoded(values):
    """The second half of the values must repeat the first."""
    half = len(values) // 2
    return Encoded(pa.array([*range(half)] * 2), from_python(values[:half]))


def usual_rows(kinds):
    return list(zip(*[KINDS[kind][0] for kind in kinds], strict=True))


@pytest.mark.parametrize("kinds", sorted({kinds for kinds, _ in EXPRESSIONS}))
def test_kernels_agree_with_cpython(kinds):
    functions = [
        (text, in_columns(text), on_cpython(text)) for k, text in EXPRESSIONS if k == kinds
    ]

    @settings(
        max_examples=int(os.environ.get("EXAMPLES", 12)),
        derandomize="EXAMPLES" not in os.environ,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(
        st.lists(st.tuples(*[KINDS[kind][1] for kind in kinds]), min_size=6, max_size=12),
        st.sampled_from([from_python, Objects, with_an_offset, encoded]),
        st.booleans(),
    )
    def check(rows, to_column, has_none):
        rows = (rows + [(*rows[0][:-1], None)] * has_none) * (2 if to_column is encoded else 1)
        for text, lowered, original in functions:
            try:
                agree(lowered, original, rows, to_column)
            except Exception as error:
                error.add_note(str(text))
                raise

    check()


def test_every_kernel_is_compared(monkeypatch):
    """Each kernel computes the usual values of some case above, with no help from Python."""
    used, everything = set(), set()

    def watched(name, function):
        def run(*args, **keywords):
            result = function(*args, **keywords)
            used.update([(name, function)] if result is not None else [])
            return result

        run.__wrapped__ = function
        everything.add((name, function))
        return run

    for name, functions in kernels.KERNELS.items():
        monkeypatch.setitem(kernels.KERNELS, name, [watched(name, each) for each in functions])
    slow = []
    for kinds, text in EXPRESSIONS:
        lowered, rows = in_columns(text), usual_rows(kinds) * 2
        masked = agree(lowered, on_cpython(text), rows)
        # What depends on no argument is computed once, in Python.
        text = str(text)
        constants = (
            text.count("datetime.time")
            + text.count("(2020")
            + text.count("Decimal('")
            + text.count("ROUND_")
        )
        if any(masked) or lowered.python_calls > constants:
            slow.append((kinds, text))
    assert not slow, str(slow)
    assert everything - used == set()


class FirstLiteralAsArgument(ast.NodeTransformer):
    value = None

    def visit_Constant(self, node):
        if self.value is not None or node.value is None:
            return node
        self.value = node.value
        return ast.Name("a")


def test_the_example_of_every_library_entry_runs_in_columns():
    compared = 0
    for entry in library.entries():
        example, replacer = entry.examples[0][0], FirstLiteralAsArgument()
        for body in (example, ast.unparse(replacer.visit(ast.parse(example)))):
            try:
                lowered = in_columns(f"lambda a: {body}")
            except exprser.CaptureError:  # The literal was a pattern.
                continue
            shipped = exprser.deserialize(exprser.serialize(f"lambda a: {body}"))
            compared += agree(lowered, shipped, [(replacer.value,)] * 2).count(False)
    assert compared > 3 * len(list(library.entries()))


AS_IF_CONFINED = """
import os, pickle, sys
from exprser_runtime.sandbox.child import preload
preload.load_arrow()
preload.load_everything()
from exprser import Policy
from exprser.load import load
from exprser_runtime.codegen.columns.function import ColumnFunction
from exprser_runtime.columns import from_python

cases = pickle.load(sys.stdin.buffer)
threads, forbidden = os.listdir("/proc/self/task"), []
sys.addaudithook(lambda event, args: event in ("open", "import") and forbidden.append(args[0]))
for payload, columns in cases:
    ColumnFunction(load(payload), Policy())(*map(from_python, columns))[0].to_python()
print(forbidden, os.listdir("/proc/self/task") == threads, "numpy" in sys.modules)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="counts threads in /proc")
def test_kernels_need_no_file_no_import_no_thread_and_no_numpy():
    cases = [
        (exprser.serialize(text), [KINDS[k][0] + ["é😀"] * (k == "u") + KINDS[k][0][:1] * (k != "u") for k in kinds])
        for kinds, text in EXPRESSIONS
        if "P" not in kinds and isinstance(text, str)
    ]  # fmt: skip
    command = [sys.executable, "-c", AS_IF_CONFINED]
    done = subprocess.run(command, input=pickle.dumps(cases), capture_output=True)
    assert done.stdout.decode().strip() == "[] True False", done.stderr.decode()


def test_every_kernel_that_the_library_names_exists():
    named = {entry.kernel for entry in library.entries() if entry.kernel}
    assert named - set(kernels.KERNELS) == {"map"}  # It is rewritten as a comprehension.


@pytest.mark.parametrize(
    "text",
    [
        "lambda a: (a.lower(), a.upper(), a.casefold())",
        "lambda a: (a.split(), a.strip())",
        r"lambda a: (re.findall(r'\w+', a), re.sub(r'(?i)[a-z\s\d]', '-', a))",
    ],
)
def test_every_character_is_treated_as_in_python(text):
    points = [*range(0xD800), *range(0xE000, 0x20000), sys.maxunicode]
    rows = [("a".join(map(chr, points[at : at + 64])),) for at in range(0, len(points), 64)]
    assert not any(agree(in_columns(text), on_cpython(text), rows))
