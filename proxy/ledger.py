"""What each request cost and saved, net, for the metrics, the log and the runs."""

from __future__ import annotations

import logging
import time
from dataclasses import dataclass, field

from msgspec.structs import replace

from leadrope.policies import leaks
from leadrope.policies.messages import clip

from . import tokens
from .audit import Audit
from .dialects import Dialect, Usage
from .job import Job
from .journal import Journal
from .metrics import Metrics
from .prices import Price, price_of
from .records import ALL_EXCHANGES, Change, Diff, Exchange

log = logging.getLogger("leadrope")

_LARGE = 3_000  # characters; a larger result that stays whole has its reason recorded
_LONGEST_DIFF = 30_000
_MOST_DIFFS = 10  # for one request, so that joining a long history stays cheap


@dataclass(slots=True)
class Outcome:
    method: str
    path: str
    dialect: Dialect | None
    started: float = field(default_factory=time.perf_counter)
    status: int = 0  # stays 0 if the reply is broken off
    added: float | None = None
    bypass: str = ""
    job: Job | None = None


def reply_headers(job: Job) -> dict[str, str]:
    overhead = _total(_extra_rounds(job) + job.supervisor_calls)
    actions = dict.fromkeys(each.action for each in job.interventions) if job.active else {}
    headers = {
        "X-Leadrope-Run": job.seat.run,
        "X-Leadrope-Tokens-Saved": str(job.saved - overhead if job.active else 0),
        "X-Leadrope-Actions": ",".join(actions),
    }
    return headers if job.active else headers | {"X-Leadrope-Shadow-Tokens-Saved": str(job.saved)}


@dataclass
class Ledger:
    journal: Journal
    metrics: Metrics
    audit: Audit
    supervisor_model: str | None = None

    def close(self, outcome: Outcome) -> None:
        job = outcome.job
        if job and job.deciding and not job.deciding.done():
            # The client has left, but the supervisor's tokens are still being spent.
            job.deciding.add_done_callback(lambda _: self.close(outcome))
            return
        metrics, status = self.metrics, outcome.status
        dialect = outcome.dialect.name if outcome.dialect else "other"
        metrics.requests[dialect, f"{status // 100}xx" if 200 <= status < 600 else "aborted"].inc()
        line: dict[str, object] = {
            "method": outcome.method,
            "path": outcome.path[:200],
            "status": status,
        }
        line["ms"] = round(1000 * (time.perf_counter() - outcome.started))
        if outcome.added is not None:
            metrics.added_latency.observe(outcome.added)
        if outcome.bypass:
            metrics.bypasses.labels(outcome.bypass).inc()
            line["bypass"] = outcome.bypass
        if job:
            with metrics.contain("pipeline"):
                line |= self._enter(job, status)
        log.info("request", extra={"fields": line})

    def _enter(self, job: Job, status: int) -> dict[str, object]:
        exchange = self._exchange(job, status)
        self._count(exchange)
        self.journal.append(job.log("run"), exchange)
        self.journal.append(
            ALL_EXCHANGES, replace(exchange, task=exchange.task[:120], latest="", reply="")
        )
        if job.turn:
            self.audit.finish(job)
            for call in filter(leaks.leaks, job.turn.calls):
                self.metrics.leaks.inc()
                fields = {"run": exchange.run, "tool": call.name[:80]}
                log.warning("a tool call's arguments hold a marker", extra={"fields": fields})
        actions = ",".join(dict.fromkeys(change.action for change in exchange.changes))
        return {
            "run": exchange.run,
            "model": exchange.model,
            "tokens": exchange.received,
            "saved" if job.active else "would_save": exchange.saved
            if job.active
            else exchange.would_save,
        } | ({"actions": actions} if actions else {})

    def _exchange(self, job: Job, status: int) -> Exchange:
        seat, trace = job.seat, job.trace
        # A refused request is not billed, so it saves nothing; what the supervisor used is spent.
        billed = bool(job.rounds) or status == 200 or (status == 0 and bool(job.fields))
        received = job.prompt.tokens if billed else 0
        saved = min(job.saved, received) if billed else 0
        forwarded = received - saved if job.active else received
        reported = bool(job.rounds and job.rounds[0].usage.input)
        first = job.rounds[0].usage if reported else Usage(forwarded, _output(job))
        extra, supervisor = sum(_extra_rounds(job), Usage()), sum(job.supervisor_calls, Usage())
        cost = dollars_saved = None
        if price := price_of(job.prompt.model):
            supervisor_price = price_of(self.supervisor_model or "")
            overhead = price.of(extra) + (
                supervisor_price.of(supervisor) if supervisor_price else 0
            )
            cost = price.of(first) + overhead
            worth = _worth(job, price, first, reported) if billed and job.active else 0
            dollars_saved = worth - overhead
        return Exchange(
            at=job.started,
            run=seat.run,
            scope=job.caller.scope,
            thread=seat.thread,
            parent=seat.parent,
            agent=seat.agent,
            model=job.prompt.model,
            dialect=job.prompt.dialect.name,
            mode=seat.mode,
            status=status,
            seconds=round(time.time() - job.started, 4),
            received=received,
            forwarded=forwarded,
            overhead=_total([extra, supervisor]),
            would_save=0 if job.active else saved,
            usage=first + extra + supervisor if extra.input or supervisor.input else first,
            reported=reported,
            cost=cost,
            dollars_saved=dollars_saved,
            supervised=len(job.supervisor_calls),
            supervisor_tokens=_total([supervisor]),
            over_budget=job.budget_share >= 1,
            changes=self._changes(job),
            left_whole=tuple(
                decision.kind
                for step, decision in job.fresh
                if decision.text is None and len(step.observation.text) > _LARGE
            ),
            observations=len(trace.steps),
            task=trace.task[:4_000] if job.place.is_new else "",
            latest=trace.steps[-1].summary if job.fresh else "",
            reply=_reply(job),
        )

    def _changes(self, job: Job) -> tuple[Change, ...]:
        changes = [Change(i.trigger, i.action, i.reason) for i in job.task_interventions]
        changed = [(step, decision) for step, decision in job.fresh if decision.interventions]
        for index, (step, decision) in enumerate(changed):
            key, original = "", step.observation.text
            if index >= len(changed) - _MOST_DIFFS:
                key = f"diff:{job.step_record(step)}"
                self.journal.put(
                    key, Diff(_abridged(original), _abridged(decision.shown(original)))
                )
            saved = decision.saved + sum(stub.saved for stub in decision.retires.values())
            for each in decision.interventions:
                changes.append(
                    Change(each.trigger, each.action, each.reason, step.tool, saved, key)
                )
                saved = 0  # a step's saving is entered once
        return tuple(changes)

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
        ):
            if amount:
                series.inc(amount)
        for kind, counter in metrics.provider_tokens.items() if exchange.reported else ():
            if amount := getattr(exchange.usage, kind):
                counter.inc(amount)
        for change in exchange.changes if exchange.mode == "active" else ():
            metrics.interventions.labels(change.trigger, change.action).inc()


def _total(usages: list[Usage]) -> int:
    return sum(usage.input + usage.output for usage in usages)


def _extra_rounds(job: Job) -> list[Usage]:
    """What each round after the first used, by the provider's count where it gave one."""
    usages, size = [], 0
    for before, each in zip(job.rounds, job.rounds[1:], strict=False):
        size += sum(tokens.count(a.call.arguments) + tokens.count(a.text) for a in before.answers)
        usages.append(
            each.usage if each.usage.input else Usage(job.prompt.tokens - job.saved + size)
        )
    return usages


def _output(job: Job) -> int:
    turn = job.turn
    return tokens.count(turn.output + "".join(c.arguments for c in turn.calls)) if turn else 0


def _worth(job: Job, price: Price, usage: Usage, reported: bool) -> float:
    """The price of the tokens that were not sent. Those of earlier steps would have been cached."""
    new = sum(decision.saved for _, decision in job.fresh) if job.trace.turns else job.saved
    caching = usage.cached or usage.cache_write or not reported
    write = price.cache_write if usage.cache_write else price.input
    read = price.cache_read if caching else price.input
    return new * write + (job.saved - new) * read - job.uncached * (write - price.cache_read)


def _reply(job: Job) -> str:
    turn = job.turn
    return (
        clip(" ".join([turn.output[:4_000], *(c.label for c in turn.calls)]), 500) if turn else ""
    )


def _abridged(text: str) -> str:
    if len(text) <= _LONGEST_DIFF:
        return text
    half = _LONGEST_DIFF // 2
    gap = f"… {len(text) - _LONGEST_DIFF:,} characters not kept for this view …"
    return f"{text[:half]}\n{gap}\n{text[-half:]}"
