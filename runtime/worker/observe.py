"""The audit log and the metrics. Neither holds a record, a token, or an error's message.

Only the event loop's thread counts, so counts are plain numbers until they are scraped.
"""

from __future__ import annotations

import os
import sys
import time
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from itertools import accumulate
from typing import Any

from msgspec.json import encode
from prometheus_client import CollectorRegistry, Metric, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily

from .exchange import Exchange

_MAX_SERIES = 400
"""Outcomes come from children, which must not be able to add label values without end."""
_BUCKETS = (0.001, 0.01, 0.1, 1.0, 10.0, 100.0)
_TOTALS = {
    "bytes_in": "Bytes of request bodies.",
    "bytes_out": "Bytes of response bodies.",
    "records_in": "Records read by runs that finished.",
    "records_out": "Records given by runs that finished.",
    "rejected": "Records skipped by runs that finished.",
    "audit_failures": "Audit lines that could not be written.",
}


class Observer:
    def __init__(self, audit_log: str | None, gauges: dict[str, tuple[str, Callable[[], int]]]):
        flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT
        self._log = sys.stdout.fileno() if audit_log is None else os.open(audit_log, flags, 0o600)
        self._gauges = gauges
        self._totals = dict.fromkeys(_TOTALS, 0)
        self._requests: Counter[tuple[str, str]] = Counter()
        self._durations: dict[str, list[int]] = defaultdict(lambda: [0] * (len(_BUCKETS) + 1))
        self._seconds: dict[str, float] = defaultdict(float)
        self._registry = CollectorRegistry()
        self._registry.register(self)
        ProcessCollector(registry=self._registry)

    def record(self, exchange: Exchange, outcome: str, last: bytes) -> None:
        """Called before `last`, the end of the response, is sent."""
        now, seconds = time.time(), time.monotonic() - exchange.started
        line = {
            "time": time.strftime(f"%Y-%m-%dT%H:%M:%S.{int(now % 1 * 1000):03}Z", time.gmtime(now)),
            "request": exchange.id,
            "client": (exchange.scope["client"] or [None])[0],
            **exchange.facts,
            "bytes_in": exchange.bytes_in,
            "bytes_out": exchange.bytes_out + len(last),
            "seconds": int(seconds * 1e6) / 1e6,
            "status": exchange.status,
            "outcome": outcome,
        }
        try:
            os.write(self._log, encode(line) + b"\n")
        except OSError:
            self._totals["audit_failures"] += 1
        self._count(line)

    def _count(self, line: dict[str, Any]) -> None:
        route, _ = series = line["route"], line["outcome"]
        known = len(self._requests) < _MAX_SERIES or series in self._requests
        self._requests[series if known else (route, "other")] += 1
        self._durations[route][bisect_left(_BUCKETS, line["seconds"])] += 1
        self._seconds[route] += line["seconds"]
        for name in _TOTALS:
            self._totals[name] += line.get(name, 0)

    def metrics(self) -> bytes:
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        for name, (meaning, value) in self._gauges.items():
            yield GaugeMetricFamily(f"exprser_{name}", meaning, value())
        for name, meaning in _TOTALS.items():
            yield CounterMetricFamily(f"exprser_{name}", meaning, self._totals[name])
        labels = ["route", "outcome"]
        requests = CounterMetricFamily("exprser_requests", "Requests answered.", labels=labels)
        for series, count in self._requests.items():
            requests.add_metric(series, count)
        yield requests
        times = HistogramMetricFamily("exprser_request_seconds", "Their times.", labels=["route"])
        for route, counts in self._durations.items():
            buckets = zip([*map(str, _BUCKETS), "+Inf"], accumulate(counts), strict=True)
            times.add_metric([route], list(buckets), self._seconds[route])
        yield times
