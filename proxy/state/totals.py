"""A run's running totals. The store adds to them, so they cost the same however long the run."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

from ..store import keys
from ..store.cached import CachedStore
from ..store.records import Exchange
from ..values import Request
from . import runs

_NANO = 10**9


class Totals(NamedTuple):
    tokens: int
    nanodollars: int
    supervisor_tokens: int
    warnings: int  # of its budget
    answered_warnings: int  # requests that were answered with or after one
    own_warnings: int  # to the conversation that asks
    own_stuck: int  # its requests that were marked as stuck

    @property
    def dollars(self) -> float:
        return self.nanodollars / _NANO


def add(store: CachedStore, exchange: Exchange) -> None:
    for name, amount in _amounts(exchange).items():
        if amount:
            store.add(keys.run_total(name, exchange.run, exchange.scope), amount)


async def of_run(store: CachedStore, request: Request) -> Totals:
    """May raise `StoreError`."""
    run, scope, thread = request.record.run, request.caller.scope, request.record.thread
    names = [*Totals._fields[:-2], f"warnings:{thread}", f"stuck:{thread}"]
    added = await store.totals([keys.run_total(name, run, scope) for name in names])
    before = await _before_totals(store, request)
    return Totals(
        *(amount + before.get(name, 0) for name, amount in zip(names, added, strict=True))
    )


async def _before_totals(store: CachedStore, request: Request) -> dict[str, int]:
    """What a release that kept no totals has left in the run's log. It is summed once."""
    key = keys.run_total("before", request.record.run, request.caller.scope)
    if (before := await store.one(key, dict[str, int])) is None:
        before = Counter[str]()
        for exchange in await runs.exchanges(store, request):
            before.update({} if exchange.totalled else _amounts(exchange))
        store.offer(key, before)
    return before


def _amounts(exchange: Exchange) -> dict[str, int]:
    warns = any(change.trigger == "budget" for change in exchange.changes)
    knows = warns or exchange.warned or exchange.over_budget
    return {
        "tokens": exchange.usage.input + exchange.usage.output,
        "nanodollars": round((exchange.cost or 0) * _NANO),
        "supervisor_tokens": exchange.supervisor_tokens,
        "warnings": warns,
        "answered_warnings": knows and exchange.status == 200,
        f"warnings:{exchange.thread}": warns,
        f"stuck:{exchange.thread}": exchange.stuck,
    }
