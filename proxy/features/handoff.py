"""Find the handoffs in a run, and on request give back what they lost."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from leadrope.policies.actions import Decision, Intervention
from leadrope.policies.case import Case, Finding
from leadrope.policies.handoff import compare, outputs, senders
from leadrope.policies.handoff.outputs import LONGEST, Output
from leadrope.policies.handoff.senders import Receipt

from ..job import Job
from ..settings import Settings
from ..state import runs
from ..state.conversations import Conversations
from ..store import StoreError
from ..store.cached import Journal
from ..store.records import Handoff, Said
from ..support import tokens
from ..support.metrics import Metrics

_RECENT = 24  # outputs of a run that a prompt is compared with
_MOST_RESTORED = 3  # handoffs, in one place
_SHORT_PROMPT = 4_000  # characters
# Threads of its own, so that a long comparison never keeps a request waiting for one.
_THREADS = ThreadPoolExecutor(2, "leadrope-audit")


@dataclass
class Audit:
    journal: Journal
    metrics: Metrics
    conversations: Conversations
    settings: Settings
    _running: set[asyncio.Task[None]] = field(default_factory=set)

    def note(self, job: Job, answer: Output | None, requests: Sequence[Output]) -> None:
        """Keep what a reply could hand on."""
        if self.settings.handoff == "off" and not self.settings.supervisor_model:
            return
        speaker = job.seat.thread, job.seat.parent, job.seat.agent, time.time()
        task, instructions = job.trace.task, job.trace.instructions
        if job.turn and not answer:
            answer = outputs.aside(job.turn, job.trace)
        if answer:
            prompt = f"{task[:LONGEST]}\n{instructions[:_SHORT_PROMPT]}"
            self.journal.append(job.log("answers"), Said(*speaker, answer, prompt))
            return
        for request in requests:
            self.journal.append(job.log("requests"), Said(*speaker, request, task[:_SHORT_PROMPT]))

    def finish(self, job: Job) -> None:
        """Audit an answered request in the background, so that it adds no wait."""
        if self.settings.handoff != "off" and not job.place.starts_run:
            self._running.add(task := asyncio.create_task(self._record(job)))
            task.add_done_callback(self._running.discard)

    async def settled(self) -> None:
        if self._running:
            await asyncio.wait(self._running)

    def restores(self, job: Job) -> bool:
        # Only under an explicit id: look-alike runs must never get each other's text.
        return self.settings.handoff == "restore" and job.active and bool(job.caller.run)

    async def restore_task(self, job: Job) -> None:
        if not job.trace.is_opening or job.trace.task_message is None:
            return
        if notes := _restorations(await self.handoffs(job), step=""):
            unrestored = job.seat
            job.place.seat = replace(unrestored, restored=notes)
            self.conversations.remember_opening(job)
            if not await self.journal.flush():
                job.place.seat = unrestored
                self.conversations.remember_opening(job)

    async def restore_step(
        self, job: Job, case: Case, decision: Decision, _: Sequence[Finding]
    ) -> Decision:
        found = await self.handoffs(job) if self.restores(job) else []
        for note in _restorations(found, case.step.key):
            why = Intervention("handoff", "restore", "part of a report was lost")
            decision = decision.with_note(note, tokens.count(note), why)
        return decision

    async def handoffs(self, job: Job) -> list[Handoff]:
        """What this request has newly received from others."""
        if job.handoffs is None:
            receipts: list[Receipt] = []
            with suppress(StoreError):  # which the journal has counted
                receipts = await self._from_others(job) + await self._from_itself(job)
            job.handoffs = [
                Handoff(job.started, kind, sender, job.seat.agent, comparison, step)
                for kind, sender, comparison, step in receipts
            ]
        return job.handoffs

    async def _from_others(self, job: Job) -> list[Receipt]:
        seat, answers = job.seat, await self._said(job, "answers")
        requests = await self._said(job, "requests") if job.place.is_new else []
        if not (answers or requests):
            return []
        if job.place.is_new:
            return await _off_loop(senders.at_opening, job.trace, seat.parent, answers, requests)
        return await _off_loop(senders.in_results, job.trace, seat.thread, answers)

    async def _from_itself(self, job: Job) -> list[Receipt]:
        seat, previous = job.seat, job.place.previous
        if not previous or previous.task == seat.task or not job.trace.task:
            return []
        exchanges = await runs.exchanges(self.journal, job)
        task = next((each.task for each in exchanges if each.thread == seat.thread), "")
        return (
            await _off_loop(senders.after_compaction, job.trace, seat.agent, task) if task else []
        )

    async def _said(self, job: Job, kind: str) -> list[Said]:
        """What the run's other threads last said, between this thread's last reply and now."""
        since = job.place.previous.at if job.place.previous else 0
        recent: list[Said] = await self.journal.tail(job.log(kind), _RECENT, Said)
        others = [s for s in recent if s.thread != job.seat.thread and since < s.at <= job.started]
        latest = {said.thread: said.at for said in others}
        last_words = [said for said in others if said.at == latest[said.thread]]
        if kind == "requests":
            return last_words
        # A stage that was run again, or retried, has replaced its first answer.
        return list({(said.agent, said.prompt): said for said in last_words}.values())

    async def _record(self, job: Job) -> None:
        with self.metrics.contain("policy"):
            notes = {*job.seat.restored, *(note for _, new in job.fresh for note in new.notes)}
            for found in await self.handoffs(job):
                restored = compare.restoration(found.sender, found.comparison) in notes
                self.journal.append(job.log("run"), replace(found, restored=restored))
                self.metrics.handoffs.labels(found.comparison.verdict).inc()


def _restorations(found: Sequence[Handoff], step: str) -> tuple[str, ...]:
    """A client that compacts its history means to lose text, so that is never given back."""
    lost = [h for h in found if h.step == step and h.comparison.lost and h.kind != "compaction"]
    notes = dict.fromkeys(compare.restoration(h.sender, h.comparison) for h in lost)
    return tuple(notes)[-_MOST_RESTORED:]


async def _off_loop(compare: Callable[..., list[Receipt]], *arguments: Any) -> list[Receipt]:
    return await asyncio.get_running_loop().run_in_executor(_THREADS, compare, *arguments)
