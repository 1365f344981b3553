"""Tie a new conversation to the run whose latest reply it quotes. When unsure, tie nothing."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from leadrope.policies.handoff import outputs
from leadrope.policies.handoff.outputs import Output
from leadrope.policies.history.messages import digest
from leadrope.policies.history.trace import Trace, Turn
from leadrope.policies.secrets import MASK

from ..store import keys
from ..store.cached import CachedStore
from ..store.records import ConversationRecord, RunHint
from ..support.errors import StoreError
from ..values import Caller, Reply, Request
from .origins import is_unguessable

_RECENT = 1_000  # conversations of one caller
_READINGS = 4, 64, _RECENT  # hints that are read from the store, until a known one is among them
_CAPACITY = 24 << 20  # bytes of all callers' hints
_ENTRY = 600  # bytes that the objects of one hint, or of an empty index, take
_FRESH = 3_600  # seconds
_SEARCHED = 100_000  # characters of a prompt
_QUOTED = 1_000  # characters of an output; enough to tell apart those made from one template
_MOST_OPENINGS = 2_000  # of one reply, which may start hundreds of sub-agents
_SENTENCE = 40  # characters


class Link(NamedTuple):
    run: str
    parent: str
    took: tuple[str, ...]


class _Match(NamedTuple):
    hint: RunHint
    quoted: str  # the longest of its openings in the prompt; empty where only the task is shared
    name: str  # under which the hint would be taken


@dataclass
class _Index:
    """One caller's latest hint of each conversation, by a word that a quotation must hold."""

    latest: dict[str, RunHint] = field(default_factory=dict)  # by thread, the oldest first
    by_word: dict[str, set[str]] = field(default_factory=dict)  # threads
    taken: dict[str, None] = field(default_factory=dict)  # names, the oldest first
    newest_stored: RunHint | None = None

    def add(self, hint: RunHint) -> int:
        """Returns the bytes that it takes, if it is new."""
        if (known := self.latest.get(hint.thread)) and known.at >= hint.at:
            return 0
        if known or len(self.latest) >= _RECENT:
            self.remove(known or next(iter(self.latest.values())))
        self.latest[hint.thread] = hint
        for word in _words(hint):
            self.by_word.setdefault(word, set()).add(hint.thread)
        for name in hint.took:
            self.taken[name] = None
            if len(self.taken) > _RECENT:
                del self.taken[next(iter(self.taken))]
        return _size(hint)

    def holding(self, words: Iterable[str]) -> list[RunHint]:
        threads = set[str]().union(*(self.by_word[word] for word in self.by_word.keys() & words))
        return [self.latest[thread] for thread in threads]

    def remove(self, hint: RunHint) -> None:
        del self.latest[hint.thread]
        for word in _words(hint):
            self.by_word[word].remove(hint.thread)
            if not self.by_word[word]:
                del self.by_word[word]


class Hints:
    def __init__(self, store: CachedStore) -> None:
        self._store = store
        self._indexes: dict[str, _Index] = {}  # by the name of the log
        self._added = 0  # bytes, since their size was last checked
        self._forgotten_before = 0.0

    def leave(self, reply: Reply, turn: Turn) -> None:
        request, answer = reply.plan.request, reply.answer
        conversation, record = request.conversation, request.record
        # A history that is folded into one message still names its calls.
        ids = [] if answer else [name for c in turn.calls if len(name := _harmless(c.id)) >= 10]
        found = _openings([answer] if answer else reply.delegations, request, not answer)
        openings = tuple(dict.fromkeys([*islice(found, _MOST_OPENINGS), *ids[:1]]))
        if openings or conversation.took or not conversation.is_new:
            speaker = record.run, record.thread, record.agent, record.task
            hint = RunHint(*speaker, reply.ended, not answer, openings, conversation.took)
            self._store.append(log := keys.run_hints(request.caller.owner), hint, request.run)
            if index := self._indexes.get(log):
                self._add(index, [hint])

    async def follow(
        self, caller: Caller, run: str, trace: Trace, record: ConversationRecord, now: float
    ) -> Link | None:
        """If the `run` is known already, only its own hints count."""
        index = await self._index(keys.run_hints(caller.owner), now)
        if not (matches := list(_matches(index, run, trace, record, now))):
            return None
        best = _strongest(matches)
        if len({match.hint.run for match in best}) != 1:
            return None
        hint, quoted, _ = max(best, key=lambda match: match.hint.at)
        took = tuple(match.name for match in matches if match.hint.run == hint.run)
        return Link(hint.run, hint.thread if hint.delegating and quoted else "", took)

    async def _index(self, log: str, now: float) -> _Index:
        """Up to date. Only the first use reads the store, unless other processes write to it."""
        if (index := self._indexes.get(log)) and not self._store.backend.shared:
            return index
        is_first, index = not index, index or _Index()
        oldest = max(now - _FRESH, self._forgotten_before)
        with suppress(StoreError):
            for count in _READINGS:
                hints = await self._store.tail(log, count, RunHint, queued=is_first)
                if len(hints) < count or hints[0].at < oldest or index.newest_stored in hints:
                    break
            index = self._indexes.setdefault(log, index)  # Another request may have been faster.
            index.newest_stored = hints[-1] if hints else None
            self._added += _ENTRY * is_first
            self._add(index, [hint for hint in hints if hint.at >= oldest])
        return index

    def _add(self, index: _Index, hints: Iterable[RunHint]) -> None:
        for hint in hints:
            self._added += index.add(hint)
        if self._added > _CAPACITY / 4:
            self._added = 0
            self._make_room()

    def _make_room(self) -> None:
        """The oldest hints go. A whole index that went would be read again at its next use."""
        held = [(hint, index) for index in self._indexes.values() for hint in index.latest.values()]
        size = 0
        for hint, index in sorted(held, key=lambda pair: -pair[0].at):
            if (size := size + _size(hint)) > _CAPACITY:
                index.remove(hint)
                self._forgotten_before = max(self._forgotten_before, hint.at)
        self._indexes = {log: index for log, index in self._indexes.items() if index.latest}


def _harmless(call_id: str) -> str:
    """A random id is part of the secret that opens a turn's records, so only half is kept."""
    return call_id[: len(call_id) // 2] if is_unguessable(call_id) else call_id


def _size(hint: RunHint) -> int:
    return _ENTRY + sum(map(len, hint.openings))


def _words(hint: RunHint) -> set[str]:
    """A quotation may run into its neighbours, so only an inner word is sure to stand alone."""
    words = {max(each.split(" ")[1:-1], key=len, default="") for each in hint.openings}
    return words | {hint.task} if hint.delegating else words


def _openings(said: Sequence[Output], request: Request, delegating: bool) -> Iterator[str]:
    """What a receiver's prompt would hold, and the next prompt of the same kind would not."""
    if not said:
        return
    trace = request.trace
    task, instructions = _flat(trace.task, _SEARCHED), _flat(trace.instructions, _SEARCHED)
    for output in said:
        whole = _flat(output.text, _QUOTED)
        pieces = _flat(request.masked(output.text[:_QUOTED]), 2 * _QUOTED).split(MASK)
        handed_on = delegating and len(whole) >= min(_SENTENCE, len(task) / 2)
        for opening in (whole, *sorted(outputs.leads(output))):
            is_news = opening not in task or (handed_on and opening == whole)
            if not any(opening in piece for piece in pieces):  # it may hold a secret
                opening = max(request.masked(opening).split(MASK), key=len)
            if len(opening) >= outputs.SHORTEST and is_news and opening not in instructions:
                yield opening


def _matches(
    index: _Index, run: str, trace: Trace, record: ConversationRecord, now: float
) -> Iterator[_Match]:
    """The open hints that the prompt quotes, or whose task it shares as a peer."""
    if not index.by_word:
        return
    team_task = digest(trace.team_task) if trace.team_task else ""
    latest_first = (reading.words[:_SEARCHED] for reading in reversed(trace.readings[:20]))
    words = " ".join(latest_first)[: 2 * _SEARCHED].split()
    hints = index.holding([*words, team_task, ""])
    prompt = " ".join(words) if hints else ""
    for hint in hints:
        rerun = (hint.agent, hint.task) == (record.agent, record.task)
        if rerun or now - hint.at > _FRESH or run not in ("", hint.run):
            continue
        quoted = max((each for each in hint.openings if each in prompt), key=len, default="")
        # A peer whose turn ended in a call has said nothing that could be quoted.
        if quoted or (hint.delegating and hint.task == team_task):
            # One reply can delegate several tasks, but an agent takes an answer only once.
            what = record.task if hint.delegating else ""
            if (name := digest(hint.thread, str(hint.at), record.agent, what)) not in index.taken:
                yield _Match(hint, quoted, name)


def _strongest(matches: list[_Match]) -> list[_Match]:
    """A delegation outranks an answer, and a quotation outranks its own beginning."""
    rivals = [match for match in matches if match.hint.delegating and match.quoted] or matches
    quotations = {match.quoted for match in rivals}
    fullest = {q for q in quotations if not any(other.startswith(q) for other in quotations - {q})}
    return [match for match in rivals if match.quoted in fullest]


def _flat(text: str, limit: int) -> str:
    return " ".join(text[:limit].split())
