import json
import os
from pathlib import Path

import pytest

import exprser
from exprser_runtime.review import RULES, review, to_sarif

JOB = """from exprser_runtime import Job
Job.lines().map(lambda s: open(s)).map(lambda s: s + other(s)[0])
def f(n): Job.lines().map(lambda s: s[:n])
rdd.map(lambda s: s)
"""


@pytest.fixture
def log(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("my jobs").mkdir()
    Path("my jobs/é.py").write_text(JOB)
    Path("book.ipynb").write_text(json.dumps({"cells": [{"cell_type": "code", "source": JOB}]}))
    Path("job.xpr").write_bytes(
        exprser.serialize("lambda: C['token']", names={"C": {"token": "x"}})
    )
    report = review("my jobs", "book.ipynb", tmp_path / "job.xpr", "absent.py", migrate=True)
    return json.loads(json.dumps(to_sarif(report)))


def test_results_have_rules_locations_and_fingerprints(log, tmp_path):
    [run] = log["runs"]
    rules = [rule["id"] for rule in run["tool"]["driver"]["rules"]]
    assert (log["version"], rules) == ("2.1.0", [*RULES])
    places = []
    for result in run["results"]:
        assert rules[result["ruleIndex"]] == result["ruleId"]
        assert result["level"] == RULES[result["ruleId"]].severity
        physical = result["locations"][0]["physicalLocation"]
        places.append((physical["artifactLocation"]["uri"], physical["region"]))
    assert ("my%20jobs/%C3%A9.py", {"startLine": 2, "startColumn": 27, "endColumn": 34}) in places
    assert ((tmp_path / "job.xpr").as_uri(), {"startLine": 1}) in places
    assert len({r["partialFingerprints"]["exprser/v1"] for r in run["results"]}) == len(places) == 4


def test_failures_and_unknowns_are_notifications(log):
    [invocation] = log["runs"][0]["invocations"]
    assert (invocation["executionSuccessful"], invocation["exitCode"]) == (False, 2)
    assert {note["level"] for note in invocation["toolExecutionNotifications"]} == {"error", "note"}


def test_brackets_in_a_message_make_no_link(log):
    assert r"`C\['token'\]`" in log["runs"][0]["results"][0]["message"]["text"]


@pytest.mark.skipif("SARIF_SCHEMA" not in os.environ, reason="SARIF_SCHEMA names no schema file")
def test_the_log_is_valid_against_the_schema(log):
    import jsonschema

    schema = json.loads(Path(os.environ["SARIF_SCHEMA"]).read_text(encoding="utf-8"))
    jsonschema.validate(log, schema, format_checker=jsonschema.FormatChecker())


def test_each_rule_has_the_texts_that_code_scanning_asks_for():
    for rule in to_sarif(review())["runs"][0]["tool"]["driver"]["rules"]:
        assert all(rule[part]["text"] for part in ("shortDescription", "fullDescription", "help"))
