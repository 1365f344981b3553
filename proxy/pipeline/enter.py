"""Phase 5: enter each finished request in the ledger, the metrics and the log."""

import logging
import re
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import takewhile

from msgspec.structs import replace

from leadrope.policies import secrets
from leadrope.policies.actions import EXEMPT
from leadrope.policies.history.clients import task_of
from leadrope.policies.history.messages import clip
from leadrope.policies.history.trace import Step, Trace, Turn

from ..ledger import books, cost, diffs
from ..ledger.series import Series
from ..seam import Meter, Services
from ..store import keys
from ..store.records import Change, Diff, Exchange
from ..support.cache import Cache
from ..support.logs import log
from ..support.threads import off_loop_if
from ..upstream import Upstream
from ..values import Caller, Decisions, FreshStep, Outcome, Reply, Request

_SMALL, _LARGE = 500, 3_000  # characters
_MOST_DIFFS = 10  # for one request, so that joining a long history stays cheap
_HEAVY = 100_000  # characters
_TASK_END = 2_000  # characters from each end of a task; the question often stands last
_TRACEPARENT = re.compile(r"[0-9a-f]{2}-([0-9a-f]{32})-[0-9a-f]{16}-")
_REQUEST_IDS = ("x-request-id", "request-id", "x-amzn-requestid", "apim-request-id")


def headers(reply: Reply, meter: Meter) -> dict[str, str]:
    plan, request = reply.plan, reply.plan.request
    actions = dict.fromkeys(each.action for each in plan.interventions) if request.active else {}
    return {
        "X-Leadrope-Run": request.record.run,
        "X-Leadrope-Tokens-Saved": str(cost.net_saving(reply, meter)),
        "X-Leadrope-Actions": ",".join(actions),
    } | ({} if request.active else {"X-Leadrope-Shadow-Tokens-Saved": str(plan.saved)})


class Accounts:
    def __init__(self, services: Services) -> None:
        self._store, self._metrics, self._prices = services.store, services.metrics, services.prices
        self._series = Series(services.metrics)
        self._warned_of: Cache[tuple[str, str], bool] = Cache(1 << 20)

    async def enter(self, outcome: Outcome, meter: Meter) -> Exchange | None:
        """The record of the request, if it was supervised."""
        metrics, status, exchange = self._metrics, outcome.status, None
        kind = f"{status // 100}xx" if 200 <= status < 600 else "aborted"
        metrics.requests[outcome.dialect, kind].inc()
        if outcome.added is not None:
            metrics.added_latency.observe(outcome.added)
        if outcome.bypass:
            metrics.bypasses.labels(outcome.bypass).inc()
        if request := outcome.request:
            with metrics.contain("pipeline"):
                exchange = self._figures(request, outcome, meter)
                exchange = await self._with_story(exchange, request, outcome)
            if exchange:
                self._series.count(exchange)
                books.enter(self._store.add, exchange)
                self._store.append(request.log("calls"), exchange)
        if log.isEnabledFor(logging.INFO):
            log.info("request", extra={"fields": dict(_log_fields(outcome, exchange))})
        return exchange

    def unsupervised(self, caller: Caller, upstream: Upstream) -> None:
        """A request looks like a call to a model, but is passed on unread."""
        self._series.unsupervised.inc()
        name = caller.upstream or upstream.host
        books.enter_unsupervised(self._store.add, caller.team, name, time.time())
        if not self._warned_of.get(route := (name, caller.path.rpartition("/")[2][-100:])):
            self._warned_of.put(route, True)
            fields = {"upstream": name, "path": caller.path[:200]}
            log.warning("a call is passed on unsupervised and unbilled", extra={"fields": fields})

    def _figures(self, request: Request, outcome: Outcome, meter: Meter) -> Exchange:
        record, caller, reply = request.record, request.caller, outcome.reply
        decisions = outcome.plan.decisions if outcome.plan else Decisions()
        is_shadow = "shadow" in (caller.mode, request.settings.mode)
        call = Exchange(
            at=request.started,
            run=record.run,
            owner=caller.owner,
            thread=record.thread,
            parent=record.parent,
            agent=record.agent,
            model=reply.model if reply else request.prompt.model,
            dialect=outcome.dialect,
            mode=record.mode,
            status=outcome.status,
            seconds=round(outcome.seconds, 4),
            team=caller.team,
            sender=caller.sender,
            opens=request.conversation.is_new and not request.conversation.is_retry,
            holdout=0 if is_shadow else request.settings.holdout,
            upstream=request.upstream_name,
            marked_for=meter.marked_for,
            stuck=meter.stuck,
            over_budget=meter.over_budget,
            warned=meter.warned,
            unbudgeted=meter.unbudgeted,
            added_tools=tuple(sorted(request.hidden)),
            radio=request.settings.radio,
            form=record.form,
            split=reply.split if reply else None,
            carried=sum(decision.saved for decision in decisions.by_step.values()),
            observations=len(request.trace.steps),
        )
        return cost.priced(call, self._prices, request, _if_billed(outcome), meter)

    async def _with_story(self, call: Exchange, request: Request, outcome: Outcome) -> Exchange:
        """With what was said and changed, masked, or else with no text at all."""
        trace, masked = request.trace, request.masked
        decisions = outcome.plan.decisions if outcome.plan else Decisions()
        steps = await self._new_to_conversation(request, decisions) if decisions.by_step else []
        turn, split = outcome.reply and outcome.reply.turn, call.split
        if split and split.miss:
            split = replace(split, miss=replace(split.miss, detail=masked(split.miss.detail)))
        task = task_of(trace, request.conversation.session) if request.conversation.is_new else ""
        call = replace(
            call,
            split=split,
            changes=tuple(await self._changes(request, decisions, steps)),
            left_whole=tuple(_left_whole(trace, decisions)),
            task=masked(diffs.ends(task, _TASK_END)),
            latest=masked(trace.steps[-1].summary) if steps else "",
            reply=clip(masked(_said(turn)), 500) if turn else "",
        )
        return call if request.settings.keep_text else call.without_text()

    async def _new_to_conversation(self, request: Request, decisions: Decisions) -> list[FreshStep]:
        """Without call ids, an earlier run of the same task may have decided a step already."""
        steps, trace = list(decisions.fresh), request.trace
        fresh = {each.step.key for each in steps}
        for step in _latest(trace):
            decision, key = decisions.by_step[step.key], request.key_of(step)
            if step.key not in fresh and decision.interventions:
                is_shown = await self._store.one(keys.diff(key, request.record.thread), Diff)
                steps += [] if is_shown else [FreshStep(step, decision, key)]
        return steps

    async def _changes(
        self, request: Request, decisions: Decisions, steps: list[FreshStep]
    ) -> list[Change]:
        masked, task_changes = request.masked, request.conversation.task_changes
        changes = [Change(why.trigger, why.action, why.reason) for why in task_changes]
        changed = [each for each in steps if each.decision.interventions]
        for index, (step, decision, key) in enumerate(changed):
            diff, saved, label = "", decision.saved, masked(step.label)
            if index >= len(changed) - _MOST_DIFFS:
                diff = keys.diff(key, request.record.thread)
                await self._keep_diff(request, diff, step.observation.text, decision.shown)
            for why in decision.interventions:
                reason = masked(why.reason)
                changes.append(
                    Change(why.trigger, why.action, reason, step.tool, saved, diff, label)
                )
                saved = 0  # a step's saving is entered once
        if retirement := decisions.retirement:
            why, saved = retirement.why, sum(stub.saved for stub in retirement.stubs.values())
            changes.append(Change(why.trigger, why.action, why.reason, saved=saved))
        return changes

    async def _keep_diff(
        self, request: Request, name: str, before: str, shown: Callable[[str], str]
    ) -> None:
        diff = Diff("", "")
        if request.settings.keep_text:
            keeping = partial(diffs.kept, before, shown(before), request.masked)
            diff = await off_loop_if(len(before) > _HEAVY, keeping)
        self._store.put(name, diff, request.run)


def _said(turn: Turn) -> str:
    """A call's label leaves out the names of its arguments, which show that one is a secret."""
    labels = (secrets.masked(c.label, secrets.found_in(c.arguments)) for c in turn.calls)
    return " ".join([turn.output[:4_000], *labels])


def _left_whole(trace: Trace, decisions: Decisions) -> Iterator[str]:
    """Why each new result stays whole, unless it is too small for that to need a reason."""
    new = {each.step.key: each.step for each in decisions.fresh}
    new |= {step.key: step for step in _latest(trace)} if decisions.by_step else {}
    for key, step in new.items():
        decision = decisions.by_step[key]
        least = _SMALL if decision.kind == EXEMPT else _LARGE
        if decision.text is None and len(step.observation.text) > least:
            yield decision.kind


def _latest(trace: Trace) -> list[Step]:
    return [*takewhile(trace.is_latest, reversed(trace.steps))][::-1]


def _if_billed(outcome: Outcome) -> Reply | None:
    """A reply that was broken off costs at least its prompt, and an error only its rounds."""
    if not (reply := outcome.reply) or reply.rounds or outcome.status in (0, 200):
        return reply
    earlier = reply.abandoned
    return replace(reply, rounds=earlier[:1], abandoned=earlier[1:]) if earlier else None


def _log_fields(outcome: Outcome, exchange: Exchange | None) -> Iterator[tuple[str, object]]:
    yield "method", outcome.method
    yield "path", outcome.path[:200]
    yield "status", outcome.status
    yield "ms", round(1000 * outcome.seconds)
    if outcome.bypass:
        yield "bypass", outcome.bypass
    if outcome.request and (
        parent := _TRACEPARENT.match(outcome.request.caller.headers.get("traceparent", ""))
    ):
        yield "trace_id", parent[1]
    if request_id := next(filter(None, map(outcome.headers.get, _REQUEST_IDS)), None):
        yield "request_id", request_id[:200]
    if exchange:
        yield "run", exchange.run
        if exchange.team:
            yield "team", exchange.team
        if exchange.agent:
            yield "agent", exchange.agent
        yield "model", exchange.model
        if exchange.cost is not None:
            yield "cost", round(exchange.cost, 9)
        if exchange.dollars_saved:
            yield "dollars_saved", round(exchange.dollars_saved, 9)
        yield "tokens", exchange.received
        active = exchange.mode == "active"
        yield ("saved", exchange.saved) if active else ("would_save", exchange.would_save)
        if exchange.changes:
            yield "actions", ",".join(dict.fromkeys(change.action for change in exchange.changes))
