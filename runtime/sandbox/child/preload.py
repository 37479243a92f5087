"""Imports all that a job could need, since a confined child cannot open a file.

A fork server does this once, and its children share the memory.
"""

from __future__ import annotations

import pkgutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module

_PACKAGES = "exprser", "exprser_runtime"
_NEVER_IN_A_CHILD = """
    exprser.capture exprser.render exprser_runtime.__main__ exprser_runtime.api exprser_runtime.cli
    exprser_runtime.engines exprser_runtime.review exprser_runtime.worker
"""
_ON_FIRST_USE = """
    _strptime _pylong _pydecimal calendar copy copyreg dataclasses heapq linecache locale random
    tempfile unicodedata warnings bz2 gzip lzma compression.zstd backports.zstd
    re._parser email._parseaddr encodings.idna encodings.punycode
"""
"""What Python or exprser imports inside a function. Not every version of Python has each."""
_ARROW = "pyarrow.compute", "pyarrow.ipc", "pyarrow._acero", "pyarrow._parquet"

_zones: list[object] = []
"""`ZoneInfo` opens no file for a zone that is still referred to."""


def load_arrow() -> None:
    # Arrow looks once for pandas and NumPy, which take a second to import and are not needed.
    with hidden("pandas", "numpy"):
        for name in _ARROW:
            import_module(name)
        import_module("pyarrow").scalar(0)


def load_everything() -> None:
    """Modules that need Arrow are left out, unless `load_arrow` has been called."""
    import zoneinfo

    from exprser import ed25519, library
    from exprser.errors import ExprserError
    from exprser.library.encodings import CODECS

    with hidden("pyarrow", "pandas", "numpy", "fsspec"):
        for package in _PACKAGES:
            _import_tree(package)
    for name in (*_ON_FIRST_USE.split(), *(f"encodings.{codec}" for codec in CODECS)):
        with suppress(ImportError):
            import_module(name)
    list(library.entries())
    _zones.extend(map(zoneinfo.ZoneInfo, zoneinfo.available_timezones()))
    with suppress(ExprserError):  # `cryptography` is optional, and imports more on first use.
        ed25519.verifies(bytes(32), bytes(ed25519.SIGNATURE_BYTES), b"")


def _import_tree(name: str) -> None:
    if name in _NEVER_IN_A_CHILD.split():
        return
    with suppress(ModuleNotFoundError):
        for found in pkgutil.iter_modules(getattr(import_module(name), "__path__", ())):
            _import_tree(f"{name}.{found.name}")


class _Hider:
    """An import finder under which some packages seem not to be installed."""

    def __init__(self, names: tuple[str, ...]) -> None:
        self._names = names

    def find_spec(self, name: str, *_: object, **__: object) -> None:
        if name in self._names:
            raise ModuleNotFoundError(name, name=name)


@contextmanager
def hidden(*names: str) -> Iterator[None]:
    sys.meta_path.insert(0, hider := _Hider(names))
    try:
        yield
    finally:
        sys.meta_path.remove(hider)
