"""The fork server: a process that imports everything once, and then only forks and collects.

It never sees a payload or a record, so every child starts from the same clean memory. A request
is one byte with two sockets, the new child's channel and lifeline. When the parent shuts down a
lifeline, the server kills that child and writes its exit code there. So the parent needs no lock:
no two requests share a reply.
"""

from __future__ import annotations

import gc
import os
import select
import socket
import warnings
from contextlib import suppress
from typing import NoReturn

from .. import frames
from ..reaping import kill_and_collect
from ..setup import CHANNEL, LIFELINE, Setup
from . import main


def serve(setup_text: str) -> NoReturn:
    """Runs until the parent closes the channel, or until it has been idle for long enough."""
    for descriptor in main.open_descriptors():
        if descriptor > LIFELINE:
            os.close(descriptor)
    setup = Setup.from_json(setup_text)
    prepared = main.prepare(setup)
    os.environ.clear()
    gc.freeze()
    warnings.filterwarnings("ignore", r".*use of fork\(\)", DeprecationWarning)
    requests = socket.socket(fileno=CHANNEL)
    requests.setblocking(True)
    children: dict[int, int] = {}  # Each pid, by its lifeline.
    while True:
        poller = select.poll()
        for descriptor in (CHANNEL, *children):
            poller.register(descriptor, select.POLLIN)
        ready = dict(poller.poll(setup.idle_seconds and setup.idle_seconds * 1000))
        for lifeline in ready.keys() & children.keys():
            _report(lifeline, kill_and_collect(children.pop(lifeline)))
        if CHANNEL in ready:
            if not (ends := socket.recv_fds(requests, 1, 2)[1]):
                for lifeline, pid in children.items():
                    _report(lifeline, kill_and_collect(pid))
                os._exit(0)
            if not (pid := os.fork()):
                requests.detach()
                _take_places(ends, list(children))
                main.run(setup, prepared)
            os.close(ends[0])
            children[ends[1]] = pid
        elif not ready:
            _collect_ended(children)
            if not children:
                os._exit(0)


def _take_places(ends: list[int], others: list[int]) -> None:
    """The server holds both places open, so neither end can already be in one."""
    for end, place in zip(ends, (CHANNEL, LIFELINE), strict=True):
        os.dup2(end, place)
    for descriptor in (*ends, *others):
        os.close(descriptor)


def _collect_ended(children: dict[int, int]) -> None:
    for lifeline, pid in list(children.items()):
        ended, status = os.waitpid(pid, os.WNOHANG)
        if ended:
            del children[lifeline]
            _report(lifeline, os.waitstatus_to_exitcode(status))


def _report(lifeline: int, exit_code: int | None) -> None:
    with suppress(OSError):  # The parent has gone.
        os.write(lifeline, frames.EXIT_CODE.pack(exit_code or 0))
    os.close(lifeline)
