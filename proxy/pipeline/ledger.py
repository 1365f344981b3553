"""Enter each finished request in the metrics, the log and its run."""

from __future__ import annotations

import time
from dataclasses import dataclass, field

from msgspec.structs import replace

from leadrope.policies.history.messages import clip
from leadrope.policies.rules import leaks

from ..dialects import Dialect
from ..features.handoff import Audit
from ..job import Job
from ..store.cached import Journal
from ..store.records import ALL_EXCHANGES, Change, Diff, Exchange
from ..support.logs import log
from ..support.metrics import Metrics
from . import cost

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
    actions = dict.fromkeys(each.action for each in job.interventions) if job.active else {}
    headers = {
        "X-Leadrope-Run": job.seat.run,
        "X-Leadrope-Tokens-Saved": str(cost.net_saving(job)),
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
            "ms": round(1000 * (time.perf_counter() - outcome.started)),
        }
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
        saving = {"saved": exchange.saved} if job.active else {"would_save": exchange.would_save}
        return {
            "run": exchange.run,
            "model": exchange.model,
            "tokens": exchange.received,
            **saving,
        } | ({"actions": actions} if actions else {})

    def _exchange(self, job: Job, status: int) -> Exchange:
        seat, trace = job.seat, job.trace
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
            **cost.account(job, status, self.supervisor_model)._asdict(),
            supervised=len(job.supervisor_calls),
            supervisor_tokens=cost.total(job.supervisor_calls),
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
