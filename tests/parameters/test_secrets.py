import hashlib
import hmac
import pickle

import pytest

import exprser
from exprser import CaptureError, ExprserError, PayloadError, Policy, pseudonym, tree, wire
from exprser.load import load
from sample_trees import function

KEY = b"correct horse battery staple\n"
PEPPER = exprser.secret("pepper")
PAYLOAD = exprser.serialize(lambda text: pseudonym(PEPPER, text))


def expected(text, key=KEY):
    return hmac.new(key, text.encode(), hashlib.sha256).hexdigest()


def test_a_pseudonym_is_the_hmac_under_the_file_s_present_bytes(tmp_path):
    (tmp_path / "policy.toml").write_text('[secrets]\npepper = "pepper.key"\n')
    policy = Policy.from_file(tmp_path / "policy.toml")
    assert load(PAYLOAD, policy)  # A reviewer needs no key.
    with pytest.raises(ExprserError, match="bad-secret"):
        exprser.deserialize(PAYLOAD, policy=policy)
    for key in (KEY, b"rotated"):
        (tmp_path / "pepper.key").write_bytes(key)
        assert exprser.deserialize(PAYLOAD, policy=policy)("zoë") == expected("zoë", key)


def test_a_secret_that_is_absent_or_empty_is_refused():
    with pytest.raises(PayloadError, match="unknown-secret"):
        exprser.deserialize(PAYLOAD)
    with pytest.raises(ExprserError, match="bad-secret"):
        exprser.deserialize(PAYLOAD, policy=Policy(secrets={"pepper": b""}))
    with pytest.raises(ExprserError, match="unbound-secret"):
        pseudonym(PEPPER, "a")


def test_a_key_is_in_no_repr_and_no_error():
    policy = Policy(secrets={"pepper": KEY})
    shipped = exprser.deserialize(PAYLOAD, policy=policy)
    seen = [repr(policy), repr(shipped.__globals__)]
    for bad in (7, b"a", "jo\ud800"):
        with pytest.raises((TypeError, ValueError)) as caught:
            shipped(bad)
        seen.append(repr(caught.value))
    with pytest.raises(ExprserError) as caught:  # The key, where its file's path belongs.
        exprser.deserialize(PAYLOAD, policy=Policy(secrets={"pepper": KEY.decode()}))
    assert not any("horse" in text or "jo" in text for text in [*seen[2:], str(caught.value)])
    assert "horse" not in seen[0] + seen[1]
    assert KEY not in pickle.dumps(exprser.parameters.Secret("pepper", KEY))


@pytest.mark.parametrize(
    "text",
    [
        "S",
        "repr(S)",
        "S.name",
        "[S][0]",
        "HELD",
        "exprser.pseudonym(s, s)",
        "exprser.pseudonym(b'key', s)",
        "exprser.pseudonym(S, S)",
        "exprser.pseudonym(S if s else S, s)",
    ],
)
def test_a_secret_has_no_other_use(text):
    with pytest.raises(CaptureError):
        exprser.serialize(f"lambda s: {text}", names={"S": PEPPER, "HELD": [PEPPER]})


def test_a_payload_cannot_call_the_bound_form():
    call = tree.Call("exprser.pseudonym", (tree.Var(0), tree.Var(0)))
    with pytest.raises(PayloadError, match="names no secret"):
        load(wire.encode(function(call)))


def test_a_secret_passes_through_helpers_and_callbacks():
    def hidden(secret, text):
        return pseudonym(secret, text.strip())

    payload = exprser.serialize(lambda texts: [*map(lambda text: hidden(PEPPER, text), texts)])
    shipped = exprser.deserialize(payload, policy=Policy(secrets={"pepper": KEY}))
    assert shipped([" a", "b"]) == [expected("a"), expected("b")]
