from collections import deque

import pytest

import exprser
from exprser import tree, wire
from exprser_runtime import Job
from exprser_runtime.review import keygen, review_payload, sign


@exprser.host_function("geo.country")
def country(ip):
    return ip[:2]


def ids(payload, policy=None):
    return [finding.id for finding in review_payload(payload, policy=policy).findings]


@pytest.mark.parametrize(
    ("text", "names", "expected"),
    [
        ("lambda line: [(w, 1) for w in line.lower().split()]", {}, []),
        ("lambda acc, x: acc + [x]", {}, []),
        ("lambda r: (r['price'] * r['qty'], sorted(r['tags']))", {}, []),
        ("lambda doc: [w for line in doc.splitlines() for w in line.split()]", {}, []),
        (r"lambda s: re.search(r'(\d+)ms', s) is None", {}, []),
        ("lambda w: counts[w]", {"counts": {"password": 3}}, []),
        ("lambda r: r == API_KEY", {"API_KEY": "abcd1234"}, ["captured-credential"]),
        ("lambda s: re.search('.*error.*timeout', s) is None", {}, ["costly-pattern"]),
        ("lambda xs: [a + b for a in xs for b in xs]", {}, ["super-linear-cost"]),
        ("lambda k: k in big", {"big": "x" * 300_000}, ["large-constant"]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_rule_finds_what_it_is_for_and_no_more(text, names, expected):
    assert ids(exprser.serialize(text, names=names)) == expected


def test_a_finding_names_its_step():
    [finding] = review_payload(Job.lines().map(str.strip).map(country).serialize()).findings
    assert (finding.id, finding.severity) == ("host-function", "warning")
    assert finding.place.within == "step 3 (map)"


def test_a_host_function_that_the_policy_lists_is_approved_without_being_imported():
    payload = Job.lines().map(country).serialize()
    listed = exprser.Policy.from_settings({"host_functions": {"geo.country": "absent:country"}})
    assert ids(payload, listed) == []
    assert ids(payload, exprser.Policy(max_depth=50)) == ["policy-breach", "host-function"]


def test_what_passes_review_loads_and_what_does_not_load_fails_it(tmp_path):
    key, public = keygen(tmp_path / "a")
    plain = Job.lines().map("lambda s: math.sqrt(len(s) + 1)").serialize()
    policies = [
        exprser.Policy(),
        exprser.Policy(groups=["builtins"]),
        exprser.Policy(groups=["builtins", "math"]),
        exprser.Policy(max_nodes=2),
        exprser.Policy(max_payload_bytes=20),
        exprser.Policy(trusted_keys=[public]),
        exprser.Policy(digests=[exprser.digest(plain)]),
        exprser.Policy(digests=["0" * 64]),
    ]
    verdicts = set()
    for payload in (plain, sign(plain, key)):
        for policy in policies:
            try:
                Job.deserialize(payload, policy=policy)
                expected = []
            except exprser.PayloadError as error:
                expected = [("policy-breach", error.code)]
            found = review_payload(payload, policy=policy).findings
            assert [(finding.id, finding.code) for finding in found] == expected
            verdicts.add(bool(expected))
    assert verdicts == {True, False}


@pytest.mark.parametrize(
    "steps",
    [
        [tree.Step("lines", (), (), {}), tree.Step("run", (0,), (), {})],
        [tree.Step("lines", (), (), {}), tree.Step("map", (0,), (None,), {})],
        [tree.Step("lines", (), (), {"encoding": 5})],
    ],
)
def test_steps_that_the_runtime_refuses_are_not_shippable(steps):
    assert ids(wire.encode(tuple(steps))) == ["not-shippable"]


def test_a_damaged_payload_is_not_shippable():
    assert ids(exprser.serialize(len)[:-2]) == ["not-shippable"]


@pytest.mark.parametrize("container", [list, deque])
def test_a_credential_in_a_folds_zero_is_a_finding(container):
    zero = container(["ghp_" + "a1" * 18])
    job = Job.records().aggregate(zero, "lambda acc, x: acc", "lambda a, b: a")
    assert [each.id for each in review_payload(job.serialize()).findings] == ["captured-credential"]
