"""Let a conversation go on under a renewed token.

State is kept apart by credential, so a new token would find none. But a request that returns an
unguessable part of a reply, which this module calls a receipt, shows whose conversation it is. It
is then served in that caller's scope. A gateway's key is never renewed, and must be the same.
"""

import re
from collections.abc import Sequence
from itertools import islice

from msgspec import Raw
from msgspec.structs import replace

from leadrope.policies.history.trace import Trace, Turn

from ..store import keys
from ..store.cached import CachedStore
from ..store.records import ConversationRecord, Origin
from ..values import SHARED_SCOPE, Caller, Request

_LATEST_TURNS = 3
_WORD = re.compile(r"[A-Za-z0-9]{8,}")
# Gemini's calls have no id, but the first of each turn is signed.
_THOUGHT_SIGNATURE = re.compile(rb'"thought_?[sS]ignature": ?"([^"]{32,})"')


async def of_history(
    store: CachedStore, caller: Caller, trace: Trace, items: Sequence[Raw]
) -> Caller:
    """The caller, in the scope that the history's replies were relayed to."""
    if caller.scope == SHARED_SCOPE:
        return caller
    if not trace.turns:  # a new conversation of a run that has been renewed stays in that run
        renewed = caller.run and await store.one(keys.renewal(caller.scope, caller.run), str)
        return replace(caller, scope=renewed) if renewed else caller
    task = trace.task_digest
    telling = (t for t in reversed(trace.turns) if t.calls or t.signature or t.reasoning)
    receipts = (_receipt(t, items[t.first : t.last + 1]) for t in islice(telling, _LATEST_TURNS))
    names = [keys.origin(caller.run, caller.agent, task, each) for each in receipts if each]
    adopted = await _adopted(store, caller, names)
    if adopted is caller:
        return caller
    # A replay or a gateway's cache can give two callers the same reply. Each keeps its own history.
    own = keys.conversation(caller.scope, caller.run, caller.agent, task)
    turns = [keys.turn(own, turn.key) for turn in trace.turns[-_LATEST_TURNS:]]
    return caller if await store.get(turns, ConversationRecord) else adopted


async def of_stored_history(store: CachedStore, caller: Caller, stored_id: str) -> Caller:
    if caller.scope == SHARED_SCOPE or not is_unguessable(stored_id):
        return caller
    return await _adopted(store, caller, [keys.origin("", "", "", stored_id)])


def leave(store: CachedStore, request: Request, turn: Turn, items: Sequence[Raw]) -> None:
    caller = request.caller
    if receipt := _receipt(turn, items):
        _put(store, request, keys.origin(caller.run, caller.agent, request.record.task, receipt))
    if caller.renewed_as:
        store.offer(keys.renewal(caller.renewed_as, request.record.run), caller.scope)


def leave_for_stored_history(store: CachedStore, request: Request, stored_id: str) -> None:
    if is_unguessable(stored_id):
        _put(store, request, keys.origin("", "", "", stored_id))


def is_unguessable(name: str) -> bool:
    """Whether an id has a random part. A counter, a time and a word have none."""
    return any(
        len(set(word)) >= 6 and not (word.isdigit() or (word.isalpha() and word.islower()))
        for word in _WORD.findall(name)
    )


def _receipt(turn: Turn, items: Sequence[Raw]) -> str:
    # Some servers make a call's id from the tool's name and a counter.
    if any(is_unguessable(call.id.replace(call.name, "")) for call in turn.calls):
        return turn.key
    if signature := turn.signature or turn.reasoning:
        return turn.key + signature
    signed = next(filter(None, map(_THOUGHT_SIGNATURE.search, map(bytes, items))), None)
    return turn.key + signed[1].decode(errors="replace") if signed else ""


def _put(store: CachedStore, request: Request, name: str) -> None:
    if (caller := request.caller).scope != SHARED_SCOPE:
        store.offer(name, Origin(caller.scope, caller.gateway), request.run)


async def _adopted(store: CachedStore, caller: Caller, names: Sequence[str]) -> Caller:
    found = await store.get(names, Origin)
    for origin in (found[name] for name in names if name in found):
        if origin.scope == caller.scope:
            break
        if origin.gateway in (None, caller.gateway):
            return replace(caller, scope=origin.scope, renewed_as=caller.scope)
    return caller
