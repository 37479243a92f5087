"""One machine's service for running other people's payloads (`server/`), and its `client/`.

`docs/protocol.md` is the specification. The client needs no extra.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .client.client import Client

__all__ = ["Client"]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name != "Client":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from .client.client import Client

        return Client
