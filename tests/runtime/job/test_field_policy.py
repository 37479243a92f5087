"""A job under a field policy is refused before it runs, or shows no protected value."""

import enum
import traceback
from pathlib import Path

import pytest

import command_line
import exprser
import exprser.capture
from daemons import Daemon
from exprser_runtime import Job
from exprser_runtime.review import review_payload

CARD, EMAIL = "4111222233334444", "ann@example.org"
Level = enum.Enum("Level", "LOW HIGH")
NAMES = {"P": exprser.secret("pepper"), "pseudonym": exprser.pseudonym, "Level": Level}
CSV = f"day,qty,email,card\nmon,2,{EMAIL},{CARD}\ntue,x,{EMAIL},{CARD}\nwed,{EMAIL},{CARD}\n"


@pytest.fixture
def policy(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("pepper.key").write_bytes(bytes(range(32)))
    Path("in.csv").write_text(CSV)
    return exprser.Policy(
        readable_fields=["day", "qty", "user.id"],
        pseudonym_fields=["email"],
        secrets={"pepper": "pepper.key"},
    )


def mapping(body, reader=None):
    function = exprser.capture.capture(f"lambda r: {body}", names=NAMES)
    steps = (*(reader or Job.csv()).steps(), exprser.tree.Step("map", (0,), (function,), {}))
    return exprser.wire.encode(steps)


def codes(payload, policy):
    """The loader's refusal, which review must report too."""
    found = [finding.code for finding in review_payload(payload, policy=policy).findings]
    try:
        Job.deserialize(payload, policy=policy)
    except exprser.PayloadError as error:
        assert error.code in found
        return error.code
    assert not any(found)
    return None


@pytest.mark.parametrize(
    ("body", "code"),
    [
        ("(r['day'], r.get('qty'), r['user']['id'], r.get('user', {}).get('id'))", None),
        ("[r[k] for k in ('day', 'qty')]", None),
        ("pseudonym(P, r['email'].strip().lower())[:8]", None),
        ("pseudonym(P, r.get('email', '').casefold())", None),
        *((body, "field-not-readable") for body in [
            "r['card']", "r['DAY']", "r['user']", "'card' in r", "r", "len(r)", "{**r}['day']",
            "r['ca' + 'rd']", "r[r['day']]", "list(r.values())[3]", "f'{r}'", "r[3]", "r.card",
            "'%(card)s' % r", "exprser.attempt(lambda: r['card'], 0) and 1", "'4' in r['user']",
            "r[''.strip()]",
        ]),
        *((body, "field-not-pseudonymised") for body in [
            "r['email']", "r['email'].lower()", "len(r['email'])", "r[' Email']",
            "pseudonym(P, r['email']) and Level(r['email'])",
            "pseudonym(P, r['email']) and [].sort(reverse=r['email'])",
            "pseudonym(P, r['email']) and collections.OrderedDict().pop(1, default=r['email'])",
            "pseudonym(P, r['email'][:1])", "pseudonym(P, r['email'] + 'x')",
            "pseudonym(P, r['email'].strip('abc'))", "r['email'] and pseudonym(P, r['email'])",
        ]),
        *((body, "pseudonym-of-other-text") for body in [
            "pseudonym(P, 'bob@example.org')", "pseudonym(P, r['day'])",
            "pseudonym(P, r['email'] if r['qty'] else 'bob@example.org')",
        ]),
    ],
)  # fmt: skip
def test_only_the_allowed_uses_of_fields_load(policy, body, code):
    assert codes(mapping(body), policy) == code


@pytest.mark.parametrize(
    "reader",
    [
        Job.lines(),
        Job.files(),
        Job.csv(header=False),
        Job.csv(skip=1),
        Job.csv(comment="d"),
        Job.csv(delimiter="1"),
        Job.csv(escape=","),
        Job.csv(encoding="utf-16"),
    ],
)
def test_no_reader_or_option_is_a_way_round(policy, reader):
    assert codes(mapping("r['day']", reader), policy) == "reader-not-allowed"


def test_a_protected_field_cannot_be_read_under_another_name(policy):
    policy = policy.replace(readable_fields=None)
    assert codes(mapping("r['card']"), policy) is None
    for body in ("r", "r['day,qty,email,card']", "r[2]"):
        assert codes(mapping(body), policy) == "field-not-readable"
    guess = Job.deserialize(mapping(f"r.get({EMAIL!r})"), policy=policy)
    assert guess.collect("in.csv", on_error="skip") == [None, None]


def test_a_lone_function_is_held_to_the_policy(policy):
    assert (
        exprser.deserialize(exprser.serialize(lambda r: r["day"]), policy=policy)({"day": 1}) == 1
    )
    with pytest.raises(exprser.PayloadError, match="reads the field 'card'"):
        exprser.deserialize(exprser.serialize(lambda r: r["card"]), policy=policy)


def test_review_quotes_each_offending_expression(policy):
    report = review_payload(mapping("(r['card'][-4:], r['email'].split('@'))"), policy=policy)
    quoted = [finding.message.split("`")[1] for finding in report.findings]
    assert sorted(quoted) == ["r['card']", "r['email'].split('@')"]


@pytest.mark.parametrize("options", [{}, {"isolate": True}])
def test_errors_and_rejects_hold_no_protected_value(policy, options):
    job = Job.deserialize(mapping("(int(r['qty']), pseudonym(P, r['email']))"), policy=policy)
    assert len(job.collect("in.csv", rejects="rejects", **options)) == 1
    shown = Path("rejects").read_text()
    assert shown.count("\n") == 2 and "'qty': 'x'" in shown
    Path("headless.csv").write_text(CSV.partition("\n")[2])
    for source in ("in.csv", "headless.csv"):
        with pytest.raises(exprser.ExprserError) as raised:
            job.collect(source, **options)
        shown += "".join(traceback.format_exception(raised.value))
    assert CARD not in shown and EMAIL not in shown


@pytest.mark.parametrize("command", ["run", "map"])
def test_the_command_line_refuses_before_it_reads(policy, command):
    Path("policy.toml").write_text('readable_fields = ["day"]')
    Path("job.xpr").write_bytes(Job.csv().map(lambda r: r["card"]).count_by_value().serialize())
    done = command_line.exprser(command, "job.xpr", "--policy", "policy.toml", stdin=CSV, code=1)
    assert "field-not-readable" in done.stderr and CARD not in done.stdout + done.stderr


def test_a_worker_holds_jobs_to_its_policy(policy, tmp_path):
    Path("policy.toml").write_text('readable_fields = ["day", "qty"]')
    with (
        Daemon(tmp_path, "--policy", tmp_path / "policy.toml") as daemon,
        daemon.client() as client,
    ):
        with pytest.raises(exprser.ExprserError, match="field-not-readable"):
            client.register(mapping("r['card']"))
        with pytest.raises(exprser.ExprserError, match="ragged-row") as raised:
            client.collect(mapping("r['day']"), Path("in.csv"))
    assert CARD not in str(raised.value)
