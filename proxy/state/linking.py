"""Tie a new conversation to the run whose latest reply it quotes. When unsure, tie nothing."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from leadrope.policies.handoff import outputs
from leadrope.policies.handoff.outputs import Output
from leadrope.policies.history.messages import digest
from leadrope.policies.history.trace import Trace, Turn

from ..store import keys
from ..store.cached import CachedStore
from ..store.records import ConversationRecord, RunHint
from ..support.errors import StoreError
from ..values import Reply

_RECENT = 200  # replies of one caller
_FRESH = 3_600  # seconds
_SEARCHED = 100_000  # characters of a prompt
_QUOTED = 1_000  # characters of an output; enough to tell apart those made from one template
_MOST_OPENINGS = 64  # of one reply
_SENTENCE = 40  # characters


class Link(NamedTuple):
    run: str
    parent: str
    took: tuple[str, ...]


class _Match(NamedTuple):
    hint: RunHint
    quoted: str  # the longest of its openings in the prompt; empty where only the task is shared
    name: str  # under which the hint would be taken


def leave_hint(store: CachedStore, reply: Reply, turn: Turn) -> None:
    request, answer = reply.plan.request, reply.answer
    conversation, record = request.conversation, request.record
    # A history that is folded into one message still names its calls.
    ids = [] if answer else [call.id for call in turn.calls if len(call.id) >= 8]
    said = [answer] if answer else reply.delegations
    found = _openings(said, request.trace, delegating=not answer)
    openings = tuple(dict.fromkeys([*islice(found, _MOST_OPENINGS), *ids[:1]]))
    if openings or conversation.took or not conversation.is_new:
        speaker = record.run, record.thread, record.agent, record.task
        hint = RunHint(*speaker, reply.ended, not answer, openings, conversation.took)
        store.append(keys.run_hints(request.caller.scope), hint)


async def follow(
    store: CachedStore, scope: str, run: str, trace: Trace, record: ConversationRecord, now: float
) -> Link | None:
    """If the `run` is known already, only its own hints count."""
    try:
        recent: list[RunHint] = await store.recent(keys.run_hints(scope), _RECENT, RunHint)
    except StoreError:
        return None
    matches = list(_matches(recent, run, trace, record, now))
    if not matches:
        return None
    best = _strongest(matches)
    if len({match.hint.run for match in best}) != 1:
        return None
    hint, quoted, _ = max(best, key=lambda match: match.hint.at)
    took = tuple(match.name for match in matches if match.hint.run == hint.run)
    return Link(hint.run, hint.thread if hint.delegating and quoted else "", took)


def _openings(said: Sequence[Output], trace: Trace, *, delegating: bool) -> Iterator[str]:
    """What a receiver's prompt would hold, and the next prompt of the same kind would not."""
    if not said:
        return
    task, instructions = _flat(trace.task, _SEARCHED), _flat(trace.instructions, _SEARCHED)
    for output in said:
        whole = _flat(output.text, _QUOTED)
        handed_on = delegating and len(whole) >= min(_SENTENCE, len(task) / 2)
        for opening in (whole, *sorted(outputs.leads(output))):
            is_news = opening not in task or (handed_on and opening == whole)
            if len(opening) >= outputs.SHORTEST and is_news and opening not in instructions:
                yield opening


def _matches(
    recent: list[RunHint], run: str, trace: Trace, record: ConversationRecord, now: float
) -> Iterator[_Match]:
    """The open hints that the prompt quotes, or whose task it shares as a peer."""
    team_task = digest(trace.team_task) if trace.team_task else None
    if not any(hint.openings or hint.task == team_task for hint in recent):
        return
    latest_first = (reading.words[:_SEARCHED] for reading in reversed(trace.readings[:20]))
    prompt = _flat(" ".join(latest_first), 2 * _SEARCHED)
    taken = {name for hint in recent for name in hint.took}
    for hint in {hint.thread: hint for hint in recent}.values():
        rerun = (hint.agent, hint.task) == (record.agent, record.task)
        if rerun or now - hint.at > _FRESH or run not in ("", hint.run):
            continue
        quoted = max((each for each in hint.openings if each in prompt), key=len, default="")
        # A peer whose turn ended in a call has said nothing that could be quoted.
        if quoted or (hint.delegating and hint.task == team_task):
            # One reply can delegate several tasks, but an agent takes an answer only once.
            what = record.task if hint.delegating else ""
            if (name := digest(hint.thread, str(hint.at), record.agent, what)) not in taken:
                yield _Match(hint, quoted, name)


def _strongest(matches: list[_Match]) -> list[_Match]:
    """A delegation outranks an answer, and a quotation outranks its own beginning."""
    rivals = [match for match in matches if match.hint.delegating and match.quoted] or matches
    quotations = {match.quoted for match in rivals}
    fullest = {q for q in quotations if not any(other.startswith(q) for other in quotations - {q})}
    return [match for match in rivals if match.quoted in fullest]


def _flat(text: str, limit: int) -> str:
    return " ".join(text[:limit].split())
