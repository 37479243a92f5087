"""A template's side of `template`: it forks on request, and never sees a payload or a record."""

from __future__ import annotations

import gc
import os
import pkgutil
from importlib import import_module

from . import walls
from .launch import ENDS, kill_and_collect
from .link import Link

_WARM = ("exprser.library", "exprser.analysis", "exprser.compile")


def warm() -> None:
    """Imports the whole language once, so that no fork has to."""
    for package in _WARM:
        for found in pkgutil.walk_packages(import_module(package).__path__, f"{package}."):
            import_module(found.name)


def serve_forks(link: Link) -> None:
    """Returns only in a new child, whose `link` then leads to the parent on a socket of its own."""
    gc.freeze()  # A collection in a fork would otherwise copy every page.
    while True:
        pid, ends = link.receive()
        if pid:
            link.send(kill_and_collect(pid))
            continue
        pid = os.fork()
        if not pid:
            for end, place in zip(ends, ENDS, strict=True):
                os.dup2(end, place)
        for end in ends:
            os.close(end)
        if not pid:
            return walls.die_with_parent()
        link.send(pid)
