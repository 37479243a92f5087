"""Which requests may run, and on how many cores.

A team may use every free slot. A running request is never stopped to make room, so a team that
holds less than its equal share starts even when no slot is free. Fewer than twice the slots (or one
more for each team, if teams outnumber them) are then in use, until the others' requests end.
"""

from __future__ import annotations

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import NamedTuple

from exprser.errors import ExprserError

from .config import TeamConfig

_LONGEST_WAIT = 60


class _Waiter(NamedTuple):
    team: TeamConfig
    turn: asyncio.Future[None]


class Slots:
    def __init__(self, count: int, cores: int) -> None:
        self.cores = cores
        self.teams = 1
        self.running: Counter[str] = Counter()
        self._count = count
        self._waiters: list[_Waiter] = []
        self._parallel = 0

    def waiting(self, team: str) -> int:
        return sum(waiter.team.name == team for waiter in self._waiters)

    @asynccontextmanager
    async def held(self, team: TeamConfig) -> AsyncIterator[None]:
        waiter = _Waiter(team, asyncio.get_running_loop().create_future())
        self._waiters.append(waiter)
        try:
            self._admit()
            if not waiter.turn.done() and self.waiting(team.name) <= team.settings.queue:
                await asyncio.wait([waiter.turn], timeout=_LONGEST_WAIT)
            if not waiter.turn.done():
                message = "the worker has no room for the request"
                raise ExprserError("worker-busy", message, "try again soon")
            yield
        finally:
            if waiter.turn.done():
                self.running[team.name] -= 1
                self._admit()
            else:
                self._waiters.remove(waiter)

    def _admit(self) -> None:
        """A free slot goes to the team that holds fewest, and within a team to the first comer."""
        while allowed := [waiter for waiter in self._waiters if self._may_start(waiter.team)]:
            waiter = min(allowed, key=lambda waiter: self.running[waiter.team.name])
            self._waiters.remove(waiter)
            self.running[waiter.team.name] += 1
            waiter.turn.set_result(None)

    def _may_start(self, team: TeamConfig) -> bool:
        held, share = self.running[team.name], max(1, self._count // self.teams)
        return held < team.settings.workers and (self.running.total() < self._count or held < share)

    @contextmanager
    def parallel(self) -> Iterator[None]:
        """Marks a running request as one that can use several cores."""
        self._parallel += 1
        try:
            yield
        finally:
            self._parallel -= 1

    def cores_each(self) -> int:
        """What each such request may use now: its part of the cores that the others leave idle."""
        idle = self.cores - (self.running.total() - self._parallel)
        return max(1, idle // max(1, self._parallel))
