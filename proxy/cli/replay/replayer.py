"""Take recorded requests through the pipeline, and bill each one directly and through Leadrope."""

from __future__ import annotations

import msgspec

from ...dialects import caching, rawjson
from ...dialects.prompt import Prompt, PromptReader
from ...ledger import split
from ...ledger import totals as sums
from ...pipeline.flow import Flow, Pipeline
from ...store.bills import Miss
from ...support.prices import Price
from ...support.usage import Usage
from ...upstream import Upstream
from ...values import SHARED_SCOPE, Caller, Plan
from . import provider
from .counterfactual import Counterfactual
from .recording import Recording, raw
from .totals import Totals


class Replayer:
    def __init__(
        self, pipeline: Pipeline, upstream: Upstream, fallback_model: str, examples: int
    ) -> None:
        self._pipeline = pipeline
        self._upstream = upstream  # is never called
        self._prices = pipeline.services.prices
        self._fallback_model = fallback_model
        self._prompts = PromptReader(pipeline.services.settings.all_markers)
        self._direct_cache, self._proxied_cache = provider.PromptCache(), provider.PromptCache()
        self._counterfactual = Counterfactual()
        self.bill = sums.Totals()
        self.misses: dict[str, Miss] = {}
        self.totals = Totals(examples)

    async def replay(self, recording: Recording, place: str) -> None:
        """Raises `Unreadable` for a request that the proxy would pass on untouched."""
        dialect, fields, totals = recording.dialect, recording.fields, self.totals
        model = dialect.model(recording.path, fields)
        is_priced = self._prices.of(model) is not None
        if not (is_priced or recording.usage):  # then its cache must be the stand-in's too
            fields = fields | {"model": raw(self._fallback_model)}
        flow, body = (
            Flow(self._pipeline, "POST", recording.path, dialect),
            msgspec.json.encode(fields),
        )
        caller = Caller(self._pipeline.services.settings, SHARED_SCOPE, recording.path)
        rewritten = await flow.prepare(caller, self._upstream, dialect, body, recording.at or 0)
        plan, marked = flow.reply.plan, False
        if direct := recording.usage:
            proxied = self._counterfactual.usage(plan, direct, plan.request.conversation.sent)
        else:
            direct, proxied, marked = self._simulated(recording, plan, body, rewritten or body)
        await flow.take(provider.reply(dialect, recording.reply, proxied), {})
        flow.end(200)
        await self._pipeline.settled()

        totals.requests += 1
        totals.recorded += recording.usage is not None
        totals.unpriced.update([] if is_priced else [model])
        price, lower = (self._price(model, usage, recording.at) for usage in (direct, proxied))
        totals.direct.charge(direct, price)
        totals.proxied.charge(proxied, lower)
        if marked:
            totals.saved_by_markers += lower.discount(proxied)
        found, _ = split.of_reply(flow.reply, price, as_sent=direct)
        self.bill += sums.of_bill(found, price.of(direct)) | {"calls": 1}
        if found.miss:
            self.misses[found.miss.cause] = found.miss
        for fresh in plan.decisions.fresh:
            totals.count(fresh.step, fresh.decision, place)

    def _simulated(
        self, recording: Recording, plan: Plan, body: bytes, forwarded: bytes
    ) -> tuple[Usage, Usage, bool]:
        """The usage of either body, and whether Leadrope added cache markers."""
        own = self._prompt(recording, body) if plan.request.stored else plan.request.prompt
        ours = self._prompt(recording, forwarded)
        said = (self._prompts.read(own.dialect, own.model, raw(item)) for item in recording.reply)
        output = sum(item.tokens for item in said)
        return (
            self._direct_cache.usage(own, recording.at, output),
            self._proxied_cache.usage(ours, recording.at, output),
            bool(caching.own_markers(ours)) and not caching.own_markers(own),
        )

    def _prompt(self, recording: Recording, body: bytes) -> Prompt:
        fields = rawjson.fields(body)
        return self._prompts.prompt(recording.dialect, "", recording.path, fields, (), {})

    def _price(self, model: str, usage: Usage, at: float | None) -> Price:
        price = self._prices.of(model, usage, at=at) or self._prices.of(self._fallback_model, usage)
        assert price, "the command checks --price-as"
        return price
