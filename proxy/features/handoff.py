"""Report what is lost between the agents of a run, and on request give it back."""

from __future__ import annotations

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import get_args

from msgspec.structs import replace
from prometheus_client import Counter

from leadrope.policies.actions import Decision, Intervention
from leadrope.policies.handoff.compare import Verdict, restoration

from ..seam import Draft, Factory, Feature, Note, Services
from ..store.records import Exchange
from ..values import Outcome, Reply, Request

_MOST_RESTORED = 3  # handoffs, in one place


@asynccontextmanager
async def start(services: Services) -> AsyncIterator[Factory | None]:
    verdicts = services.metrics.counter("handoffs", "Audited handoffs", verdict=get_args(Verdict))
    feature = HandoffAudit(services, verdicts)
    # The supervisor learns of reports from what is kept here.
    wanted = services.settings.handoff != "off" or services.settings.supervisor_model
    yield (lambda _: feature) if wanted else None


@dataclass
class HandoffAudit(Feature):
    services: Services
    verdicts: Counter

    async def admit(self, request: Request) -> Sequence[Note]:
        if not request.trace.is_opening:
            return ()
        return await self._restorations(request, "", "part of the task was lost")

    async def refine(self, request: Request, draft: Draft) -> Decision:
        decision, step = draft.decision, draft.case.step
        for note in await self._restorations(request, step.key, "part of a report was lost"):
            decision = note.added_to(decision)
        return decision

    def replied(self, reply: Reply) -> None:
        self.services.handoffs.keep(reply)

    async def finished(self, outcome: Outcome, exchange: Exchange | None) -> None:
        if self.services.settings.handoff == "off" or not (outcome.reply and outcome.reply.turn):
            return
        request, fresh = outcome.reply.plan.request, outcome.reply.plan.decisions.fresh
        if request.conversation.starts_run:
            return
        notes = {*request.record.task_notes, *(n for each in fresh for n in each.decision.notes)}
        for found in await self.services.handoffs.received(request):
            restored = restoration(found.sender, found.comparison) in notes
            self.services.store.append(request.log("run"), replace(found, restored=restored))
            self.verdicts.labels(found.comparison.verdict).inc()

    async def _restorations(self, request: Request, step: str, reason: str) -> list[Note]:
        # Only under an explicit id: look-alike runs must never get each other's text.
        if self.services.settings.handoff != "restore" or not (
            request.active and request.caller.run
        ):
            return []
        losses = await self.services.handoffs.missing(request, step)
        texts = dict.fromkeys(restoration(each.sender, each.comparison) for each in losses)
        why = Intervention.of("handoff", "restore", reason)
        return [Note(text, why) for text in texts][-_MOST_RESTORED:]
