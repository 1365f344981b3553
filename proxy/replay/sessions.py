"""Bill requests whose usage an agent has recorded, in time that follows a session's length.

The pipeline reads the whole history of each request, so 1,000 steps would cost it 25 times the
work of 200. But the rules decide each step from the history before it alone. So requests that
extend one another are gathered, their last history is read once, and running sums do the rest.
"""

from __future__ import annotations

import dataclasses
from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import accumulate
from statistics import median
from typing import NamedTuple

from msgspec import Raw
from msgspec.structs import replace

from leadrope.policies.actions import Decision
from leadrope.policies.case import Case
from leadrope.policies.history import trace

from ..dialects import caching, rawjson
from ..dialects.prompt import Prompt, PromptReader
from ..ledger import contents, misses, split
from ..ledger.contents import SAID, Contents
from ..pipeline.flow import Pipeline
from ..pipeline.hooks import Hooks
from ..store.bills import Sent
from ..support import tokens
from ..support.cache import Cache
from ..support.usage import Usage
from . import remedies
from .recording import Recording, raw
from .results import Carried
from .tally import Bill, Tally

_OPEN_LINES = 16  # parallel agents interleave their requests
_TELLING = 1_000  # tokens; a smaller step is mostly framing and thinking
_LEAST_RATE, _MOST_RATE = 0.75, 1.75  # of a model's tokens, for one of ours


class _Request(NamedTuple):
    recording: Recording  # without its history, which is the start of its line's
    length: int
    is_billed: bool


@dataclass
class _Line:
    """Requests of which each extends the history of the one before."""

    file: str
    history: list[Raw] = field(default_factory=list)
    requests: list[_Request] = field(default_factory=list)


class _Growth(NamedTuple):
    """A request's contents, and the tokens that the rules take from its two parts."""

    contents: Contents
    saved_earlier: int
    saved_latest: int


class Sessions:
    def __init__(self, pipeline: Pipeline, prompts: PromptReader, tally: Tally) -> None:
        services, settings = pipeline.services, pipeline.services.settings
        self._rules = dataclasses.replace(
            services.rules, cut_above=settings.cut_above, off=settings.off
        )
        self._added_tools = Hooks(pipeline.features, services.metrics).offered(settings)
        self._prompts, self._tally = prompts, tally
        self._lines: deque[_Line] = deque()
        # Each request and its opening, by the end of the reply that it got.
        self._answered: Cache[int, tuple[Sent, Prompt]] = Cache(16 << 20)
        self._rates: defaultdict[str, deque[float]] = defaultdict(lambda: deque(maxlen=51))

    def add(self, recording: Recording, file: str, *, is_billed: bool) -> None:
        """A request that is not billed still shows what the next one is compared with."""
        history = recording.history or []
        line = next((old for old in self._lines if _extends(history, old.history)), None)
        if not line:
            self.finish(leaving=_OPEN_LINES)
            self._lines.append(line := _Line(file))
        line.history = history
        bare = dataclasses.replace(recording, history=None)
        line.requests.append(_Request(bare, len(history), is_billed))

    def finish(self, leaving: int = 0) -> None:
        while len(self._lines) > leaving:
            line = self._lines.popleft()
            if any(request.is_billed for request in line.requests):
                self._bill(line)

    def _bill(self, line: _Line) -> None:
        whole = self._prompt(line.requests[-1].recording, line.history)
        history = trace.build([item.reading for item in whole.items], whole.toolset.tools)
        names = [*accumulate((item.digest for item in whole.items[whole.sent_from :]), _chained)]
        opening_end = history.turns[0].first - whole.sent_from if history.turns else len(names)
        added = [*map(whole.dialect.write_tool, self._added_tools)]
        overhead = tokens.count(rawjson.text(added)) if added else 0
        carried = Carried(self._tally.results, line.requests[0].recording.origin.directory)

        for (recording, length, is_billed), growth, turn in self._walk(
            line, whole, history, carried
        ):
            reply, usage = recording.reply, recording.reply.usage
            opening = self._prompt(recording, line.history[: min(length, opening_end)])
            now = contents.sent(opening, reply.at or 0, caching.lifetime(opening))
            now = replace(now, messages=length, history=names[length - 1].hex() if length else "")
            answered = self._answered.get(hash(bytes(whole.data[turn.last]))) if turn else None
            before, changes = None, misses.Changes()
            if answered:
                before, changes = answered[0], _changes(*answered, opening, names[:length])
            sizes = contents.contents(opening, trace.Trace((), {}), {})._replace(
                earlier=growth.contents.earlier, latest=growth.contents.latest
            )
            price = self._tally.price(reply.model, usage, reply.at)
            found, sent = split.split(usage, price, sizes, now, before, changes)
            if reply.items:
                self._answered.put(hash(bytes(raw(reply.items[-1]))), (sent, opening), 2_000)
            if not is_billed:
                continue
            if opening.toolset.specs:
                said = [self._prompts.read(whole.dialect, "", raw(i)).reading for i in reply.items]
                found = split._with_tools(found, opening.toolset, trace.build(said, {}).turns)
            carried.charge(found, price, usage)
            proxied = self._shortened(reply.model, usage, before, growth, overhead)
            other = remedies.savings(recording, price, self._tally, found, before)
            other["opening_tokens"] = sent.opening
            self._tally.enter(recording, Bill(usage, proxied, found), other)
        carried.close()

    def _walk(
        self, line: _Line, whole: Prompt, history: trace.Trace, carried: Carried
    ) -> Iterator[tuple[_Request, _Growth, trace.Turn | None]]:
        """Each request with its latest turn, once the steps that are new in it are decided."""
        sums = [0, *accumulate(item.tokens for item in whole.items)]
        turns, steps = deque(history.turns), deque(enumerate(history.steps))
        standing: dict[str, Decision] = {}
        results, saved, turn = Counter[str](), 0, None
        for request in line.requests:
            end, latest, saved_latest = whole.sent_from + request.length, Counter[str](), 0
            while turns and turns[0].first < end:
                turn = turns.popleft()
            while steps and steps[0][1].message < end:
                index, step = steps.popleft()
                case = Case(history, index, standing, recallable=bool(self._added_tools))
                decision = standing[step.key] = self._rules.decide(case)[0]
                size, is_latest = tokens.count(step.observation.text), _is_after(step, turn)
                results[tool := step.tool[:80]] += size
                saved += decision.saved
                carried.add(step, is_new=is_latest and request.is_billed)
                if is_latest:
                    latest[tool] += size
                    saved_latest += decision.saved
                if is_latest and request.is_billed:
                    place = f"{line.file}:{request.recording.reply.line}"
                    self._tally.results.count(step, decision, place)
            first, last = (history.turns[0].first, turn.first) if turn else (end, end)
            earlier = results - latest
            earlier[SAID] = max(0, sums[last] - sums[first] - earlier.total())
            latest[SAID] = max(0, sums[end] - sums[last] - latest.total())
            sizes = Contents(0, earlier, latest)
            yield request, _Growth(sizes, saved - saved_latest, saved_latest), turn

    def _prompt(self, recording: Recording, history: list[Raw]) -> Prompt:
        body = dataclasses.replace(recording, history=history).body
        return self._prompts.prompt(recording.dialect, "", "", body, (), {})

    def _shortened(
        self, model: str, recorded: Usage, before: Sent | None, growth: _Growth, overhead: int
    ) -> Usage:
        """What the provider would have reported, had Leadrope shortened the request.

        A transcript lacks much of each request, such as the system prompt. So this starts from the
        recorded usage, and takes each saving from where it lay: in the cached prefix, or after it.
        """
        earlier, latest = (sum(part.values()) for part in growth.contents[1:3])
        grown = recorded.input - before.input if before else 0
        # Each model splits text its own way, which shows in how much a large step adds.
        if latest >= _TELLING and _LEAST_RATE <= grown / latest <= _MOST_RATE:
            self._rates[model].append(grown / latest)
        # A client may clear old results without saying so, and then there is less to shorten.
        room = recorded.input - (min(before.opening, recorded.input) if before else 0)
        rate = min(median(self._rates[model] or [1]), room / max(1, earlier + latest))

        missed = recorded.input - recorded.cached - max(grown, rate * latest)
        served = 1 - min(1, max(0, missed / max(1, rate * earlier)))
        saved = growth.saved_earlier + growth.saved_latest - overhead
        total = max(1, round(recorded.input - rate * saved))
        cached = recorded.cached - rate * (growth.saved_earlier - overhead) * served
        return remedies.resized(recorded, total, round(cached) if recorded.cached else 0)


def _extends(history: list[Raw], earlier: list[Raw]) -> bool:
    return 0 < len(earlier) < len(history) and history[: len(earlier)] == earlier


def _is_after(step: trace.Step, turn: trace.Turn | None) -> bool:
    return bool(turn and step.message >= turn.first)


def _chained(before: bytes, digest: bytes) -> bytes:
    return hash((before, digest)).to_bytes(8, signed=True)


def _changes(before: Sent, its_opening: Prompt, now: Prompt, names: list[bytes]) -> misses.Changes:
    """`names` stand for each start of the history, so that no history is read again."""
    differs = before.opening_digests != contents.opening_digests(now)
    found = misses.changes(now, before, misses.opening(its_opening) if differs else None)
    kept = names[before.messages - 1].hex() if 0 < before.messages <= len(names) else ""
    return found._replace(history=kept != before.history)
