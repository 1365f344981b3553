"""Bill requests whose usage an agent has recorded, in time that follows a session's length.

The pipeline reads the whole history of each request, so 1,000 steps would cost it 25 times the
work of 200. But the rules decide each step from the history before it alone. So requests that
extend one another are gathered, their last history is read once, and running sums do the rest.
"""

import dataclasses
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from msgspec import Raw
from msgspec.structs import replace

from leadrope.policies.actions import Decision
from leadrope.policies.case import Case
from leadrope.policies.history import trace

from ..dialects import caching, rawjson
from ..dialects.prompt import Prompt, PromptReader
from ..ledger import contents, misses, split
from ..ledger.contents import SAID
from ..pipeline.flow import Pipeline
from ..pipeline.hooks import Hooks
from ..store.bills import Opening, Sent, Split
from ..support import tokens
from ..support.cache import Cache
from . import remedies
from .counterfactual import Counterfactual, Parts
from .recording import Recording, raw
from .results import Carried
from .tally import Tally

_OPEN_CHAINS = 16  # parallel agents interleave their requests
_ANSWERED_SIZE = 2_000  # bytes, roughly


class _Request(NamedTuple):
    recording: Recording  # without its history, which is the start of its chain's
    length: int
    is_billed: bool


@dataclass
class _Chain:
    """Requests of which each extends the history of the one before."""

    file: Path
    history: list[Raw] = field(default_factory=list)
    requests: list[_Request] = field(default_factory=list)


class _Answered(NamedTuple):
    sent: Sent
    opening: Opening  # only checksums, since a first message may hold megabytes of images


class Sessions:
    def __init__(self, pipeline: Pipeline, prompts: PromptReader, tally: Tally) -> None:
        services, settings = pipeline.services, pipeline.services.settings
        self._rules = dataclasses.replace(
            services.rules, cut_above=settings.cut_above, off=settings.off
        )
        self._added_tools = Hooks(pipeline.features, services.metrics).offered(settings)
        self._prompts, self._tally = prompts, tally
        self._chains: deque[_Chain] = deque()
        # Each request and its opening, by the end of the reply that it got.
        self._answered: Cache[int, _Answered] = Cache(16 << 20)
        self._counterfactual = Counterfactual()

    def add(self, recording: Recording, *, is_billed: bool) -> None:
        """A request that is not billed still shows what the next one is compared with."""
        history, file = recording.history or [], recording.origin.file
        if self._chains and self._chains[0].file != file:
            self.finish()
        chain = next((old for old in self._chains if _extends(history, old.history)), None)
        if not chain:
            self.finish(leaving=_OPEN_CHAINS)
            self._chains.append(chain := _Chain(file))
        chain.history = history
        bare = dataclasses.replace(recording, history=None)
        chain.requests.append(_Request(bare, len(history), is_billed))

    def finish(self, leaving: int = 0) -> None:
        while len(self._chains) > leaving:
            chain = self._chains.popleft()
            if any(request.is_billed for request in chain.requests):
                self._bill(chain)

    def _bill(self, chain: _Chain) -> None:
        last = chain.requests[-1].recording
        whole = self._prompt(last, chain.history)
        history = trace.build([item.reading for item in whole.items], whole.toolset.tools)
        # A digest of each start of the history, by which a change is found without reading it.
        prefixes = [
            *accumulate((i.digest for i in whole.items[whole.sent_from :]), _chained, initial="")
        ]
        opening_end = history.turns[0].first - whole.sent_from if history.turns else len(prefixes)
        carried, thought = Carried(self._tally.results, last.origin.directory), 0
        for request, parts, turn in self._walk(chain, whole, history, carried):
            recording, length, is_billed = request
            reply = recording.reply
            opening = self._prompt(recording, chain.history[: min(length, opening_end)])
            now = contents.sent(opening, reply.at or 0, caching.lifetime(opening))
            now = replace(now, messages=length, history=prefixes[length])
            answered = self._answered.get(hash(bytes(whole.data[turn.last]))) if turn else None
            before = answered.sent if answered else None
            changes = _changes(answered, opening, prefixes) if answered else misses.Changes()
            sizes = contents.contents(opening, trace.Trace((), {}), {})
            sizes = sizes._replace(earlier=parts.earlier, latest=parts.latest)
            price = self._tally.price(reply, reply.usage)
            found, sent = split.split(reply.usage, price, sizes, now, before, changes)
            if reply.items:
                end = hash(bytes(raw(reply.items[-1])))
                self._answered.put(end, _Answered(sent, misses.opening(opening)), _ANSWERED_SIZE)
            if is_billed:
                carried.charge(found, price, reply.usage)
                proxied = self._counterfactual.usage(reply.model, reply.usage, before, parts)
                found = self._with_tools(found, opening, recording)
                more = remedies.savings(recording, self._tally, found, before, thought)
                more["opening_tokens"] = sent.opening
                self._tally.enter(recording, reply.usage, proxied, found, **more)
            thought += reply.thinking
        carried.close()

    def _walk(
        self, chain: _Chain, whole: Prompt, history: trace.Trace, carried: Carried
    ) -> Iterator[tuple[_Request, Parts, trace.Turn | None]]:
        """Each request with its latest turn, once the steps that are new in it are decided."""
        sums = [0, *accumulate(item.tokens for item in whole.items)]
        turns, steps = deque(history.turns), deque(enumerate(history.steps))
        standing: dict[str, Decision] = {}
        tools = [*map(whole.dialect.write_tool, self._added_tools)]
        added = tokens.count(rawjson.text(tools)) if tools else 0
        results, saved, turn = Counter[str](), 0, None
        for request in chain.requests:
            end, latest, saved_latest = whole.sent_from + request.length, Counter[str](), 0
            while turns and turns[0].first < end:
                turn = turns.popleft()
            while steps and steps[0][1].message < end:
                index, step = steps.popleft()
                case = Case(history, index, standing, recallable=bool(tools))
                decision = standing[step.key] = self._rules.decide(case)[0]
                size = tokens.count(step.observation.text)
                is_latest = turn is not None and step.message >= turn.first
                results[tool := contents.tool_of(step)] += size
                saved += decision.saved
                is_counted = is_latest and request.is_billed
                carried.add(step, decision, request.recording if is_counted else None)
                if is_latest:
                    latest[tool] += size
                    saved_latest += decision.saved
            first, last = (history.turns[0].first, turn.first) if turn else (end, end)
            earlier = results - latest
            earlier[SAID] = max(0, sums[last] - sums[first] - earlier.total())
            latest[SAID] = max(0, sums[end] - sums[last] - latest.total())
            yield request, Parts(earlier, latest, saved - saved_latest, saved_latest, added), turn

    def _prompt(self, recording: Recording, history: list[Raw]) -> Prompt:
        body = dataclasses.replace(recording, history=history).body
        return self._prompts.prompt(recording.dialect, "", "", body, (), {}, recording.reply.model)

    def _with_tools(self, found: Split, opening: Prompt, recording: Recording) -> Split:
        if not opening.toolset.specs:
            return found
        said = [self._prompts.read(opening.dialect, "", raw(i)) for i in recording.reply.items]
        turns = trace.build([item.reading for item in said], {}).turns
        return split.with_tools(found, opening.toolset, turns)


def _extends(history: list[Raw], earlier: list[Raw]) -> bool:
    return 0 < len(earlier) < len(history) and history[: len(earlier)] == earlier


def _chained(before: str, digest: bytes) -> str:
    return str(hash((before, digest)))


def _changes(answered: _Answered, opening: Prompt, prefixes: list[str]) -> misses.Changes:
    before = answered.sent
    differs = before.opening_digests != contents.opening_digests(opening)
    found = misses.changes(opening, before, answered.opening if differs else None)
    same_length = prefixes[min(before.messages, len(prefixes) - 1)]
    return found._replace(history=same_length != before.history)
