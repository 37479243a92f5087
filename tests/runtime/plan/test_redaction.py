"""An error shows only the fields that the job reads, and no captured credential."""

import json
import traceback
from collections import namedtuple

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import exprser
from exprser_runtime import Job

CARD = "4111222233334444"
API_KEY = "s3cr3t-" + "abcdefghij" * 20
ROW = {"dept": "ops", "salary": "lots", "card": CARD}
Row = namedtuple("Row", "dept salary card")
SOURCES = [
    (Job.csv(), ["dept,salary,card", f"ops,lots,{CARD}"]),
    (Job.jsonl(), [json.dumps(ROW)]),
    (Job.records(), [ROW]),
]


def failure(job, source, **options):
    with pytest.raises(exprser.ExprserError) as raised:
        job.collect(source, **options)
    return "".join(traceback.format_exception(raised.value)) + repr(raised.value.as_dict())


@pytest.mark.parametrize(("rows", "source"), SOURCES)
@pytest.mark.parametrize(
    "steps",
    [
        lambda rows: rows.map(lambda r: (r["dept"], int(r["salary"]))),
        lambda rows: rows.key_by(lambda r: r["dept"]).map_values(lambda r: int(r["salary"])),
        lambda rows: rows.key_by(lambda r: r["dept"]).aggregate_by_key(
            0, lambda total, r: total + int(r["salary"]), max
        ),
        lambda rows: rows.aggregate(0, lambda total, r: total + int(r["salary"]), max),
        lambda rows: (
            rows.reduce(lambda a, b: b)
            .union(rows)
            .reduce(lambda a, b: a if int(a["salary"]) else b)
            .map(lambda r: r["dept"])
        ),
        lambda rows: rows.sort_by(lambda r: r["dept"]).map(lambda r: int(r["salary"])),
        lambda rows: (
            (keyed := rows.key_by(lambda r: r["dept"]))
            .join(keyed)
            .map(lambda pair: int(pair[1][0]["salary"]))
        ),
    ],
)
def test_an_error_shows_the_fields_that_are_read_and_no_other(rows, source, steps):
    shown = failure(steps(rows), source)
    assert "'salary': 'lots'" in shown and CARD not in shown


@pytest.mark.parametrize("options", [{}, {"isolate": True}])
@pytest.mark.parametrize(
    ("job", "source"),
    [
        (Job.jsonl().map(lambda r: int(r["u"]["salary"])), [json.dumps({"u": ROW})]),
        (Job.csv(header=False).map(lambda r: int(r[1])), [f"ops,lots,{CARD}"]),
        (Job.records().map(lambda r: int(r.salary)), [Row(**ROW)]),
    ],
)
def test_nested_fields_positions_and_attributes_are_hidden_too(job, source, options):
    shown = failure(job, source, **options)
    assert "'lots'" in shown and CARD not in shown


def test_a_row_that_cannot_be_read_is_kept_in_rejects_but_not_quoted(tmp_path):
    job, lines = Job.csv().map(lambda r: r["dept"]), ["dept,card", "a,1", f"ops,{CARD},x", "b,2"]
    assert CARD not in failure(job, lines)
    job.collect(lines, rejects=tmp_path / "rejects")
    assert json.loads((tmp_path / "rejects").read_text())["record"] == lines[2]


@pytest.mark.parametrize(
    "job",
    [
        Job.lines().map(lambda s: int(s + API_KEY)),
        Job.lines().map(lambda s: {}[API_KEY.upper()[5:] + s]),
        Job.lines().map(lambda s: (s, API_KEY)).distinct().map(lambda pair: pair[1] + 1),
    ],
)
def test_a_captured_credential_is_masked_even_when_cut_short(job):
    shown = failure(job, ["x"])
    assert "MASKED" in shown and "cdefgh" not in shown.lower()


def test_a_join_key_is_quoted_without_a_credential():
    job = Job.lines().key_by(lambda line: API_KEY + line).join(Job.lines().key_by(len))
    told = failure(job, ["a"])
    assert "join-key-types" in told and "MASKED" in told and "abcdef" not in told


@pytest.mark.parametrize("options", [{}, {"isolate": True}, {"workers": 2}])
@pytest.mark.parametrize("format", ["tsv", "jsonl", "csv", "parquet"])
def test_a_result_that_cannot_be_written_is_quoted_without_a_credential(tmp_path, format, options):
    job = Job.lines().map(lambda line: (API_KEY, line, 1j))
    with pytest.raises(exprser.ExprserError) as raised:
        job.run(["a"], tmp_path / "out", format=format, **options)
    assert "abcdef" not in "".join(traceback.format_exception(raised.value))


@pytest.mark.parametrize("record", [[CARD], [CARD, CARD], (CARD, CARD), CARD])
@pytest.mark.parametrize(
    "steps",
    [
        lambda rows: rows.aggregate(0, lambda total, r: total + int(r["salary"]), max),
        lambda rows: rows.key_by(lambda r: 1).map_values(lambda r: r["salary"]),
        lambda rows: rows.key_by(lambda r: 1).aggregate_by_key(0, lambda n, r: n + r["dept"], max),
    ],
)
def test_a_record_of_an_unexpected_shape_is_hidden_under_a_field_policy(record, steps):
    policy = exprser.Policy(readable_fields=["dept", "salary"])
    assert CARD not in failure(steps(Job.records()), [record], policy=policy)
    assert CARD not in failure(steps(Job.jsonl()), [json.dumps(record)], policy=policy)


def test_a_field_policy_covers_the_names_of_partition_folders(tmp_path):
    (folder := tmp_path / "in" / "dept=ops" / f"card={CARD}").mkdir(parents=True)
    pq.write_table(pa.table({"salary": ["1", "lots"]}), folder / "a.parquet")
    (folder / ".crc").touch()
    job = Job.parquet().map(lambda r: (r["dept"], int(r["salary"])))
    source, policy = tmp_path / "in", exprser.Policy(readable_fields=["dept", "salary"])
    assert CARD in failure(job, source)

    summary = job.run(source, tmp_path / "out", policy=policy, rejects=tmp_path / "rejects")
    written = [(tmp_path / name).read_text() for name in ("rejects", "out/_manifest")]
    for text in (*written, failure(job, source, policy=policy), *summary.notes):
        assert "dept=ops/card=.../" in text and CARD not in text
    (folder / "a.parquet").write_text("cut")
    assert CARD not in failure(job, source, policy=policy)
