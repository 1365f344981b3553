"""Recognise a conversation from one request to the next, and fix its run, mode and tools."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from leadrope.policies.history.clients import Session, session_of
from leadrope.policies.history.messages import Tool, digest
from leadrope.policies.history.trace import Trace, Turn

from ..settings import Settings
from ..store import keys
from ..store.cached import CachedStore
from ..store.records import ConversationRecord, HiddenRounds, Mode, SessionRecord
from ..values import Caller, Conversation, Request
from . import lineages, linking, samples, seals


@dataclass(frozen=True)
class Conversations:
    store: CachedStore
    settings: Settings
    across_runs: bool = False  # whether a conversation may go on under another run's id

    async def recognise(
        self, caller: Caller, trace: Trace, tools: Sequence[Tool], now: float
    ) -> Conversation:
        """`tools` are added, now and in every later request, unless that was settled before."""
        lineage, turns, latest = await self._find(caller, trace)
        task, session = digest(trace.task), session_of(caller.headers, trace)
        offer, sealed = tuple(tools), await seals.find(self.store, trace, task, turns)
        if trace.last_signed >= 0:
            offer = next((seal.tools for seal in reversed(sealed.values())), ())
        agent = caller.agent or trace.agent
        if latest is None:
            blank = ConversationRecord("", "", agent, task, tools=offer, persona=trace.agent)
            return await self._new(
                caller, trace, Conversation(lineage, blank, seals=sealed, session=session), now
            )
        if latest.client and session and not caller.agent:
            # With no id to go by, other instructions on the same history make a side request.
            is_side = session.is_side or not (session.id or latest.persona == trace.agent)
            agent = session.side_agent(trace) if is_side else latest.agent
        mode = "holdout" if latest.mode == "holdout" else self._mode(caller)
        record = replace(latest, agent=agent, persona=trace.agent, task=task, mode=mode)
        record = replace(record, hidden_rounds=None, sample="", has_twins=False)  # of that turn
        if latest.task != task:
            record = replace(record, task_notes=())
        if latest.mode != "active":
            record = replace(record, tools=offer, task_notes=())
        previous = turns.get(trace.turns[-1].key) if trace.turns else None
        return Conversation(lineage, record, turns, previous, sealed, session)

    async def remember(
        self, request: Request, index: int, turn: Turn, rounds: HiddenRounds | None, at: float
    ) -> str | None:
        """The turn that will stand at `index`. Returns the key of its rounds, if they stand."""
        trace, known = request.trace, request.conversation.turns
        key = keys.turn(request.conversation.lineage, turn.key)
        record = replace(request.record, at=at, hidden_rounds=rounds)
        stands: str | None = key
        if request.hidden:
            sample = samples.name(trace, index, turn, known)
            stands = await samples.put(self.store, key, replace(record, sample=sample))
        else:
            self.store.put(key, record)
        if self.across_runs:
            key = lineages.resumption_key(request.caller, trace, turn)
            self.store.put(key, request.conversation.lineage)
        if trace.is_opening and (turn.calls or trace.tools or trace.instructions):
            self.remember_opening(request)
        if any(call.id for call in turn.calls):
            self.anchor(request, turn.key)
        if (session := request.conversation.session) and session.id and not session.is_side:
            self.store.put(
                keys.session(request.caller.scope, session.id),
                SessionRecord(record.run, record.thread),
            )
        return stands

    async def withdraw_hidden_rounds(self, turns: Iterable[str]) -> None:
        for key, record in (await self.store.get(turns, ConversationRecord)).items():
            self.store.put(key, replace(record, hidden_rounds=None))

    def remember_opening(self, request: Request) -> None:
        """For clients that drop the first reply, or change it beyond recognition."""
        key = lineages.opening_key(request.caller, request.trace, request.conversation.lineage)
        self.store.put(key, request.record)

    def anchor(self, request: Request, key: str) -> None:
        self.store.offer(lineages.anchor_key(request.caller, key), request.conversation.lineage)

    async def _find(self, caller: Caller, trace: Trace) -> lineages.Lineage:
        found = await lineages.find(self.store, caller, trace)
        if not self.across_runs:
            return found
        if not found.latest:
            found = await lineages.resumed(self.store, caller, trace) or found
        if found.latest and caller.run:  # its history is the old run's, and its bill this one's
            return found._replace(latest=replace(found.latest, run=caller.run))
        return found

    async def _new(
        self, caller: Caller, trace: Trace, blank: Conversation, now: float
    ) -> Conversation:
        is_new, session = trace.is_opening or not trace.steps, blank.session
        # Two runs of one task open alike, so an opening is never taken for an earlier one.
        thread = os.urandom(6).hex() if is_new else blank.lineage[:12]
        run, parent = await self._of_session(caller.scope, session) if session else ("", "")
        run, took = caller.run or run, tuple[str, ...]()
        if is_new and (
            link := await linking.follow(self.store, caller.scope, run, trace, blank.record, now)
        ):
            run, parent, took = link.run, parent or link.parent, link.took
        run = run or thread
        held_out = int(digest(run)[:8], 16) / 16**8 < self.settings.holdout
        mode = "holdout" if held_out else self._mode(caller)
        record = replace(
            blank.record, run=run, thread=thread, mode=mode, guessed=not is_new, parent=parent
        )
        if session and not caller.agent:
            agent = session.agent(trace, thread, has_parent=bool(parent))
            record = replace(record, agent=agent, client=session.client.name)
        return replace(
            blank, record=record, is_new=is_new, starts_run=is_new and run == thread, took=took
        )

    async def _of_session(self, scope: str, session: Session) -> tuple[str, str]:
        """The run and the parent's thread, as far as the client's ids tell them."""
        ids = [each for each in (session.id, session.parent, session.root) if each]
        found = await self.store.get([keys.session(scope, each) for each in ids], SessionRecord)
        parent = found.get(keys.session(scope, session.parent))
        run = next((record.run for record in found.values()), digest(ids[-1])[:12] if ids else "")
        return run, parent.thread if parent else ""

    def _mode(self, caller: Caller) -> Mode:
        return "shadow" if caller.mode == "shadow" else self.settings.mode
