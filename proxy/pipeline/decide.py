"""Phase 2: decide each step once, record it, and replay it ever after."""

import asyncio
import dataclasses
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from leadrope.policies.actions import UNTOUCHED, Decision
from leadrope.policies.case import Case
from leadrope.policies.history.trace import Step

from ..seam import Draft, Services
from ..store import keys
from ..store.records import RULES_VERSION, Form
from ..support.errors import StoreError
from ..support.threads import off_loop_if
from ..values import Decisions, FreshStep, Request, Retirement
from .hooks import Hooks

_HEAVY = 40_000  # characters
_DECIDED_AT_ONCE = 8  # steps decided before other requests get a turn


class _Unrecorded(NamedTuple):
    decision: Decision
    by_rules: Decision  # can be made again, and so is sent even if it cannot be recorded
    is_first_sight: bool = True


class Decider:
    """One request's walk over its steps, oldest first, since each builds on those before it."""

    def __init__(self, services: Services, hooks: Hooks, request: Request) -> None:
        settings, self._store = request.settings, services.store
        self._rules = dataclasses.replace(
            services.rules, cut_above=settings.cut_above, off=settings.off
        )
        self._hooks = hooks
        self._request = request
        self._steps = request.trace.steps
        self._keys = [request.key_of(step) for step in self._steps]
        self._recorded: dict[str, Decision] = {}  # by the store's keys
        self._unrecorded: dict[str, _Unrecorded] = {}
        self._standing: dict[str, Decision] = {}  # by the steps' keys
        self._drafts: list[Draft] = []  # of the new steps that the model has yet to answer

    async def decide(self) -> Decisions:
        await self._walk()
        if self._request.record.form == Form.OWN:
            return Decisions(self._standing)
        if self._hooks.slow:  # An agent that made several calls should wait only once.
            await asyncio.gather(*map(self._refine, self._drafts))
        else:
            for draft in self._drafts:
                await self._refine(draft)
        fresh = await self._record() if self._unrecorded else []
        decisions = Decisions(self._standing, fresh)
        retirement = self._hooks.retire(self._request, decisions)
        before = {key: self._recorded.get(key, UNTOUCHED) for key in self._keys[-1:]}
        if retirement and await self._record_retirement(retirement):
            return Decisions(self._replayed(), fresh, retirement, before)
        return decisions

    async def preview(self) -> Decisions:
        """What the model has seen, and the rules on the rest, with nothing recorded."""
        await self._walk()
        return Decisions(self._standing)

    async def _walk(self) -> None:
        trace = self._request.trace
        if self._request.record.form == Form.OWN:
            self._standing = {step.key: UNTOUCHED for step in self._steps}
            return
        self._recorded = await self._store.get(self._keys, Decision)
        in_view = {step.key for step in trace.steps}
        in_view.update(r.key for r in trace.readings if r.message.role == "assistant")
        bound = _bound_before(self._request)
        for index, step in enumerate(self._steps):
            decision = self._recorded.get(self._keys[index])
            if decision and decision.thread:
                decision = await self._own_version(index, decision)
            if decision and decision.needs and not in_view.issuperset(decision.needs):
                decision = await self._standing_alone(index, decision)
            elif decision is None and step.message >= bound:
                decision = await self._first_sight(index)
            _apply(self._standing, step, decision or UNTOUCHED)

    async def _own_version(self, index: int, decision: Decision) -> Decision | None:
        """Without call ids, two runs of a task can take the same step, but not share its notes."""
        record = self._request.record
        if decision.thread == record.thread or record.guessed:
            return decision
        self._keys[index] = key = keys.of_thread(self._keys[index], record.thread)
        own = await self._store.one(key, Decision)
        if not own and self._request.trace.is_latest(self._steps[index]):
            return None
        self._recorded[key] = own or decision
        return self._recorded[key]

    async def _standing_alone(self, index: int, decision: Decision) -> Decision:
        """The client has removed what the decision refers to."""
        self._keys[index] = key = keys.standing_alone(self._keys[index])
        if alone := await self._store.one(key, Decision):
            self._recorded[key] = alone
            return alone
        alone = await asyncio.to_thread(self._rules.standing_alone, self._case(index), decision)
        self._unrecorded[key] = _Unrecorded(alone, alone, is_first_sight=False)
        return alone

    async def _first_sight(self, index: int) -> Decision:
        request, case, key = self._request, self._case(index), self._keys[index]
        heavy = len(case.step.observation.text) > _HEAVY
        by_rules, findings = await off_loop_if(heavy, partial(self._rules.decide, case))
        if request.active and request.trace.is_latest(case.step):
            self._drafts.append(Draft(case, findings, key, by_rules))
        self._unrecorded[key] = _Unrecorded(self._owned(case.step, by_rules), by_rules)
        if len(self._unrecorded) % _DECIDED_AT_ONCE == 0:
            await asyncio.sleep(0)
        return self._unrecorded[key].decision

    async def _refine(self, draft: Draft) -> None:
        step = draft.case.step
        decision = self._owned(step, await self._hooks.refine(self._request, draft))
        self._unrecorded[draft.key] = _Unrecorded(decision, draft.decision)
        self._standing[step.key] = decision

    async def _record(self) -> list[FreshStep]:
        """Where another request has recorded a step first, its decision stands."""
        made = self._unrecorded
        try:
            claims = {key: each.decision for key, each in made.items()}
            self._recorded |= await self._store.claim(claims, Decision, self._request.run)
        except StoreError:
            for key, each in made.items():
                self._recorded[key] = each.by_rules
                # The claim may yet land, and must not stand if it holds more than is sent.
                record = self._store.offer if _is_by_rules(each) else self._store.put
                record(key, each.by_rules, self._request.run)
        self._standing = self._replayed()
        return [
            FreshStep(step, self._recorded[key], key)
            for step, key in zip(self._steps, self._keys, strict=True)
            if (own := made.get(key)) and own.is_first_sight
            if self._recorded[key] in (own.decision, own.by_rules)
        ]

    async def _record_retirement(self, retirement: Retirement) -> bool:
        """The stubs ride on the latest step's decision, and so hold wherever that step is sent."""
        key = self._keys[-1]
        before = self._recorded.get(key, UNTOUCHED)
        after = replace(
            before, retires=before.retires | retirement.stubs, uncached=retirement.uncached
        )
        after = self._owned(self._steps[-1], after.having(retirement.why))
        self._store.put(key, after, self._request.run)
        if stored := await self._store.flush():
            self._recorded[key] = after
        else:
            self._store.put(key, before, self._request.run)
        return stored

    def _replayed(self) -> dict[str, Decision]:
        standing: dict[str, Decision] = {}
        for step, key in zip(self._steps, self._keys, strict=True):
            _apply(standing, step, self._recorded.get(key, UNTOUCHED))
        return standing

    def _case(self, index: int) -> Case:
        request, prompt = self._request, self._request.prompt
        clears = prompt.dialect.may_clear(prompt.fields)
        return Case(request.trace, index, self._standing, request.recallable, clears)

    def _owned(self, step: Step, decision: Decision) -> Decision:
        """Name the conversation that a decision is true of, where no call id does."""
        has_id = step.observation.result.call_id or (step.call and step.call.id)
        personal = (decision.notes or decision.retires) and not has_id
        return replace(decision, thread=self._request.record.thread) if personal else decision


def _is_by_rules(made: _Unrecorded) -> bool:
    return (made.decision.text, made.decision.notes) == (made.by_rules.text, made.by_rules.notes)


def _apply(standing: dict[str, Decision], step: Step, decision: Decision) -> None:
    standing[step.key] = decision
    for key, stub in decision.retires.items():
        if key in standing:
            standing[key] = standing[key].replaced_by(stub)


def _bound_before(request: Request) -> int:
    """The first message that may still change. The upstream has earlier ones as they were."""
    trace, known, start = request.trace, request.conversation.turns, request.prompt.sent_from
    for turn in reversed(trace.turns):
        record = known.get(turn.key)
        if not (record and record.mode == "active"):
            if turn.signature:  # its thinking is bound to the client's own history
                return max(turn.last, start)
        elif record.rules < RULES_VERSION:  # what those rules left undecided, they sent as it was
            return max(turn.first, start)
    return start
