"""A child's life, from a bare interpreter to its entry function.

The order matters. Everything that needs the file system is loaded first, then the walls go up,
and only then is the first message read that could hold a payload.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from importlib import import_module
from typing import NoReturn

from exprser.policy import Policy

from . import carry, deadline, frames, walls
from .frames import CHANNEL, LIFELINE
from .limits import Limits
from .link import Link


def main() -> NoReturn:
    os.closerange(LIFELINE + 1, os.sysconf("SC_OPEN_MAX"))
    os.environ.clear()
    walls.die_with_parent()
    channel = frames.Socket(fileno=CHANNEL)
    link = Link(channel, Policy(), Limits())

    def start() -> None:
        _, setup, _ = frames.read_request(channel)
        link.limits = Limits(*setup["limits"])
        link.policy = carry.policy_from(setup["policy"])
        module, _, name = setup["entry"].partition(":")
        entry = getattr(import_module(module), name)
        allow_list = None
        if setup["confine"]:
            from . import preload, seccomp

            preload.everything()
            allow_list = seccomp.allow_list()
        if setup["template"]:
            from .forking import serve_forks

            serve_forks(link)  # It returns only in a new child.
        link.layers = walls.raise_walls(link.limits, allow_list)
        deadline.configure(link.limits.timeout)
        deadline.tick()
        entry(link)

    _run_and_exit(start, link)


def _run_and_exit(action: Callable[[], None], link: Link) -> NoReturn:
    try:
        try:
            action()
        except EOFError:
            pass
        except BaseException as error:
            link.fail(error)
        sys.stdout.flush()
    finally:
        os._exit(0)
