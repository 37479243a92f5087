"""The outside of a payload: `["xpr", version, kind, body, signatures, checksum]`.

An envelope keeps the format version that it was written with. The digest covers that version, so
a payload's digest and signatures stay the same when a later release adds a format.
"""

from __future__ import annotations

from hashlib import sha256
from itertools import count
from typing import Any, NamedTuple
from zlib import crc32

from msgpack import unpackb

from .. import ed25519
from ..errors import PayloadError
from ..values import pack

VERSIONS = (1, 2)
FUNCTION, JOB = 0, 1
MAX_SIGNATURES = 16
MAX_NOTE = 1000
LAST_SECOND = 253_402_300_799
"""The end of the year 9999, in seconds since 1970."""

MAGIC = b"\x96\xa3xpr"
_DAMAGED = "copy or build it again, and move it as binary data"


class Signature(NamedTuple):
    """A signature as it is stored. Times are whole seconds since 1970."""

    key: bytes
    value: bytes
    signed: int | None = None
    """None for a plain signature, which has no expiry or note either."""
    expires: int | None = None
    note: str = ""

    def statement(self, digest: str) -> bytes:
        """The bytes that are signed. The prefix keeps them from meaning anything elsewhere."""
        if self.signed is None:
            return b"exprser payload " + digest.encode()
        return b"exprser approval " + digest.encode() + pack([self.signed, self.expires, self.note])

    def is_well_formed(self) -> bool:
        sizes = [len(part) for part in (self.key, self.value) if type(part) is bytes]
        times = [time for time in (self.signed, self.expires) if time is not None]
        return (
            sizes == [ed25519.KEY_BYTES, ed25519.SIGNATURE_BYTES]
            and all(type(time) is int and 0 <= time <= LAST_SECOND for time in times)
            and type(self.note) is str
            and len(self.note) <= MAX_NOTE
        )


class Envelope(NamedTuple):
    kind: int
    """`FUNCTION` or `JOB`."""
    body: bytes
    signatures: tuple[Signature, ...] = ()
    """In the order of their keys. Nothing here verifies them."""
    version: int = 1

    def seal(self) -> bytes:
        """The payload."""
        signatures = [
            [each.key, each.value] if each.signed is None else [*each] for each in self.signatures
        ]
        # The checksum takes the place of the last four bytes.
        start = pack(["xpr", self.version, self.kind, self.body, signatures, b"sum."])[:-4]
        return start + crc32(start).to_bytes(4)

    def digest(self) -> str:
        return sha256(self._replace(signatures=()).seal()).hexdigest()

    def with_signatures(self, *added: Signature) -> Envelope:
        """This envelope with more signatures. Each replaces an earlier one by the same key."""
        by_key = {signature.key: signature for signature in (*self.signatures, *added)}
        return self._replace(signatures=tuple(by_key[key] for key in sorted(by_key)))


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
    if (version := payload[len(MAGIC)]) not in VERSIONS:
        raise PayloadError(
            "unsupported-version",
            f"the payload has format version {version}, "
            f"and this exprser reads versions {VERSIONS[0]} to {VERSIONS[-1]}",
            "upgrade exprser where the payload is loaded",
        )
    if crc32(memoryview(payload)[:-4]).to_bytes(4) != payload[-4:]:
        raise PayloadError("damaged-payload", "the payload is truncated or altered", _DAMAGED)
    try:
        _, _, kind, body, entries, _ = _unpack(payload)
        signatures = [Signature(*entry) for entry in entries]
        if type(kind) is int and kind in (FUNCTION, JOB) and type(body) is bytes:
            envelope = Envelope(kind, body, (), version).with_signatures(*signatures)
            if all(map(Signature.is_well_formed, signatures)) and envelope.seal() == payload:
                return envelope
    except (ValueError, TypeError):
        pass
    raise PayloadError("damaged-payload", "the payload's envelope is malformed", _DAMAGED)


def digest(payload: bytes) -> str:
    """The SHA-256 of `payload` without its signatures, in hex."""
    return unseal(payload).digest()
