"""Engines: thin drivers of the same planned stages."""

from __future__ import annotations

from collections.abc import Iterator
from importlib import import_module
from typing import TYPE_CHECKING, Any, Protocol

from exprser.errors import ExprserError

if TYPE_CHECKING:
    from ..execute.events import Records
    from ..execute.summary import Summary
    from ..job.settings import Request

_NAMES = ("local", "hadoop", "spark")


class Engine(Protocol):
    def run(self, request: Request, sink: Any) -> Summary:
        """Writes the results to a folder, a stream, a list or a callable."""

    def stream(self, request: Request, eager: bool) -> Iterator[Records]:
        """The results in batches.

        If `eager`, each is wanted as soon as its input has come. If not, all will be kept.
        """


def is_sparks(thing: object) -> bool:
    """Whether it is one of PySpark's objects. This does not import PySpark."""
    return type(thing).__module__.startswith("pyspark.")


def choose(engine: Any) -> Engine:
    """The engine for a name or a Spark session, or one that has been set up already."""
    if is_sparks(engine):
        return import_module(f"{__name__}.spark").Engine(engine)  # type: ignore[no-any-return]
    if engine is None or (isinstance(engine, str) and engine in _NAMES):
        return import_module(f"{__name__}.{engine or 'local'}").Engine()  # type: ignore[no-any-return]
    if not hasattr(engine, "run") or not hasattr(engine, "stream"):
        raise ExprserError(
            "bad-setting", f"there is no engine {engine!r:.60}", f"use {', '.join(_NAMES)}"
        )
    return engine  # type: ignore[no-any-return]
