"""What one request cost and saved, net, in tokens and in dollars."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

from msgspec.structs import replace

from ..dialects.caching import is_claude
from ..seam import Meter
from ..store.records import Exchange, SideCharge
from ..support import tokens
from ..support.prices import Price, Prices, as_billed
from ..support.usage import Usage
from ..values import Plan, Reply, Request, Round

# For each of ours, on recorded invoices. Thinking and images can make it seem to be more.
_MOST_CLAUDE_TOKENS = 1.3


class _Charge(NamedTuple):
    model: str
    usage: Usage
    cost: float | None  # None where it is not known

    @classmethod
    def of(cls, model: str, usage: Usage, price: Price | None) -> _Charge:
        """What the provider or the gateway says that it billed outranks any list price."""
        listed = price.of(usage) if price else None
        return cls(model, usage, listed if usage.billed is None else usage.billed)


class _Savings(NamedTuple):
    shortening: float = 0
    markers: float = 0
    supervisor: float = 0  # its part of `shortening`


def priced(
    call: Exchange, prices: Prices, request: Request, reply: Reply | None, meter: Meter
) -> Exchange:
    """`reply` is None for a request that is not billed. What the supervisor used is still spent."""
    if reply:
        call = _with_first_round(call, prices, reply, meter)
        for charge in _side_charges(prices, reply):
            call = _by_its_model(_charged(call, charge), charge)
        for each, usage in _extra_rounds(reply):
            charge = _Charge.of(reply.model_of(each), usage, reply.price(prices, usage, each))
            call = _by_its_model(_with_overhead(call, charge), charge)
    elif prices.of(request.prompt.model):
        call = replace(call, cost=0, dollars_saved=0)
    for spent in meter.spent:
        charge = _Charge.of(spent.model, spent.usage, prices.of(spent.model, spent.usage))
        call = replace(
            _with_side(_with_overhead(call, charge), replace(spent, cost=charge.cost)),
            supervised=call.supervised + 1,
            supervisor_tokens=call.supervisor_tokens + spent.usage.tokens,
            supervisor_cost=call.supervisor_cost + (charge.cost or 0),
        )
    return call


def net_saving(reply: Reply, meter: Meter) -> int:
    """In tokens, so far."""
    if not reply.plan.request.active:
        return 0
    used = [*(usage for _, usage in _extra_rounds(reply)), *(each.usage for each in meter.spent)]
    return reply.plan.saved - sum(usage.tokens for usage in used)


def _with_first_round(call: Exchange, prices: Prices, reply: Reply, meter: Meter) -> Exchange:
    plan, price, received = reply.plan, reply.price(prices), reply.received
    call = replace(call, received=received, forwarded=received, reported=not reply.is_estimate)
    call = _charged(call, _Charge.of(reply.model, reply.usage, price))
    if not (plan.saved or meter.marked_for or plan.decisions.fresh):
        return call
    price = price or as_billed(None, reply.usage)
    savings = _savings(reply, price, meter) if price and reply.usage.billed != 0 else _Savings()
    if not plan.request.active:
        would_save = min(plan.saved, received)
        return replace(call, would_save=would_save, would_save_dollars=savings.shortening)
    return replace(
        call,
        forwarded=max(0, received - plan.saved),
        dollars_saved=None if call.cost is None else savings.shortening + savings.markers,
        markers_saved=savings.markers,
        supervisor_saved=savings.supervisor,
    )


def _charged(call: Exchange, charge: _Charge) -> Exchange:
    """A call has a cost and a saving once any of its charges has a price."""
    usage = charge.usage if call.usage == Usage() else call.usage + charge.usage
    if charge.cost is None:
        is_new = charge.usage.input and charge.model not in call.unpriced
        return replace(call, usage=usage, unpriced=call.unpriced + (charge.model,) * bool(is_new))
    cost = (call.cost or 0) + charge.cost
    return replace(call, usage=usage, cost=cost, dollars_saved=call.dollars_saved or 0)


def _with_overhead(call: Exchange, charge: _Charge) -> Exchange:
    """With a charge that Leadrope has caused, and that counts against the saving."""
    call, cost = _charged(call, charge), charge.cost or 0
    return replace(
        call,
        overhead=call.overhead + charge.usage.tokens,
        overhead_cost=call.overhead_cost + cost,
        dollars_saved=None if call.dollars_saved is None else call.dollars_saved - cost,
    )


def _by_its_model(call: Exchange, charge: _Charge) -> Exchange:
    side = SideCharge(charge.model, call.upstream, charge.usage, charge.cost)
    return call if charge.model == call.model else _with_side(call, side)


def _with_side(call: Exchange, side: SideCharge) -> Exchange:
    return replace(call, side_charges=(*call.side_charges, side)) if side.usage.tokens else call


def _side_charges(prices: Prices, reply: Reply) -> Iterator[_Charge]:
    """Work of the provider's own, such as a compaction, that a round's usage leaves out."""
    request = reply.plan.request
    for each in (*reply.abandoned, *reply.rounds):
        for model, usage in request.prompt.dialect.side_usage(each.reply):
            price = (
                prices.of(model, usage, upstream=request.upstream.address)
                if model
                else reply.price(prices, usage)
            )
            is_included = each.usage.billed is not None
            yield _Charge.of(
                model or reply.model, usage, Price(0, 0, 0, 0) if is_included else price
            )


def _extra_rounds(reply: Reply) -> list[tuple[Round, Usage]]:
    """What each round but the first used, by the provider's count where it gave one."""

    def counted(rounds: Sequence[Round]) -> Iterator[tuple[Round, Usage]]:
        estimate = reply.plan.forwarded
        for each in rounds:
            yield each, reply.usage_of(each, estimate)
            estimate += sum(tokens.count(a.call.arguments + a.text) for a in each.answers)

    if len(reply.rounds) < 2 and not reply.abandoned:
        return []
    return [*counted(reply.abandoned), *list(counted(reply.rounds))[1:]]


def _savings(reply: Reply, price: Price, meter: Meter) -> _Savings:
    plan, usage = reply.plan, reply.usage
    scale, markers = 1.0, 0.0
    if is_claude(reply.model):
        scale = min(max(usage.input / (plan.forwarded or 1), 1), _MOST_CLAUDE_TOKENS)
    if not plan.request.active:  # the provider has counted the very text that would have been cut
        scale = min(scale, usage.input / (plan.forwarded or 1))
    if meter.marked_for:  # so the client would have paid in full for all that it had not marked
        own = _within(usage, usage.input * meter.client_marked / (plan.forwarded or 1))
        markers = price.discount(usage) - price.discount(own)
        shortening = scale * plan.saved * price.input
    else:
        shortening = scale * _worth(reply, price)
    chosen = sum(decision.saved_by_supervisor for decision in plan.decisions.by_step.values())
    supervisor = max(0, shortening) * min(1, chosen / plan.saved) if plan.saved > 0 else 0
    return _Savings(shortening, markers, supervisor)


def _within(usage: Usage, prefix: float) -> Usage:
    """The usage, had only so many tokens at the start of the prompt been cached."""
    cached = min(usage.cached, round(prefix))
    written = min(usage.cache_write, round(prefix) - cached)
    long = min(usage.cache_write_1h, written)
    return replace(usage, cached=cached, cache_write=written, cache_write_1h=long)


def _worth(reply: Reply, price: Price) -> float:
    """The price of the tokens that were not sent, with the discount that they would have had."""
    plan, usage = reply.plan, reply.usage
    trace, decisions = plan.request.trace, plan.decisions
    is_uncached = reply.reported and usage.cache_known and not usage.cached
    if is_uncached and price.cache_write > price.input and not usage.cache_write:
        return plan.saved * price.input  # this model caches only when it is asked to
    latest = takewhile(trace.is_latest, reversed(trace.steps))
    new = sum(decisions.by_step[step.key].saved for step in latest) if trace.turns else plan.saved
    voided = _voided_by_joining(plan)
    if decisions.retirement and not voided:
        voided = decisions.retirement.uncached
    write, miss = price.uncached(usage), reply.split and reply.split.miss
    if (miss and miss.cause != "compaction") or (is_uncached and not voided):
        return plan.saved * write  # the client's own request would have missed too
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
