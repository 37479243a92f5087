"""Enums, defaultdicts, Rows and the scalars of numpy and pandas, against the original lambdas."""

import enum
import io
import json
import math
import os
import random
import subprocess
import sys
import uuid
import zlib
from collections import defaultdict
from datetime import datetime
from fnmatch import fnmatch, fnmatchcase

import numpy as np
import pandas as pd
import pytest

import exprser
from exprser import CaptureError
from exprser_runtime import Job

Plain = enum.Enum("Plain", {"LOW": 1, "HIGH": 2, "TOP": 2})
Ints = enum.IntEnum("Ints", {"LOW": 1, "HIGH": 2})
Texts = enum.StrEnum("Texts", {"LOW": "lo", "HIGH": "hi"})
MixedInts = enum.Enum("MixedInts", {"LOW": 1, "HIGH": 2}, type=int)
MixedTexts = enum.Enum("MixedTexts", {"LOW": "lo", "HIGH": "hi"}, type=str)


def outcome(function, value):
    try:
        result = function(value)
    except exprser.ExprserError:
        raise
    except Exception as error:
        return type(error)
    return result, repr(result)


def agrees(function, *values):
    shipped = exprser.deserialize(exprser.serialize(function))
    for value in values:
        assert outcome(shipped, value) == outcome(function, value), value


@pytest.mark.parametrize("Level", [Plain, Ints, Texts, MixedInts, MixedTexts])
def test_enums_give_pythons_answers(Level):
    for function in (
        lambda x: Level(x),
        lambda x: Level(x).name,
        lambda x: Level(x).value,
        lambda x: Level[x],
        lambda x: (x == Level.HIGH, x != Level.HIGH, x in {Level.LOW, Level.HIGH}),
        lambda x: (str(Level(x)), f"{Level(x)}|{Level(x):>9}", "%s" % Level(x)),
        lambda x: {Level.LOW: "a"}.get(x),
        lambda x: Level.HIGH + x,
        lambda x: Level(x) > Level.LOW,
        lambda x: json.dumps(Level(x)),
        lambda x: (isinstance(Level(x), int), isinstance(Level(x), str), bool(Level(x))),
        lambda x: x.name,
    ):
        agrees(function, 1, 2, 2.0, 3, "hi", "HIGH", "TOP", None, Level.LOW, Level.HIGH, Ints.LOW)


def test_is_works_for_members_that_equal_only_themselves():
    agrees(lambda x: (x is Plain.HIGH, Plain.LOW is not x), 2, Plain.HIGH, Plain.LOW, Ints.HIGH)
    with pytest.raises(CaptureError, match="`is` compares only"):
        exprser.serialize(lambda x: x is Ints.HIGH)


def test_a_member_is_metered_as_the_text_that_it_is():
    shipped = exprser.deserialize(exprser.serialize(lambda n: Texts.LOW * n))
    with pytest.raises(exprser.LimitError):
        shipped(10**10)


def test_an_enum_with_behaviour_of_its_own_is_refused():
    class Loud(enum.Enum):
        A = 1

        def __str__(self):
            return "A!"

    Bits = enum.Flag("Bits", "A B")
    for function in lambda n: Loud(n), lambda n: (n, Loud.A), lambda n: Bits(n):
        with pytest.raises(CaptureError, match=r"it defines __str__|flags combine"):
            exprser.serialize(function)


@pytest.mark.parametrize("Level", [Plain, Ints])
def test_a_job_groups_by_members_returns_the_callers_and_writes_their_values(Level):
    job = Job.lines().map(lambda s: Level(int(s))).count_by_value().sort_by(lambda p: p[1])
    for options in {}, {"isolate": True}:
        (low, _), (high, _) = job.collect(["2", "1", "2"], **options)
        assert low is Level.LOW and high is Level.HIGH
    job.run(["2", "1", "2"], written := io.BytesIO())
    assert written.getvalue() == b"1\t1\n2\t2\n"


@pytest.mark.parametrize("factory", [int, float, str, list, set, dict, None])
def test_a_captured_defaultdict_is_read_without_growing(factory):
    table = defaultdict(factory, a=1)
    function = lambda k: (k in table, len(table), table.get(k), [*table.items()], table[k])
    shipped = exprser.deserialize(exprser.serialize(function))
    for key in "a", "b", "b", []:
        assert outcome(shipped, key) == outcome(function, key)
        table.pop("b", None)
    assert table == {"a": 1}


def test_a_constant_key_of_a_defaultdict_travels_alone():
    table = defaultdict(int, limit=5, other="unrelated")
    assert b"unrelated" not in exprser.serialize(lambda n: n > table["limit"])
    assert exprser.deserialize(exprser.serialize(lambda n: n + table["absent"]))(1) == 1
    assert "absent" not in table


def test_a_defaultdict_whose_factory_is_code_is_refused_with_a_hint_that_works():
    table = defaultdict(lambda: 7, a=1)
    with pytest.raises(CaptureError) as caught:
        exprser.serialize(lambda k: table[k])
    assert "table.get(key, default)" in caught.value.hint
    agrees(lambda k: table.get(k, 7), "a", "b")


def test_numpy_and_pandas_scalars_ship_as_the_values_that_they_hold():
    mean, count, day = np.float64(2.5), np.int64(4), pd.Timestamp("2027-01-02 03:04")
    function = lambda r: ((r[0] - float(mean)) / count, r[0] > mean, r[1] < day, day.year)
    row = 7.0, datetime(2027, 1, 1)
    assert exprser.deserialize(exprser.serialize(function))(row) == function(row)


def test_dividing_by_numpys_zero_is_refused():
    spread = np.float64(2)
    function = lambda x: x / spread
    exprser.serialize(function)
    spread = np.float64(0)
    with pytest.raises(CaptureError, match="numpy zero"):
        exprser.serialize(function)


@pytest.mark.parametrize(
    ("value", "use", "method"),
    [
        (np.array([[1, 2], [3, 4]]), lambda v: lambda i: v[i][0], "tolist"),
        (pd.Series([10, 20], index=[1, 0]), lambda v: lambda i: v[i], "to_dict"),
        (pd.DataFrame({1: [5, 6]}), lambda v: lambda i: v[i][i], "to_dict"),
        (np.float32(0.5), lambda v: lambda i: v + i, "item"),
        (np.True_, lambda v: lambda i: i if v else 0, "item"),
    ],
)
def test_following_the_hint_for_an_array_keeps_the_answer(value, use, method):
    with pytest.raises(CaptureError) as caught:
        exprser.serialize(use(value))
    assert caught.value.hint.startswith(f"before the function, convert it with .{method}()")
    followed = exprser.deserialize(exprser.serialize(use(getattr(value, method)())))
    assert followed(1) == use(value)(1)


def test_paths_patterns_and_name_based_ids():
    agrees(lambda p: os.path.splitext(os.path.basename(p)), "/a/b.tar.gz", b"x.y", 1)
    agrees(lambda p: fnmatchcase(p, "*.[gx]z"), "a.gz", "a.GZ", 1)
    agrees(lambda s: (u := uuid.uuid5(uuid.NAMESPACE_URL, s), str(u), u.hex, u.version), "é", 1)


@pytest.mark.cluster
def test_rows_are_built_as_pyspark_builds_them():
    from pyspark.sql import Row

    Person = Row("name", "age")
    agrees(lambda n: Row(b=n, a=Row(c=-n)), 1, "x")
    agrees(lambda n: (Row(b=n).b, Row(b=n)["b"], Row(b=n).asDict()), 1)
    agrees(lambda fields: Person(*fields), ["Ada", 36])


def test_a_helper_defined_in_a_timed_cell_ships(tmp_path):
    cell = "%%time\n\n@exprser.helper\ndef f(x):\n    y = x + 1\n    return y * 2\n"
    script = f"""
from IPython import InteractiveShell
shell = InteractiveShell.instance()
for cell in "import exprser", {cell!r}, "print(exprser.deserialize(exprser.serialize(f))(20))":
    shell.run_cell(cell).raise_error()
"""
    environment = {**os.environ, "IPYTHONDIR": str(tmp_path)}
    printed = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert printed.endswith("\n42\n")


@pytest.mark.parametrize("number", [np.float32(0.1), np.int32(-3), np.uint8(200), np.True_])
def test_any_numpy_number_can_be_cast(number):
    agrees(lambda x: (x * float(number), x + int(number), bool(number)), 2)


def test_a_rating_of_pyspark_ships():
    Rating = pytest.importorskip("pyspark.mllib.recommendation").Rating
    agrees(lambda x: (Rating(x, 2, 0.5), Rating(x, 2, 0.5).product), 1)


SERIES = pd.Series({"a": 1})


@pytest.mark.parametrize(
    ("refused", "hint", "followed"),
    [
        (lambda s: print(s), "job.preview", str),
        (lambda s: hash(s), "zlib.crc32", lambda s: zlib.crc32(repr(s).encode())),
        (lambda s: random.random(), "zlib.crc32", lambda s: zlib.crc32(s.encode())),
        (lambda s: uuid.uuid4(), "uuid5", lambda s: uuid.uuid5(uuid.NAMESPACE_URL, s)),
        (lambda s: fnmatch(s, "a*"), "fnmatchcase", lambda s: fnmatchcase(s, "a*")),
        (lambda s: np.log(len(s)), "`math`", lambda s: math.log(len(s))),
        (lambda s: SERIES.get(s), "`SERIES` with .to_dict()", SERIES.to_dict().get),
        (
            lambda s: [each.name for each in Plain],
            "list(Plain)",
            (lambda members: lambda s: [each.name for each in members])(list(Plain)),
        ),
    ],
)
def test_a_refusal_names_an_alternative_that_ships(refused, hint, followed):
    with pytest.raises(CaptureError) as caught:
        exprser.serialize(refused)
    assert hint in caught.value.hint
    assert exprser.deserialize(exprser.serialize(followed))("a") == followed("a")
