"""Tie a new conversation to the run whose latest reply it quotes. When unsure, tie nothing."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from leadrope.policies import outputs
from leadrope.policies.messages import digest
from leadrope.policies.outputs import Output
from leadrope.policies.trace import Trace, Turn

from .caller import Caller
from .job import Job
from .journal import Journal
from .records import Lead, Seat
from .store import StoreError

_RECENT = 200  # replies of one caller
_FRESH = 3_600  # seconds
_SEARCHED = 100_000  # characters of a prompt


class Link(NamedTuple):
    run: str
    parent: str
    took: tuple[str, ...]


def leave(
    journal: Journal, job: Job, turn: Turn, answer: Output | None, requests: Sequence[Output]
) -> None:
    if answer:
        found = {lead for lead in outputs.leads(answer) if lead not in job.trace.task}
    else:
        # A history that is folded into one message still names its calls.
        found = {call.id for call in turn.calls if len(call.id) >= 8}
        found.update(*map(outputs.leads, requests))
    if found or job.place.took or not job.place.is_new:
        seat = job.seat
        place = seat.run, seat.thread, seat.agent, seat.task
        lead = Lead(*place, time.time(), not answer, tuple(found), job.place.took)
        journal.append(f"leads:{job.caller.scope}", lead)


async def follow(journal: Journal, caller: Caller, trace: Trace, seat: Seat) -> Link | None:
    try:
        recent: list[Lead] = await journal.tail(f"leads:{caller.scope}", _RECENT, Lead)
    except StoreError:
        return None
    matches = list(_matches(recent, caller, trace, seat)) if recent else []
    best = [lead for lead, _ in matches if lead.delegating] or [lead for lead, _ in matches]
    if len({lead.run for lead in best}) != 1:
        return None
    lead = max(best, key=lambda each: each.at)
    took = tuple({name for each, name in matches if each.run == lead.run})
    return Link(lead.run, lead.thread if lead.delegating else "", took)


def _matches(
    recent: list[Lead], caller: Caller, trace: Trace, seat: Seat
) -> Iterator[tuple[Lead, str]]:
    """The open leads that the prompt holds, each with the name under which it would be taken."""
    prompt = " ".join(" ".join(r.words[:_SEARCHED] for r in trace.readings[:20]).split())
    taken = {name for lead in recent for name in lead.took}
    now = time.time()
    for lead in {lead.thread: lead for lead in recent}.values():
        rerun = (lead.agent, lead.task) == (seat.agent, seat.task)
        if rerun or now - lead.at > _FRESH or caller.run not in ("", lead.run):
            continue
        for opening in lead.openings:
            if opening in prompt:
                # One reply can delegate several tasks, but an agent takes an answer only once.
                what = seat.task if lead.delegating else ""
                if (name := digest(lead.thread, str(lead.at), seat.agent, what)) not in taken:
                    yield lead, name
