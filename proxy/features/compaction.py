"""Replace old results with stubs, when the prompt would overflow or when that pays."""

from __future__ import annotations

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from leadrope.policies import compaction
from leadrope.policies.actions import Intervention
from leadrope.policies.filter import Filter

from ..seam import Factory, Feature, Services
from ..support import tokens
from ..support.prices import Prices
from ..values import Decisions, Request, Retirement


@asynccontextmanager
async def start(services: Services) -> AsyncIterator[Factory]:
    feature = Compaction(services.rules, services.prices)
    yield lambda _: feature


@dataclass
class Compaction(Feature):
    rules: Filter
    prices: Prices

    def retire(self, request: Request, decisions: Decisions) -> Retirement | None:
        prompt, trace, previous = request.prompt, request.trace, request.conversation.previous
        last = trace.steps[-1]
        is_new = decisions.fresh and decisions.fresh[-1].step is last and trace.is_latest(last)
        if not is_new or prompt.dialect.continues(prompt.fields):
            return None
        price = self.prices.of(prompt.model, upstream=request.upstream.address)
        saved = sum(d.saved for d in decisions.by_step.values())
        now = compaction.Conditions(
            tokens=prompt.tokens + request.hidden_tokens - saved,
            window=request.window or (price.window if price else None),
            write_to_read=price.cache_write / price.cache_read
            if price and price.cache_read
            else None,
            idle=request.started - previous.at if previous else 0,
            recallable=request.recallable,
        )
        batch = compaction.plan(trace, decisions.by_step, now, tokens.count, self.rules.exempts)
        if batch is None:
            return None
        reason = f"{len(batch.stubs)} old results became stubs: {batch.reason}"
        return Retirement(
            batch.stubs, Intervention.of("history", "compact", reason), batch.uncached
        )
