"""The page of one run. Its figures are of all its calls, and its timeline is of the latest."""

from __future__ import annotations

import asyncio
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from msgspec.structs import asdict

from ...ledger import books, runs, stuck
from ...ledger.runs import Run, RunSums
from ...state.board import Board
from ...store import keys
from ...store.base import AT, FOR_DISPLAY
from ...store.records import Diff, Exchange
from ...support.errors import Refusal
from ...values import SHARED_SCOPE
from ..access import TOKEN_REQUIRED
from . import causes, credit, listing
from .visit import View, Visit

_MOST_CALLS, _MOST_MESSAGES = 2_000, 200
_MOST_CONVERSATIONS = 16
_MOST_PERSONAS = 5  # that take turns in one conversation
_MADE_UP = re.compile(r"agent-[0-9a-f]{4}")  # a name that Leadrope gave, after the instructions


async def view(visit: Visit) -> View:
    """With no owner in the query, it is the latest run by that name."""
    name, owner = visit.query.get("run", ""), visit.query.get("owner")
    found = [run for run in await runs.named(visit.store, name) if owner in (None, run.owner)]
    sums = found[-1] if found else RunSums(name, owner or keys.owner(SHARED_SCOPE), [])
    run = await visit.load(sums, _MOST_CALLS)
    if not (sums.rows or run.board.threads):
        raise Refusal(404, "unknown_run", "No such run is stored. It may have expired.")
    [task] = await visit.tasks([sums])
    return await asyncio.to_thread(_shown, run, task)


async def diff(visit: Visit) -> View:
    if not visit.is_admin:
        raise Refusal(401, "admin_token_required", TOKEN_REQUIRED)
    key = visit.query.get("key", "")
    # The store also holds whole histories, which are not the dashboard's to show.
    found = await visit.store.one(key, Diff) if key.startswith(FOR_DISPLAY) else None
    if not found or not (found.before or found.after):
        raise Refusal(404, "unknown_diff", "The text of this change is not stored.")
    return asdict(found)


def lanes(calls: Sequence[Exchange]) -> list[str]:
    """For each call, its conversation, under its agent's name. Namesakes are numbered."""
    lengths = Counter((call.agent, call.thread) for call in calls)
    personas = Counter(thread for agent, thread in lengths if _MADE_UP.fullmatch(agent))

    def lane_of(call: Exchange) -> tuple[str, str]:
        if personas[call.thread] > _MOST_PERSONAS:  # its instructions vary, as with a clock in them
            return "agent", call.thread
        if len(lengths) > _MOST_CONVERSATIONS and lengths[call.agent, call.thread] == 1:
            return call.agent, ""  # its framework starts a conversation for every call
        return call.agent, call.thread

    names = dict.fromkeys(map(lane_of, calls), "")
    namesakes, seen = Counter(agent for agent, _ in names), Counter[str]()
    for agent, thread in names:
        seen[agent] += 1
        names[agent, thread] = f"{agent} #{seen[agent]}" if namesakes[agent] > 1 else agent
    return [names[lane_of(call)] for call in calls]


def _shown(run: Run, task: str) -> View:
    sums, calls = run.sums, run.calls
    return _radio(run.board) | {
        "summary": listing.row(sums, task)
        | {"task": task, "stuck": stuck.mark(calls), "restored": sums.totals["restored"]},
        "to": sums.totals[AT] / 1000,
        "modes": runs.by_mode(sums.rows),
        "bill": run.bill(),
        "cause": causes.why_nothing_was_saved(sums.rows, calls),
        "agents": {name: own.shown() for name, own in books.grouped(sums.rows, "agent").items()},
        "calls": [*map(_call, calls, lanes(calls))],
        "changes": [credit.divide(run, applied=applied) for applied in (True, False)],
        "handoffs": [
            asdict(each) | asdict(each.comparison) | {"loss": each.comparison.is_loss}
            for each in run.handoffs
        ],
    }


def _call(call: Exchange, lane: str) -> View:
    """With every field, since the stored form leaves out defaults."""
    shown = {name: value for name, value in asdict(call).items() if name not in ("sender", "split")}
    return shown | {
        "lane": lane,
        "failed": call.failed,
        "usage": asdict(call.usage),
        "miss": call.split and call.split.miss,
    }


def _radio(board: Board) -> View:
    """The latest messages, each with those whom it mentions and has not reached."""
    latest = replace(board, messages=dict([*board.messages.items()][-_MOST_MESSAGES:]))
    mentioned = {agent for post in latest.messages.values() for agent in post.mentions}
    unheard = {(post.id, agent) for agent in mentioned for post in latest.unheard(agent)}
    threads = latest.snapshot()
    for message in (each for thread in threads for each in thread["messages"]):
        message["undelivered"] = [a for a in message["mentions"] if (message["id"], a) in unheard]
    return {"threads": threads, "older_messages": len(board.messages) - len(latest.messages)}
