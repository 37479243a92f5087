"""Approving payloads with Ed25519 keys.

A signature covers the digest, so signing never changes it and several people can sign.
A signer is shown as a fingerprint: the SHA-256 of the raw public key, in hex.
"""

from __future__ import annotations

import os
from collections.abc import Iterable
from hashlib import sha256

from .. import ed25519
from ..ed25519 import Key
from ..errors import ExprserError
from ..policy import Policy
from .envelope import MAX_SIGNATURES, open_envelope, unseal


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


def sign(payload: bytes, private_key: Key) -> bytes:
    """`payload` with this key's signature beside any that it has."""
    envelope = unseal(payload)
    envelope.signers()
    signatures = dict([*envelope.signatures, ed25519.sign(private_key, envelope.statement())])
    if len(signatures) > MAX_SIGNATURES:
        raise ExprserError(
            "too-many-signatures", f"a payload holds at most {MAX_SIGNATURES} signatures"
        )
    return envelope._replace(signatures=tuple(sorted(signatures.items()))).seal()


def signers(payload: bytes) -> list[str]:
    """The fingerprints of all who signed, trusted or not. A false signature is a PayloadError."""
    return [fingerprint(key) for key in unseal(payload).signers()]


def verify(payload: bytes, trusted_keys: Iterable[Key]) -> list[str]:
    """The fingerprints of the trusted keys that signed; a PayloadError if there is none."""
    policy = Policy(trusted_keys=trusted_keys, max_payload_bytes=len(payload) or 1)
    if not policy.trusted_keys:
        raise ExprserError(
            "bad-key-file", "there is no key to verify with", "give a trusted NAME.pub"
        )
    signatures = open_envelope(payload, policy).signatures
    return [fingerprint(key) for key, _ in signatures if key in policy.trusted_keys]
