"""Histories that the upstream keeps. Only new items arrive, so the originals are stored here."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec import Raw
from msgspec.structs import replace

from leadrope.policies.history.messages import Call

from ..dialects import Answer
from ..store import keys
from ..store.cached import CachedStore
from ..store.records import StoredHistory
from ..values import SHARED_SCOPE, Caller, Reply, Request

_LOST = "[leadrope] The result of this call is not available under the current credential."


async def load(
    store: CachedStore, caller: Caller, stored_id: str
) -> tuple[StoredHistory | None, list[Raw]]:
    if not stored_id:
        return None, []
    # A conversation keeps its id as it grows, so another replica may have a newer version.
    names = [keys.stored_history(s, stored_id) for s in (caller.scope, caller.former_scope) if s]
    names.append(keys.debt(caller.upstream or "", stored_id))
    found = await store.get(names, StoredHistory, fresh=True)
    history = next((found[name] for name in names if name in found), None)
    if history is None:
        return None, []
    items = await store.get(history.items, Raw)
    return history, [items[key] for key in history.items if key in items]


def save(store: CachedStore, reply: Reply, seen: Sequence[Raw]) -> bool:
    """Store the history under every id that the client may have seen, if it can be continued."""
    request = reply.plan.request
    prompt, scope, earlier = request.prompt, request.caller.scope, request.stored
    ids = [prompt.dialect.stored_as(prompt.fields, each.reply) for each in reply.rounds]
    if not ids[-1]:
        return False
    items = list(earlier.items if earlier else ())
    for item in (*prompt.as_sent.history, *seen):
        items.append(keys.item(scope, item))
        store.offer(items[-1], item.copy())  # a copy, so as not to keep the whole body alive
    fields = (earlier.fields if earlier else {}) | prompt.fields
    kept = {name: fields[name].copy() for name in prompt.dialect.inherited if name in fields}
    history = StoredHistory(ids[-1], tuple(items), kept, reply.rounds[-1].answers)
    for stored_id in set(ids):
        _put(store, request, stored_id, history)
    return True


def owe(store: CachedStore, reply: Reply) -> None:
    """Keep the latest answers for the client's retry, in case the next round fails.

    A conversation has taken in the hidden calls by now, and refuses all else until it has them.
    """
    request, latest = reply.plan.request, reply.rounds[-1]
    dialect, fields = request.prompt.dialect, request.prompt.fields
    stored_id = dialect.continues(fields)
    if stored_id and stored_id == dialect.stored_as(fields, latest.reply):
        history = request.stored or StoredHistory(stored_id, (), {}, ())
        _put(store, request, stored_id, replace(history, answers=latest.answers))


def _put(store: CachedStore, request: Request, stored_id: str, history: StoredHistory) -> None:
    """A renewed credential learns only which id to go on from, and which calls are still open.

    Both go to the upstream, which decides whether that credential may use the history.
    """
    caller, earlier = request.caller, request.stored
    store.put(keys.stored_history(caller.scope, stored_id), history)
    settles = earlier and earlier.answers and earlier.upstream_id == stored_id
    owes = history.answers or history.upstream_id != stored_id
    if (owes or settles) and caller.scope != SHARED_SCOPE:
        blank = (Answer(a.position, Call("", "", a.call.id), _LOST) for a in history.answers)
        debt = StoredHistory(history.upstream_id, (), {}, tuple(blank))
        store.put(keys.debt(caller.upstream or "", stored_id), debt)
