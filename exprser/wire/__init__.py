"""Trees as bytes. `docs/wire-format.md` is the specification."""

from .approval import check_size, open_envelope
from .envelope import FUNCTION, JOB, MAGIC, Envelope, Signature, digest, unseal
from .reader import decode
from .writer import PreparedFunction, encode

__all__ = [
    "FUNCTION",
    "JOB",
    "MAGIC",
    "Envelope",
    "PreparedFunction",
    "Signature",
    "check_size",
    "decode",
    "digest",
    "encode",
    "open_envelope",
    "unseal",
]
