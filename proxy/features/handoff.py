"""Report what is lost between the agents of a run, and on request give it back."""

import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import get_args

from msgspec.structs import replace
from prometheus_client import Counter

from leadrope.policies.actions import Decision, Intervention
from leadrope.policies.handoff.compare import MOST_RESTORED, Verdict, restoration

from ..ledger import books, runs
from ..seam import Draft, Factory, Feature, Note, Services
from ..state.handoffs import not_checked
from ..store import keys
from ..store.records import Exchange, Handoff
from ..values import Outcome, Reply, Request

_MOST_NOTES = 3  # handoffs, in one place


@asynccontextmanager
async def start(services: Services) -> AsyncIterator[Factory]:
    verdicts = services.metrics.counter("handoffs", "Audited handoffs", verdict=get_args(Verdict))
    feature = HandoffAudit(services, verdicts, time.time())
    yield lambda _: feature


@dataclass
class HandoffAudit(Feature):
    services: Services
    verdicts: Counter
    started: float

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
        settings = reply.plan.request.settings
        # The supervisor learns of reports from what is kept here.
        if settings.is_on("handoffs") or settings.supervisor_model:
            self.services.handoffs.keep(reply)

    async def finished(self, outcome: Outcome, exchange: Exchange | None) -> None:
        request = outcome.request
        if not (exchange and request) or request.conversation.starts_run:
            return
        store = self.services.store
        if not request.settings.is_on("handoffs"):
            books.enter_count(store.add, exchange, "unaudited")
            return
        # So that no report passes the run before its verdicts are in, or if they never come.
        books.enter_count(store.add, exchange, "auditing")
        handoffs = [not_checked(request, "the audit failed")]
        with self.services.metrics.contain("policy"):
            handoffs = await self._received(request)
        handoffs = await self._uncounted(request, handoffs)
        books.enter_count(store.add, exchange, "auditing", -1)
        for found in handoffs:
            # The note may have been recorded by an earlier attempt at this request.
            decision = outcome.plan.decisions.by_step.get(found.step) if outcome.plan else None
            notes = decision.notes if decision else request.record.task_notes
            fits = len(found.comparison.lost) <= MOST_RESTORED
            restored = fits and restoration(found.sender, found.comparison) in notes
            found = replace(found, restored=restored)
            runs.enter_handoff(store, exchange, found, keep_text=request.settings.keep_text)
            self.verdicts.labels(found.comparison.verdict).inc()

    async def _received(self, request: Request) -> list[Handoff]:
        handoffs = await self.services.handoffs.received(request, patient=True)
        if request.conversation.is_new and not (handoffs or request.settings.keep_text):
            began = (await runs.totals_of(self.services.store, request))["<at"] / 1000
            if 0 < began < self.started:
                return [not_checked(request, "the run's text was not kept over a restart")]
        return handoffs

    async def _uncounted(self, request: Request, handoffs: list[Handoff]) -> list[Handoff]:
        """A call that fails may be sent again, and then brings the same handoffs."""
        store, conversation = self.services.store, request.conversation
        since = conversation.previous.at if conversation.previous else 0
        place = conversation.key, request.record.thread, since
        names = [keys.handoff(*place, replace(each, at=0)) for each in handoffs]
        counted = await store.get(names, bool, fresh=True)
        for name in names:
            store.put(name, True, request.run)
        return [each for each, name in zip(handoffs, names, strict=True) if name not in counted]

    async def _restorations(self, request: Request, step: str, reason: str) -> list[Note]:
        # Only under an explicit id: look-alike runs must never get each other's text.
        restores = request.settings.handoff == "restore" and request.settings.is_on("handoffs")
        if not (restores and request.active and request.caller.run):
            return []
        losses = await self.services.handoffs.missing(request, step)
        texts = dict.fromkeys(restoration(each.sender, each.comparison) for each in losses)
        why = Intervention.of("handoff", "restore", reason)
        return [Note(text, why) for text in texts][-_MOST_NOTES:]
