"""Let a person find out that a run is still stuck after its note, and optionally stop it."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from prometheus_client import Counter

from leadrope.policies.rules.standstill import MARK_AT, STOP_AT, was_told, wasted_rounds

from ..ledger import runs
from ..seam import Factory, Feature, Meter, Note, Services
from ..store.records import Exchange
from ..support.errors import Refusal
from ..support.logs import log
from ..values import Outcome, Reply, Request


class Series(NamedTuple):
    requests: Counter
    tokens: Counter
    dollars: Counter


@asynccontextmanager
async def start(services: Services) -> AsyncIterator[Factory]:
    counter = services.metrics.counter
    series = Series(
        counter("stuck_requests", "Requests of agents that are still stuck after a note"),
        counter("stuck_tokens", "Input and output tokens of those requests"),
        counter("stuck_cost_dollars", "Estimated spend on those requests, at list prices"),
    )
    yield partial(Stuck, services, series)


@dataclass
class Stuck(Feature):
    services: Services
    series: Series
    meter: Meter

    async def admit(self, request: Request) -> Sequence[Note]:
        stops = request.settings.stop_when_stuck and request.record.mode != "shadow"
        if stops and wasted_rounds(request.trace) >= STOP_AT and await self._is_marked(request):
            self.meter.stuck = True
            message = (
                "Leadrope stopped this agent: its latest calls brought nothing new, even after a "
                "note. Send it a message to go on, or turn off stop_when_stuck."
            )
            raise Refusal(403, "run_stuck", message)  # not 429, which agents retry
        return ()

    def replied(self, reply: Reply) -> None:
        request = reply.plan.request
        if not was_told(request.trace, reply.plan.decisions.by_step):
            return
        if (wasted := wasted_rounds(request.trace)) >= MARK_AT:
            self.meter.stuck = True
        if wasted == MARK_AT:
            fields = {"run": request.record.run, "agent": request.record.agent}
            log.warning("an agent is still stuck after a note", extra={"fields": fields})

    async def finished(self, outcome: Outcome, exchange: Exchange | None) -> None:
        if exchange and exchange.stuck:
            self.series.requests.inc()
            self.series.tokens.inc(exchange.usage.tokens)
            self.series.dollars.inc(exchange.cost or 0)

    async def _is_marked(self, request: Request) -> bool:
        """So no agent is stopped that had no note, such as one whose tool is exempt."""
        totals = await runs.totals_of(self.services.store, request)
        return totals[f">stuck:{request.record.thread}"] > 0
