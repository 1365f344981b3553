"""Find the records of a conversation, however its client has edited the history.

The names of a conversation's records share its key, which is a hash of the caller and the task.
When a client replaces the task with a summary, the steps that it kept lead back to the old key
through records called anchors. `run` and `wrap` name a new run each time, so there a resumed
conversation is found by its turns.
"""

from typing import NamedTuple

from leadrope.policies.history.trace import Trace, Turn

from ..store import keys
from ..store.cached import CachedStore
from ..store.records import ConversationRecord
from ..values import Caller
from . import turns


class Found(NamedTuple):
    key: str  # of the conversation
    turns: dict[str, ConversationRecord]  # by the turns' keys
    latest: ConversationRecord | None  # the record to go on from


async def find(store: CachedStore, caller: Caller, trace: Trace) -> Found:
    key = keys.conversation(caller.scope, caller.run, caller.agent, trace.task_digest)
    if trace.is_opening:
        return Found(key, {}, None)
    known = await turns.find(store, key, trace)
    # Signed thinking binds the tools, so a guess at which ones it had is not good enough.
    may_guess = not known and trace.last_signed < 0
    if may_guess and (
        opening := await store.one(opening_key(caller, trace, key), ConversationRecord)
    ):
        return Found(key, known, opening)
    if not known:
        anchors = [anchor_key(caller, step.key) for step in trace.steps[:20]]
        anchors += [anchor_key(caller, turn.key) for turn in trace.turns[-3:]]
        anchored = await store.get(anchors, str)
        adopted = next((anchored[name] for name in anchors if name in anchored), key)
        if adopted != key:
            key, known = adopted, await turns.find(store, adopted, trace)
    return _of(key, known)


async def resumed(store: CachedStore, caller: Caller, trace: Trace) -> Found | None:
    """Of the conversations that other runs left, the one that knows most of this history."""
    left = await store.get([resumption_key(caller, trace, turn) for turn in trace.turns], str)
    found = [_of(key, await turns.find(store, key, trace)) for key in sorted({*left.values()})]
    return max(found, key=lambda each: len(each.turns), default=None)


def resumption_key(caller: Caller, trace: Trace, turn: Turn) -> str:
    # A call's id is unique, but the same words may answer many tasks.
    task = "" if any(call.id for call in turn.calls) else trace.task_digest
    return keys.resumption(caller.scope, caller.agent, task, turn.key)


def opening_key(caller: Caller, trace: Trace, conversation: str) -> str:
    return keys.opening(conversation, caller.agent or trace.agent)


def anchor_key(caller: Caller, key: str) -> str:
    return keys.anchor(caller.scope, caller.run, caller.agent, key)


def _of(key: str, known: dict[str, ConversationRecord]) -> Found:
    # After an outage, the real record takes over again from the one that stood in for it.
    return Found(key, known, min(reversed(known.values()), key=lambda r: r.guessed, default=None))
