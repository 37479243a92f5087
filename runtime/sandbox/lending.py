"""The parent's answers to a confined child that needs a module or a time zone.

The child cannot open files, and loading all that it might need would take longer than most jobs.
So it asks by name, on a socket of its own. It is lent only public things: the code of Python's
library and of the packages that exprser runs on, and time zones. Nothing is imported for it.
"""

from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from typing import Any

from . import frames

PACKAGES = ("exprser", "exprser_runtime", "msgpack", "msgspec", "backports")
MAX_REQUEST = 512


def find(name: str) -> ModuleSpec | None:
    """Where the module `name` is, if it may be lent."""
    top, *rest = parts = name.split(".")
    if not all(part.replace("_", "a").replace("-", "a").isalnum() for part in parts):
        return None
    if top in sys.stdlib_module_names or top.startswith("_sysconfigdata"):
        library = os.path.dirname(os.__file__)
        folders = [folder for folder in sys.path if folder.endswith("lib-dynload")]
        spec = PathFinder.find_spec(top, [library, *folders])
    elif top in PACKAGES:
        spec = sys.modules[top].__spec__ if top in sys.modules else PathFinder.find_spec(top)
    else:
        return None
    for part in rest:
        if spec is None or spec.submodule_search_locations is None:
            return None
        spec = PathFinder.find_spec(part, list(spec.submodule_search_locations))
    return spec


def _read(path: str) -> bytes | None:
    try:
        with open(path, "rb") as file:
            return file.read()
    except (OSError, ValueError):
        return None


def _module(name: str) -> list[Any] | None:
    spec = find(name)
    if spec is None:
        return None
    if spec.origin is None:
        return [name, True, b"", None, 0]  # A namespace package is an empty one.
    if not isinstance(spec.loader, SourceFileLoader):
        return None
    is_package = spec.submodule_search_locations is not None
    compiled = _read(spec.cached or "")
    return [spec.origin, is_package, _read(spec.origin), compiled, os.stat(spec.origin).st_mtime]


def _zone(key: str) -> bytes | None:
    import zoneinfo

    if not all(part and not part.startswith(".") for part in key.split("/")):
        return None
    folders = list(zoneinfo.TZPATH)
    if (tzdata := PathFinder.find_spec("tzdata")) and tzdata.origin:
        folders.append(os.path.join(os.path.dirname(tzdata.origin), "zoneinfo"))
    return next(filter(None, (_read(os.path.join(folder, key)) for folder in folders)), None)


def lend(channel: frames.Socket) -> None:
    """Answers one child until it ends, or asks nonsense."""
    try:
        while True:
            _, size = frames.HEADER.unpack(frames.read_exactly(channel, frames.HEADER.size))
            if size > MAX_REQUEST:
                return
            match frames.unpack_reply(frames.read_exactly(channel, size)):
                case ["module", str(name)]:
                    frames.send(channel, frames.pack(frames.MESSAGE, _module(name)))
                case ["zone", str(key)]:
                    frames.send(channel, frames.pack(frames.MESSAGE, _zone(key)))
                case _:
                    return
    except (EOFError, OSError, ValueError):
        return
    finally:
        channel.close()
