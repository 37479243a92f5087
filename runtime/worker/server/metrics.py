"""The Prometheus metrics. Each that concerns a team has that team's name as a label."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    Metric,
    ProcessCollector,
    generate_latest,
)

from .slots import Slots
from .teams import Teams

_MAX_OUTCOMES = 200
"""Outcomes come from children, which must not be able to add label values without end."""
_BUCKETS = (0.001, 0.01, 0.1, 1.0, 10.0, 100.0)
_TOTALS = {
    "bytes_in": "Bytes of request bodies.",
    "bytes_out": "Bytes of response bodies.",
    "records_in": "Records read by runs that finished.",
    "records_out": "Records given by runs that finished.",
    "rejected": "Records skipped by runs that finished.",
}
_TEAM_GAUGES = {
    "running": "Requests that hold a slot.",
    "queued": "Requests that wait for a slot.",
    "stored_jobs": "Payloads in the store.",
    "stored_bytes": "Bytes in the store.",
}


class Metrics:
    def __init__(self) -> None:
        self._registry = CollectorRegistry()
        ProcessCollector(registry=self._registry)
        own: dict[str, Any] = {"namespace": "exprser", "registry": self._registry}
        by_outcome, by_route = ["team", "route", "outcome"], ["team", "route"]
        self._requests = Counter("requests", "Requests answered.", by_outcome, **own)
        self._seconds = Histogram(
            "request_seconds", "Their times.", by_route, buckets=_BUCKETS, **own
        )
        self._totals = {
            name: Counter(name, text, ["team"], **own) for name, text in _TOTALS.items()
        }
        self._gauges = [Gauge(name, text, ["team"], **own) for name, text in _TEAM_GAUGES.items()]
        self._idle = Gauge("idle_children", "Warm children with no request.", **own)
        self.children_started = Gauge("children_started", "Children started so far.", **own)
        self.audit_failures = Counter("audit_failures", "Audit lines that had to wait.", **own)
        self._outcomes: set[str] = set()

    def count(self, line: dict[str, Any]) -> None:
        """Counts the request that has this audit line."""
        team, route, outcome = line["team"] or "", line["route"], line["outcome"]
        if len(self._outcomes) < _MAX_OUTCOMES:
            self._outcomes.add(outcome)
        self._requests.labels(team, route, outcome if outcome in self._outcomes else "other").inc()
        self._seconds.labels(team, route).observe(line["seconds"])
        for name, total in self._totals.items():
            total.labels(team).inc(line.get(name, 0))

    def text(self, teams: Teams, slots: Slots, only: str | None) -> bytes:
        """With `only`, just that team's samples."""
        self._idle.set(sum(pool.idle_count() for pool in teams.pools.values()))
        for gauge in self._gauges:
            gauge.clear()
        for name, team in teams.by_name.items():
            now = slots.running[name], slots.waiting(name), len(team.store), team.store.size
            for gauge, value in zip(self._gauges, now, strict=True):
                gauge.labels(name).set(value)
            for total in self._totals.values():
                total.labels(name)
        return generate_latest(_View(self._registry, only))


class _View:
    def __init__(self, registry: CollectorRegistry, only: str | None) -> None:
        self._registry, self._only = registry, only

    def collect(self) -> Iterator[Metric]:
        for metric in self._registry.collect():
            metric.samples = [
                # A worker with no configuration file has one team, with no name and so no label.
                each._replace(labels={k: v for k, v in each.labels.items() if v or k != "team"})
                for each in metric.samples
                if self._only in (None, each.labels.get("team", "")) and "_created" not in each.name
            ]
            yield metric
