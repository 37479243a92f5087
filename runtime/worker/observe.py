"""The audit log and the metrics. Neither holds a record, a token, or an error's message."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Callable
from datetime import UTC, datetime

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    generate_latest,
)

from .exchange import Exchange, json_line

_OWN_OUTCOMES = 200
"""Outcomes come from children, which must not be able to add label values without end."""


class Observer:
    def __init__(self, audit_log: str | None, gauges: dict[str, tuple[str, Callable[[], int]]]):
        flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT
        self._log = sys.stdout.fileno() if audit_log is None else os.open(audit_log, flags, 0o600)
        self._registry = registry = CollectorRegistry()
        self._outcomes: set[str] = set()
        ProcessCollector(registry=registry)
        for name, (meaning, value) in gauges.items():
            Gauge(f"exprser_{name}", meaning, registry=registry).set_function(value)

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(f"exprser_{name}", meaning, labels, registry=registry)

        self._requests = counter("requests", "Requests answered.", "route", "outcome")
        self._lost_lines = counter("audit_failures", "Audit lines that could not be written.")
        self._counts = {
            "bytes_in": counter("bytes_in", "Bytes of request bodies."),
            "bytes_out": counter("bytes_out", "Bytes of response bodies."),
            "records_in": counter("records_in", "Records read by runs that finished."),
            "records_out": counter("records_out", "Records given by runs that finished."),
            "rejected": counter("rejected", "Records skipped by runs that finished."),
        }
        self._seconds = Histogram(
            "exprser_request_seconds",
            "Time to answer a request.",
            ["route"],
            registry=registry,
            buckets=[0.001, 0.01, 0.1, 1, 10, 100],
        )

    def metrics(self) -> bytes:
        return generate_latest(self._registry)

    def record(self, exchange: Exchange, status: int, outcome: str, last: bytes) -> None:
        """Called just before `last`, the end of the response, is sent."""
        seconds = time.monotonic() - exchange.started
        line = {
            "time": datetime.now(UTC).isoformat(timespec="milliseconds"),
            "request": exchange.id,
            "client": (exchange.scope["client"] or [None])[0],
            **exchange.facts,
            "bytes_in": exchange.bytes_in,
            "bytes_out": exchange.bytes_out + len(last),
            "seconds": round(seconds, 6),
            "status": exchange.status or status,
            "outcome": outcome,
        }
        try:
            os.write(self._log, json_line(line))
        except OSError:
            self._lost_lines.inc()
        if len(self._outcomes) < _OWN_OUTCOMES:
            self._outcomes.add(outcome)
        self._requests.labels(
            line["route"], outcome if outcome in self._outcomes else "other"
        ).inc()
        self._seconds.labels(line["route"]).observe(seconds)
        for name, counter in self._counts.items():
            if amount := line.get(name):
                counter.inc(amount)
