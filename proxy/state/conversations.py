"""Recognise a conversation from one request to the next, however its client edits the history."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from leadrope.policies.history.messages import Tool, digest
from leadrope.policies.history.trace import Trace, Turn

from ..settings import Settings
from ..store import keys
from ..store.cached import CachedStore
from ..store.records import ConversationRecord, HiddenRounds, Mode
from ..values import Caller, Conversation, Request
from . import linking, seals

Turns = dict[str, ConversationRecord]


@dataclass(frozen=True)
class Conversations:
    """Records hang from a lineage, which is a hash of the caller and the task.

    When a client replaces the task with a summary, the steps that it kept lead back to the old
    lineage through their anchors.
    """

    store: CachedStore
    settings: Settings

    async def recognise(
        self, caller: Caller, trace: Trace, tools: Sequence[Tool], now: float
    ) -> Conversation:
        """`tools` are added, now and in every later request, unless that was settled before."""
        task, agent = digest(trace.task), caller.agent or trace.agent
        lineage = keys.lineage(caller.scope, caller.run, caller.agent, task)
        turns: Turns = {}
        latest = None
        if not trace.is_opening:
            lineage, turns, latest = await self._known(caller, trace, lineage, agent)
        offer, sealed = tuple(tools), {}
        if trace.last_signed >= 0:
            sealed = await seals.find(self.store, trace, task, turns)
            offer = next((seal.tools for seal in reversed(sealed.values())), ())
        if latest is None:
            blank = ConversationRecord("", "", agent, task, tools=offer)
            new = await self._new(caller, trace, lineage, blank, now)
            return dataclasses.replace(new, seals=sealed) if sealed else new
        mode = "holdout" if latest.mode == "holdout" else self._mode(caller)
        record = replace(latest, agent=agent, task=task, mode=mode, hidden_rounds=None)
        if latest.task != task:
            record = replace(record, task_notes=())
        if latest.mode != "active":
            record = replace(record, tools=offer, task_notes=())
        previous = turns.get(trace.turns[-1].key) if trace.turns else None
        return Conversation(lineage, record, turns, previous, sealed)

    async def remember(
        self, request: Request, turn: Turn, hidden_rounds: HiddenRounds | None, at: float
    ) -> None:
        trace, key = request.trace, keys.turn(request.conversation.lineage, turn.key)
        record = replace(
            request.record, at=at, hidden_rounds=hidden_rounds, signature=turn.signature
        )
        # A request that is sent twice can get the same words twice, and either may be continued.
        first = await self.store.one(key, ConversationRecord) if request.hidden else None
        if first and first.thread == record.thread and (first.hidden_rounds or hidden_rounds):
            if first.signature == turn.signature:
                record = replace(record, hidden_rounds=first.hidden_rounds)
            else:
                key = keys.sample(key, turn.signature)
        self.store.put(key, record)
        if trace.is_opening and (turn.calls or trace.tools or trace.instructions):
            self.remember_opening(request)
        if any(call.id for call in turn.calls):
            self.anchor(request, turn.key)

    def withdraw_hidden_rounds(self, request: Request, turn: Turn, at: float) -> None:
        key = keys.turn(request.conversation.lineage, turn.key)
        self.store.put(key, replace(request.record, at=at, signature=""))

    def remember_opening(self, request: Request) -> None:
        """For clients that drop the first reply, or change it beyond recognition."""
        key = keys.opening(request.conversation.lineage, request.record.agent)
        self.store.put(key, request.record)

    def anchor(self, request: Request, key: str) -> None:
        self.store.offer(_anchor(request.caller, key), request.conversation.lineage)

    async def _known(
        self, caller: Caller, trace: Trace, lineage: str, agent: str
    ) -> tuple[str, Turns, ConversationRecord | None]:
        turns = await self._turns(lineage, trace)
        # Signed thinking binds the tools, so a guess at which ones it had is not good enough.
        if not turns and trace.last_signed < 0:
            opening = await self.store.one(keys.opening(lineage, agent), ConversationRecord)
            if opening:
                return lineage, turns, opening
        if not turns:
            anchors = [_anchor(caller, step.key) for step in trace.steps[:20]]
            anchors += [_anchor(caller, turn.key) for turn in trace.turns[-3:]]
            anchored = await self.store.get(anchors, str)
            adopted = next((anchored[key] for key in anchors if key in anchored), lineage)
            if adopted != lineage:
                lineage, turns = adopted, await self._turns(adopted, trace)
        # After an outage, the real record takes over again from the one that stood in for it.
        return lineage, turns, min(reversed(turns.values()), key=lambda r: r.guessed, default=None)

    async def _turns(self, lineage: str, trace: Trace) -> Turns:
        wanted = {keys.turn(lineage, turn.key): turn for turn in trace.turns}
        found = await self.store.get(wanted, ConversationRecord)
        for key, turn in wanted.items() if trace.last_signed >= 0 else ():
            if key in found and found[key].signature != turn.signature:
                sample = await self.store.one(keys.sample(key, turn.signature), ConversationRecord)
                found[key] = sample or found[key]
        return {turn.key: found[key] for key, turn in wanted.items() if key in found}

    async def _new(
        self, caller: Caller, trace: Trace, lineage: str, blank: ConversationRecord, now: float
    ) -> Conversation:
        is_new = trace.is_opening or not trace.steps
        # Two runs of one task open alike, so an opening is never taken for an earlier one.
        thread = os.urandom(6).hex() if is_new else lineage[:12]
        link = await linking.follow(self.store, caller, trace, blank, now) if is_new else None
        run = caller.run or (link.run if link else thread)
        held_out = int(digest(run)[:8], 16) / 16**8 < self.settings.holdout
        record = replace(
            blank,
            run=run,
            thread=thread,
            mode="holdout" if held_out else self._mode(caller),
            guessed=not is_new,
            parent=link.parent if link else "",
        )
        return Conversation(
            lineage,
            record,
            is_new=is_new,
            starts_run=is_new and run == thread,
            took=link.took if link else (),
        )

    def _mode(self, caller: Caller) -> Mode:
        return "shadow" if caller.mode == "shadow" else self.settings.mode


def _anchor(caller: Caller, key: str) -> str:
    return keys.anchor(caller.scope, caller.run, caller.agent, key)
