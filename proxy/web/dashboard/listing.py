"""A run in one row, and the rows searched, sorted and paged."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal, NamedTuple, get_args

from pydantic import BaseModel, Field

from leadrope.policies.history.messages import clip

from ...state.runs import totals
from ...store.records import Exchange, Handoff, RunEvent
from . import lanes
from .period import View

PAGE = 25  # rows
_SHOWN, _SEARCHED = 140, 1_000  # characters of a task

Mark = Literal["stuck", "failed", "loss", "budget"]
Sort = Literal["started", "cost", "saved", "steps", "model", "task"]
_ORDERS: dict[Sort, Callable[[View], Any]] = {
    "started": lambda run: run["at"],
    "cost": lambda run: (run["cost"] is not None, run["cost"] or run["input_tokens"]),
    "saved": lambda run: (run["dollars_saved"] or 0, run["saved"]),
    "steps": lambda run: run["calls"],
    "model": lambda run: run["models"],
    "task": lambda run: run["task"].casefold(),
}


class Row(NamedTuple):
    shown: View
    words: str  # that a search looks in


class Asked(BaseModel):
    q: str = ""
    show: Literal["all", "marked"] | Mark = "all"
    sort: Sort = "started"
    order: Literal["descending", "ascending"] = "descending"
    page: int = Field(1, ge=1)


def row(events: Sequence[RunEvent], clipped: bool) -> Row | None:
    """`clipped` says that the run has older events."""
    calls = sorted((each for each in events if isinstance(each, Exchange)), key=lambda c: c.at)
    if not calls:
        return None
    task = next((call.task for call in calls if call.task), "")
    sums, spent = totals(calls), Counter[str]()
    for call in calls:
        spent[call.model] += call.usage.input
    modes = sorted({call.mode for call in calls})
    shown = sums | {
        "run": calls[0].run,
        "scope": calls[0].scope,
        "at": calls[0].at,
        "clipped": clipped,
        "ended": max(call.at + call.seconds for call in calls),
        "task": clip(task, _SHOWN),
        "modes": modes,
        "models": [model for model, _ in spent.most_common()],
        "upstreams": sorted({call.upstream for call in calls} - {""}),
        "agents": len(lanes.lanes(calls)),
        "interventions": sum(len(call.changes) for call in calls if call.mode == "active"),
        "marks": _marks(calls, events, sums["stuck"]),
    }
    names = {name for call in calls for name in (call.run, call.agent, call.model, call.upstream)}
    return Row(shown, " ".join([*names, *modes, task[:_SEARCHED]]).casefold())


def page(rows: Iterable[Row], asked: Asked) -> View:
    terms = asked.q.casefold().split()
    found = [each.shown for each in rows if all(term in each.words for term in terms)]
    runs = [run for run in found if asked.show in _filters(run)]
    # Equal rows keep their places from one update to the next.
    order = _ORDERS[asked.sort]
    runs.sort(key=lambda run: (order(run), run["at"]), reverse=asked.order == "descending")
    pages = max(1, math.ceil(len(runs) / PAGE))
    number = min(asked.page, pages)
    return asked.model_dump() | {
        "page": number,
        "pages": pages,
        "counts": counts(found),
        "runs": runs[(number - 1) * PAGE : number * PAGE],
    }


def counts(runs: Iterable[View]) -> dict[str, int]:
    """How many runs each filter would show."""
    found = Counter(name for run in runs for name in _filters(run))
    return {name: found[name] for name in ("all", "marked", *get_args(Mark))}


def _filters(run: View) -> list[str]:
    return ["all", "marked", *run["marks"]] if run["marks"] else ["all"]


def _marks(
    calls: Sequence[Exchange], events: Sequence[RunEvent], stuck: View | None
) -> dict[Mark, float]:
    """Why a run needs a look, each with the time of the call that shows it."""
    # A failure that its agent or its conversation went on from is no reason.
    of_thread = {call.thread: call for call in calls}
    last = [c for c in {c.agent: c for c in calls}.values() if of_thread[c.thread] is c]
    failed = [call for call in last if not 200 <= call.status < 400]
    times: dict[Mark, list[float]] = {
        "stuck": [stuck["since"]] if stuck else [],
        "failed": [call.at for call in failed if not (call.stuck or call.over_budget)],
        "loss": [e.at for e in events if isinstance(e, Handoff) and e.comparison.is_loss],
        "budget": [call.at for call in last if call.over_budget],
    }
    return {mark: min(own) for mark, own in times.items() if own}
