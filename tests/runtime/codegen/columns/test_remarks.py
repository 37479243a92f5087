"""What `explain(columnar=True)` says of each step."""

import hashlib

import pytest

import exprser
from exprser_runtime import Job


@exprser.host_function("test.country")
def country(address):
    return address[:2]


def test_the_steps_before_a_host_function_run_in_columns_until_a_record_is_several():
    addresses = Job.csv().filter(lambda r: r["to"]).flat_map(lambda r: r["to"].split())
    assert addresses.map(lambda x: country(x)).count_by_value().explain(columnar=True) == (
        """\
stage 1: read csv from 'input' [columns]
  step 2 (filter) [columns]
  step 3 (flat_map) [rows]
      a later step needs the row loop, which takes over before a record becomes several items
  step 4 (map) [rows]
      the host function test.country is called once for each record, in order
      hint: do the parsing and filtering in steps before the one that calls it
  step 5 (count_by_value) [rows]
  combine, then shuffle to stage 2
stage 2: merge the partial results by key, for step 5 (count_by_value) [columns]
  write the output"""
    )


@pytest.mark.parametrize(
    ("job", "told"),
    [
        (
            Job.lines().map(lambda x: hashlib.sha256(x.encode()).hexdigest()),
            "step 2 (map) [columns, in part]\n      hashlib.sha256() has no kernel\n      hint: ",
        ),
        (
            Job.lines().key_by(len).reduce_by_key(lambda a, b: a + "," + b),
            "(reduce_by_key) [columns, in part]\n    the fold runs in Python",
        ),
        (Job.json().map(len), "[rows]\n    a JSON document is read one value after another\n"),
        (Job.records().map(len), "[columns, in part]\n    a data frame comes in columns, but"),
    ],
)
def test_what_does_not_run_as_a_kernel_is_named(job, told):
    assert told in job.explain(columnar=True)
    assert "[" not in job.explain()
