"""A child's life, from the fork to its entry function.

All that needs the file system is done before the fork. The child then confines itself, and only
after that reads its first message, which may hold a payload.
"""

from __future__ import annotations

import gc
import os
import socket
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib import import_module
from typing import NamedTuple, NoReturn

from exprser.budget import overtime

from .. import messages
from ..setup import CHANNEL, LIFELINE, Setup
from . import confinement, preload, seccomp
from .link import Link

_COLLECTION_THRESHOLD = 2_000_000
"""Records hold no cycles, so collecting at the usual pace only scans the buffers over and over."""


class Prepared(NamedTuple):
    serve: Callable[[Link], object] | Exception
    """The entry function, or why there is none."""
    allow_list: Callable[[], None] | None = None


def prepare(setup: Setup) -> Prepared:
    """Imports what `setup` asks for. If that fails, each child tells its parent why."""
    try:
        if setup.arrow:
            preload.load_arrow()
        if setup.confined:
            preload.load_everything()
        messages.import_hosts(setup.hosts)
        return Prepared(entry_of(setup), seccomp.allow_list() if setup.confined else None)
    except Exception as error:
        return Prepared(error)


def entry_of(setup: Setup) -> Callable[[Link], object]:
    module, _, name = setup.entry.partition(":")
    entry: Callable[[Link], object] = getattr(import_module(module), name)
    return entry


def run(setup: Setup, prepared: Prepared, ends: Sequence[int] = (CHANNEL, LIFELINE)) -> NoReturn:
    """Runs the entry function in a new child, whose `ends` are its channel and its lifeline."""
    try:
        gc.freeze()  # A collection would otherwise copy every inherited page.
        gc.set_threshold(_COLLECTION_THRESHOLD)
        gc.enable()
        channel = socket.socket(fileno=ends[0])
        channel.setblocking(True)
        link = Link(channel, setup.limits)
        confinement.die_with_parent(ends[1])
        try:
            if isinstance(prepared.serve, Exception):
                raise prepared.serve
            layers = confinement.confine(setup.limits, prepared.allow_list)
            overtime.match_limits(setup.limits.timeout, setup.limits.memory)
            link.start(layers)
            prepared.serve(link)
        except EOFError:
            pass
        except BaseException as error:
            link.fail(error)
        sys.stdout.flush()
    finally:
        os._exit(0)


def open_descriptors() -> list[int]:
    """Listed rather than counted up to the limit on open files, which may be unlimited."""
    found = []
    for name in os.listdir("/proc/self/fd" if sys.platform == "linux" else "/dev/fd"):
        with suppress(OSError):  # The listing's own descriptor is closed by now.
            os.fstat(int(name))
            found.append(int(name))
    return found
