import hashlib
import os
from pathlib import Path

import pytest
from cryptography.hazmat.primitives import serialization as pem
from cryptography.hazmat.primitives.asymmetric import ec

from exprser import ExprserError, PayloadError, Policy, tree, wire
from exprser.load import load
from exprser.wire import signing
from sample_trees import SAMPLES, function

PAYLOAD = wire.encode(SAMPLES["increment"])


@pytest.fixture
def ann(tmp_path):
    return signing.keygen(tmp_path / "ann")


@pytest.fixture
def bob(tmp_path):
    return signing.keygen(tmp_path / "bob")


def test_keygen_keeps_the_private_key_private_and_overwrites_nothing(ann, tmp_path):
    assert os.stat(ann[0]).st_mode & 0o777 == 0o600
    os.remove(ann[0])
    public = Path(ann[1]).read_bytes()
    with pytest.raises(ExprserError, match="key-exists"):
        signing.keygen(tmp_path / "ann")
    assert Path(ann[1]).read_bytes() == public and not os.path.exists(ann[0])


def test_a_signature_is_standard_ed25519_over_the_digest(ann):
    signed = signing.sign(PAYLOAD, ann[0])
    [(raw, signature, *_)] = wire.unseal(signed).signatures
    key = pem.load_pem_public_key(Path(ann[1]).read_bytes())
    key.verify(signature, b"exprser payload " + hashlib.sha256(PAYLOAD).hexdigest().encode())
    assert raw == key.public_bytes_raw()
    assert wire.digest(signed) == wire.digest(PAYLOAD)


def test_several_can_sign_in_any_order_and_one_trusted_signer_is_enough(ann, bob):
    both = signing.sign(signing.sign(PAYLOAD, ann[0]), bob[0])
    assert both == signing.sign(signing.sign(PAYLOAD, bob[0]), ann[0]) == signing.sign(both, ann[0])
    assert set(signing.signers(both)) == {signing.fingerprint(k[1]) for k in (ann, bob)}
    assert signing.verify(both, [Path(bob[1]).read_bytes()]) == [signing.fingerprint(bob[1])]
    assert load(both, Policy(trusted_keys=[ann[1]])) == load(both) == load(PAYLOAD)


def test_a_payload_holds_sixteen_signatures(tmp_path):
    *keys, last = [signing.keygen(tmp_path / str(n))[0] for n in range(17)]
    signed = PAYLOAD
    for key in keys:
        signed = signing.sign(signed, key)
    assert len(signing.signers(signed)) == 16
    with pytest.raises(ExprserError, match="too-many-signatures"):
        signing.sign(signed, last)


def test_an_unapproved_payload_is_refused_before_its_body_is_read(ann, bob):
    unreadable = wire.Envelope(wire.FUNCTION, b"\xc1")
    signed = wire.unseal(signing.sign(PAYLOAD, ann[0]))
    for payload, code in [
        (unreadable.seal(), "unsigned-payload"),
        (signing.sign(unreadable.seal(), bob[0]), "untrusted-signer"),
        (signed._replace(body=unreadable.body).seal(), "bad-signature"),
        (signed._replace(kind=wire.JOB).seal(), "bad-signature"),
    ]:
        with pytest.raises(PayloadError, match=code):
            load(payload, Policy(trusted_keys=[ann[1]]))
        with pytest.raises(PayloadError, match=code):
            signing.verify(payload, [ann[1]])


def test_a_signed_payload_is_still_validated(ann):
    signed = signing.sign(wire.encode(function(tree.Call("eval", (tree.Var(0),)))), ann[0])
    with pytest.raises(PayloadError, match="unknown-function"):
        load(signed, Policy(trusted_keys=[ann[1]]))


def test_the_wrong_kind_of_key_is_refused_without_quoting_it(ann):
    other = ec.generate_private_key(ec.SECP256R1()).public_key()
    private = Path(ann[0]).read_text()
    for use in (
        lambda: signing.sign(PAYLOAD, ann[1]),
        lambda: signing.verify(PAYLOAD, []),
        lambda: Policy(trusted_keys=[private]),
        lambda: signing.fingerprint(
            other.public_bytes(pem.Encoding.PEM, pem.PublicFormat.SubjectPublicKeyInfo)
        ),
    ):
        with pytest.raises(ExprserError, match="bad-key-file") as caught:
            use()
        assert private.splitlines()[1] not in str(caught.value)
