"""The table as a whole: what is in it, how it is found, and what loading it imports."""

import builtins
import collections
import datetime
import decimal
import hashlib
import importlib
import inspect
import ipaddress
import math
import operator
import os
import re
import subprocess
import sys
import urllib.parse
import uuid
import zoneinfo
from pathlib import Path

import pytest

import exprser
from exprser import library
from exprser.library import index, reference, types
from exprser.library.entry import Reads
from library_checks import available

ENTRIES = list(library.entries())

LEFT_OUT = {
    str: "format format_map",
    float: "from_number",
    complex: "from_number",
    collections.Counter: "fromkeys",
    datetime.date: "today",
    datetime.datetime: "now today utcnow",
    decimal.Decimal: "from_number",
    re.Pattern: "prefixmatch scanner",
}
PLAIN = [bytes, int, bool, list, tuple, range, dict, set, frozenset, collections.OrderedDict]
PLAIN += [type({}.keys()), type({}.items()), datetime.time, datetime.timedelta, re.Match]


@pytest.mark.parametrize("cls", [*PLAIN, *LEFT_OUT], ids=lambda cls: cls.__name__)
def test_every_method_of_a_plain_type_is_covered(cls):
    missing = {
        name
        for name in dir(cls)
        if not name.startswith("_") and callable(getattr(cls, name))
        if not (library.method_for(cls, name) or library.identify(getattr(cls, name)))
    }
    inherited = {"from_bytes"} if cls is bool else set()
    assert missing <= set(LEFT_OUT.get(cls, "").split()) | inherited


@pytest.mark.parametrize("module", ["math", "itertools"])
def test_every_function_of_a_pure_module_is_covered(module):
    functions = vars(importlib.import_module(module)).items()
    assert [
        n for n, f in functions if n[0] != "_" and callable(f) and not library.identify(f)
    ] == []


def test_the_lazy_index_reaches_every_entry():
    assert len({entry.name for entry in ENTRIES}) == len(ENTRIES)
    for entry in ENTRIES:
        assert library.entry(entry.name) is entry
        assert entry.group in library.GROUPS
        if entry.owner:
            assert entry in library.methods(entry.name.rpartition(".")[2])
        inherited = entry.owner and entry.name.rpartition(".")[2] not in vars(entry.owner)
        if available(entry) and not inherited:
            assert library.identify(entry.original).original == entry.original


def test_the_lazy_index_lists_no_method_that_its_topic_lacks():
    for module, names in index.MODULES.items():
        topic = index.topic_of(f"{module}.")
        assert [name for name in names.split() if not topic.methods(name)] == []


def test_text_methods_load_no_other_module():
    script = """
import sys
from exprser import library
for name in "lower strip split startswith join count encode get items".split():
    assert library.methods(name)
assert library.entry("int") and library.identify(len) and not library.identify(lambda: 0)
assert library.fields(int) and library.field_names() and library.type_name(KeyError)
print(*{"decimal", "datetime", "urllib.parse", "json", "inspect", "hashlib"} & set(sys.modules))
"""
    root = str(Path(library.__file__).parents[2])
    command = [sys.executable, "-S", "-c", f"import sys; sys.path.insert(0, {root!r})\n{script}"]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout == "\n"


@pytest.mark.parametrize("entry", ENTRIES, ids=lambda entry: entry.name)
def test_a_declared_keyword_is_one_that_python_has(entry):
    try:
        real = inspect.signature(entry.original).parameters
    except (ValueError, TypeError, AttributeError):
        return
    if any(param.kind is param.VAR_KEYWORD for param in real.values()):
        return
    newer = {"count", "steps", "strict", "initial", "method"}
    assert {p.name for p in entry.params if p.keyword and not p.variadic} <= {*real, *newer}


def test_objects_are_identified_by_identity_and_not_by_name():
    def len(x):
        return 0

    class Mine(dict):
        pass

    assert library.identify(builtins.len).name == "len"
    assert library.identify(dict.fromkeys).name == "dict.fromkeys"
    assert library.identify(datetime.datetime.strptime).name == "datetime.datetime.strptime"
    assert library.identify(datetime.datetime.weekday).name == "datetime.date.weekday"
    assert library.identify(urllib.parse.urlsplit).name == "urllib.parse.urlsplit"
    for other in (len, Mine, Mine.fromkeys, "a".upper, [], None, math):
        assert library.identify(other) is None


def test_nothing_ambient_or_reflective_is_an_entry():
    clock = (datetime.datetime.now, datetime.date.today)
    reflective = (getattr, type, vars, eval, operator.attrgetter, operator.call, str.format)
    for obj in (*clock, *reflective, hash, id, open, print, os.getenv, hashlib.pbkdf2_hmac):
        assert library.identify(obj) is None
    for name in ("", ".", "os.system", "str.", "str.__class__", "math.pi", "text.split"):
        assert library.entry(name) is None


def test_a_subclass_runs_only_the_methods_that_it_inherits():
    class Loud(str):
        def upper(self):
            return "!"

    assert library.method_for(Loud, "lower").name == "str.lower"
    assert library.method_for(Loud, "upper") is None
    assert library.method_for(collections.Counter, "get").name == "dict.get"
    assert library.method_for(collections.Counter, "copy").name == "collections.Counter.copy"
    assert library.method_for(type(Path()), "replace") is None


def test_record_methods_run_only_where_they_are_the_generated_ones():
    Point = collections.namedtuple("Point", "x y")

    class Odd(Point):
        def _asdict(self):
            return "other code"

    assert library.method_for(Point, "_asdict").run(Point(1, 2)) == {"x": 1, "y": 2}
    assert library.method_for(Point, "_replace").run(Point(1, 2), y=3) == Point(1, 3)
    assert library.method_for(Odd, "_asdict") is None
    assert library.method_for(tuple, "_asdict") is None
    assert library.method_for(Point, "asDict") is None


def test_a_record_that_has_travelled_keeps_its_methods():
    points = [collections.namedtuple("Point", "x y")(1, 2)]
    payload = exprser.serialize(lambda i: points[i]._replace(y=3)._asdict())
    assert exprser.deserialize(payload)(0) == {"x": 1, "y": 3}


def test_a_spark_row_becomes_a_dict():
    rows = [pytest.importorskip("pyspark.sql.types").Row(a=1)]
    payload = exprser.serialize(lambda row, i: (row.asDict(), rows[i].asDict()))
    assert exprser.deserialize(payload)(rows[0], 0) == ({"a": 1}, {"a": 1})


@pytest.mark.parametrize(
    ("name", "count", "keywords", "starred", "expected"),
    [
        ("sorted", 1, ["key"], False, "iterable key"),
        ("sorted", 2, [], False, None),
        ("sorted", 0, [], False, None),
        ("str.split", 1, ["maxsplit"], False, "self maxsplit"),
        ("str.split", 2, ["sep"], False, None),
        ("str.split", 1, ["sep", "sep"], False, None),
        ("max", 3, ["key"], False, "iterable others others key"),
        ("dict", 1, ["items", "b"], False, "items named named"),
        ("iter", 2, [], False, None),
        ("json.loads", 1, ["object_hook"], False, None),
        ("zip", 1, [], True, "iterables"),
        ("divmod", 1, [], True, "x"),
        ("map", 2, [], True, "function iterable"),
        ("itertools.groupby", 1, [], True, None),
    ],
)
def test_arguments_are_bound_to_parameters(name, count, keywords, starred, expected):
    bound = library.bind(library.entry(name), count, keywords, starred)
    assert (bound and " ".join(param.name for param in bound)) == expected


def test_a_starred_argument_is_read_as_deeply_as_any_slot_that_it_may_fill():
    assert library.bind(library.entry("dict.get"), 1, [], True)[0].reads is Reads.DEEP


def test_types_and_their_names_are_inverses():
    for name in types.PLAIN_TYPES:
        assert library.type_name(library.plain_type(name)) == name
    for name in types.ERROR_TYPES:
        assert library.type_name(library.error_type(name)) == name
    assert library.plain_type("object") is library.plain_type("os.PathLike") is None
    assert library.error_type("MemoryError") is library.error_type("SystemExit") is None
    assert library.type_name(type("int", (), {})) is None


def test_declared_fields_have_their_shapes():
    day = datetime.date.min
    samples = [True, 1, 1.5, 1j, range(3), day, day.isocalendar(), day.timetuple(), day - day]
    samples += [datetime.time.min, datetime.datetime.min, zoneinfo.ZoneInfo("UTC")]
    samples += [decimal.Decimal(1), re.compile("a"), re.match("a", "a")]
    samples += [datetime.UTC, collections.deque(), uuid.NAMESPACE_DNS]
    for url in ("//a", b"//a"):
        samples += [urllib.parse.urlparse(url), urllib.parse.urlsplit(url)]
    for kind in ("address", "interface", "network"):
        samples += map(getattr(ipaddress, f"ip_{kind}"), ("192.0.2.1", "2001:db8::1"))
    assert len(samples) == len(types.FIELDS)
    for sample in samples:
        assert library.fields(type(sample))
        for name, shape in library.fields(type(sample)).items():
            part = getattr(sample, name)
            assert shape.type in (None, type(part)) and not callable(part)


def test_text_reaches_entries_and_constants():
    scope = library.text_scope()
    parse = library.member(scope["urllib"], "parse")
    assert library.member(parse, "urlparse") is urllib.parse.urlparse
    assert library.member(library.member(scope["datetime"], "timezone"), "utc") is datetime.UTC
    assert library.member(scope["str"], "lower") is str.lower
    assert library.member(scope["re"], "I") is re.I
    assert scope["attempt"](lambda: int("x"), 0) == 0


def test_text_reaches_nothing_else():
    scope = library.text_scope()
    assert not {"open", "getattr", "vars", "__import__", "os", "sys", "object"} & set(scope)
    holders, reached = list(scope.values()), set()
    for holder in holders:
        for name in dir(holder) if isinstance(holder, (type, type(re))) else ():
            try:
                found = library.member(holder, name)
            except AttributeError:
                continue
            if isinstance(found, (type, type(re))) and found not in holders:
                holders.append(found)
            known = library.identify(found) or library.type_name(found)
            inherited = isinstance(holder, type) and library.method_for(holder, name)
            if callable(found) and not known and not inherited:
                reached.add(name)
            assert not name.startswith("_")
    rewritten = "attempt attrgetter itemgetter disclose compile findall finditer fullmatch"
    assert reached <= {
        *rewritten.split(),
        "match",
        "search",
        "split",
        "sub",
        "subn",
        "format",
        "pseudonym",
    }
    modules = {holder.__name__.partition(".")[0] for holder in holders if inspect.ismodule(holder)}
    assert modules == {*library.GROUPS[1:], "binascii", "exprser", "numbers", "types"}


def test_the_reference_page_is_current():
    # Being the same on every Python, this also shows that the table is.
    path = Path(__file__).parents[2] / "docs" / "library.md"
    assert path.read_text("utf-8") == reference.page(), "run python -m exprser.library.reference"
