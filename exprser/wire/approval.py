"""Whether a policy lets a payload in: its size, its digest and who has signed it.

All of this is decided without looking into the body, so a payload that is damaged or not approved
never reaches the code that reads trees. The answer depends on the clock, since a signature can
expire, so whoever caches a loaded payload calls `open_envelope` again on each use.
"""

from __future__ import annotations

import time
from functools import lru_cache

from .. import ed25519
from ..errors import PayloadError
from ..policy import Policy
from .envelope import Envelope, Signature, as_bytes, unseal

_SIGN_IT = "have it signed with a trusted key: exprser sign PAYLOAD --key NAME.key -o OUT"

_verifies = lru_cache(maxsize=1024)(ed25519.verifies)


def check_size(payload: bytes, policy: Policy) -> None:
    if len(payload) > policy.max_payload_bytes:
        raise PayloadError(
            "payload-too-large",
            f"the payload has {len(payload):,} bytes, over the limit of "
            f"{policy.max_payload_bytes:,}",
            "capture less, or raise max_payload_bytes in the loader's policy",
        )


def open_envelope(payload: bytes, policy: Policy) -> Envelope:
    """The parts of a payload whose size, signatures and digest `policy` accepts now."""
    payload = as_bytes(payload)
    check_size(payload, policy)
    envelope = unseal(payload)
    if not policy.needs_approval and not policy.revoked_digests:
        return envelope
    digest = envelope.digest()
    if digest in policy.revoked_digests:
        raise PayloadError(
            "digest-revoked",
            f"the policy has revoked the digest {digest}",
            "use the payload that replaced this one",
        )
    if policy.trusted_keys is not None or policy.min_signatures is not None:
        _check_signatures(verified_signatures(envelope, digest), policy)
    if policy.digests is not None and digest not in policy.digests:
        raise PayloadError(
            "digest-not-allowed",
            f"the policy does not list the digest {digest}",
            "review the payload, then add its digest to the policy",
        )
    return envelope


def verified_signatures(envelope: Envelope, digest: str) -> tuple[Signature, ...]:
    """Every signature, trusted or not. One false signature spoils the payload."""
    for signature in envelope.signatures:
        if not _verifies(signature.key, signature.value, signature.statement(digest)):
            raise PayloadError(
                "bad-signature",
                "a signature does not match the payload",
                "it was changed after signing: review it and sign it again",
            )
    return envelope.signatures


def has_expired(signature: Signature) -> bool:
    return signature.expires is not None and signature.expires <= time.time()


def utc(seconds: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


def _check_signatures(signatures: tuple[Signature, ...], policy: Policy) -> None:
    if not policy.trusted_keys:
        raise PayloadError(
            "untrusted-signer" if signatures else "unsigned-payload",
            "the policy asks for a signature but trusts no key, so no payload loads",
            "add a key to trusted_keys, or pass --trust NAME.pub",
        )
    if not signatures:
        raise PayloadError("unsigned-payload", "the payload is not signed", _SIGN_IT)
    trusted = [each for each in signatures if each.key in policy.trusted_keys]
    if not trusted:
        raise PayloadError("untrusted-signer", "no trusted key has signed the payload", _SIGN_IT)
    needed = policy.min_signatures or 1
    expired = [each for each in trusted if has_expired(each)]
    current = len(trusted) - len(expired)
    if current < needed <= len(trusted):
        raise PayloadError(
            "signature-expired",
            f"the signature of {policy.key_name(expired[0].key) or 'a trusted key'} "
            f"expired at {utc(expired[0].expires or 0)}",
            "review the payload and sign it again",
        )
    if current < needed:
        raise PayloadError(
            "too-few-signatures",
            f"the policy needs signatures by {needed} trusted keys, and the payload has {current}",
            "have it signed with another trusted key: exprser sign PAYLOAD --key NAME.key",
        )
