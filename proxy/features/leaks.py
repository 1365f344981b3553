"""Count the markers that a model copies into a call, where they may end up in a file."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from prometheus_client import Counter

from leadrope.policies.rules.leaks import leaks

from ..seam import Factory, Feature, Services
from ..support.logs import log
from ..values import Reply


@asynccontextmanager
async def start(services: Services) -> AsyncIterator[Factory]:
    meaning = "Tool calls whose arguments hold one of our markers"
    feature = Leaks(services.metrics.counter("marker_leaks", meaning))
    yield lambda _: feature


@dataclass
class Leaks(Feature):
    counter: Counter

    def replied(self, reply: Reply) -> None:
        for call in filter(leaks, reply.turn.calls if reply.turn else ()):
            self.counter.inc()
            fields = {"run": reply.plan.request.record.run, "tool": call.name[:80]}
            log.warning("a tool call's arguments hold a marker", extra={"fields": fields})
