"""A child's life, from a bare interpreter to its entry function.

The order matters. Everything that needs the file system is done first, then the walls go up,
and only then is the first message read that could hold a payload.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from importlib import import_module
from typing import NoReturn

from exprser.policy import DEFAULT

from . import carry, deadline, frames, walls
from .launch import CHANNEL, ENDS
from .limits import Limits
from .link import Link


def main(entry: str, role: str) -> NoReturn:
    os.closerange(max(ENDS) + 1, os.sysconf("SC_OPEN_MAX"))
    walls.die_with_parent()
    channel = frames.Socket(fileno=CHANNEL)
    link = Link(channel, DEFAULT, Limits())
    try:
        try:
            _live(link, entry, role)
        except EOFError:
            pass
        except BaseException as error:
            link.fail(error)
        sys.stdout.flush()
    finally:
        os._exit(0)


def _live(link: Link, entry: str, role: str) -> None:
    module, _, name = entry.partition(":")
    serve = getattr(import_module(module), name)
    if role == "template":
        from . import forking

        forking.warm()
    shut_in = None if role == "free" else _prepare_confinement()
    (policy, limits), _ = link.receive()
    link.limits = Limits(*limits)
    if role != "free":
        # Numerical libraries read this on import, and would later fail to start their threads.
        os.environ["OMP_NUM_THREADS"] = "1"
    link.policy = carry.policy_from(*policy)
    os.environ.clear()
    if shut_in and (keys := link.policy.trusted_keys):
        from exprser import ed25519

        # `cryptography` is not lent, and it imports parts of itself on first use.
        ed25519.verifies(min(keys), bytes(ed25519.SIGNATURE_BYTES), b"")
    if role == "template":
        forking.serve_forks(link)
    link.layers = walls.raise_walls(link.limits, shut_in)
    deadline.configure(link.limits.timeout)
    deadline.tick()
    serve(link)


def _prepare_confinement() -> Callable[[], None] | None:
    from . import seccomp

    if (load_allow_list := seccomp.allow_list()) is None:
        return None
    from .borrowing import Borrower

    borrower = Borrower()

    def shut_in() -> None:
        load_allow_list()
        borrower.install()

    return shut_in
