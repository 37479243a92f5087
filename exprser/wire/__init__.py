"""Trees as bytes. `docs/wire-format.md` is the specification."""

from .envelope import (
    FUNCTION,
    JOB,
    MAGIC,
    VERSION,
    Envelope,
    check_size,
    digest,
    open_envelope,
    unseal,
)
from .reader import decode
from .writer import Template, encode

__all__ = [
    "FUNCTION",
    "JOB",
    "MAGIC",
    "VERSION",
    "Envelope",
    "Template",
    "check_size",
    "decode",
    "digest",
    "encode",
    "open_envelope",
    "unseal",
]
