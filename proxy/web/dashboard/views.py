"""Put together what the overview and a run's page show."""

from __future__ import annotations

import heapq
from collections.abc import Iterable, Sequence
from dataclasses import replace
from statistics import fmean

from msgspec import to_builtins
from msgspec.structs import asdict

from ...state.board import Board, Radio
from ...state.runs import bill, totals
from ...store.records import Exchange, Handoff, RunEvent
from . import credit, lanes, listing
from .causes import Evidence
from .index import Traffic
from .period import View

_LATEST_RUNS, _MARKED_RUNS = 100, 5
_MOST_MESSAGES = 200


def overview(traffic: Traffic) -> View:
    period, runs = traffic.period, [row.shown for row in traffic.rows.values()]
    sums = period.totals
    return {
        "period": _period(period.first, period.last, sums["calls"], traffic.clipped),
        "totals": sums,
        "modes": period.by["mode"],
        "spend": {
            grouping: [{"name": name} | own for name, own in period.by[grouping].items()]
            for grouping in ("day", "model", "upstream")
        },
        "bill": period.bill.shown(),
        "series": period.series() if sums["calls"] else None,
        "causes": _causes(period.evidence),
        "arms": {mode: _arm(runs, mode) for mode in ("active", "holdout")},
        "run_count": len(runs),
        "counts": listing.counts(runs),
        "runs": _latest(runs, _LATEST_RUNS),
        "marked": _latest((run for run in runs if run["marks"]), _MARKED_RUNS),
    }


def run(events: Sequence[RunEvent], clipped: bool) -> View:
    """`clipped` says that older events exist."""
    events = sorted(events, key=lambda event: event.at)
    calls = [event for event in events if isinstance(event, Exchange)]
    row, by_lane, evidence = listing.row(events, clipped), lanes.lanes(calls), Evidence()
    for call in calls:
        evidence.add(call)
    lane_of = {id(call): name for name, own in by_lane.items() for call in own}
    lane_at = {call.at: lane_of[id(call)] for call in calls}  # a handoff has its call's time
    parents = {call.thread: lane_of[id(call)] for call in reversed(calls)}
    credits, rest = credit.divide(calls)
    task = next((call.task for call in calls if call.task), "")
    return {
        "period": _period(calls[0].at, calls[-1].at, len(calls), clipped) if calls else None,
        "summary": row.shown | {"task": task} if row else None,
        "bill": bill(calls),
        "causes": _causes(evidence),
        "agents": [
            {"name": name, "parent": parents.get(own[0].parent)} | totals(own)
            for name, own in by_lane.items()
        ],
        "calls": [_call(call) | {"lane": lane_of[id(call)]} for call in calls],
        "credits": to_builtins(credits),
        "rest": rest,
        "handoffs": [
            to_builtins(event)
            | {"loss": event.comparison.is_loss, "receiver": lane_at.get(event.at, event.receiver)}
            for event in events
            if isinstance(event, Handoff)
        ],
    }


async def threads(radio: Radio, board: Board) -> View:
    """The latest messages, each with those whom it mentions and has not reached."""
    newest = dict(list(board.messages.items())[-_MOST_MESSAGES:])
    latest = replace(board, messages=newest)
    unheard = {
        (post.id, agent)
        for agent in {agent for post in newest.values() for agent in post.mentions}
        for post in await radio.unheard(latest, agent)
    }
    shown = latest.snapshot()
    for message in (each for thread in shown for each in thread["messages"]):
        message["undelivered"] = [a for a in message["mentions"] if (message["id"], a) in unheard]
    return {"threads": shown, "older_messages": len(board.messages) - len(newest)}


def _period(first: float, last: float, calls: int, clipped: bool) -> View | None:
    return {"from": first, "to": last, "calls": calls, "clipped": clipped} if calls else None


def _causes(evidence: Evidence) -> list[View]:
    cause = evidence.why_nothing_was_saved()
    return [asdict(cause)] if cause else []


def _latest(runs: Iterable[View], count: int) -> list[View]:
    """By their start, so that rows do not swap places under the pointer."""
    return heapq.nlargest(count, runs, key=lambda run: run["at"])


def _call(call: Exchange) -> View:
    """With every field, since the stored form leaves out defaults."""
    shown = asdict(call) | {
        "usage": asdict(call.usage),
        "changes": [asdict(each) for each in call.changes],
        "saved": call.saved,
    }
    del shown["split"]
    return shown | {"miss": asdict(call.split.miss) if call.split and call.split.miss else None}


def _arm(runs: Iterable[View], mode: str) -> View | None:
    """What the mean run in one mode really used."""
    each = [run for run in runs if run["modes"] == [mode]]
    if not each:
        return None
    costs = [one["cost"] for one in each]
    return {
        "runs": len(each),
        "calls": fmean(one["calls"] for one in each),
        "tokens": fmean(one["input_tokens"] + one["output_tokens"] for one in each),
        "cost": None if None in costs else fmean(costs),
        "usage_reported": all(one["usage_reported"] for one in each),
    }
