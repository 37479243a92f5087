"""Approving payloads with Ed25519 keys.

A signature covers the digest, so signing never changes it and several people can sign.
A signer is identified by a fingerprint: the SHA-256 of the raw public key, in hex. A signer's name
is that of the key's file in the reader's policy, so a payload cannot claim one.
"""

from __future__ import annotations

import os
import time
from collections.abc import Iterable
from datetime import datetime
from hashlib import sha256
from typing import NamedTuple

from .. import ed25519
from ..ed25519 import Key
from ..errors import ExprserError
from ..policy import DEFAULT, Policy
from .approval import has_expired, open_envelope, utc, verified_signatures
from .envelope import MAX_NOTE, MAX_SIGNATURES, Signature, unseal


class Approval(NamedTuple):
    """A valid signature, as people read it. Times are ISO 8601, in UTC."""

    fingerprint: str
    name: str
    """The key file's name without `.pub`; empty unless the policy has the key from a file."""
    trusted: bool
    signed: str | None
    expires: str | None
    expired: bool
    note: str

    def __str__(self) -> str:
        parts = [f"{self.name} ({self.fingerprint})" if self.name else self.fingerprint]
        if self.signed:
            parts.append(f"signed {self.signed}")
        if self.expires:
            parts.append(f"{'expired' if self.expired else 'expires'} {self.expires}")
        if self.note:
            parts.append(f"note {self.note!r}")
        return ", ".join(parts)


def keygen(name: str | os.PathLike[str]) -> tuple[str, str]:
    """Writes `NAME.key`, which only its owner can read, and `NAME.pub`; gives their paths."""
    paths = f"{os.fspath(name)}.key", f"{os.fspath(name)}.pub"
    written = []
    try:
        for path, pem, mode in zip(paths, ed25519.generate(), (0o600, 0o644), strict=True):
            with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
                written.append(path)
                file.write(pem)
    except OSError as error:
        for unfinished in written:
            os.remove(unfinished)
        if isinstance(error, FileExistsError):
            hint = "choose another name; a key is never overwritten"
            raise ExprserError("key-exists", f"{path} already exists", hint) from None
        raise ExprserError("bad-key-file", f"cannot write {path}: {error.strerror}") from None
    return paths


def fingerprint(public_key: Key) -> str:
    return sha256(ed25519.public_key(public_key)).hexdigest()


def sign(
    payload: bytes, private_key: Key, *, expires: datetime | None = None, note: str = ""
) -> bytes:
    """`payload` with this key's signature beside those of other keys.

    With `expires` or `note`, the signature covers both, and the present time.
    """
    envelope = unseal(payload)
    digest = envelope.digest()
    verified_signatures(envelope, digest)
    signature = Signature(bytes(ed25519.KEY_BYTES), bytes(ed25519.SIGNATURE_BYTES))
    if expires is not None or note:
        signature = signature._replace(
            signed=int(time.time()), expires=_seconds(expires), note=note
        )
    if not signature.is_well_formed() or not note.isprintable():
        raise ExprserError(
            "bad-approval",
            "the note or the expiry cannot be signed",
            f"give one line of at most {MAX_NOTE:,} characters, and a time from 1970 to 9999",
        )
    key, value = ed25519.sign(private_key, signature.statement(digest))
    envelope = envelope.with_signatures(signature._replace(key=key, value=value))
    if len(envelope.signatures) > MAX_SIGNATURES:
        raise ExprserError(
            "too-many-signatures", f"a payload holds at most {MAX_SIGNATURES} signatures"
        )
    return envelope.seal()


def _seconds(expires: datetime | None) -> int | None:
    if expires is None:
        return None
    if not isinstance(expires, datetime) or expires.utcoffset() is None:
        hint = "give one such as datetime(2030, 1, 31, tzinfo=UTC)"
        raise ExprserError("bad-approval", "expires is not a datetime with a time zone", hint)
    return int(expires.timestamp())


def approvals(payload: bytes, policy: Policy | None = None) -> list[Approval]:
    """Every signature, trusted by `policy` or not. A false one is a PayloadError."""
    policy = policy or DEFAULT
    envelope = unseal(payload)
    return [
        Approval(
            fingerprint=fingerprint(each.key),
            name=policy.key_name(each.key),
            trusted=each.key in (policy.trusted_keys or ()),
            signed=None if each.signed is None else utc(each.signed),
            expires=None if each.expires is None else utc(each.expires),
            expired=has_expired(each),
            note=each.note,
        )
        for each in verified_signatures(envelope, envelope.digest())
    ]


def signers(payload: bytes) -> list[str]:
    """The fingerprints of all who signed, trusted or not. A false signature is a PayloadError."""
    return [approval.fingerprint for approval in approvals(payload)]


def verify(payload: bytes, trusted_keys: Iterable[Key]) -> list[str]:
    """The fingerprints of the trusted keys whose signatures hold now; a PayloadError if none."""
    policy = Policy(trusted_keys=trusted_keys, max_payload_bytes=len(payload) or 1)
    if not policy.trusted_keys:
        raise ExprserError(
            "bad-key-file", "there is no key to verify with", "give a trusted NAME.pub"
        )
    open_envelope(payload, policy)
    found = approvals(payload, policy)
    return [each.fingerprint for each in found if each.trusted and not each.expired]
