"""Find the records of a conversation, however its client has edited the history.

Records hang from a lineage, which is a hash of the caller and the task. When a client replaces the
task with a summary, the steps that it kept lead back to the old lineage through their anchors.
`run` and `wrap` name a new run each time, so there a resumed conversation is found by its turns.
"""

from __future__ import annotations

from typing import NamedTuple

from msgspec.structs import replace

from leadrope.policies.actions import Decision
from leadrope.policies.history.messages import digest
from leadrope.policies.history.trace import Trace, Turn

from ..store import keys
from ..store.cached import CachedStore
from ..store.records import ConversationRecord
from ..values import Caller
from . import samples


class Lineage(NamedTuple):
    name: str
    turns: dict[str, ConversationRecord]  # by the turns' keys
    latest: ConversationRecord | None  # the record to go on from


async def find(store: CachedStore, caller: Caller, trace: Trace) -> Lineage:
    found = await _find(store, caller, trace)
    if found.latest or not caller.former_scope:
        return found
    former = await _find(store, replace(caller, scope=caller.former_scope), trace)
    return await _carried_over(store, trace, former, found.name)


async def resumed(store: CachedStore, caller: Caller, trace: Trace) -> Lineage | None:
    """Of the lineages that other runs left, the one that knows most of this history."""
    names = await store.get([resumption_key(caller, trace, turn) for turn in trace.turns], str)
    found = [
        _of(name, await samples.find(store, name, trace)) for name in sorted({*names.values()})
    ]
    return max(found, key=lambda lineage: len(lineage.turns), default=None)


def resumption_key(caller: Caller, trace: Trace, turn: Turn) -> str:
    # A call's id is unique, but the same words may answer many tasks.
    task = "" if any(call.id for call in turn.calls) else digest(trace.task)
    return keys.resumption(caller.scope, caller.agent, task, turn.key)


def opening_key(caller: Caller, trace: Trace, lineage: str) -> str:
    return keys.opening(lineage, caller.agent or trace.agent)


def anchor_key(caller: Caller, key: str) -> str:
    return keys.anchor(caller.scope, caller.run, caller.agent, key)


async def _find(store: CachedStore, caller: Caller, trace: Trace) -> Lineage:
    name = keys.lineage(caller.scope, caller.run, caller.agent, digest(trace.task))
    if trace.is_opening:
        return Lineage(name, {}, None)
    turns = await samples.find(store, name, trace)
    # Signed thinking binds the tools, so a guess at which ones it had is not good enough.
    may_guess = not turns and trace.last_signed < 0
    if may_guess and (
        opening := await store.one(opening_key(caller, trace, name), ConversationRecord)
    ):
        return Lineage(name, turns, opening)
    if not turns:
        anchors = [anchor_key(caller, step.key) for step in trace.steps[:20]]
        anchors += [anchor_key(caller, turn.key) for turn in trace.turns[-3:]]
        anchored = await store.get(anchors, str)
        adopted = next((anchored[key] for key in anchors if key in anchored), name)
        if adopted != name:
            name, turns = adopted, await samples.find(store, adopted, trace)
    return _of(name, turns)


def _of(name: str, turns: dict[str, ConversationRecord]) -> Lineage:
    # After an outage, the real record takes over again from the one that stood in for it.
    return Lineage(
        name, turns, min(reversed(turns.values()), key=lambda r: r.guessed, default=None)
    )


async def _carried_over(store: CachedStore, trace: Trace, former: Lineage, name: str) -> Lineage:
    """Copy what the first release stored, before a gateway's key told callers apart.

    What has been stored under the former scope since then is another caller's.
    """
    turns = {key: record for key, record in former.turns.items() if not record.persona}
    latest = next(reversed(turns.values()), former.latest)
    if not latest or latest.persona:
        return Lineage(name, {}, None)
    for key, record in turns.items():
        store.offer(keys.turn(name, key), record)
    answered = max(
        (i for i, t in enumerate(trace.turns) if t.key in turns), default=len(trace.turns)
    )
    old = [keys.step(former.name, s.key, active=True) for s in trace.steps if s.turn <= answered]
    old += [keys.of_thread(key, latest.thread) for key in old]
    old += [keys.standing_alone(key) for key in old]
    for key, decision in (await store.get(old, Decision)).items():
        store.offer(key.replace(former.name, name, 1), decision)
    return Lineage(name, turns, latest)
