"""The outside of a payload: `["xpr", version, kind, body, signatures, checksum]`.

Everything here is decided without looking into the body, so a payload that is damaged or not
approved never reaches the code that reads trees.
"""

from __future__ import annotations

from itertools import count
from typing import Any, NamedTuple
from zlib import crc32

from msgpack import unpackb

from .. import ed25519
from ..errors import PayloadError
from ..policy import Policy
from ..values import pack

VERSION = 1
FUNCTION, JOB = 0, 1
MAX_SIGNATURES = 16

MAGIC = b"\x96\xa3xpr"
_SIGNATURE_SIZES = [ed25519.KEY_BYTES, ed25519.SIGNATURE_BYTES]
_DAMAGED = "copy or build it again, and move it as binary data"


class Envelope(NamedTuple):
    kind: int
    """`FUNCTION` or `JOB`."""
    body: bytes
    signatures: tuple[tuple[bytes, bytes], ...] = ()
    """Each public key with its signature, in key order. Not verified: see `signers`."""

    def seal(self) -> bytes:
        """The payload."""
        signatures = [*map(list, self.signatures)]
        start = pack(["xpr", VERSION, self.kind, self.body, signatures, b"sum."])[:-4]
        return start + crc32(start).to_bytes(4)

    def digest(self) -> str:
        from hashlib import sha256

        return sha256(Envelope(self.kind, self.body).seal()).hexdigest()

    def statement(self) -> bytes:
        """What is signed. Its prefix keeps a signature from meaning anything elsewhere."""
        return b"exprser payload " + self.digest().encode()

    def signers(self) -> list[bytes]:
        """The public keys that signed. One false signature spoils the payload."""
        statement = self.statement() if self.signatures else b""
        if not all(ed25519.verifies(*pair, statement) for pair in self.signatures):
            raise PayloadError(
                "bad-signature",
                "a signature does not match the payload",
                "it was changed after signing: review it and sign it again",
            )
        return [key for key, _ in self.signatures]


def as_bytes(payload: object) -> bytes:
    if type(payload) is bytes:
        return payload
    if not isinstance(payload, bytes | bytearray | memoryview):
        raise PayloadError("not-a-payload", f"a payload is bytes, not {type(payload).__name__}")
    return bytes(payload)


def _unpack(payload: bytes) -> Any:
    """Builds no more arrays than an envelope has, since nothing is authenticated yet."""
    arrays = count(1)

    def counted(items: list[Any]) -> list[Any]:
        if next(arrays) > 2 + MAX_SIGNATURES:
            raise ValueError("too many arrays")
        return items

    return unpackb(payload, max_array_len=MAX_SIGNATURES, max_map_len=0, list_hook=counted)


def unseal(payload: bytes) -> Envelope:
    """The parts of an undamaged payload, whoever made it."""
    payload = as_bytes(payload)
    if not payload.startswith(MAGIC) or len(payload) == len(MAGIC):
        raise PayloadError(
            "not-a-payload",
            "this is not an exprser payload",
            "make one with exprser.serialize or `exprser build`",
        )
    if (version := payload[len(MAGIC)]) != VERSION:
        raise PayloadError(
            "unsupported-version",
            f"the payload has format version {version}, and this exprser reads version {VERSION}",
            "upgrade exprser where the payload is loaded",
        )
    if crc32(memoryview(payload)[:-4]).to_bytes(4) != payload[-4:]:
        raise PayloadError("damaged-payload", "the payload is truncated or altered", _DAMAGED)
    try:
        _, _, kind, body, pairs, _ = _unpack(payload)
        envelope = Envelope(kind, body, tuple(sorted(dict(pairs).items())) if pairs else ())
        sound = type(kind) is int and kind in (FUNCTION, JOB) and type(body) is bytes
        for pair in envelope.signatures:
            sound &= [len(part) for part in pair if type(part) is bytes] == _SIGNATURE_SIZES
        if sound and envelope.seal() == payload:
            return envelope
    except (ValueError, TypeError):
        pass
    raise PayloadError("damaged-payload", "the payload's envelope is malformed", _DAMAGED)


def check_size(payload: bytes, policy: Policy) -> None:
    if len(payload) > policy.max_payload_bytes:
        raise PayloadError(
            "payload-too-large",
            f"the payload has {len(payload):,} bytes, over the limit of "
            f"{policy.max_payload_bytes:,}",
            "capture less, or raise max_payload_bytes in the loader's policy",
        )


def open_envelope(payload: bytes, policy: Policy) -> Envelope:
    """The parts of a payload whose size, signatures and digest `policy` accepts."""
    payload = as_bytes(payload)
    check_size(payload, policy)
    envelope = unseal(payload)
    if policy.trusted_keys and policy.trusted_keys.isdisjoint(envelope.signers()):
        hint = "have it signed with a trusted key: exprser sign PAYLOAD --key NAME.key -o OUT"
        if not envelope.signatures:
            raise PayloadError("unsigned-payload", "the payload is not signed", hint)
        raise PayloadError("untrusted-signer", "no trusted key has signed the payload", hint)
    if policy.digests is not None and (found := envelope.digest()) not in policy.digests:
        raise PayloadError(
            "digest-not-allowed",
            f"the policy does not list the digest {found}",
            "review the payload, then add its digest to the policy",
        )
    return envelope


def digest(payload: bytes) -> str:
    """The SHA-256 of `payload` without its signatures, in hex."""
    return unseal(payload).digest()
