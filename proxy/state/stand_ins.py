"""Find a turn's hidden rounds when the client sends the turn back in a form with another key.

Some clients rewrite the ids of calls, and some send only references to the items of a reply. What
stays is the turn's place: its number, what it answered, its reasoning's ids and what it called.
"""

from collections.abc import Collection, Sequence

from leadrope.policies.history.messages import Call, digest
from leadrope.policies.history.trace import Trace, Turn

from ..store import keys
from ..store.cached import CachedStore

_ANY = "any"  # Most conversations have no hidden rounds, and one look under this name shows that.


def leave(
    store: CachedStore, conversation: str, trace: Trace, index: int, turn: Turn, key: str
) -> None:
    """Point from the turn's place to `key`. A reference hides a call, so point without them too."""
    store.put(keys.place(conversation, _ANY), key)
    for calls in (turn.calls, ()):
        store.put(_place(conversation, trace, index, turn, calls), key)


async def find(
    store: CachedStore, conversation: str, trace: Trace, known: Collection[str]
) -> dict[str, str]:
    """Where the records of the turns that are not `known` stand, by the turns' keys.

    A turn of other words is left out, since the client may have edited it on purpose.
    """
    unknown = [(index, turn) for index, turn in enumerate(trace.turns) if turn.key not in known]
    if not unknown or await store.one(keys.place(conversation, _ANY), str) is None:
        return {}
    places = {
        turn.key: _place(conversation, trace, index, turn, turn.calls)
        for index, turn in unknown
        if turn.calls or not turn.output
    }
    found = await store.get(places.values(), str)
    return {turn: found[place] for turn, place in places.items() if place in found}


def _place(conversation: str, trace: Trace, index: int, turn: Turn, calls: Sequence[Call]) -> str:
    end = turn.first if index < len(trace.turns) else len(trace.readings)
    asked = trace.readings[trace.turns[index - 1].last + 1 : end] if index else ()
    results = (seen.digest for reading in asked for seen in reading.observations)
    called = (call.signature for call in calls)
    return keys.place(conversation, digest(str(index), *results, turn.reasoning, *called))
