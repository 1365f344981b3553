"""Store each turn's record, and tell apart replies that share a turn's key.

A retry, or another branch of a conversation, can get the same calls or the same words again, but
after other hidden rounds. One of these variants stays under the turn's key, for clients that change
a reply beyond recognition. The others are stored under their own names.
"""

from collections.abc import Mapping

from msgspec.structs import replace

from leadrope.policies.history.messages import digest
from leadrope.policies.history.trace import Trace, Turn

from ..store import keys
from ..store.cached import CachedStore
from ..store.records import ConversationRecord
from . import stand_ins


def variant_of(
    trace: Trace, index: int, turn: Turn, known: Mapping[str, ConversationRecord]
) -> str:
    """Of the turn at that index: its signature, or else all that it said and that led to it."""
    if turn.signature:
        return turn.signature
    before = trace.turns[index - 1] if index else None
    end = turn.first if index < len(trace.turns) else len(trace.readings)
    asked = trace.readings[before.last + 1 : end] if before else ()
    return digest(
        known[before.key].variant if before and before.key in known else "",
        *(reading.digest for reading in asked if reading.message.role == "user"),
        *(observation.digest for reading in asked for observation in reading.observations),
        turn.reasoning,
        "".join(turn.output.split()),
    )


async def find(
    store: CachedStore, conversation: str, trace: Trace
) -> dict[str, ConversationRecord]:
    """The records of a history's turns, by the turns' keys."""
    wanted = [keys.turn(conversation, turn.key) for turn in trace.turns]
    found = await store.get(wanted, ConversationRecord)
    recorded = {turn.key for turn, key in zip(trace.turns, wanted, strict=True) if key in found}
    if moved := await stand_ins.find(store, conversation, trace, recorded):
        wanted = [moved.get(turn.key, key) for turn, key in zip(trace.turns, wanted, strict=True)]
        found |= await store.get(moved.values(), ConversationRecord)
    known: dict[str, ConversationRecord] = {}
    for index, (key, turn) in enumerate(zip(wanted, trace.turns, strict=True)):
        if not (record := found.get(key)):
            continue
        # A signature needs no flag, which another replica's cache may lack.
        if (record.has_variants or turn.signature) and record.variant:
            own = variant_of(trace, index, turn, known)
            if own != record.variant:
                record = await store.one(keys.variant(key, own), ConversationRecord) or record
        known[turn.key] = record
    return known


async def put(store: CachedStore, key: str, record: ConversationRecord, run: str) -> str | None:
    """Returns the key under which the record's own hidden rounds stand, if they do."""
    other = await store.one(key, ConversationRecord)
    if other and other.variant not in ("", record.variant):
        if other.thread == record.thread:
            store.put(key, replace(other, has_variants=True), run)
            key = keys.variant(key, record.variant)
            other = await store.one(key, ConversationRecord)
        else:  # the newest run of a task is the likeliest to go on
            store.put(keys.variant(key, other.variant), other, run)
            record = replace(record, has_variants=True)
    if other and other.has_variants:
        record = replace(record, has_variants=True)
    if other and other.thread == record.thread:  # the earlier one may have been continued
        store.put(key, replace(record, hidden_rounds=other.hidden_rounds), run)
        return None
    store.put(key, record, run)
    return key
