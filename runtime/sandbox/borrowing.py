"""Imports and time zones in a child that cannot open files. `lending` is the other side.

Python code is borrowed from the parent when it is first imported. Machine code cannot be, so the
extension modules that a job could need are mapped before the file system closes.
"""

from __future__ import annotations

import ctypes
import io
import sys
from collections.abc import Callable
from importlib import import_module
from importlib.machinery import (
    BuiltinImporter,
    ExtensionFileLoader,
    FrozenImporter,
    ModuleSpec,
    SourceFileLoader,
)
from types import ModuleType
from typing import Any

from . import frames, lending
from .launch import LENDER

_EXTENSIONS = """
    math cmath array binascii select unicodedata zlib _bisect _heapq _random _struct _contextvars
    _datetime _zoneinfo _decimal _statistics _json _csv _uuid _opcode _typing _math_integer
    _hashlib _blake2 _md5 _sha1 _sha2 _sha256 _sha512 _sha3 _hmac _bz2 _lzma _zstd
    _multibytecodec _codecs_cn _codecs_hk _codecs_iso2022 _codecs_jp _codecs_kr _codecs_tw
    msgspec._core backports.zstd._zstd
"""
_GLIBC = hasattr(ctypes.CDLL(None), "gnu_get_libc_version")
_ZONE_READER = "zoneinfo._common"
"""The module whose `load_tzdata` is asked for a zone that is not found in the file system."""


class _BorrowedSource(SourceFileLoader):
    def __init__(
        self, name: str, path: str, contents: list[Any], loaded: Callable[[], None]
    ) -> None:
        super().__init__(name, path)
        self._source, self._compiled, self._modified = contents
        self._loaded = loaded

    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        self._loaded()

    def path_stats(self, path: str) -> dict[str, float]:
        return {"mtime": self._modified, "size": len(self._source)}

    def get_data(self, path: str) -> bytes:
        data: bytes | None = self._source if path == self.path else self._compiled
        if data is None:
            raise FileNotFoundError(path)
        return data


class Borrower:
    """Takes the place of the import finder that looks at the file system."""

    def __init__(self) -> None:
        self._lender = frames.Socket(fileno=LENDER)
        self._extensions: dict[str, ExtensionFileLoader] = {}
        for name in _EXTENSIONS.split():
            spec = lending.find(name)
            if spec and isinstance(spec.loader, ExtensionFileLoader):
                self._map(name, spec.loader.path)

    def install(self) -> None:
        sys.meta_path[:] = [BuiltinImporter, FrozenImporter, self]
        sys.dont_write_bytecode = True
        self._supply_zones()

    def _map(self, name: str, path: str) -> None:
        try:
            if _GLIBC:
                # glibc finds a mapped library by its path without opening it again.
                ctypes.CDLL(path)
                self._extensions[name] = ExtensionFileLoader(name, path)
            else:
                import_module(name)
        except (ImportError, OSError):
            return  # It is broken outside the sandbox too.

    def _ask(self, kind: str, name: str) -> Any:
        request = frames.pack(frames.MESSAGE, [kind, name])
        if len(request) > lending.MAX_REQUEST:
            return None
        frames.send(self._lender, request)
        return frames.read_request(self._lender)[1]

    def _supply_zones(self) -> None:
        if _ZONE_READER in sys.modules:
            vars(sys.modules[_ZONE_READER])["load_tzdata"] = self._zone

    def _zone(self, key: str) -> io.BytesIO:
        from zoneinfo import ZoneInfoNotFoundError

        if (zone := self._ask("zone", key)) is None:
            raise ZoneInfoNotFoundError(f"No time zone found with key {key}")
        return io.BytesIO(zone)

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if extension := self._extensions.get(name):
            return ModuleSpec(name, extension, origin=extension.path)
        if (module := self._ask("module", name)) is None:
            return None
        origin, is_package, *contents = module
        loader = _BorrowedSource(name, origin, contents, self._supply_zones)
        spec = ModuleSpec(name, loader, origin=origin, is_package=is_package)
        spec.has_location = True
        return spec
