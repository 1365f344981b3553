"""Decide each step once, record it, and replay it ever after."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from functools import partial

from msgspec.structs import replace

from leadrope.policies import compaction
from leadrope.policies.actions import UNTOUCHED, Decision, Intervention
from leadrope.policies.case import Case, Finding
from leadrope.policies.filter import Filter
from leadrope.policies.history.trace import Step

from ..job import Job, bounded
from ..store import StoreError
from ..store.cached import Journal
from ..support import tokens
from ..support.metrics import Metrics
from ..support.prices import price_of

# Adds to a step that the model has not yet answered. Unlike a rule, it may do I/O, so its work
# cannot be made again and is sent only once it is recorded.
Refiner = Callable[[Job, Case, Decision, Sequence[Finding]], Awaitable[Decision]]

_HEAVY = 40_000  # characters
_DECIDED_AT_ONCE = 8  # steps decided before other requests get a turn


class Decider:
    def __init__(
        self,
        journal: Journal,
        metrics: Metrics,
        rules: Filter,
        refiners: Sequence[Refiner],
        slow: bool,
    ) -> None:
        self._journal = journal
        self._metrics = metrics
        self._rules = rules
        self._refiners = refiners
        self._slow = slow  # a refiner asks a model
        self._busy: dict[str, asyncio.Task[None]] = {}

    async def decide(self, job: Job) -> None:
        """Fill in `job.decisions` and `job.fresh`."""
        if not self._slow:
            await self._decide(job)
            return
        # A retry waits for the first attempt, which goes on even if its client has left.
        key = job.step_record(job.trace.steps[-1])
        while attempt := self._busy.get(key):
            await asyncio.wait([attempt])
        job.deciding = self._busy[key] = asyncio.create_task(self._decide(job))
        job.deciding.add_done_callback(lambda _: self._busy.pop(key))
        await asyncio.shield(job.deciding)

    async def _decide(self, job: Job) -> None:
        trace = job.trace
        keys = [job.step_record(step) for step in trace.steps]
        known = await self._journal.get(keys, Decision)
        in_view = {step.key for step in trace.steps}
        in_view.update(r.key for r in trace.readings if r.message.role == "assistant")
        bound = _bound_before(job)
        ruled: dict[str, Decision] = {}
        made: dict[str, Decision] = {}
        for index, (step, key) in enumerate(zip(trace.steps, keys, strict=True)):
            decision = known.get(key)
            if decision and _is_anothers(job, decision):
                decision = await self._own_version(job, step, decision)
                keys[index] = key = job.step_record(step)
                known |= {key: decision} if decision else {}
            if decision and decision.needs and not in_view.issuperset(decision.needs):
                keys[index] = key = f"{key}:alone"
                if not (alone := await self._journal.one(key, Decision)):
                    remake = partial(self._rules.standing_alone, _case(job, index), decision)
                    alone = ruled[key] = made[key] = await bounded(True, remake)
                decision = known[key] = alone
            elif decision is None and step.message >= bound:
                ruled[key], made[key] = await self._first_sight(job, _case(job, index))
                decision = made[key] = _claimed_by(job, step, made[key])
                if len(made) % _DECIDED_AT_ONCE == 0:
                    await asyncio.sleep(0)
            _apply(job, step, decision or UNTOUCHED)
        if made:
            standing = await self._record(made, ruled)
            job.decisions = {}
            for step, key in zip(trace.steps, keys, strict=True):
                decision = standing.get(key) or known.get(key, UNTOUCHED)
                _apply(job, step, decision)
                if key not in known and key in made and decision in (made[key], ruled[key]):
                    job.fresh.append((step, decision))

    async def _own_version(self, job: Job, step: Step, others: Decision) -> Decision | None:
        """Without call ids, two runs of a task can take the same step, but not share its notes."""
        job.own_steps.add(step.key)
        own = await self._journal.one(job.step_record(step), Decision)
        return own or (None if job.trace.is_latest(step) else others)

    async def _first_sight(self, job: Job, case: Case) -> tuple[Decision, Decision]:
        """What the rules decide, and what that becomes once refined."""
        heavy = len(case.step.observation.text) > _HEAVY
        ruled, findings = await bounded(heavy, partial(self._rules.decide, case))
        decision = ruled
        if not job.trace.is_latest(case.step):
            return ruled, decision
        for refine in self._refiners if job.active else ():
            with self._metrics.contain("policy"):
                decision = await refine(job, case, decision, findings)
        if case.is_last and not job.prompt.dialect.continues(job.prompt.fields):
            with self._metrics.contain("policy"):
                decision = self._compacting(job, case.step, decision)
        return ruled, decision

    def _compacting(self, job: Job, step: Step, decision: Decision) -> Decision:
        decisions = job.decisions | {step.key: decision}
        price, previous = price_of(job.prompt.model), job.place.previous
        ratio = price.cache_write / price.cache_read if price and price.cache_read else None
        hidden = sum(seat.detour.tokens for seat in job.place.seats.values() if seat.detour)
        conditions = compaction.Conditions(
            tokens=job.prompt.tokens + hidden - sum(each.saved for each in decisions.values()),
            window=job.window or (price.window if price else None),
            write_to_read=ratio,
            idle=job.started - previous.at if previous else 0,
            recallable=job.recallable,
        )
        batch = compaction.plan(job.trace, decisions, conditions, tokens.count, self._rules.exempts)
        if batch is None:
            return decision
        reason = f"{len(batch.stubs)} old results became stubs: {batch.reason}"
        return replace(decision, retires=batch.stubs, uncached=batch.uncached).having(
            Intervention("history", "compact", reason)
        )

    async def _record(
        self, made: dict[str, Decision], ruled: dict[str, Decision]
    ) -> dict[str, Decision]:
        try:
            return await self._journal.claim(made, Decision)
        except StoreError:
            for key, decision in ruled.items():
                self._journal.offer(key, decision)
            return ruled


def _case(job: Job, index: int) -> Case:
    return Case(job.trace, index, job.decisions, job.recallable)


def _claimed_by(job: Job, step: Step, decision: Decision) -> Decision:
    has_id = step.observation.result.call_id or (step.call and step.call.id)
    personal = (decision.notes or decision.retires) and not has_id
    return replace(decision, thread=job.seat.thread) if personal else decision


def _is_anothers(job: Job, decision: Decision) -> bool:
    return decision.thread not in ("", job.seat.thread) and not job.seat.guessed


def _apply(job: Job, step: Step, decision: Decision) -> None:
    job.decisions[step.key] = decision
    for key, stub in decision.retires.items():
        if key in job.decisions:
            job.decisions[key] = compaction.retired(job.decisions[key], stub)


def _bound_before(job: Job) -> int:
    """The first message that may still change. The upstream has earlier ones as they were."""
    trace, seats = job.trace, job.place.seats
    for turn in reversed(trace.turns if trace.last_signed >= 0 else ()):
        signed = any(r.message.signed for r in trace.readings[turn.first : turn.last + 1])
        if signed and (turn.key not in seats or seats[turn.key].mode != "active"):
            return max(turn.last, job.prompt.sent_from)
    return job.prompt.sent_from
