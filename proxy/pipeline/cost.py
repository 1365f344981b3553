"""What one request cost and saved, net, in tokens and in dollars."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise, takewhile
from typing import NamedTuple

from ..seam import Meter
from ..support import tokens
from ..support.prices import Price, price_of
from ..support.usage import Usage
from ..values import Plan, Reply


class Account(NamedTuple):
    received: int = 0
    forwarded: int = 0
    overhead: int = 0
    would_save: int = 0
    usage: Usage = Usage()
    reported: bool = False
    cost: float | None = None
    dollars_saved: float | None = None


def account(model: str, reply: Reply | None, meter: Meter) -> Account:
    """`reply` is None for a request that is not billed. What features used is still spent."""
    price = price_of(model)
    extra = [(price, usage) for usage in (_later_rounds(reply) if reply else ())]
    extra += [(price_of(name), usage) for name, usage in meter.spent]
    first = _first_round(reply, price) if reply else Account()
    wasted = sum(each.of(usage) for each, usage in extra if each)
    priced = price or any(each for each, _ in extra)
    return first._replace(
        overhead=_total([usage for _, usage in extra]),
        usage=sum((usage for _, usage in extra), first.usage),
        cost=(first.cost or 0) + wasted if priced else None,
        dollars_saved=(first.dollars_saved or 0) - wasted if priced else None,
    )


def net_saving(reply: Reply, meter: Meter) -> int:
    if not reply.plan.request.active:
        return 0
    return reply.plan.saved - _total(_later_rounds(reply) + [usage for _, usage in meter.spent])


def _total(usages: Sequence[Usage]) -> int:
    return sum(usage.input + usage.output for usage in usages)


def _first_round(reply: Reply, price: Price | None) -> Account:
    plan, active = reply.plan, reply.plan.request.active
    received = plan.request.prompt.tokens
    saved = min(plan.saved, received)
    forwarded = received - saved if active else received
    reported = bool(reply.rounds and reply.rounds[0].usage.input)
    usage = reply.rounds[0].usage if reported else Usage(forwarded, _output(reply))
    return Account(
        received,
        forwarded,
        would_save=0 if active else saved,
        usage=usage,
        reported=reported,
        cost=price.of(usage) if price else None,
        dollars_saved=_worth(plan, price, usage, reported) if price and active else None,
    )


def _later_rounds(reply: Reply) -> list[Usage]:
    """What each round after the first used, by the provider's count where it gave one."""
    usages, added = [], 0
    for before, each in pairwise(reply.rounds):
        added += sum(tokens.count(a.call.arguments) + tokens.count(a.text) for a in before.answers)
        estimate = Usage(reply.plan.request.prompt.tokens - reply.plan.saved + added)
        usages.append(each.usage if each.usage.input else estimate)
    return usages


def _output(reply: Reply) -> int:
    turn = reply.turn
    return tokens.count(turn.output + "".join(c.arguments for c in turn.calls)) if turn else 0


def _worth(plan: Plan, price: Price, usage: Usage, reported: bool) -> float:
    """The price of the tokens that were not sent. Those of earlier steps would have been cached."""
    trace, decisions = plan.request.trace, plan.decisions
    latest = takewhile(trace.is_latest, reversed(trace.steps))
    new = sum(decisions.by_step[step.key].saved for step in latest) if trace.turns else plan.saved
    uncached = _voided_by_joining(plan)
    if decisions.retirement and not uncached:
        uncached = decisions.retirement.uncached
    caching = usage.cached or usage.cache_write or uncached or not reported
    write = price.cache_write if usage.cache_write else price.input
    read = price.cache_read if caching else price.input
    return new * write + (plan.saved - new) * read - uncached * (write - price.cache_read)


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
