"""Map/reduce jobs made of shipped lambdas.

Names load on first use, so a command pays only for the engine that it runs.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .api import Job, map_reduce
    from .execute.children import shutdown
    from .execute.summary import Summary
    from .failures import RecordError
    from .io.files import Files
    from .sandbox.parent.calls import Sandbox
    from .worker import Client

__all__ = ["Client", "Files", "Job", "RecordError", "Sandbox", "Summary", "map_reduce", "shutdown"]

_HOMES = {
    "Client": "worker",
    "Files": "io.files",
    "Job": "api",
    "RecordError": "failures",
    "Sandbox": "sandbox.parent.calls",
    "Summary": "execute.summary",
    "map_reduce": "api",
    "shutdown": "execute.children",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from importlib import import_module

        value = globals()[name] = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
        return value

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
