"""Tie a new conversation to the run whose latest reply it quotes. When unsure, tie nothing."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from leadrope.policies.handoff import outputs
from leadrope.policies.handoff.outputs import Output
from leadrope.policies.history.messages import digest
from leadrope.policies.history.trace import Trace, Turn

from ..job import Job
from ..store import StoreError
from ..store.cached import Journal
from ..store.records import Lead, Seat
from ..values import Caller

_RECENT = 200  # replies of one caller
_FRESH = 3_600  # seconds
_SEARCHED = 100_000  # characters of a prompt
_QUOTED = 1_000  # characters of an output; enough to tell apart those made from one template
_MOST_OPENINGS = 64  # of one reply
_SENTENCE = 40  # characters


class Link(NamedTuple):
    run: str
    parent: str
    took: tuple[str, ...]


class _Match(NamedTuple):
    lead: Lead
    quoted: str  # the longest of its openings in the prompt; empty where only the task is shared
    name: str  # under which the lead would be taken


def leave(
    journal: Journal, job: Job, turn: Turn, answer: Output | None, requests: Sequence[Output]
) -> None:
    # A history that is folded into one message still names its calls.
    ids = [] if answer else [call.id for call in turn.calls if len(call.id) >= 8]
    found = _openings([answer] if answer else requests, job.trace, delegating=not answer)
    openings = tuple(dict.fromkeys([*islice(found, _MOST_OPENINGS), *ids[:1]]))
    if openings or job.place.took or not job.place.is_new:
        seat = job.seat
        place = seat.run, seat.thread, seat.agent, seat.task
        lead = Lead(*place, time.time(), not answer, openings, job.place.took)
        journal.append(f"leads:{job.caller.scope}", lead)


async def follow(journal: Journal, caller: Caller, trace: Trace, seat: Seat) -> Link | None:
    try:
        recent: list[Lead] = await journal.recent(f"leads:{caller.scope}", _RECENT, Lead)
    except StoreError:
        return None
    matches = list(_matches(recent, caller, trace, seat))
    if not matches:
        return None
    best = _strongest(matches)
    if len({match.lead.run for match in best}) != 1:
        return None
    lead, quoted, _ = max(best, key=lambda match: match.lead.at)
    took = tuple(match.name for match in matches if match.lead.run == lead.run)
    return Link(lead.run, lead.thread if lead.delegating and quoted else "", took)


def _openings(said: Sequence[Output], trace: Trace, *, delegating: bool) -> Iterator[str]:
    """What a receiver's prompt would hold, and the next prompt of the same kind would not."""
    if not said:
        return
    task, instructions = _flat(trace.task, _SEARCHED), _flat(trace.instructions, _SEARCHED)
    for output in said:
        whole = _flat(output.text, _QUOTED)
        handed_on = delegating and len(whole) >= min(_SENTENCE, len(task) / 2)
        for opening in (whole, *sorted(outputs.leads(output))):
            is_news = opening not in task or (handed_on and opening == whole)
            if len(opening) >= outputs.SHORTEST and is_news and opening not in instructions:
                yield opening


def _matches(recent: list[Lead], caller: Caller, trace: Trace, seat: Seat) -> Iterator[_Match]:
    """The open leads that the prompt quotes, or whose task it shares as a peer."""
    team_task = digest(trace.team_task) if trace.team_task else None
    if not any(lead.openings or lead.task == team_task for lead in recent):
        return
    latest_first = (reading.words[:_SEARCHED] for reading in reversed(trace.readings[:20]))
    prompt = _flat(" ".join(latest_first), 2 * _SEARCHED)
    taken = {name for lead in recent for name in lead.took}
    now = time.time()
    for lead in {lead.thread: lead for lead in recent}.values():
        rerun = (lead.agent, lead.task) == (seat.agent, seat.task)
        if rerun or now - lead.at > _FRESH or caller.run not in ("", lead.run):
            continue
        quoted = max((each for each in lead.openings if each in prompt), key=len, default="")
        # A peer whose turn ended in a call has said nothing that could be quoted.
        if quoted or (lead.delegating and lead.task == team_task):
            # One reply can delegate several tasks, but an agent takes an answer only once.
            what = seat.task if lead.delegating else ""
            if (name := digest(lead.thread, str(lead.at), seat.agent, what)) not in taken:
                yield _Match(lead, quoted, name)


def _strongest(matches: list[_Match]) -> list[_Match]:
    """A delegation outranks an answer, and a quotation outranks its own beginning."""
    rivals = [match for match in matches if match.lead.delegating and match.quoted] or matches
    quotations = {match.quoted for match in rivals}
    fullest = {q for q in quotations if not any(other.startswith(q) for other in quotations - {q})}
    return [match for match in rivals if match.quoted in fullest]


def _flat(text: str, limit: int) -> str:
    return " ".join(text[:limit].split())
