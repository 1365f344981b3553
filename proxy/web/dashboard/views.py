"""Turn stored records into what the two pages show."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any, TypeVar

from msgspec import to_builtins
from msgspec.structs import asdict

from ...state.board import Board
from ...state.runs import bill, totals
from ...store.records import Exchange, Handoff, RunEvent
from .causes import why_nothing_was_saved

K = TypeVar("K", bound=Hashable)
View = dict[str, Any]

_MOST_RUNS = 100
_MOST_MESSAGES = 200
_FEWEST_BARS, _MOST_BARS = 12, 60
_BAR_SECONDS = (1, 5, 15, 60, 300, 900, 3_600, 10_800, 21_600, 86_400)


def overview(calls: Sequence[Exchange], clipped: bool) -> View:
    """`clipped` says that older calls exist."""
    calls = sorted(calls, key=lambda call: call.at)
    # Two callers may choose the same run id.
    runs = list(_grouped(calls, lambda call: (call.run, call.scope)).values())
    recent = sorted(runs, key=lambda own: own[-1].at)[-_MOST_RUNS:]
    # A run whose opening is out of sight would look cheaper than it was.
    whole = [own for own in runs if own[0].task or not clipped]
    return {
        "period": _period(calls, clipped),
        "modes": {mode: totals(own) for mode, own in _grouped(calls, lambda c: c.mode).items()},
        "totals": totals(calls),
        "bill": bill(calls),
        "series": _series(calls) if calls else None,
        "causes": to_builtins(why_nothing_was_saved(calls)),
        "arms": {mode: _arm(whole, mode) for mode in ("active", "holdout")},
        "run_count": len(runs),
        # By their start, so that rows do not swap places under the pointer.
        "runs": [_summary(own) for own in sorted(recent, key=lambda own: -own[0].at)],
    }


def run(events: Sequence[RunEvent], board: Board, clipped: bool) -> View:
    events = sorted(events, key=lambda event: event.at)
    calls = [event for event in events if isinstance(event, Exchange)]
    names = {call.thread: call.agent for call in calls}
    newest = dict(list(board.messages.items())[-_MOST_MESSAGES:])
    return {
        "period": _period(calls, clipped),
        "summary": _summary(calls) if calls else None,
        "causes": to_builtins(why_nothing_was_saved(calls)),
        "agents": [
            {"name": name, "parent": names.get(own[0].parent)} | totals(own)
            for name, own in _grouped(calls, lambda call: call.agent).items()
        ],
        "calls": [_call(call) for call in calls],
        "handoffs": [
            to_builtins(event) | {"loss": event.comparison.is_loss}
            for event in events
            if isinstance(event, Handoff)
        ],
        "threads": replace(board, messages=newest).snapshot(),
        "older_messages": len(board.messages) - len(newest),
    }


def _grouped(calls: Iterable[Exchange], key: Callable[[Exchange], K]) -> dict[K, list[Exchange]]:
    groups: dict[K, list[Exchange]] = {}
    for call in calls:
        groups.setdefault(key(call), []).append(call)
    return groups


def _period(calls: Sequence[Exchange], clipped: bool) -> View | None:
    if not calls:
        return None
    return {"from": calls[0].at, "to": calls[-1].at, "calls": len(calls), "clipped": clipped}


def _series(calls: Sequence[Exchange]) -> View:
    """Tokens saved in equal intervals. None precedes the first call, as it would read as zero."""
    needed = (calls[-1].at - calls[0].at) / (_MOST_BARS - 1)
    step = next((s for s in _BAR_SECONDS if s > needed), 86_400 * (int(needed // 86_400) + 1))
    first, last = int(calls[0].at // step), int(calls[-1].at // step)
    length = max(_FEWEST_BARS, last - first + 1)
    bars = {mode: [0] * length for mode in sorted({call.mode for call in calls})}
    for call in calls:
        saved = call.saved if call.mode == "active" else call.would_save
        bars[call.mode][int(call.at // step) - first] += saved
    return {"start": first * step, "step": step, "bars": bars}


def _call(call: Exchange) -> View:
    """With every field, since the stored form leaves out defaults."""
    nested = {"usage": asdict(call.usage), "changes": [asdict(each) for each in call.changes]}
    return asdict(call) | nested | {"saved": call.saved}


def _summary(calls: Sequence[Exchange]) -> View:
    return totals(calls) | {
        "run": calls[0].run,
        "scope": calls[0].scope,
        "at": calls[0].at,
        "task": next((call.task for call in calls if call.task), ""),
        "modes": sorted({call.mode for call in calls}),
        "agents": len({call.agent for call in calls}),
        "interventions": sum(len(call.changes) for call in calls if call.mode == "active"),
    }


def _arm(runs: Iterable[Sequence[Exchange]], mode: str) -> View | None:
    """What the mean run in one mode really used."""
    each = [totals(own) for own in runs if all(call.mode == mode for call in own)]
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
