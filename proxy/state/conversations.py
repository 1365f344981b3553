"""Recognise a conversation from one request to the next, however its client edits the history."""

from __future__ import annotations

import os
import time
from collections.abc import Sequence

from msgspec.structs import replace

from leadrope.policies.history.messages import Tool, digest
from leadrope.policies.history.trace import Trace, Turn

from ..dialects.prompt import Prompt
from ..job import Job, Place
from ..settings import Settings
from ..store.cached import Journal
from ..store.records import Detour, Mode, Seat
from ..values import Caller
from . import linking


class Conversations:
    """Records hang from a lineage, which is a hash of the caller and the task.

    When a client replaces the task with a summary, the steps that it kept lead back to the old
    lineage through their anchors.
    """

    def __init__(self, journal: Journal, settings: Settings, tools: Sequence[Tool]) -> None:
        self._journal = journal
        self._settings = settings
        self._tools = tuple(tools)

    async def place(self, caller: Caller, prompt: Prompt, trace: Trace) -> Place:
        task = digest(trace.task)
        lineage = digest(caller.scope, caller.run, caller.agent, task)
        agent = caller.agent or trace.agent
        seats: dict[str, Seat] = {}
        latest = None
        if not trace.is_opening:
            lineage, seats, latest = await self._known(caller, trace, lineage, agent)
        if latest is None:
            return await self._new(caller, prompt, trace, Place(lineage, Seat("", "", agent, task)))
        mode = "holdout" if latest.mode == "holdout" else self._mode(caller)
        seat = replace(latest, agent=agent, task=task, mode=mode, detour=None)
        if latest.task != task:
            seat = replace(seat, restored=())
        if latest.mode != "active":
            seat = replace(seat, tools=self._offer(prompt, trace), restored=())
        previous = seats.get(trace.turns[-1].key) if trace.turns else None
        return Place(lineage, seat, seats, previous)

    def remember(self, job: Job, turn: Turn, detour: Detour | None) -> None:
        seat = replace(job.seat, at=time.time(), detour=detour)
        self._journal.put(f"turn:{job.place.lineage}:{turn.key}", seat)
        if job.trace.is_opening and (turn.calls or job.trace.tools or job.trace.instructions):
            self.remember_opening(job)
        if any(call.id for call in turn.calls):
            self.anchor(job, turn.key)

    def remember_opening(self, job: Job) -> None:
        """For clients that drop the first reply, or change it beyond recognition."""
        self._journal.put(f"opening:{job.place.lineage}:{job.seat.agent}", job.seat)

    def anchor(self, job: Job, key: str) -> None:
        self._journal.offer(_anchors(job.caller) + key, job.place.lineage)

    async def _known(
        self, caller: Caller, trace: Trace, lineage: str, agent: str
    ) -> tuple[str, dict[str, Seat], Seat | None]:
        seats = await self._seats(lineage, trace)
        # Signed thinking binds the tools, so a guess at which ones it had is not good enough.
        may_guess = not seats and trace.last_signed < 0
        if may_guess and (opening := await self._journal.one(f"opening:{lineage}:{agent}", Seat)):
            return lineage, seats, opening
        if not seats:
            prefix = _anchors(caller)
            keys = [prefix + step.key for step in trace.steps[:20]]
            keys += [prefix + turn.key for turn in trace.turns[-3:]]
            anchored = await self._journal.get(keys, str)
            adopted = next((anchored[key] for key in keys if key in anchored), lineage)
            if adopted != lineage:
                lineage, seats = adopted, await self._seats(adopted, trace)
        # After an outage, the real seat takes over again from the one that stood in for it.
        return lineage, seats, min(reversed(seats.values()), key=lambda s: s.guessed, default=None)

    async def _seats(self, lineage: str, trace: Trace) -> dict[str, Seat]:
        keys = {f"turn:{lineage}:{turn.key}": turn.key for turn in trace.turns}
        found = await self._journal.get(keys, Seat)
        return {turn: found[key] for key, turn in keys.items() if key in found}

    async def _new(self, caller: Caller, prompt: Prompt, trace: Trace, place: Place) -> Place:
        place.is_new = trace.is_opening or not trace.steps
        # Two runs of one task open alike, so an opening is never taken for an earlier one.
        thread = os.urandom(6).hex() if place.is_new else place.lineage[:12]
        link = (
            await linking.follow(self._journal, caller, trace, place.seat) if place.is_new else None
        )
        run = caller.run or (link.run if link else thread)
        held_out = int(digest(run)[:8], 16) / 16**8 < self._settings.holdout
        place.seat = replace(
            place.seat,
            run=run,
            thread=thread,
            mode="holdout" if held_out else self._mode(caller),
            guessed=not place.is_new,
            parent=link.parent if link else "",
            tools=self._offer(prompt, trace),
        )
        place.starts_run = run == thread and place.is_new
        place.took = link.took if link else ()
        return place

    def _mode(self, caller: Caller) -> Mode:
        return "shadow" if caller.mode == "shadow" else self._settings.mode

    def _offer(self, prompt: Prompt, trace: Trace) -> tuple[Tool, ...]:
        """The tools to add, now and in every later request."""
        possible = trace.tools and "tools" in prompt.fields and trace.last_signed < 0
        return self._tools if possible and prompt.dialect.takes_tools(prompt.fields) else ()


def _anchors(caller: Caller) -> str:
    return f"anchor:{digest(caller.scope, caller.run, caller.agent)}:"
