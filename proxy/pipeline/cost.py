"""What one request cost and saved, net, in tokens and in dollars."""

from __future__ import annotations

from itertools import takewhile
from typing import NamedTuple

from ..dialects import Usage
from ..job import Job
from ..support import tokens
from ..support.prices import Price, price_of


class Account(NamedTuple):
    received: int
    forwarded: int
    overhead: int
    would_save: int
    usage: Usage
    reported: bool
    cost: float | None
    dollars_saved: float | None


def account(job: Job, status: int, supervisor_model: str | None) -> Account:
    # A refused request is not billed, so it saves nothing; what the supervisor used is spent.
    billed = bool(job.rounds) or status == 200 or (status == 0 and bool(job.fields))
    received = job.prompt.tokens if billed else 0
    saved = min(job.saved, received) if billed else 0
    forwarded = received - saved if job.active else received
    reported = bool(job.rounds and job.rounds[0].usage.input)
    first = job.rounds[0].usage if reported else Usage(forwarded, _output(job))
    extra, supervisor = _extra_rounds(job), job.supervisor_calls

    price = price_of(job.prompt.model)
    supervisor_price = price_of(supervisor_model or "") if supervisor else None
    wasted = _cost(price, extra) + _cost(supervisor_price, supervisor)
    worth = _worth(job, price, first, reported) if price and billed and job.active else 0
    priced = price or supervisor_price
    return Account(
        received,
        forwarded,
        overhead=total(extra + supervisor),
        would_save=0 if job.active else saved,
        usage=sum(extra + supervisor, first),
        reported=reported,
        cost=_cost(price, [first]) + wasted if priced else None,
        dollars_saved=worth - wasted if priced else None,
    )


def net_saving(job: Job) -> int:
    return job.saved - total(_extra_rounds(job) + job.supervisor_calls) if job.active else 0


def total(usages: list[Usage]) -> int:
    return sum(usage.input + usage.output for usage in usages)


def _cost(price: Price | None, usages: list[Usage]) -> float:
    return sum(map(price.of, usages)) if price else 0


def _extra_rounds(job: Job) -> list[Usage]:
    """What each round after the first used, by the provider's count where it gave one."""
    usages, added = [], 0
    for before, each in zip(job.rounds, job.rounds[1:], strict=False):
        added += sum(tokens.count(a.call.arguments) + tokens.count(a.text) for a in before.answers)
        estimate = Usage(job.prompt.tokens - job.saved + added)
        usages.append(each.usage if each.usage.input else estimate)
    return usages


def _output(job: Job) -> int:
    turn = job.turn
    return tokens.count(turn.output + "".join(c.arguments for c in turn.calls)) if turn else 0


def _worth(job: Job, price: Price, usage: Usage, reported: bool) -> float:
    """The price of the tokens that were not sent. Those of earlier steps would have been cached."""
    trace = job.trace
    latest = [job.decisions[step.key] for step in takewhile(trace.is_latest, reversed(trace.steps))]
    new = sum(decision.saved for decision in latest) if trace.turns else job.saved
    uncached = _voided_by_joining(job) or sum(decision.uncached for decision in latest)
    caching = usage.cached or usage.cache_write or uncached or not reported
    write = price.cache_write if usage.cache_write else price.input
    read = price.cache_read if caching else price.input
    return new * write + (job.saved - new) * read - uncached * (write - price.cache_read)


def _voided_by_joining(job: Job) -> int:
    """The cached tokens that are lost when a history that was under way is first rewritten."""
    trace = job.trace
    older = [(step, new) for step, new in job.fresh if not trace.is_latest(step)]
    changed = [step.message for step, new in older if new.interventions]
    if not older or not (changed or job.hidden):
        return 0
    start = 0 if job.hidden else changed[0]  # tools come first in a prefix
    sent = sum(item.tokens for item in job.prompt.items[start : trace.turns[-1].first])
    return max(0, sent - sum(new.saved for _, new in older))
