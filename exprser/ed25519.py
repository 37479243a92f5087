"""Ed25519 keys and signatures, through `cryptography`, which loads only when they are used.

A public key is its 32 raw bytes everywhere but in files, which hold standard PEM.
"""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any, TypeAlias

from .errors import ExprserError, missing_extra

if TYPE_CHECKING:
    from types import ModuleType

Key: TypeAlias = "bytes | str | os.PathLike[str]"
"""PEM as bytes, or the path of a PEM file."""

KEY_BYTES = 32
SIGNATURE_BYTES = 64


def _backend() -> tuple[ModuleType, ModuleType]:
    try:
        from cryptography.hazmat.primitives import serialization
        from cryptography.hazmat.primitives.asymmetric import ed25519
    except ImportError:
        raise missing_extra("sign", "signatures need the cryptography package") from None
    return ed25519, serialization


def is_path(key: Key) -> bool:
    """PEM given as text is not a path, and must not be quoted as one."""
    return not isinstance(key, bytes) and not (isinstance(key, str) and "-----BEGIN" in key)


def _load(key: Key, private: bool) -> Any:
    ed25519, pem = _backend()
    from cryptography.exceptions import UnsupportedAlgorithm

    kind = "unencrypted private" if private else "public"
    hint = f"give the NAME.{'key' if private else 'pub'} that `exprser keygen NAME` writes"
    if isinstance(key, str) and not is_path(key):
        key = key.encode()
    place = "the key" if isinstance(key, bytes) else os.fspath(key)
    try:
        if not isinstance(key, bytes):
            with open(key, "rb") as file:
                key = file.read(1 << 16)
        loaded = pem.load_pem_private_key(key, None) if private else pem.load_pem_public_key(key)
    except OSError as error:
        raise ExprserError("bad-key-file", f"cannot read {place}: {error.strerror}", hint) from None
    except (ValueError, TypeError, UnsupportedAlgorithm):
        loaded = None
    if not isinstance(loaded, ed25519.Ed25519PrivateKey if private else ed25519.Ed25519PublicKey):
        raise ExprserError("bad-key-file", f"{place} is not an Ed25519 {kind} key in PEM", hint)
    return loaded


def public_key(key: Key) -> bytes:
    """The raw form of a public key, which may already be raw."""
    if isinstance(key, bytes) and len(key) == KEY_BYTES:
        return key
    return bytes(_load(key, private=False).public_bytes_raw())


def generate() -> tuple[bytes, bytes]:
    """A new private key and its public key, as PEM."""
    ed25519, pem = _backend()
    key = ed25519.Ed25519PrivateKey.generate()
    return (
        key.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, pem.NoEncryption()),
        key.public_key().public_bytes(pem.Encoding.PEM, pem.PublicFormat.SubjectPublicKeyInfo),
    )


def sign(private_key: Key, message: bytes) -> tuple[bytes, bytes]:
    """The signer's public key, and the signature."""
    key = _load(private_key, private=True)
    return key.public_key().public_bytes_raw(), key.sign(message)


def verifies(key: bytes, signature: bytes, message: bytes) -> bool:
    ed25519, _ = _backend()
    from cryptography.exceptions import InvalidSignature

    try:
        ed25519.Ed25519PublicKey.from_public_bytes(key).verify(signature, message)
    except (InvalidSignature, ValueError):
        return False
    return True
