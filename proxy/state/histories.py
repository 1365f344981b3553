"""Histories that the upstream keeps. Only new items arrive, so the originals are stored here.

Each reply's record lists what it added and points to the history before it, so a step costs the
store only what is new. Pictures and files are left out, since nothing here needs them.
"""

from collections.abc import Sequence

from msgspec import Raw
from msgspec.structs import replace

from ..dialects.prompt import Prompt
from ..store import keys
from ..store.cached import CachedStore
from ..store.records import StoredHistory
from ..values import Caller, Reply, Request, Round
from . import origins


async def load(
    store: CachedStore, caller: Caller, stored_id: str
) -> tuple[StoredHistory | None, list[Raw]]:
    """With as many of its items as can be had."""
    parts = []
    # A conversation keeps its id as it grows, so another replica may have a newer version.
    name = keys.stored_history(caller.scope, stored_id)
    history = part = await store.one(name, StoredHistory, fresh=True)
    while part:
        parts.append(part.items)
        part = await store.one(part.earlier, StoredHistory) if part.earlier else None
    names = [name for items in reversed(parts) for name in items]
    found = await store.get(names, Raw)
    return history, [found[name] for name in names if name in found]


def save(store: CachedStore, reply: Reply, seen: Sequence[Raw]) -> None:
    """Store the history under every id that the client may have seen, if it can be continued."""
    request = reply.plan.request
    prompt, scope, earlier = request.prompt, request.caller.scope, request.stored
    rounds = (*reply.abandoned, *reply.rounds)
    ids = [prompt.dialect.stored_as(prompt.fields, each.reply) for each in rounds]
    if not ids[-1]:
        return
    names = []
    for item in map(prompt.dialect.without_media, (*prompt.as_sent.history, *seen)):
        names.append(keys.item(scope, item))
        store.offer(names[-1], item.copy(), request.run)  # or it would keep the whole body alive
    link = ""
    if earlier:  # under a name of its own, since a conversation's id now gets the new history
        link = keys.earlier_history(scope, " ".join((earlier.earlier, *earlier.items)))
        store.offer(link, replace(earlier, fields={}, answers=()), request.run)
    fields = (earlier.fields if earlier else {}) | prompt.fields
    kept = {name: fields[name].copy() for name in prompt.dialect.inherited if name in fields}
    history = StoredHistory(ids[-1], tuple(names), kept, rounds[-1].answers, link)
    for stored_id in set(ids):
        _put(store, request, stored_id, history)


def keep_answers(store: CachedStore, reply: Reply) -> None:
    """Keep the latest answers for the client's retry, in case the next round fails.

    A conversation has taken in the hidden calls by now, and refuses all else until it has them.
    """
    request, round_ = reply.plan.request, reply.rounds[-1]
    if has_grown(request.prompt, round_):
        stored_id = request.prompt.dialect.continues(request.prompt.fields)
        history = request.stored or StoredHistory(stored_id, (), {}, ())
        _put(store, request, stored_id, replace(history, answers=round_.answers))
    else:  # A stream has shown this round's id, and the client may stop it and go on from there.
        save(store, reply, ())


def has_grown(prompt: Prompt, round_: Round) -> bool:
    """Whether the upstream has added a round to the very history that the client names."""
    stored_id = prompt.dialect.continues(prompt.fields)
    return bool(stored_id) and stored_id == prompt.dialect.stored_as(prompt.fields, round_.reply)


def _put(store: CachedStore, request: Request, stored_id: str, history: StoredHistory) -> None:
    store.put(keys.stored_history(request.caller.scope, stored_id), history, request.run)
    origins.leave_for_stored_history(store, request, stored_id)
