import time
from datetime import UTC, datetime, timedelta

import pytest

import exprser
from exprser import ExprserError, PayloadError, Policy, wire
from exprser.wire import signing

PAYLOAD = exprser.serialize("lambda x: x + 1")
TOMORROW = datetime.now(UTC) + timedelta(days=1)


@pytest.fixture
def keys(tmp_path):
    """The private keys of ann, bob and eve, and a policy that trusts the first two."""
    pairs = [signing.keygen(tmp_path / name) for name in ("ann", "bob", "eve")]
    return *(private for private, _ in pairs), Policy(trusted_keys=[pairs[0][1], pairs[1][1]])


def refusal(payload, policy):
    with pytest.raises(PayloadError) as caught:
        exprser.deserialize(payload, policy=policy)
    return caught.value.code


def test_an_empty_list_of_keys_allows_nothing(keys, tmp_path):
    (tmp_path / "policy.toml").write_text("trusted_keys = []")
    from_file = Policy.from_file(tmp_path / "policy.toml")
    copied = Policy.from_settings(from_file.settings())
    for policy in (Policy(trusted_keys=[]), from_file, copied, Policy(min_signatures=1)):
        assert refusal(PAYLOAD, policy) == "unsigned-payload"
        assert refusal(signing.sign(PAYLOAD, keys[0]), policy) == "untrusted-signer"


def test_min_signatures_counts_distinct_trusted_keys(keys):
    ann, bob, eve, policy = keys
    policy = policy.replace(min_signatures=2)
    signed = signing.sign(signing.sign(signing.sign(PAYLOAD, ann), eve), ann, note="again")
    assert refusal(signed, policy) == "too-few-signatures"
    envelope = wire.unseal(signed)
    doubled = envelope._replace(signatures=tuple(sorted(envelope.signatures * 2)))
    assert refusal(doubled.seal(), policy) == "damaged-payload"
    assert exprser.deserialize(signing.sign(signed, bob), policy=policy)(1) == 2


def test_a_cached_function_does_not_outlive_its_signature(keys, monkeypatch):
    ann, bob, _, policy = keys
    signed = signing.sign(PAYLOAD, ann, expires=TOMORROW)
    assert exprser.deserialize(signed, policy=policy)(1) == 2
    monkeypatch.setattr(time, "time", TOMORROW.timestamp)
    assert refusal(signed, policy) == "signature-expired"
    assert exprser.deserialize(signing.sign(signed, bob), policy=policy)(1) == 2


def test_a_revoked_digest_is_refused_whoever_signed_it(keys):
    ann, *_, policy = keys
    signed, digests = signing.sign(PAYLOAD, ann), [exprser.digest(PAYLOAD)]
    for base in (policy, Policy(), Policy(digests=digests)):
        assert exprser.deserialize(signed, policy=base)(1) == 2
        assert refusal(signed, base.replace(revoked_digests=digests)) == "digest-revoked"


@pytest.mark.parametrize(
    "change", [{"expires": None}, {"expires": 2**33}, {"note": ""}, {"signed": 0}, {"signed": None}]
)
def test_a_signature_covers_its_time_expiry_and_note(keys, change):
    ann, *_, policy = keys
    envelope = wire.unseal(signing.sign(PAYLOAD, ann, expires=TOMORROW, note="ticket 7"))
    assert envelope.digest() == exprser.digest(PAYLOAD)
    changed = envelope.with_signatures(envelope.signatures[0]._replace(**change))
    assert refusal(changed.seal(), policy) == "bad-signature"


def test_signers_are_named_by_the_reader_s_key_files(keys):
    ann, _, eve, policy = keys
    end = datetime(2999, 1, 31, tzinfo=UTC)
    signed = signing.sign(signing.sign(PAYLOAD, ann, expires=end, note="ticket 7"), eve)
    unknown, known = sorted(signing.approvals(signed, policy), key=lambda each: each.trusted)
    assert str(unknown) == unknown.fingerprint
    assert str(known) == (
        f"ann ({known.fingerprint}), signed {known.signed}, "
        "expires 2999-01-31T00:00:00Z, note 'ticket 7'"
    )


@pytest.mark.parametrize(
    "terms", [{"note": "a\nb"}, {"note": "a" * 1001}, {"expires": datetime(2999, 1, 1)}]
)
def test_what_cannot_be_signed_is_refused(keys, terms):
    with pytest.raises(ExprserError, match="bad-approval"):
        signing.sign(PAYLOAD, keys[0], **terms)
