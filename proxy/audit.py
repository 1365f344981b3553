"""Find the handoffs in a run, and on request give back what they lost."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from msgspec.structs import replace

from leadrope.policies import frameworks, handoff
from leadrope.policies.actions import Decision, Intervention
from leadrope.policies.case import Case, Finding
from leadrope.policies.handoff import Comparison
from leadrope.policies.outputs import LONGEST, Output

from . import runs, tokens
from .conversations import Conversations
from .job import Job
from .journal import Journal
from .metrics import Metrics
from .records import Handoff, Said
from .settings import Settings

_RECENT = 24  # outputs of a run that a prompt is compared with
_LONGEST_PROMPT = 4 * LONGEST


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
        if answer:
            prompt = f"{job.trace.task[:LONGEST]}\n{job.trace.instructions[:4_000]}"
            self.journal.append(job.log("answers"), Said(*speaker, answer, prompt))
        for request in () if answer else requests:
            self.journal.append(job.log("requests"), Said(*speaker, request))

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
        if notes := self._restorations(await self.handoffs(job), step=""):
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
        for note in self._restorations(found, case.step.key):
            why = Intervention("handoff", "restore", "part of a report was lost")
            decision = decision.with_note(note, tokens.count(note), why)
        return decision

    async def handoffs(self, job: Job) -> list[Handoff]:
        """What this request has newly received from others."""
        if job.handoffs is None:
            since = job.place.previous.at if job.place.previous else 0
            answers = await self._said(job, "answers", since)
            found: list[Handoff] = []
            if job.place.is_new:
                requests = await self._said(job, "requests", since)
                if answers or requests:
                    found = await asyncio.to_thread(
                        lambda: list(_at_opening(job, answers, requests))
                    )
            elif answers:
                found = await asyncio.to_thread(lambda: list(_in_results(job, answers)))
            job.handoffs = found + await self._compaction(job)
        return job.handoffs

    async def _record(self, job: Job) -> None:
        with self.metrics.contain("policy"):
            restored_steps = {step.key for step, new in job.fresh if new.did("handoff")}
            for found in await self.handoffs(job):
                restored = (
                    found.step in restored_steps if found.step else bool(job.task_interventions)
                )
                self.journal.append(
                    job.log("run"),
                    replace(found, restored=restored and bool(found.comparison.lost)),
                )
                self.metrics.handoffs.labels(found.comparison.verdict).inc()

    async def _said(self, job: Job, kind: str, since: float) -> list[Said]:
        """What the run's other threads last said, before this request began."""
        recent: list[Said] = await self.journal.tail(job.log(kind), _RECENT, Said)
        others = [s for s in recent if s.thread != job.seat.thread and since < s.at <= job.started]
        latest = {said.thread: said.at for said in others}
        return [said for said in others if said.at == latest[said.thread]]

    async def _compaction(self, job: Job) -> list[Handoff]:
        previous, summary = job.place.previous, job.trace.task
        if not previous or previous.task == job.seat.task or not summary:
            return []
        own = [e for e in await runs.exchanges(self.journal, job) if e.thread == job.seat.thread]
        before = "\n".join(each.task for each in own if each.task)
        kept = "\n".join(reading.words for reading in job.trace.readings)[:_LONGEST_PROMPT]
        linked = bool(frameworks.SUMMARY.search(summary, 0, 500)) or before not in kept
        comparison = handoff.compare(Output(before, {}), kept, linked=linked) if before else None
        agent = job.seat.agent
        return [Handoff(job.started, "compaction", agent, agent, comparison)] if comparison else []

    def _restorations(self, found: Sequence[Handoff], step: str) -> tuple[str, ...]:
        lost = [h for h in found if h.step == step and h.comparison.lost and h.kind != "compaction"]
        return tuple(handoff.restoration(h.sender, h.comparison) for h in lost[-3:])


def _found(
    job: Job,
    kind: Literal["pipeline", "delegation", "report"],
    said: Said,
    comparison: Comparison,
    step: str = "",
) -> Handoff:
    return Handoff(job.started, kind, said.agent, job.seat.agent, comparison, step)


def _at_opening(job: Job, answers: list[Said], requests: list[Said]) -> Iterator[Handoff]:
    received = "\n".join(reading.words for reading in job.trace.readings)[:_LONGEST_PROMPT]
    offers = [
        (said, comparison)
        for said in requests
        if (comparison := handoff.compare(said.output, received))
        # Tool arguments share words with any prompt, so likeness alone is not a delegation.
        and (comparison.verdict != "summarised" or said.thread == job.seat.parent)
    ]
    if offers:
        said, comparison = max(
            offers, key=lambda o: (o[1].verdict == "whole", o[1].kept * len(o[0].output.text))
        )
        yield _found(job, "delegation", said, comparison)
        if comparison.verdict == "whole":
            received = handoff.without(received, said.output.fields.values())
    answers = [said for said in answers if not handoff.arrived_whole(said.output, said.prompt)]
    # A later stage often quotes an earlier one, and the quotation is not a handoff of its own.
    whole = [s.output.text for s in answers if handoff.arrived_whole(s.output, received)]
    for said in answers:
        own = received if said.output.text in whole else handoff.without(received, whole)
        if found := handoff.compare(said.output, own, said.prompt):
            yield _found(job, "pipeline", said, found)


def _in_results(job: Job, answers: list[Said]) -> Iterator[Handoff]:
    latest = [step for step in job.trace.steps[-_RECENT:] if job.trace.is_latest(step)]
    for said in answers:
        is_child = said.parent == job.seat.thread
        matches = [
            (comparison, step)
            for step in latest
            if (
                comparison := handoff.compare(
                    said.output,
                    step.observation.text[:_LONGEST_PROMPT],
                    said.prompt,
                    linked=is_child,
                )
            )
            # Agents side by side read the same sources, so only a child's likeness counts.
            and comparison.kept
            and (is_child or step.observation.peer or comparison.verdict == "whole")
        ]
        if matches:
            comparison, step = max(matches, key=lambda m: (m[0].verdict != "summarised", m[0].kept))
            yield _found(job, "report", said, comparison, step.key)
