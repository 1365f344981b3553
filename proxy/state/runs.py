"""A run as people and programs read it: totals, agents, handoffs and radio threads."""

from __future__ import annotations

import asyncio
from collections.abc import Iterable, Sequence
from typing import Any

from msgspec import to_builtins

from ..bill.summary import Summary
from ..store.cached import CachedStore
from ..store.keys import run_log, run_task
from ..store.records import Exchange, Handoff, RunEvent
from ..values import Request
from . import stuck
from .board import Board, Radio

_LONGEST_RUN = 20_000  # events


async def exchanges(
    store: CachedStore, request: Request, most: int = _LONGEST_RUN
) -> list[Exchange]:
    """Those among the run's latest events."""
    events = await store.tail(request.log("run"), most, RunEvent)
    return [event for event in events if isinstance(event, Exchange)]


async def task(store: CachedStore, request: Request) -> str:
    """That of the run's first conversation. The log is searched for it once."""
    key = run_task(request.record.run, request.caller.scope)
    if (found := await store.one(key, str)) is None:
        calls = await exchanges(store, request)
        found = next((each.task for each in calls if each.task), "")
        if calls:
            store.offer(key, found)
    return found


async def scopes(store: CachedStore, run: str) -> list[str]:
    """Every caller that has a run with this id."""
    prefix = run_log("run", run, "")
    return sorted(name.removeprefix(prefix) for name in await store.backend.logs(prefix))


async def describe(store: CachedStore, run: str, scope: str) -> dict[str, Any] | None:
    events = await store.tail(run_log("run", run, scope), _LONGEST_RUN, RunEvent)
    board = await Radio(store, run, scope).board()
    if not events and not board.threads:
        return None
    return await asyncio.to_thread(_described, run, events, board)


def _described(run: str, events: list[RunEvent], board: Board) -> dict[str, Any]:
    events.sort(key=lambda event: event.at)
    calls = [event for event in events if isinstance(event, Exchange)]
    names = {each.thread: each.agent for each in reversed(calls)}
    agents: dict[str, list[Exchange]] = {}
    for each in calls:
        agents.setdefault(each.agent, []).append(each)
    return {
        "run": run,
        "mode": calls[-1].mode if calls else None,
        "task": next((each.task for each in calls if each.task), ""),
        "totals": totals(calls),
        "bill": bill(calls),
        "agents": [
            {"name": name, "parent": names.get(own[0].parent), "output": own[-1].reply}
            | totals(own)
            for name, own in agents.items()
        ],
        "handoffs": [_handoff(event) for event in events if isinstance(event, Handoff)],
        "threads": board.snapshot(),
        "exchanges": [_exchange(each) for each in calls],
    }


def totals(calls: Sequence[Exchange]) -> dict[str, Any]:
    priced = [each for each in calls if each.cost is not None]
    summed = ("received", "forwarded", "overhead", "saved", "would_save", "supervised")
    return {
        "calls": len(calls),
        **{name: sum(getattr(each, name) for each in calls) for name in summed},
        "input_tokens": sum(each.usage.input for each in calls),
        "output_tokens": sum(each.usage.output for each in calls),
        "usage_reported": all(each.reported for each in calls if each.received),
        "cost": sum(each.cost or 0 for each in priced) if priced else None,
        "dollars_saved": sum(each.dollars_saved or 0 for each in priced) if priced else None,
        "markers_saved": sum(each.markers_saved for each in priced) if priced else None,
        "would_save_dollars": sum(each.would_save_dollars for each in priced) if priced else None,
        "unpriced": sorted({model for each in calls for model in _unpriced(each)}),
        "unpriced_calls": sum(bool(_unpriced(each)) for each in calls),
        "unbudgeted": sum(each.unbudgeted for each in calls),
        "seconds": round(sum(each.seconds for each in calls), 3),
        "stuck": stuck.mark(calls),
    }


def bill(calls: Iterable[Exchange]) -> dict[str, Any]:
    """Where the cost of a run or a period went, with advice."""
    summary = Summary()
    for each in calls:
        summary.add(each.split, each.cost or 0, each.overhead_cost)
    return summary.shown()


def _unpriced(call: Exchange) -> tuple[str, ...]:
    """The first release did not name them."""
    return call.unpriced or ((call.model,) if call.cost is None and call.usage.input else ())


def _exchange(exchange: Exchange) -> dict[str, Any]:
    shown = {
        name: getattr(exchange, name) for name in exchange.__struct_fields__ if name != "scope"
    }
    return dict(to_builtins(shown | {"saved": exchange.saved}))


def _handoff(handoff: Handoff) -> dict[str, Any]:
    comparison = handoff.comparison
    return {
        "from": handoff.sender,
        "to": handoff.receiver,
        "verdict": comparison.verdict,
        "kind": handoff.kind,
        "kept": comparison.kept,
        "missing": list(comparison.missing),
        "lost": comparison.lost,
        "loss": comparison.is_loss,
        "restored": handoff.restored,
        "at": handoff.at,
    }
