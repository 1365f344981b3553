"""Histories that the upstream keeps. Only new items arrive, so the originals are stored here."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence

from msgspec import Raw

from .dialects import Answer
from .job import Job
from .journal import Journal
from .records import Chain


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
        keys.append(f"item:{scope}:{hashlib.sha256(item).hexdigest()[:24]}")
        journal.offer(keys[-1], item.copy())  # a copy, so as not to keep the whole body alive
    fields = (job.chain.fields if job.chain else {}) | prompt.fields
    kept = {name: fields[name].copy() for name in dialect.inherited if name in fields}
    for stored_id in set(ids):
        journal.put(f"chain:{scope}:{stored_id}", Chain(ids[-1], tuple(keys), kept, tuple(answers)))
    return True
