import runpy
from pathlib import Path

import pytest

import exprser
from exprser_runtime import Job
from exprser_runtime.review import review

SPARK = '''\
#!/usr/bin/env python
"""Counts."""
from __future__ import annotations

def clean(word):  # spaces   kept
\t"""Lower case."""
\tword = word.strip()
\treturn word.lower()

def parse(line):
\twords = line.split()
\treturn [clean(word) for word in words]

def spin(n):
\twhile n:
\t\tn = id(n)

def main(sc):
\tdef double(n):
\t\tm = n * 2
\t\treturn m
\treturn sc.textFile("in").flatMap(parse).map(spin).map(double).map(len)'''


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def verdicts(text):
    Path("old.py").write_text(text)
    return [each.verdict for each in review("old.py", migrate=True).migration]


def test_a_missing_mark_is_told_from_a_real_refusal():
    assert verdicts(SPARK) == ["ships-once-marked", "refused", "ships-once-marked", "ships"]
    assert "statement" not in review("old.py", migrate=True).migration[1].reason


def test_a_function_that_another_package_makes_is_counted_and_a_column_is_not():
    start = "from elsewhere import Parser, column\nrdd = sc.textFile('in')\n"
    assert verdicts(start + "rdd.flatMap(Parser())") == ["unknown"]
    assert verdicts(start + "rdd.toDF().filter(column('a')).toPandas().a.map({1: 2})") == []


@pytest.mark.parametrize(("start", "end"), [("", "\n"), ("\ufeff", "\r\n")])
def test_fix_adds_the_marks_and_the_import_and_nothing_else(start, end):
    file = Path("old.py")
    file.write_bytes((start + SPARK.replace("\n", end)).encode())
    file.chmod(0o754)
    report = review("old.py", migrate=True, fix=True)
    expected = (
        SPARK.replace("def clean", "import exprser\n@exprser.helper\ndef clean")
        .replace("def parse", "@exprser.helper\ndef parse")
        .replace("\tdef double", "\t@exprser.helper\n\tdef double")
    )
    assert file.read_bytes().decode() == start + expected.replace("\n", end)
    assert file.stat().st_mode & 0o777 == 0o754
    assert [each.verdict for each in report.migration] == ["ships", "refused", "ships", "ships"]
    assert Job.lines().flat_map(runpy.run_path("old.py")["parse"]).collect(["A b"]) == ["a", "b"]
    assert review("old.py", migrate=True, fix=True).fixes == ()


def test_mrjob_tasks_are_judged():
    text = """if True:
        from mrjob.job import MRJob
        class Count(MRJob):
            def steps(self):
                return [MRStep(mapper=self.split, combiner=self.counted)]
            def split(self, _, line):
                for word in line.split():
                    yield word, 1
            def counted(self, word, ones):
                yield word, self.options.least
            def reducer(self, word, ones):
                yield word, open(word)
    """
    assert verdicts(text) == ["ships-once-marked", "unknown", "refused"]


@pytest.mark.parametrize(
    ("statement", "verdict"),
    [
        ("yield self.clean(line), self.WEIGHT", "ships-once-marked"),
        ("yield line, line in self.seen", "unknown"),
        ("yield self.again(line), 1", "refused"),
        ("self.total += 1", "refused"),
        ("self.seen[line] = 1", "refused"),
        ("self.increment_counter('lines', 'all')", "refused"),
    ],
)
def test_an_mrjob_task_may_read_its_instance_but_not_change_it(statement, verdict):
    text = f"""if True:
        from mrjob.job import MRJob
        class Count(MRJob):
            WEIGHT = 2
            def mapper_init(self):
                self.seen = {{}}
            def clean(self, line):
                line = line.strip()
                return line
            def again(self, line):
                return self.again(line)
            def mapper(self, _, line):
                {statement}
    """
    assert verdicts(text) == [verdict]


@pytest.mark.parametrize(
    ("chain", "verdict"),
    [
        ("groupByKey().mapValues(lambda v: v.data)", "refused"),
        ("groupByKey().cache().map(lambda kv: (kv[0], kv[1].maxindex))", "refused"),
        ("groupByKey().values().map(lambda v: v.data)", "refused"),
        ("cogroup(other).mapValues(lambda v: v[0].data)", "refused"),
        ("groupByKey().map(unpacks)", "refused"),
        ("groupByKey().mapValues(lambda v: [row.data for row in v])", "ships"),
        ("map(lambda row: row.data)", "ships"),
        ("map(lambda v: v.shape)", "unknown"),
    ],
)
def test_what_only_sparks_own_values_have_is_not_said_to_ship(chain, verdict):
    helper = "def unpacks(pair):\n    key, values = pair\n    return values.data\n"
    assert verdicts(f"{helper}rdd.{chain}") == [verdict]


def test_source_is_held_to_a_field_policy():
    Path("job.py").write_text("""if True:
        import exprser
        from exprser_runtime import Job
        DAYS, PEPPER = exprser.param("days", list[str]), exprser.secret("pepper")
        rows = Job.csv().filter(lambda r: r["day"] in DAYS.value)
        good = rows.map(lambda r: exprser.pseudonym(PEPPER, r["email"]))
        bad = rows.key_by(lambda r: r["day"]).map_values(lambda r: r["card"][-4:]).collect("in")
    """)
    policy = exprser.Policy(readable_fields=["day"], pseudonym_fields=["email"])
    report = review("job.py", policy=policy)
    [finding] = report.findings
    assert (finding.code, finding.place.span.line, report.unknown) == ("field-not-readable", 7, ())
    assert finding.message.startswith("`r['card']` reads")


@pytest.mark.parametrize(
    "chain",
    [
        "rows.map_partitions(lambda some: [r[FIELD] for r in some])",
        "rows.map(lambda r: (1, r[FIELD])).fold_by_key('', lambda a, b: a + b)",
        "days.intersection(rows.map(lambda r: r[FIELD]))",
        "days.subtract(other=rows.map(lambda r: r[FIELD]))",
        "days.cartesian(rows).map(lambda pair: pair[1][FIELD])",
        "rows.take_ordered(3, key=lambda r: r[FIELD]).map(lambda r: r['day'])",
        "rows.max(lambda r: r['day']).map(lambda r: r[FIELD]).min(key=None)",
        "rows.map(lambda r: int(r[FIELD])).sum().mean().stats()",
        "days.key_by(len).join(other=rows.key_by(lambda r: r[FIELD])).keys()",
    ],
)
@pytest.mark.parametrize(("field", "codes"), [("day", []), ("card", ["field-not-readable"])])
def test_a_field_policy_sees_through_shorthands_in_source(chain, field, codes):
    Path("job.py").write_text(f"""if True:
        from exprser_runtime import Job
        rows = Job.csv()
        days = rows.map(lambda r: r["day"])
        job = {chain.replace("FIELD", repr(field))}
    """)
    report = review("job.py", policy=exprser.Policy(readable_fields=["day"]))
    assert ([finding.code for finding in report.findings], report.unknown) == (codes, ())


def test_rows_and_enums_are_judged_as_capture_judges_them():
    text = """\
import enum
from pyspark.mllib.recommendation import Rating
from pyspark.sql import Row
Person = Row("name")
class Level(str, enum.Enum):
    LOW = "lo"
    HIGH = "hi"
rdd.map(lambda x: Row(a=x))
rdd.map(lambda x: Person(x))
rdd.map(lambda x: Rating(x, 1, 2.0))
rdd.map(lambda x: (Level(x).name, Level[x], x == Level.HIGH))
rdd.map(lambda x: Rating(x))
rdd.map(lambda x: Level.MIDDLE)
"""
    assert verdicts(text) == ["ships"] * 4 + ["refused"] * 2
