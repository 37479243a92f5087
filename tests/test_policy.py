import pickle
import sys

import pytest

import exprser
import sample_trees
from exprser import ExprserError, PayloadError, Policy
from exprser.load import load
from exprser.wire import signing
from sample_trees import double


def test_a_policy_is_a_frozen_value_however_it_was_spelled():
    policy = Policy(groups=["math", "builtins"], host_functions=[double], digests=["A" * 64])
    for source in (sample_trees, "sample_trees"):
        same = Policy(groups=("builtins", "math"), host_functions=[source], digests={"a" * 64})
        assert same == policy and hash(same) == hash(policy)
    assert policy.replace(max_nodes=5) != policy
    assert repr(Policy(max_nodes=5)) == "Policy(max_nodes=5)"
    with pytest.raises(AttributeError):
        policy.max_nodes = 1


def test_a_policy_crosses_to_another_process_as_plain_data():
    policy = Policy(max_steps=7, groups=[], host_functions=[double], trusted_keys=[bytes(32)])
    copy = pickle.loads(pickle.dumps(policy))
    assert copy.settings() == policy.settings()
    assert copy.host("sample.double") is double


@pytest.mark.parametrize(
    "settings",
    [
        {"max_nodes": 0},
        {"max_depth": "9"},
        {"max_steps": True},
        {"groups": "math"},
        {"groups": ["maths"]},
        {"digests": ["abc"]},
        {"trusted_keys": "one.pub"},
        {"host_functions": double},
        {"host_functions": [len]},
        {"host_functions": [sys]},
        {"host_functions": [double, exprser.host_function("sample.double")(lambda x: x)]},
    ],
)
def test_a_bad_setting_is_refused(settings):
    with pytest.raises(ExprserError, match="bad-policy"):
        Policy(**settings)


def test_a_file_names_host_functions_without_importing_them(tmp_path, monkeypatch):
    marked = "import exprser\n@exprser.host_function('geo.zone')\ndef zone(x): return x + 1\n"
    (tmp_path / "policy_hosts.py").write_text(marked)
    monkeypatch.syspath_prepend(tmp_path)
    _, public = signing.keygen(tmp_path / "ops")
    (tmp_path / "p.toml").write_text(
        'max_depth = 9\ngroups = ["math"]\ntrusted_keys = ["ops.pub"]\n[host_functions]\n'
        '"geo.zone" = "policy_hosts:zone"\nsneaky = "os:getcwd"\nlost = "policy_hosts:lost"\n'
    )
    policy = Policy.from_file(tmp_path / "p.toml")
    assert (policy.max_depth, policy.groups) == (9, {"math"})
    assert policy.trusted_keys == Policy(trusted_keys=[public]).trusted_keys
    assert "geo.zone" in policy.host_names and "policy_hosts" not in sys.modules
    assert policy.host("geo.zone")(1) == 2
    for name, code in [("sneaky", "bad-policy"), ("lost", "host-function-import")]:
        with pytest.raises(ExprserError, match=code):
            policy.host(name)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("max_node = 5", "unknown setting 'max_node'"),
        ("[limits]\nmax_nodes = 5", "unknown setting 'limits'"),
        ("max_nodes = ", "not valid TOML"),
        ('host_functions = ["os"]', "must be a table"),
        ('[host_functions]\ngeo.zone = "geo:zone"', "needs a place"),
        ('trusted_keys = ["absent.pub"]', "cannot read"),
        (None, "cannot read the policy"),
    ],
)
def test_a_bad_file_is_an_error_that_names_it(tmp_path, text, message):
    path = tmp_path / "p.toml"
    if text:
        path.write_text(text)
    with pytest.raises(ExprserError, match=message) as caught:
        Policy.from_file(path)
    assert caught.value.span.file == str(path)


def test_digests_pin_exactly_the_approved_payloads():
    approved, other = exprser.serialize("lambda x: 1"), exprser.serialize("lambda x: 2")
    policy = Policy(digests=[exprser.digest(approved)])
    assert load(approved, policy).arity == 1
    for payload, refusing in [(other, policy), (approved, Policy(digests=[]))]:
        with pytest.raises(PayloadError, match="digest-not-allowed"):
            load(payload, refusing)


def test_a_setting_below_a_table_is_told_to_move(tmp_path):
    (tmp_path / "policy.toml").write_text('[secrets]\npepper = "k"\nreadable_fields = ["a"]\n')
    with pytest.raises(ExprserError, match=r"readable_fields is inside the table \[secrets\]"):
        Policy.from_file(tmp_path / "policy.toml")
