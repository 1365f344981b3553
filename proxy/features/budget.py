"""An optional cap on what a run may spend: first a note to the agent, then a refusal."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

from leadrope.policies.actions import Decision, Intervention, signed
from leadrope.policies.case import Case, Finding

from ..job import Job
from ..state import runs
from ..store import StoreError
from ..store.cached import Journal
from ..store.records import Exchange
from ..support import tokens
from ..support.metrics import Metrics
from ..values import Refusal

_WARN_AT = 0.8


@dataclass
class Budget:
    journal: Journal
    metrics: Metrics
    most_tokens: int | None
    most_cost: float | None

    async def enforce(self, job: Job) -> None:
        if not (self.most_tokens or self.most_cost) or job.place.starts_run:
            return
        if job.seat.mode == "shadow":
            return
        try:
            exchanges = await runs.exchanges(self.journal, job)
        except StoreError:
            return
        share = self._share(exchanges)
        warnings = [e for e in exchanges if any(c.trigger == "budget" for c in e.changes)]
        if share >= 1 and not _last_chance(job, exchanges, warnings):
            self.metrics.refusals.inc()
            # Not 429, which agents retry; and no figures, since some look for "429" in the text.
            message = "This run has spent its Leadrope budget. Raise the cap, or start a new run."
            raise Refusal(403, "budget_exceeded", message)
        if share >= 1 or all(each.thread != job.seat.thread for each in warnings):
            job.budget_share = share

    def _share(self, exchanges: Sequence[Exchange]) -> float:
        used = sum(each.usage.input + each.usage.output for each in exchanges)
        cost = sum(each.cost or 0 for each in exchanges)
        return max(used / (self.most_tokens or math.inf), cost / (self.most_cost or math.inf))

    async def warn(
        self, job: Job, case: Case, decision: Decision, _: Sequence[Finding]
    ) -> Decision:
        if job.budget_share < _WARN_AT or not case.is_last:
            return decision
        reason = f"This run has used {job.budget_share:.0%} of its budget."
        note = signed(f"{reason} Once it is spent, further requests will be refused.")
        return decision.with_note(note, tokens.count(note), Intervention("budget", "warn", reason))


def _last_chance(job: Job, exchanges: Sequence[Exchange], warnings: Sequence[Exchange]) -> bool:
    """A run that leaps past its cap gets one more answered request, to be told so."""
    steps = job.trace.steps
    since = warnings[0].at if warnings else math.inf
    told = any(e.status == 200 and (e.at >= since or e.over_budget) for e in exchanges)
    return job.active and bool(steps) and job.trace.is_latest(steps[-1]) and not told
