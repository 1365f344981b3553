"""A cost budget cannot hold a model that has no price. Say so wherever someone may look."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial

from prometheus_client import Counter

from ..seam import Factory, Feature, Meter, Services
from ..support.cache import Cache
from ..support.logs import log
from ..support.prices import Prices
from ..values import Plan, Reply


@asynccontextmanager
async def start(services: Services) -> AsyncIterator[Factory | None]:
    meaning = "Requests that a cost budget could not limit"
    unbudgeted = services.metrics.counter("unbudgeted_requests", meaning)
    capped = any(each.run_cost_budget for each in services.settings.of_every_team())
    yield partial(Unpriced, services.prices, unbudgeted, Cache(1 << 20)) if capped else None


@dataclass
class Unpriced(Feature):
    prices: Prices
    unbudgeted: Counter
    # Whether a model's last reply had a price. An alias has one only by the name in its replies.
    priced: Cache[tuple[str, str], bool]
    meter: Meter

    def replied(self, reply: Reply) -> None:
        if not reply.plan.request.settings.run_cost_budget:
            return
        is_priced = self._has_price(reply)
        if not is_priced and self.priced.get(_name(reply.plan)) is not False:
            log.warning(_warning(reply.plan))
        self.priced.put(_name(reply.plan), is_priced)
        self.unbudgeted.inc(not is_priced)
        self.meter.unbudgeted = not is_priced

    async def headers(self, reply: Reply) -> Mapping[str, str]:
        is_capped = reply.plan.request.settings.run_cost_budget
        if not is_capped or self.priced.get(_name(reply.plan)) or self._has_price(reply):
            return {}
        return {"X-Leadrope-Warning": _warning(reply.plan)}

    def _has_price(self, reply: Reply) -> bool:
        is_billed = any(each.usage.billed is not None for each in reply.rounds)
        return is_billed or reply.price(self.prices) is not None


def _name(plan: Plan) -> tuple[str, str]:
    return plan.request.prompt.asked_for, plan.request.upstream.address


def _warning(plan: Plan) -> str:
    return (
        f"run_cost_budget cannot limit {plan.request.prompt.model!a}, which has no known price. "
        "Give it one in the prices setting, or set run_token_budget."
    )
