"""Keep signed thinking valid when a conversation goes on under a renewed credential.

The new credential has none of the old one's records. A seal tells it only which tools to add, and
whether what the rules make again is the prefix that the thinking is bound to. Reasoning that led
to a hidden call is refused without that call, so it gets a seal too.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Mapping

from xxhash import xxh3_64

from leadrope.policies.history.trace import Trace, Turn

from ..store import keys
from ..store.cached import CachedStore
from ..store.records import ConversationRecord, Seal
from ..values import SHARED_SCOPE, Decisions, Reply, Request


def leave(store: CachedStore, reply: Reply, turn: Turn, *, has_rounds: bool) -> None:
    request = reply.plan.request
    is_bound = turn.signature or (turn.reasoning and has_rounds)
    if is_bound and request.active and request.caller.scope != SHARED_SCOPE:
        *_, changes = _changes(request, reply.plan.decisions)
        # Only the credential that they were made under has the hidden rounds.
        seal = Seal(request.record.tools, "" if has_rounds else changes)
        store.put(_key(request.record.task, turn), seal)


async def find(
    store: CachedStore, trace: Trace, task: str, known: Mapping[str, ConversationRecord]
) -> dict[str, Seal]:
    """The seals of the signed turns that the caller has no record of, by the turns' keys."""
    unknown = [t for t in trace.turns if (t.signature or t.reasoning) and t.key not in known]
    wanted = {_key(task, turn): turn.key for turn in unknown}
    found = await store.get(wanted, Seal)
    return {turn: found[key] for key, turn in wanted.items() if key in found}


def broken(request: Request, decisions: Decisions) -> set[str]:
    """The turns whose prefix cannot be made again, so that their thinking would be refused."""
    seals = request.conversation.seals
    turns = zip(request.trace.turns if seals else (), _changes(request, decisions), strict=False)
    return {t.key for t, changes in turns if t.key in seals and seals[t.key].changes != changes}


def _key(task: str, turn: Turn) -> str:
    return keys.seal(task, turn.key, turn.signature or turn.reasoning)


def _changes(request: Request, decisions: Decisions) -> Iterator[str]:
    """A hash of what Leadrope changes up to each turn, and then up to the reply to come."""
    trace, known = request.trace, request.conversation.turns
    changes = xxh3_64(repr((sorted(request.hidden), request.record.task_notes)).encode())
    steps = deque(trace.steps)
    for index, key in enumerate([*(turn.key for turn in trace.turns), ""]):
        while steps and steps[0].turn < index:
            decision = decisions.by_step[steps.popleft().key]
            for text in (decision.text or "", *decision.notes):
                changes.update(text.encode())
        if key in known and known[key].hidden_rounds:
            changes.update(key.encode())
        yield changes.hexdigest()
