"""Phase 5: enter each finished request in the metrics, the log and its run."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from msgspec.structs import replace

from leadrope.policies.history.clients import task_of
from leadrope.policies.history.messages import clip
from leadrope.policies.history.trace import Turn

from ..seam import Meter
from ..state import diffs, totals
from ..store import keys
from ..store.cached import CachedStore
from ..store.records import Change, Exchange
from ..support.logs import log
from ..support.metrics import Metrics
from ..support.prices import Prices
from ..values import Decisions, Outcome, Reply, Request
from . import cost

_LARGE = 3_000  # characters; a larger result that stays whole has its reason recorded
_MOST_DIFFS = 10  # for one request, so that joining a long history stays cheap


def headers(reply: Reply, meter: Meter) -> dict[str, str]:
    plan, request = reply.plan, reply.plan.request
    actions = dict.fromkeys(each.action for each in plan.interventions) if request.active else {}
    return {
        "X-Leadrope-Run": request.record.run,
        "X-Leadrope-Tokens-Saved": str(cost.net_saving(reply, meter)),
        "X-Leadrope-Actions": ",".join(actions),
    } | ({} if request.active else {"X-Leadrope-Shadow-Tokens-Saved": str(plan.saved)})


@dataclass(frozen=True)
class Ledger:
    store: CachedStore
    metrics: Metrics
    prices: Prices

    def close(self, outcome: Outcome, meter: Meter) -> Exchange | None:
        """The record of the request, if it was supervised."""
        metrics, status, exchange = self.metrics, outcome.status, None
        kind = f"{status // 100}xx" if 200 <= status < 600 else "aborted"
        metrics.requests[outcome.dialect, kind].inc()
        if outcome.added is not None:
            metrics.added_latency.observe(outcome.added)
        if outcome.bypass:
            metrics.bypasses.labels(outcome.bypass).inc()
        if request := outcome.request:
            with metrics.contain("pipeline"):
                exchange = self._exchange(request, outcome, meter)
                self._count(exchange)
                self.store.append(request.log("run"), exchange)
                totals.add(self.store, exchange)
                brief = replace(exchange, task=exchange.task[:120], latest="", reply="")
                self.store.append(keys.ALL_EXCHANGES, brief)
        log.info("request", extra={"fields": dict(_log_fields(outcome, exchange))})
        return exchange

    def _exchange(self, request: Request, outcome: Outcome, meter: Meter) -> Exchange:
        record, trace, reply = request.record, request.trace, outcome.reply
        decisions = outcome.plan.decisions if outcome.plan else Decisions()
        billed = reply and (reply.rounds or outcome.status in (0, 200))
        return Exchange(
            at=request.started,
            run=record.run,
            scope=request.caller.scope,
            thread=record.thread,
            parent=record.parent,
            agent=record.agent,
            model=request.prompt.model,
            dialect=outcome.dialect,
            mode=record.mode,
            status=outcome.status,
            seconds=round(outcome.seconds, 4),
            upstream=request.caller.upstream or request.upstream.host,
            **cost.account(self.prices, request, reply if billed else None, meter)._asdict(),
            **meter.fields,
            totalled=True,
            carried=sum(decision.saved for decision in decisions.by_step.values()),
            changes=tuple(self._changes(request, decisions)),
            left_whole=tuple(
                decision.kind
                for step, decision, _ in decisions.fresh
                if decision.text is None and len(step.observation.text) > _LARGE
            ),
            observations=len(trace.steps),
            task=task_of(trace, request.conversation.session)[:4_000]
            if request.conversation.is_new
            else "",
            latest=trace.steps[-1].summary if decisions.fresh else "",
            reply=_start_of(reply.turn) if reply and reply.turn else "",
        )

    def _changes(self, request: Request, decisions: Decisions) -> Iterator[Change]:
        for why in request.conversation.task_changes:
            yield Change(why.trigger, why.action, why.reason)
        changed = [fresh for fresh in decisions.fresh if fresh.decision.interventions]
        for index, (step, decision, key) in enumerate(changed):
            diff, original, saved = "", step.observation.text, decision.saved
            if index >= len(changed) - _MOST_DIFFS:
                diff = keys.diff(key)
                self.store.put(diff, diffs.kept(original, decision.shown(original)))
            for why in decision.interventions:
                yield Change(
                    why.trigger, why.action, why.reason, step.tool, saved, diff, step.label
                )
                saved = 0  # a step's saving is entered once
        if retirement := decisions.retirement:
            why, saved = retirement.why, sum(stub.saved for stub in retirement.stubs.values())
            yield Change(why.trigger, why.action, why.reason, saved=saved)

    def _count(self, exchange: Exchange) -> None:
        metrics = self.metrics
        metrics.received.inc(exchange.received)
        metrics.forwarded.inc(exchange.forwarded)
        for series, amount in (
            (metrics.overhead, exchange.overhead),
            (metrics.saved, exchange.saved),
            (metrics.shadow_saved, exchange.would_save),
            (metrics.cost, exchange.cost),
            (metrics.dollars_saved, exchange.dollars_saved),
            (metrics.markers_saved, exchange.markers_saved),
            (metrics.unpriced, bool(exchange.unpriced)),
        ):
            if amount:
                series.inc(amount)
        for kind, counter in metrics.provider_tokens.items() if exchange.reported else ():
            if amount := getattr(exchange.usage, kind):
                counter.inc(amount)
        for change in exchange.changes if exchange.mode == "active" else ():
            metrics.interventions.labels(change.trigger, change.action).inc()


def _log_fields(outcome: Outcome, exchange: Exchange | None) -> Iterator[tuple[str, object]]:
    yield "method", outcome.method
    yield "path", outcome.path[:200]
    yield "status", outcome.status
    yield "ms", round(1000 * outcome.seconds)
    if outcome.bypass:
        yield "bypass", outcome.bypass
    if exchange:
        yield "run", exchange.run
        yield "model", exchange.model
        yield "tokens", exchange.received
        active = exchange.mode == "active"
        yield ("saved", exchange.saved) if active else ("would_save", exchange.would_save)
        if exchange.changes:
            yield "actions", ",".join(dict.fromkeys(change.action for change in exchange.changes))


def _start_of(turn: Turn) -> str:
    return clip(" ".join([turn.output[:4_000], *(call.label for call in turn.calls)]), 500)
