"""Say where each request's money went, and why it missed the provider's cache."""

from __future__ import annotations

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial

from prometheus_client import Counter

from ..bill import contents, misses, summary
from ..bill.misses import Changes
from ..bill.records import CAUSES, PARTS, Opening, Sent
from ..bill.split import split, undivided, with_tools
from ..dialects import caching
from ..seam import Factory, Feature, Meter, Note, Services
from ..store import keys
from ..store.records import Exchange
from ..values import Outcome, Reply, Request

_CACHEABLE = 2_000  # bytes; a smaller request is too short for any provider's cache


@dataclass(frozen=True)
class Series:
    parts: Mapping[str, Counter]
    misses: Counter
    miss_dollars: Counter


@asynccontextmanager
async def start(services: Services) -> AsyncIterator[Factory]:
    counter = services.metrics.counter
    parts = counter("bill_dollars", "Estimated spend, by what it paid for", part=())
    series = Series(
        {part: parts.labels(part) for part in PARTS},
        counter("cache_misses", "Requests that missed the provider's cache", cause=CAUSES),
        counter("cache_miss_dollars", "What misses cost beyond a hit", cause=CAUSES),
    )
    yield partial(Bill, services, series)


@dataclass
class Bill(Feature):
    services: Services
    series: Series
    meter: Meter
    before: Sent | None = None  # the request that the latest turn answered
    opening: Opening | None = None  # its instructions and tools, if this request has others

    async def admit(self, request: Request) -> Sequence[Note]:
        if request.conversation.previous and _is_cacheable(request):
            store, prompt = self.services.store, request.prompt
            key = keys.sent(request.conversation.lineage, request.trace.turns[-1].key)
            self.before = before = await store.one(key, Sent)
            now = contents.system_digest(prompt), prompt.toolset.digest
            if before and (before.system, before.tools) != now:
                self.opening = await store.one(_opening_key(request, before), Opening)
        return ()

    def replied(self, reply: Reply) -> None:
        request, before = reply.plan.request, self.before if reply.reported else None
        prompt, trace = request.prompt, request.trace
        if not (trace.turns or _is_cacheable(request)):
            self.meter.record(split=undivided(reply.usage, reply.price(self.services.prices)))
            return
        is_kept = reply.reported and _is_cacheable(request)
        decisions = reply.plan.decisions.by_step if request.active else {}
        compacted = request.active and reply.plan.decisions.retirement is not None
        marked_for = self.meter.fields.get("marked_for")
        found, sent = split(
            reply.usage,
            reply.price(self.services.prices),
            contents.contents(prompt, trace, decisions),
            contents.sent(prompt, request.started, marked_for or caching.lifetime(prompt))
            if is_kept
            else Sent(prompt.model, request.started, 0),
            before,
            misses.changes(prompt, before, self.opening, compacted=compacted)
            if before
            else Changes(),
        )
        if prompt.toolset.specs and _is_cacheable(request) and reply.turn:
            is_new = before.tools != sent.tools if before else is_kept or len(trace.turns) < 2
            found = with_tools(found, prompt.toolset, [*trace.turns, reply.turn], is_new=is_new)
        self.meter.record(split=found)
        if is_kept and reply.turn:
            store = self.services.store
            store.put(keys.sent(request.conversation.lineage, reply.turn.key), sent)
            if not before or (before.system, before.tools) != (sent.system, sent.tools):
                store.offer(_opening_key(request, sent), misses.opening(prompt))

    async def finished(self, outcome: Outcome, exchange: Exchange | None) -> None:
        if exchange is None:
            return
        series, found = self.series, exchange.split
        if exchange.cost:
            for part, dollars in summary.parts(
                found, exchange.cost, exchange.overhead_cost
            ).items():
                if dollars:
                    series.parts[part].inc(dollars)
        if found and found.miss:
            series.misses.labels(found.miss.cause).inc()
            series.miss_dollars.labels(found.miss.cause).inc(max(0, found.miss.cost))


def _is_cacheable(request: Request) -> bool:
    return request.size >= _CACHEABLE or request.stored is not None


def _opening_key(request: Request, sent: Sent) -> str:
    return keys.checksums(request.caller.scope, sent.system, sent.tools)
