"""What one request cost and saved, net, in tokens and in dollars."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise, takewhile
from typing import NamedTuple

from ..dialects.caching import is_claude
from ..seam import Meter
from ..support import tokens
from ..support.prices import Price, Prices
from ..support.usage import Usage
from ..values import Plan, Reply, Request

# For each of o200k's, on recorded invoices. Thinking and images can make it seem to be more.
_CLAUDE_TOKENS = 1.3


class Account(NamedTuple):
    received: int = 0
    forwarded: int = 0
    overhead: int = 0
    would_save: int = 0
    usage: Usage = Usage()
    reported: bool = False
    cost: float | None = None
    dollars_saved: float | None = None
    markers_saved: float = 0
    overhead_cost: float = 0
    unpriced: tuple[str, ...] = ()
    would_save_dollars: float = 0


class _Charge(NamedTuple):
    model: str
    usage: Usage
    price: Price | None
    is_ours: bool = False  # the client's own request would not have caused it

    @property
    def cost(self) -> float:
        return self.price.of(self.usage) if self.price else 0


def account(prices: Prices, request: Request, reply: Reply | None, meter: Meter) -> Account:
    """`reply` is None for a request that is not billed. What features used is still spent."""
    model = request.prompt.model
    charges = (
        list(_charges(prices, reply)) if reply else [_Charge(model, Usage(), prices.of(model))]
    )
    charges += [_Charge(name, used, prices.of(name, used), True) for name, used in meter.spent]
    first, ours = charges[0], [each for each in charges if each.is_ours]
    shortening = markers = unapplied = 0.0
    if reply and first.price and request.active:
        shortening, markers = _savings(reply, first.price, meter)
    elif reply and first.price:
        unapplied, _ = _savings(reply, first.price, meter)
    overhead_cost = sum(each.cost for each in ours)
    priced = any(each.price for each in charges)
    received, saved = (reply.received, reply.plan.saved) if reply else (0, 0)
    return Account(
        received,
        max(0, received - saved) if request.active else received,
        overhead=_total([each.usage for each in ours]),
        would_save=0 if request.active else min(saved, received),
        usage=sum((each.usage for each in charges[1:]), first.usage),
        reported=bool(reply and reply.reported),
        cost=sum(each.cost for each in charges) if priced else None,
        dollars_saved=shortening + markers - overhead_cost if priced else None,
        markers_saved=markers,
        overhead_cost=overhead_cost,
        unpriced=tuple({c.model: None for c in charges if c.usage.input and not c.price}),
        would_save_dollars=unapplied,
    )


def net_saving(reply: Reply, meter: Meter) -> int:
    if not reply.plan.request.active:
        return 0
    return reply.plan.saved - _total(_later_rounds(reply) + [usage for _, usage in meter.spent])


def _total(usages: Sequence[Usage]) -> int:
    return sum(usage.input + usage.output for usage in usages)


def _charges(prices: Prices, reply: Reply) -> Iterator[_Charge]:
    """Each round is priced alone, since the price can depend on the prompt's length."""
    prompt, address = reply.plan.request.prompt, reply.plan.request.upstream.address
    yield _Charge(prompt.model, reply.usage, reply.price(prices))
    for usage in _later_rounds(reply):
        yield _Charge(prompt.model, usage, reply.price(prices, usage), True)
    for each in reply.rounds:
        for model, usage in prompt.dialect.side_usage(each.reply):
            price = (
                prices.of(model, usage, upstream=address) if model else reply.price(prices, usage)
            )
            yield _Charge(model or prompt.model, usage, price)


def _later_rounds(reply: Reply) -> list[Usage]:
    """What each round after the first used, by the provider's count where it gave one."""
    usages, added = [], 0
    for before, each in pairwise(reply.rounds):
        added += sum(tokens.count(a.call.arguments) + tokens.count(a.text) for a in before.answers)
        estimate = Usage(reply.plan.request.prompt.tokens - reply.plan.saved + added)
        usages.append(each.usage if each.usage.input else estimate)
    return usages


def _savings(reply: Reply, price: Price, meter: Meter) -> tuple[float, float]:
    """What shortening saved, and what added cache markers saved on the rest."""
    plan, usage = reply.plan, reply.usage
    scale = 1.0
    if is_claude(plan.request.prompt.model):
        scale = min(max(usage.input / (plan.forwarded or 1), 1), _CLAUDE_TOKENS)
    if meter.fields.get("marked_for"):  # so the client would have paid in full for every token
        return scale * plan.saved * price.input, price.discount(usage)
    return scale * _worth(reply, price, meter), 0


def _worth(reply: Reply, price: Price, meter: Meter) -> float:
    """The price of the tokens that were not sent, with the discount that they would have had."""
    plan, usage = reply.plan, reply.usage
    trace, decisions = plan.request.trace, plan.decisions
    if reply.reported and price.cache_write > price.input and not usage.cached + usage.cache_write:
        return plan.saved * price.input  # this model caches only when it is asked to
    latest = takewhile(trace.is_latest, reversed(trace.steps))
    new = sum(decisions.by_step[step.key].saved for step in latest) if trace.turns else plan.saved
    voided = _voided_by_joining(plan)
    if decisions.retirement and not voided:
        voided = decisions.retirement.uncached
    write, split = price.uncached(usage), meter.fields.get("split")
    missed = split and split.miss and split.miss.cause != "compaction"
    cold = missed or (reply.reported and not usage.cached and not voided)
    if cold:  # the client's own request would have missed too
        return plan.saved * write
    return new * write + (plan.saved - new) * price.cache_read - voided * (write - price.cache_read)


def _voided_by_joining(plan: Plan) -> int:
    """The cached tokens that are lost when a history that was under way is first rewritten."""
    request, trace = plan.request, plan.request.trace
    older = [fresh for fresh in plan.decisions.fresh if not trace.is_latest(fresh.step)]
    changed = [fresh.step.message for fresh in older if fresh.decision.interventions]
    if not older or not (changed or request.hidden):
        return 0
    start = 0 if request.hidden else changed[0]  # tools come first in a prefix
    sent = sum(item.tokens for item in request.prompt.items[start : trace.turns[-1].first])
    return max(0, sent - sum(fresh.decision.saved for fresh in older))
