"""What one request cost and saved, net, in tokens and in dollars."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

from msgspec.structs import replace

from ..dialects.caching import is_claude
from ..seam import Meter
from ..support import tokens
from ..support.prices import Price, Prices
from ..support.usage import Usage
from ..values import Plan, Reply, Request, Round

# For each of ours, on recorded invoices. Thinking and images can make it seem to be more.
_MOST_CLAUDE_TOKENS = 1.3


class Account(NamedTuple):
    """`Exchange` explains the fields."""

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
    supervised: int = 0
    supervisor_tokens: int = 0
    supervisor_cost: float = 0
    supervisor_saved: float = 0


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


def account(prices: Prices, request: Request, reply: Reply | None, meter: Meter) -> Account:
    """`reply` is None for a request that is not billed. What the supervisor used is still spent."""
    price = reply.price(prices) if reply else prices.of(request.prompt.model)
    first = _Charge.of(request.prompt.model, Usage(), price)
    theirs, hidden, savings, received, saved = [first], [], _Savings(), 0, 0
    if reply:
        theirs = [_Charge.of(reply.model, reply.usage, price), *_side_charges(prices, reply)]
        hidden = [_Charge.of(reply.model, u, reply.price(prices, u)) for u in _extra_rounds(reply)]
        savings = _savings(reply, price, meter) if price else savings
        received, saved = reply.received, reply.plan.saved
    supervisor = [_Charge.of(name, used, prices.of(name, used)) for name, used in meter.spent]
    charges, ours = [*theirs, *hidden, *supervisor], [*hidden, *supervisor]
    is_priced = any(each.cost is not None for each in charges)
    real = savings if request.active else _Savings()
    return Account(
        received,
        max(0, received - saved) if request.active else received,
        overhead=_tokens(each.usage for each in ours),
        would_save=0 if request.active else min(saved, received),
        usage=sum((each.usage for each in charges[1:]), charges[0].usage),
        reported=bool(reply and reply.reported),
        cost=_cost(charges) if is_priced else None,
        dollars_saved=real.shortening + real.markers - _cost(ours) if is_priced else None,
        markers_saved=real.markers,
        overhead_cost=_cost(ours),
        unpriced=tuple({c.model: None for c in charges if c.usage.input and c.cost is None}),
        would_save_dollars=0 if request.active else savings.shortening,
        supervised=len(supervisor),
        supervisor_tokens=_tokens(each.usage for each in supervisor),
        supervisor_cost=_cost(supervisor),
        supervisor_saved=real.supervisor,
    )


def net_saving(reply: Reply, meter: Meter) -> int:
    """In tokens, so far."""
    if not reply.plan.request.active:
        return 0
    return reply.plan.saved - _tokens([*_extra_rounds(reply), *(used for _, used in meter.spent)])


def _tokens(usages: Iterable[Usage]) -> int:
    return sum(usage.input + usage.output for usage in usages)


def _cost(charges: Sequence[_Charge]) -> float:
    return sum(each.cost or 0 for each in charges)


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


def _extra_rounds(reply: Reply) -> list[Usage]:
    """What each round but the first used, by the provider's count where it gave one."""

    def counted(rounds: Sequence[Round]) -> Iterator[Usage]:
        estimate = reply.plan.forwarded
        for each in rounds:
            yield each.usage if each.usage.input else replace(each.usage, input=estimate)
            estimate += sum(tokens.count(a.call.arguments + a.text) for a in each.answers)

    if len(reply.rounds) < 2 and not reply.abandoned:
        return []
    return [*counted(reply.abandoned), *list(counted(reply.rounds))[1:]]


def _savings(reply: Reply, price: Price, meter: Meter) -> _Savings:
    plan, usage = reply.plan, reply.usage
    if not (plan.saved or meter.marked_for or plan.decisions.fresh) or usage.billed == 0:
        return _Savings()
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
