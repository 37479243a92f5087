import datetime
import json
import re
import runpy

import pytest

import exprser
from exprser.render.jobs import METHODS
from exprser_runtime import Job
from exprser_runtime.job.operators import OPERATORS
from exprser_runtime.review import inspect, keygen, review_payload, sign, signers
from rendering import evaluate

SECRET = "hunter2-swordfish"
AWS = "AKIA" + "IOSFODNN7EXAMPLE"


@exprser.host_function("geo.country")
def country(ip):
    return ip[:2]


@exprser.helper
def total(items):
    result = 0
    for item in items:
        result += item
    return result


def everything(seen):
    return f"{seen}{json.dumps(seen.as_dict())}{seen!r}"


def sales():
    limit = 5
    orders = Job.csv(name="orders").filter(lambda r: int(r["qty"]) > limit)
    users = Job.jsonl(name="users").map(lambda u: (u["id"], country(u.get("ip"))))
    joined = orders.map(lambda r: (r["user"], re.findall(r"\d", r["note"]))).join(users)
    return joined.aggregate_by_key(0, lambda acc, v: acc + total(v[0]), lambda a, b: a + b).top(3)


def daily():
    days = exprser.param("days", list[datetime.date], max_length=7)
    pepper = exprser.secret("pepper")
    return (
        Job.jsonl("orders")
        .filter(lambda r: datetime.date.fromisoformat(r["day"]) in days.value)
        .map(lambda r: (exprser.pseudonym(pepper, r["user"]["email"]), int(r['q"<b>'])))
        .reduce_by_key(lambda a, b: a + b)
    )


def test_parameters_secrets_and_lineage_are_shown():
    seen = inspect(daily().serialize())
    assert (seen.parameters, seen.secrets) == (("days: list[date], max_length 7",), ("pepper",))
    assert "DAYS = exprser.param('days', list[datetime.date], max_length=7)" in seen.source
    assert dict(seen.facts())["lineage"] == [
        "output column 0 <- orders['user.email'] (pseudonymised)",
        """output column 1 <- orders['q"<b>'] (aggregated)""",
        "output, filter by orders['day']",
        "output, group by orders['user.email']",
    ]


def test_lineage_is_given_as_openlineage_and_mermaid():
    seen = inspect(daily().serialize())
    facet = seen.as_openlineage()["outputs"][0]["facets"]["columnLineage"]
    [source] = facet["fields"]["0"]["inputFields"]
    assert (source["name"], source["field"]) == ("orders", "user.email")
    assert source["transformations"][0]["masking"] is True
    assert [f["transformations"][0]["subtype"] for f in facet["dataset"]] == ["FILTER", "GROUP_BY"]
    assert facet["_schemaURL"].endswith(".json#/$defs/ColumnLineageDatasetFacet")
    twice = Job.csv().filter(lambda r: r["a"]).sort_by(lambda r: r["a"]).count()
    [output] = inspect(twice.serialize()).as_openlineage()["outputs"]
    [field] = output["facets"]["columnLineage"]["dataset"]
    assert [each["subtype"] for each in field["transformations"]] == ["FILTER", "SORT"]
    chart = seen.as_mermaid()
    assert chart.startswith("flowchart LR\n") and "n0 -->|pseudonymised| n1" in chart
    assert '["q#34;#60;b#62;"]' in chart


def test_a_jobs_source_reads_as_people_write_it():
    assert set(OPERATORS) == METHODS
    job = Job.lines().flat_map(lambda s: s.split()).count_by_value()
    assert exprser.to_source(job.serialize()).endswith(
        "lines = Job.lines()\njob = lines.flat_map(lambda s: s.split()).count_by_value()"
    )


def test_a_job_is_shown_step_by_step_with_all_that_it_uses():
    payload = sales().serialize()
    seen = inspect(payload)
    assert (seen.kind, seen.digest, seen.signers) == ("job", exprser.digest(payload), ())
    assert seen.host_functions == ("geo.country",)
    assert {*seen.groups} == {"builtins", "re"}
    assert [(r.input, {*r.fields}, r.whole) for r in seen.reads] == [
        ("orders", {"qty", "user", "note"}, False),
        ("users", {"id", "ip"}, False),
    ]
    assert [(v.name, v.type, v.source) for v in seen.captured] == [("limit", "int", "5")]
    [join] = [step for step in seen.steps if step.operator == "join"]
    assert [seen.steps[number - 1].operator for number in join.inputs] == ["map", "map"]
    for part in ("filter(lambda r: int(r['qty']) > limit)", "def total(items):", "top(n=3)"):
        assert part in str(seen)


def test_a_jobs_rendering_builds_the_same_job(tmp_path):
    job = Job.outputs(
        sums=Job.records().map_values(total).aggregate_by_key(0, max, max).top(2),
        keys=Job.records().map(lambda pair: pair[0] * 2).sample(0.5, seed=3).sort_by(abs, False),
        daily=daily().left_join(Job.csv("b", delimiter=";").key_by(len)).json_report(None, str),
    )
    (tmp_path / "job.py").write_text(exprser.to_source(job.serialize()))
    assert runpy.run_path(tmp_path / "job.py")["job"].serialize() == job.serialize()


@pytest.mark.parametrize(
    ("text", "cost"),
    [
        ("lambda x: 1", "constant"),
        ("lambda s: s.split()", "linear"),
        ("lambda s: re.search('.*error.*timeout', s) is None", "polynomial"),
        ("lambda n: [i for i in range(n)]", "metered"),
    ],
)
def test_the_cost_class_is_shown(text, cost):
    assert inspect(exprser.serialize(text)).cost == cost


def test_the_source_of_an_expression_runs_as_shown():
    payload = exprser.serialize("lambda r: r['a'] * rates[r['b']]", names={"rates": {"x": 2}})
    assert evaluate(inspect(payload).source)({"a": 4, "b": "x"}) == 8


def test_large_values_are_described_and_shown_only_on_request():
    names = {"table": {n: str(n) for n in range(5000)}}
    payload = exprser.serialize(f"lambda k: table[k] + '{'z' * 5000}'", names=names)
    seen = inspect(payload)
    assert [(v.type, v.length, v.source) for v in seen.captured] == [
        ("dict", 5000, None),
        ("str", 5000, None),
    ]
    assert len(str(seen)) < 1000
    assert evaluate(inspect(payload, full=True).source)(4999) == "4999" + "z" * 5000


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("lambda r: r == password", {"password": SECRET}),
        ("lambda r: r == api_key", {"api_key": SECRET.encode()}),
        ("lambda r: r[CFG['token']]", {"CFG": {"token": SECRET}}),
        (f"lambda r: (password, f'{{r}}:{SECRET}')", {"password": SECRET}),
        (f"lambda r: r['{AWS}']", {}),
        (f"lambda r: re.match('{AWS}', r) is None", {}),
        (f"lambda r: r + owners['{AWS}']", {"owners": {AWS: "me"}}),
        ("lambda r: r in keys", {"keys": {AWS: 1}}),
        ("lambda r: r in keys", {"keys": [AWS]}),
    ],
)
def test_credentials_are_masked_wherever_they_stand(text, names):
    shown = everything(inspect(exprser.serialize(text, names=names), full=True))
    assert SECRET not in shown and AWS not in shown
    assert "MASKED" in shown


@pytest.mark.parametrize(
    ("text", "names", "logic"),
    [
        (r"lambda s: re.sub(r'(?#https://u:pw12345@h.example/)\d{99}', '', s)", {}, r"/)\d{99}'"),
        (
            "lambda s: re.search(re.escape(API_KEY), s) is None",
            {"API_KEY": "pw12345-x.y"},
            "search",
        ),
        (r"lambda s: re.match(rf'key={TOKEN}\d+', s) is None", {"TOKEN": "pw12345"}, r"r'\d+'"),
        ("lambda s: re.split('|'.join(secrets), s)", {"secrets": ["pw12345", "pw123456"]}, "'|'"),
        ("lambda s: s + HMAC_KEY", {"HMAC_KEY": "12345abc" * 4}, "s + HMAC_KEY"),
        ("lambda s: s + PEPPER", {"PEPPER": "12345abc" * 4}, "s + PEPPER"),
        ("lambda s: s + KEY", {"KEY": b"12345\xff" * 4}, "s + KEY"),
        ("lambda s: 'db://me:pw12345@host/%(card)s' % s", {}, "'@host/%(card)s'"),
    ],
)
def test_only_a_credentials_own_characters_are_masked_and_each_is_a_finding(text, names, logic):
    payload = exprser.serialize(text, names=names)
    seen, report = inspect(payload), review_payload(payload)
    assert "12345" not in everything(seen) + str(report)
    assert logic in seen.source and "MASKED" in seen.source
    assert "captured-credential" in [finding.id for finding in report.findings]


def test_a_pattern_for_credentials_is_no_credential():
    names = {"PASSWORD_RE": re.compile(r"https://user:(\S+)@"), "SORT_KEY": "created_at_in_utc"}
    payload = exprser.serialize("lambda r: PASSWORD_RE.findall(r[SORT_KEY])", names=names)
    assert "MASKED" not in str(inspect(payload)) and not review_payload(payload).findings


def test_only_the_credential_in_a_table_is_masked():
    config = {"db": {"password": SECRET, "host": "db.example"}}
    shown = everything(inspect(exprser.serialize(lambda k: exprser.disclose(config)[k])))
    assert "{'db': {'password': MASKED, 'host': 'db.example'}}" in shown


def test_a_credential_in_an_option_is_masked():
    job = Job.records().aggregate({"token": SECRET}, lambda a, b: a, lambda a, b: a)
    assert SECRET not in everything(inspect(job.serialize()))


def test_code_cannot_be_hidden_by_calling_it_a_password():
    payload = exprser.serialize(
        "lambda r: (password, len(r) + 1)", names={"password": "len(r) + 1"}
    )
    assert "lambda r: (password, len(r) + 1)" in str(inspect(payload))


def test_nothing_shown_can_drive_a_terminal():
    nasty = "\x1b[2J\u202e\n# step 9"
    payload = exprser.serialize(
        f"lambda \u0445: (\u0445[{nasty!r}], table[{nasty!r}])", names={"table": {nasty: nasty}}
    )
    shown = str(inspect(payload))
    assert shown.isascii() and shown.replace("\n", "").isprintable()
    assert "\n# step 9" not in shown


def test_signers_are_listed(tmp_path):
    key, _ = keygen(tmp_path / "alice")
    signed = sign(exprser.serialize("lambda x: x"), key)
    assert [*inspect(signed).signers] == signers(signed) != []
