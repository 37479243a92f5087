"""Loading, before the allow-list closes the file system, what a job could ask for later."""

from __future__ import annotations

import pkgutil
from contextlib import suppress
from importlib import import_module

_PACKAGES = (
    "encodings",
    "exprser.library",
    "exprser.analysis",
    "exprser.compile",
    "exprser_runtime.formats",
)
_MODULES = """
    exprser.load exprser.values exprser.records exprser.signing exprser.budget
    _strptime unicodedata stringprep csv json decimal msgspec heapq gzip bz2 lzma zoneinfo
"""
_zones: list[object] = []


def everything() -> None:
    names = _MODULES.split()
    for package in _PACKAGES:
        with suppress(ImportError):
            path = import_module(package).__path__
            names += [found.name for found in pkgutil.walk_packages(path, f"{package}.")]
    for name in names:
        with suppress(ImportError):
            import_module(name)
    import zoneinfo

    _zones.extend(map(zoneinfo.ZoneInfo, zoneinfo.available_timezones()))
