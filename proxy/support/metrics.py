"""The core's Prometheus series; the ledger and the features add theirs."""

import time
from collections.abc import Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    disable_created_metrics,
)

from leadrope.policies.purify.check import Untrue

from .cache import Cache
from .errors import Explained, StoreError
from .logs import log

_INTERVENTIONS = {
    "excessive_observation": ("correct_observation",),
    "error": ("provide_guidance", "correct_observation", "run_verification", "approve"),
    "inefficiency": ("provide_guidance", "approve"),
}
_STATUSES = ("2xx", "3xx", "4xx", "5xx", "aborted")
_BYPASSES = ("other_route", "opted_out", "unparseable", "too_large", "websocket", "failure")
_PARTS = ("policy", "purifier", "untrue_rewrite", "store", "supervisor", "pipeline", "upstream")
_CAUSE = 20  # characters that tell one kind of failure from another
_LATENCIES = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 20, 60)


class Metrics:
    def __init__(self, dialects: Iterable[str]) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = CollectorRegistry()
        # By name, since the sessions of `wrap` each have a pipeline and count in the same series.
        self._counters: dict[str, Counter] = {}
        self._gauges: dict[str, Gauge] = {}
        ProcessCollector(registry=self.registry)
        counter, gauge = self.counter, self.gauge
        self.in_flight = gauge("requests_in_flight", "Requests being forwarded")
        self.bypasses = counter("bypasses", "Requests that were not supervised", reason=_BYPASSES)
        self.failures = counter("failures", "Failures that were contained", part=_PARTS)
        self.hidden_calls = counter("hidden_calls", "Calls that the proxy answered", tool=())
        self.interventions = counter("interventions", "Actions newly taken", trigger=(), action=())
        for trigger, actions in _INTERVENTIONS.items():
            for action in actions:
                self.interventions.labels(trigger, action)
        requests = counter("requests", "Requests forwarded or refused", dialect=(), status=())
        self.requests = {
            (name, status): requests.labels(name, status)
            for name in (*dialects, "other")
            for status in _STATUSES
        }
        self.added_latency = Histogram(
            "leadrope_added_latency_seconds",
            "Time from a request's last byte until it is sent upstream",
            buckets=_LATENCIES,
            registry=self.registry,
        )
        self._logged: Cache[tuple[str, str], float] = Cache(1 << 16)

    def contain(self, part: str) -> AbstractContextManager[None, bool]:
        """Fail open: the one place where an unexpected error is counted and passed over."""
        return _Containment(self, part)

    def failed(self, part: str, error: Exception) -> None:
        part = "store" if isinstance(error, StoreError) else part
        part = "untrue_rewrite" if isinstance(error, Untrue) else part
        self.failures.labels(part).inc()
        cause = _describe(error)
        if time.monotonic() >= (self._logged.get(kind := (part, cause[:_CAUSE])) or 0):
            self._logged.put(kind, time.monotonic() + 5)  # an outage must not flood the log
            log.warning("%s failure: %s", part, cause)

    def counter(self, name: str, meaning: str, **labels: Iterable[str]) -> Counter:
        if (counter := self._counters.get(name)) is None:
            counter = Counter(f"leadrope_{name}", meaning, list(labels), registry=self.registry)
            self._counters[name] = counter
        for values in labels.values():
            for value in values:
                counter.labels(value)
        return counter

    def gauge(self, name: str, meaning: str) -> Gauge:
        if name not in self._gauges:
            self._gauges[name] = Gauge(f"leadrope_{name}", meaning, registry=self.registry)
        return self._gauges[name]


@dataclass(slots=True)
class _Containment:
    metrics: Metrics
    part: str

    def __enter__(self) -> None:
        pass

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> bool:
        if isinstance(error, Exception):
            self.metrics.failed(self.part, error)
        return isinstance(error, Exception)


def _describe(error: Exception) -> str:
    """Other messages may quote a prompt, so they are named by their type and place alone."""
    if isinstance(error, StoreError | Explained | Untrue):
        return str(error)
    frame = error.__traceback__
    while frame and frame.tb_next:
        frame = frame.tb_next
    place = f" at {frame.tb_frame.f_code.co_filename}:{frame.tb_lineno}" if frame else ""
    return type(error).__name__ + place
