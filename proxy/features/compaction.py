"""Replace old results with stubs, when the prompt would overflow or when that pays."""

from __future__ import annotations

import re
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass

from leadrope.policies import compaction
from leadrope.policies.actions import Intervention

from ..dialects import caching
from ..dialects.base import option
from ..seam import Factory, Feature, Meter, Note, Services
from ..store import keys
from ..store.records import Activity
from ..support import tokens
from ..support.prices import Price
from ..values import Decisions, Reply, Request, Retirement

_SHORTEST_BODY = 8_000  # bytes; a shorter one holds too little to compact
_LARGEST_SCALE = 2
_OUTPUT_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
_GPT_5_OR_LATER = re.compile(r"\bgpt-[5-9]\b", re.I)
_KEPT_FOR_OUTPUT = _CHAT_WINDOW = 128_000  # of those models, whatever the request asks for


@asynccontextmanager
async def start(services: Services) -> AsyncIterator[Factory]:
    yield lambda meter: Compaction(services, meter)


@dataclass
class Compaction(Feature):
    services: Services
    meter: Meter
    key: str = ""  # of the conversation's activity, once it is long enough to have any
    activity: Activity | None = None

    async def admit(self, request: Request) -> Sequence[Note]:
        trace = request.trace
        if trace.steps and request.size >= _SHORTEST_BODY:
            self.key = keys.activity(request.conversation.lineage, request.record.thread)
            is_answered = not trace.is_latest(trace.steps[-1])
            self.activity = await self.services.store.one(self.key, Activity, fresh=is_answered)
        return ()

    def retire(self, request: Request, decisions: Decisions) -> Retirement | None:
        prompt, trace, last = request.prompt, request.trace, request.trace.steps[-1]
        is_new = decisions.fresh and decisions.fresh[-1].step is last and trace.is_latest(last)
        if not (is_new or self._is_resumed(request)) or prompt.dialect.continues(prompt.fields):
            return None
        price = self.services.prices.of(prompt.model, upstream=request.upstream.address)
        saved = sum(decision.saved for decision in decisions.by_step.values())
        now = compaction.Conditions(
            tokens=prompt.tokens + request.hidden_tokens - saved,
            tool_tokens=prompt.toolset.tokens,
            cap=request.window or self._listed_cap(request, price.window if price else None),
            expired=self._has_expired(request),
            write_to_read=self._write_to_read(price) if is_new else None,
            voids_history=caching.is_claude(prompt.model),  # it has entries only at markers
            recallable=request.recallable,
        )
        exempts = self.services.rules.exempts
        if not (batch := compaction.plan(trace, decisions.by_step, now, tokens.count, exempts)):
            return None
        reason = f"{len(batch.stubs)} old results became stubs: {batch.reason}"
        why = Intervention.of("history", "compact", reason)
        return Retirement(batch.stubs, why, batch.uncached)

    def replied(self, reply: Reply) -> None:
        if not self.key:
            return
        request, before = reply.plan.request, self.activity or Activity(0)
        lifetime = self.meter.fields.get("marked_for") or caching.longest_lifetime(request.prompt)
        signed = request.trace.last_signed >= 0 or bool(reply.turn and reply.turn.signature)
        counted = request.prompt.tokens - (reply.plan.saved if request.active else 0)
        price = reply.price(self.services.prices)
        activity = Activity(
            max(before.cached_until, reply.ended + lifetime),
            before.signed or signed,
            min(max(1, reply.rounds[0].usage.input / max(1, counted)), _LARGEST_SCALE),
            price.uncached(reply.usage) / price.input if price and price.input else 0,
        )
        self.services.store.put(self.key, activity)

    def _is_resumed(self, request: Request) -> bool:
        """Whether a person has spoken since the last step, and that step can still take stubs.

        They hold wherever the step is sent, so also under the thinking of another branch.
        """
        is_answered = not request.trace.is_latest(request.trace.steps[-1])
        return is_answered and self.activity is not None and not self.activity.signed

    def _has_expired(self, request: Request) -> bool:
        if not (previous := request.conversation.previous):
            return False
        if self.activity and request.started <= self.activity.cached_until:
            return False
        return request.started - previous.at > caching.longest_lifetime(request.prompt)

    def _write_to_read(self, price: Price | None) -> float | None:
        """An entry that lasts longer costs more to write."""
        if not (price and price.cache_read):
            return None
        paid = self.activity.write_rate * price.input if self.activity else 0
        return max(paid, price.cache_write) / price.cache_read

    def _listed_cap(self, request: Request, window: int | None) -> int | None:
        """In Leadrope's tokens, of which Claude's, for one, make a third more."""
        scale = self.activity.scale if self.activity else 1
        return round(_input_cap(request, window) / scale) if window else None


def _input_cap(request: Request, window: int) -> int:
    """The part of a model's context window that the prompt may take."""
    model, fields = request.prompt.model, request.prompt.fields
    if "context-1m" in request.caller.headers.get("anthropic-beta", ""):
        window = max(window, 1_000_000)
    if caching.is_claude(model) and not caching.predates_claude_4_5(model):
        return window  # it shortens its reply instead
    if _GPT_5_OR_LATER.search(model) and window > 2 * _KEPT_FOR_OUTPUT:
        return _CHAT_WINDOW if "-chat" in model else window - _KEPT_FOR_OUTPUT
    asked = (limit for name in _OUTPUT_LIMITS if isinstance(limit := option(fields, name), int))
    return window - min(max((0, *asked)), window // 2)
