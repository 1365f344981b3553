"""An optional cap on what a run may spend: first a note to the agent, then a refusal."""

import math
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial

from prometheus_client import Counter

from leadrope.policies.actions import Decision, Intervention, signed

from ..ledger import runs
from ..ledger.totals import NANO, Totals
from ..seam import Draft, Factory, Feature, Meter, Note, Services
from ..settings import Settings
from ..support.errors import Refusal, StoreError
from ..values import Request

_WARN_AT = 0.8


@asynccontextmanager
async def start(services: Services) -> AsyncIterator[Factory | None]:
    refusals = services.metrics.counter("budget_refusals", "Requests refused for a spent budget")
    capped = any(map(_has_budget, services.settings.of_every_team()))
    yield partial(Budget, services, refusals) if capped else None


@dataclass
class Budget(Feature):
    services: Services
    refusals: Counter
    meter: Meter
    untold_share: float = 0  # of the run's cap that is spent, until the agent has been told

    async def admit(self, request: Request) -> Sequence[Note]:
        settings, record = request.settings, request.record
        if request.conversation.starts_run or record.mode == "shadow" or not _has_budget(settings):
            return ()
        try:
            spent = await runs.totals_of(self.services.store, request)
        except StoreError:
            return ()
        share = _share(spent, settings)
        if share >= 1 and not _last_chance(request, spent):
            self.refusals.inc()
            self.meter.over_budget = True
            # Not 429, which agents retry; and no figures, since some look for "429" in the text.
            message = "This run has spent its Leadrope budget. Raise the cap, or start a new run."
            raise Refusal(403, "budget_exceeded", message)
        if share >= 1 or not spent[f">warned:{record.thread}"]:
            self.untold_share = share
        self.meter.over_budget, self.meter.warned = share >= 1, bool(spent.family(">warned"))
        return ()

    async def refine(self, request: Request, draft: Draft) -> Decision:
        if self.untold_share < _WARN_AT or not draft.case.is_last:
            return draft.decision
        reason = f"This run has used {self.untold_share:.0%} of its budget."
        text = signed(f"{reason} Once it is spent, further requests will be refused.")
        return Note(text, Intervention.of("budget", "warn", reason)).added_to(draft.decision)


def _has_budget(settings: Settings) -> bool:
    return bool(settings.run_token_budget or settings.run_cost_budget)


def _share(spent: Totals, settings: Settings) -> float:
    return max(
        spent.tokens / (settings.run_token_budget or math.inf),
        spent["cost"] / NANO / (settings.run_cost_budget or math.inf),
    )


def _last_chance(request: Request, spent: Totals) -> bool:
    """A run that leaps past its cap gets one more answered request, to be told so."""
    steps = request.trace.steps
    told = spent[">told_of_budget"]
    return request.active and bool(steps) and request.trace.is_latest(steps[-1]) and not told
