"""The teams that a worker serves under one configuration.

A request keeps the `Team` that it started with, so a reload drops no request.
"""

from __future__ import annotations

import hmac
from typing import NamedTuple

from ...sandbox import messages
from ...sandbox.limits import Limits
from ...sandbox.parent.pool import Pool, confinement_unavailable
from ...sandbox.setup import SECCOMP, Setup
from .config import Config, TeamConfig
from .store import Store

_IDLE_PER_SLOT = 4


class Team(NamedTuple):
    config: TeamConfig
    store: Store
    sessions: Pool
    """Confined children. Teams with equal limits share a pool, but never a child."""
    drivers: Pool


class Teams:
    """Starts the fork servers, and waits until each can give a child. `old` keeps its stores."""

    def __init__(self, config: Config, slots: int, old: Teams | None = None) -> None:
        self._metrics_tokens = config.metrics_tokens
        self._old_pools = old.pools if old else {}
        self.pools: dict[Setup, Pool] = {}
        self.by_name: dict[str, Team] = {}
        self.layers: list[str] = []
        try:
            for team in config.teams:
                known = old and old.by_name.get(team.name)
                store = known.store if known else Store()
                self.by_name[team.name] = Team(team, store, *self._pools_for(team, slots))
            for each in self.by_name.values():
                self.layers = each.sessions.layers()
                if SECCOMP not in self.layers and not each.config.settings.allow_unconfined:
                    raise confinement_unavailable()  # On any platform, unlike a library call.
                if each.config.datasets:
                    each.drivers.layers()
        except BaseException:
            self.close(keeping=old)
            raise
        finally:
            self._old_pools = {}

    def _pools_for(self, team: TeamConfig, slots: int) -> tuple[Pool, Pool]:
        settings, hosts = team.settings, messages.host_modules(team.policy)
        session = Setup(f"{__package__}.session:serve", settings.limits, hosts, arrow=True)
        session = session._replace(allow_unconfined=settings.allow_unconfined)
        driver = Setup(f"{__package__}.driver:serve", Limits(spill=settings.spill), hosts, False)
        driver = driver._replace(arrow=True)
        for setup in session, driver:
            if setup not in self.pools:
                self.pools[setup] = self._old_pools.get(setup) or Pool(
                    setup, _IDLE_PER_SLOT * slots
                )
        return self.pools[session], self.pools[driver]

    def with_token(self, token: bytes) -> Team | None:
        found = [team for team in self.by_name.values() if _is_among(token, team.config.tokens)]
        return found[0] if found else None

    def is_metrics_token(self, token: bytes) -> bool:
        return _is_among(token, self._metrics_tokens)

    def close(self, keeping: Teams | None = None) -> None:
        """Children that are at work finish first."""
        for setup, pool in self.pools.items():
            if not keeping or setup not in keeping.pools:
                pool.close()


def _is_among(token: bytes, tokens: list[str]) -> bool:
    return sum(hmac.compare_digest(token, each.encode()) for each in tokens) > 0
