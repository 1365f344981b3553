"""Histories that the upstream keeps. Only new items arrive, so the originals are stored here."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec import Raw
from msgspec.structs import replace
from xxhash import xxh3_128_hexdigest

from ..dialects import Answer
from ..job import Job
from ..store.cached import Journal
from ..store.records import Chain


async def load(journal: Journal, scope: str, stored_id: str) -> tuple[Chain | None, list[Raw]]:
    # A conversation keeps its id as it grows, so another replica may have a newer version.
    chain = await journal.one(f"chain:{scope}:{stored_id}", Chain, fresh=True)
    if chain is None:
        return None, []
    items = await journal.get(chain.items, Raw)
    return chain, [items[key] for key in chain.items if key in items]


def save(journal: Journal, job: Job, reply: Sequence[Raw], answers: Sequence[Answer]) -> bool:
    """Store the history under every id that the client may have seen, if it can be continued."""
    prompt, scope = job.prompt, job.caller.scope
    dialect = prompt.dialect
    ids = [dialect.stored_as(prompt.fields, each.reply) for each in job.rounds]
    if not ids[-1]:
        return False
    keys = list(job.chain.items if job.chain else ())
    for item in (*prompt.data[prompt.sent_from :], *reply):
        keys.append(f"item:{scope}:{xxh3_128_hexdigest(item)}")
        journal.offer(keys[-1], item.copy())  # a copy, so as not to keep the whole body alive
    fields = (job.chain.fields if job.chain else {}) | prompt.fields
    kept = {name: fields[name].copy() for name in dialect.inherited if name in fields}
    for stored_id in set(ids):
        journal.put(f"chain:{scope}:{stored_id}", Chain(ids[-1], tuple(keys), kept, tuple(answers)))
    return True


def owe(journal: Journal, job: Job) -> None:
    """Keep the latest answers for the client's retry, in case the next round fails.

    A conversation has taken in the hidden calls by now, and refuses all else until it has them.
    """
    dialect, fields, latest = job.prompt.dialect, job.prompt.fields, job.rounds[-1]
    stored_id = dialect.continues(fields)
    if stored_id and stored_id == dialect.stored_as(fields, latest.reply):
        chain = replace(job.chain or Chain(stored_id, (), {}, ()), answers=tuple(latest.answers))
        journal.put(f"chain:{job.caller.scope}:{stored_id}", chain)
