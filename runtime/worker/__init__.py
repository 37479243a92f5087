"""One machine's service for running other people's payloads, and its client.

The daemon (`server`) only moves bytes: payloads are decoded, and input is parsed, in confined
children (`session`). `docs/protocol.md` is the specification. The client needs no extra.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .client import Client

__all__ = ["Client"]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name != "Client":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from .client import Client

        return Client
