"""Recognise a conversation from one request to the next, and fix its run, mode and tools."""

import os
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from leadrope.policies.history.clients import Session, session_of
from leadrope.policies.history.messages import Tool, digest
from leadrope.policies.history.trace import Trace, Turn

from ..store import keys
from ..store.cached import CachedStore
from ..store.records import RULES_VERSION, ConversationRecord, HiddenRounds, Mode, SessionRecord
from ..values import Caller, Conversation, Request
from . import lookup, stand_ins, turns
from .linking import Hints

_RETRIED_WITHIN = 300  # seconds
_MOST_RETRIES = 100  # of one opening, that are expected at one time
_LONGEST_NAME = 3  # words
_Failed = tuple[ConversationRecord, ...]


class Conversations:
    def __init__(self, store: CachedStore, across_runs: bool = False) -> None:
        """`across_runs` lets a conversation go on under another run's id."""
        self._store = store
        self._across_runs = across_runs
        self._latest_failure = 0.0
        self.hints = Hints(store)

    async def recognise(
        self, caller: Caller, trace: Trace, tools: Sequence[Tool], now: float
    ) -> Conversation:
        """`tools` are added, now and in every later request, unless that was settled before."""
        key, known, latest = await self._find(caller, trace)
        task, session = trace.task_digest, session_of(caller.headers, trace)
        offer = tuple(tools) if trace.last_signed < 0 else ()  # they would void the thinking
        agent = caller.agent or _unnamed(caller, trace)
        if latest is None:
            blank = ConversationRecord("", "", agent, task, tools=offer, persona=trace.agent)
            return await self._new(caller, trace, Conversation(key, blank, session=session), now)
        if latest.client and session and not caller.agent:
            # With no id to go by, other instructions on the same history make a side request.
            is_side = session.is_side or not (session.id or latest.persona == trace.agent)
            agent = session.side_agent(trace) if is_side else latest.agent
        was_active = latest.mode == "active"
        record = replace(
            latest,
            agent=agent,
            persona=trace.agent,
            task=task,
            mode="holdout" if latest.mode == "holdout" else _mode(caller),
            tools=latest.tools if was_active else offer,
            task_notes=latest.task_notes if was_active and latest.task == task else (),
            form=latest.form if latest.next_form is None else latest.next_form,
            # These were about that record's own turn.
            hidden_rounds=None,
            variant="",
            has_variants=False,
            drops_thinking=False,
            next_form=None,
        )
        previous = known.get(trace.turns[-1].key) if trace.turns else None
        return Conversation(key, record, known, previous, session)

    async def remember(
        self, request: Request, index: int, turn: Turn, rounds: HiddenRounds | None, at: float
    ) -> str | None:
        """The turn that will stand at `index`. Returns the key of its rounds, if they stand."""
        store, trace, conversation = self._store, request.trace, request.conversation
        key = keys.turn(conversation.key, turn.key)
        record = replace(request.record, at=at, hidden_rounds=rounds, rules=RULES_VERSION)
        stands: str | None = key
        if request.hidden:
            variant = turns.variant_of(trace, index, turn, conversation.turns)
            stands = await turns.put(store, key, replace(record, variant=variant), request.run)
        else:
            store.put(key, record, request.run)
        if rounds and stands:
            stand_ins.leave(store, conversation.key, trace, index, turn, stands)
        if self._across_runs:
            store.put(lookup.resumption_key(request.caller, trace, turn), conversation.key)
        if trace.is_opening and (turn.calls or trace.tools or trace.instructions):
            self.remember_opening(request)
        if any(call.id for call in turn.calls):
            self.anchor(request, turn.key)
        if (session := conversation.session) and session.id and not session.is_side:
            name = keys.session(request.caller.scope, session.id)
            store.put(name, SessionRecord(record.run, record.thread))
        return stands

    async def withdraw_hidden_rounds(self, request: Request, names: Iterable[str]) -> None:
        for name, record in (await self._store.get(names, ConversationRecord)).items():
            self._store.put(name, replace(record, hidden_rounds=None), request.run)

    def remember_opening(self, request: Request) -> None:
        """For clients that drop the first reply, or change it beyond recognition."""
        name = lookup.opening_key(request.caller, request.trace, request.conversation.key)
        self._store.put(name, request.record, request.run)

    def anchor(self, request: Request, key: str) -> None:
        self._store.offer(lookup.anchor_key(request.caller, key), request.conversation.key)

    async def expect_retry(self, request: Request) -> None:
        """An opening has failed. An SDK will send it again, and that is no new conversation."""
        if request.conversation.is_new:
            name = _failed_openings(request.caller, request.trace, request.conversation)
            others = await self._store.one(name, _Failed, fresh=True) or ()
            self._latest_failure = max(self._latest_failure, request.started)
            own = replace(request.record, at=request.started, task_notes=())
            self._store.put(name, (*others, own)[-_MOST_RETRIES:])

    async def _find(self, caller: Caller, trace: Trace) -> lookup.Found:
        found = await lookup.find(self._store, caller, trace)
        if not self._across_runs:
            return found
        if not found.latest:
            found = await lookup.resumed(self._store, caller, trace) or found
        if found.latest and caller.run:  # its history is the old run's, and its bill this one's
            return found._replace(latest=replace(found.latest, run=caller.run))
        return found

    async def _new(
        self, caller: Caller, trace: Trace, blank: Conversation, now: float
    ) -> Conversation:
        is_new, session = trace.is_opening or not trace.steps, blank.session
        failed = await self._take_failed(caller, trace, blank, now) if is_new else None
        # Two runs of one task open alike, so an opening is never taken for an earlier one.
        thread = failed.thread if failed else os.urandom(6).hex() if is_new else blank.key[:12]
        run, parent = await self._of_session(caller.scope, session) if session else ("", "")
        run, took = caller.run or run, tuple[str, ...]()
        if is_new and (link := await self.hints.follow(caller, run, trace, blank.record, now)):
            run, parent, took = link.run, parent or link.parent, link.took
        run = run or thread
        holdout = caller.settings.holdout
        held_out = holdout and int(digest(run)[:8], 16) / 16**8 < holdout
        mode = "holdout" if held_out else _mode(caller)
        record = replace(
            blank.record, run=run, thread=thread, mode=mode, guessed=not is_new, parent=parent
        )
        if session and not caller.agent:
            agent = session.agent(trace, thread, has_parent=bool(parent))
            record = replace(record, agent=agent, client=session.client.name)
        return replace(
            blank,
            record=record,
            is_new=is_new,
            is_retry=failed is not None,
            starts_run=is_new and run == thread,
            took=took,
        )

    async def _take_failed(
        self, caller: Caller, trace: Trace, blank: Conversation, now: float
    ) -> ConversationRecord | None:
        """The oldest attempt at this opening that has lately failed, and is not yet retried."""
        if now - self._latest_failure >= _RETRIED_WITHIN and not self._store.backend.shared:
            return None
        name = _failed_openings(caller, trace, blank)
        failed = await self._store.one(name, _Failed, fresh=True) or ()
        if not (recent := [each for each in failed if now - each.at < _RETRIED_WITHIN]):
            return None
        self._store.put(name, tuple(recent[1:]))
        return recent[0]

    async def _of_session(self, scope: str, session: Session) -> tuple[str, str]:
        """The run and the parent's thread, as far as the client's ids tell them."""
        ids = [each for each in (session.id, session.parent, session.root) if each]
        found = await self._store.get([keys.session(scope, each) for each in ids], SessionRecord)
        parent = found.get(keys.session(scope, session.parent))
        run = next((record.run for record in found.values()), digest(ids[-1])[:12] if ids else "")
        return run, parent.thread if parent else ""


def _unnamed(caller: Caller, trace: Trace) -> str:
    """An agent's name stays in the sums, so it quotes the prompt only briefly, if at all."""
    may_stay = caller.settings.keep_text and trace.agent.count(" ") < _LONGEST_NAME
    return trace.agent if may_stay else f"agent-{digest(trace.agent)[:4]}"


def _mode(caller: Caller) -> Mode:
    return "shadow" if caller.mode == "shadow" else caller.settings.mode


def _failed_openings(caller: Caller, trace: Trace, conversation: Conversation) -> str:
    session = conversation.session.id if conversation.session else ""
    opening = lookup.opening_key(caller, trace, conversation.key)
    return keys.failed_openings(f"{opening}:{caller.team}:{session}")
