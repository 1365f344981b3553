"""Take recorded requests through the pipeline, and keep the accounts that a provider would."""

from __future__ import annotations

import heapq
import json
import time
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from leadrope.policies.actions import Decision
from leadrope.policies.history.trace import Step

from ...dialects import Dialect, rawjson
from ...dialects.prompt import Prompt
from ...dialects.rawjson import Json
from ...pipeline.flow import Flow, Pipeline
from ...support import tokens
from ...support.cache import Cache
from ...support.prices import Price, price_of
from ...support.usage import Usage
from ...upstream import Upstream
from ...values import SHARED_SCOPE, Caller, Request

_CALLER = Caller(SHARED_SCOPE, "")


@dataclass
class Bill:
    """Bills input as a provider does whose cache holds every prefix that it has been sent."""

    tokens: int = 0
    dollars: float = 0
    _cached: set[int] = field(default_factory=set)

    def charge(self, prompt: Prompt, price: Price) -> None:
        toolset = prompt.toolset
        parts = [(hash((prompt.model, *toolset.tools)), toolset.tokens)]
        parts += [(hash(item.reading.message), item.tokens) for item in prompt.items]
        prefix = cached = 0
        for part, size in parts:
            prefix = hash((prefix, part))
            cached += size if prefix in self._cached else 0
            self._cached.add(prefix)
        self.tokens += prompt.tokens
        self.dollars += price.of(Usage(prompt.tokens, 0, cached, prompt.tokens - cached))


@dataclass
class Kind:
    """The observations with one kind of content, each counted once."""

    results: int = 0
    shortened: int = 0
    before: int = 0  # tokens
    after: int = 0


class Example(NamedTuple):
    saved: int
    title: str
    before: str
    after: str


class Replayer:
    def __init__(
        self, pipeline: Pipeline, upstream: Upstream, fallback_model: str, examples: int
    ) -> None:
        self._pipeline = pipeline
        self._upstream = upstream  # is never called
        self._fallback_model = fallback_model
        self._most_examples = examples
        self._latest: Cache[str, Request] = Cache(64 << 20)  # of each conversation
        self.direct, self.proxied = Bill(), Bill()
        self.kinds: defaultdict[str, Kind] = defaultdict(Kind)
        self.examples: list[Example] = []
        self.requests = self.unpriced = self.notes = 0

    async def replay(self, dialect: Dialect, request: Json, place: str) -> None:
        """Raises `Unreadable` for a request that the proxy would pass on untouched."""
        if not (price := price_of(str(request.get("model")))):
            request = request | {"model": self._fallback_model}
        body = json.dumps(request).encode()
        await self._learn_reply(dialect, body)
        flow = Flow(self._pipeline, "POST", "", dialect)
        rewritten = await flow.prepare(_CALLER, self._upstream, dialect, body)
        plan = flow.reply.plan
        self._latest.put(plan.request.conversation.lineage, plan.request, len(body))
        forwarded = plan.request.prompt
        if rewritten:
            fields = rawjson.fields(rewritten)
            forwarded = self._pipeline.reader.prompts.prompt(
                dialect, SHARED_SCOPE, "", fields, (), {}
            )
        self.requests += 1
        self.unpriced += price is None
        if price := price or price_of(self._fallback_model):
            self.direct.charge(plan.request.prompt, price)
            self.proxied.charge(forwarded, price)
        for step, decision, _ in plan.decisions.fresh:
            self._count(step, decision, place)

    async def _learn_reply(self, dialect: Dialect, body: bytes) -> None:
        """No reply was seen, so the one to the request before is learnt from this request."""
        request = await self._pipeline.reader.read(_CALLER, self._upstream, dialect, body, ())
        earlier, turns = self._latest.get(request.conversation.lineage), request.trace.turns
        if earlier and len(turns) > len(earlier.trace.turns):
            await self._pipeline.conversations.remember(earlier, turns[-1], None, time.time())

    def _count(self, step: Step, decision: Decision, place: str) -> None:
        original = step.observation.text
        kind, size = self.kinds[decision.kind or "text"], tokens.count(original)
        kind.results += 1
        kind.shortened += decision.text is not None
        kind.before += size
        kind.after += size - decision.saved - sum(map(tokens.count, decision.notes))
        self.notes += len(decision.notes)
        if decision.text is not None:
            title = f"{place}, {step.label}: {decision.kind}, {decision.saved:,} tokens saved"
            example = Example(decision.saved, title, original, decision.shown(original))
            self.examples = heapq.nlargest(self._most_examples, [*self.examples, example])
