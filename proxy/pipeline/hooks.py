"""Call one request's features in their order, and contain their failures."""

from __future__ import annotations

from collections.abc import Sequence

from leadrope.policies.actions import Decision
from leadrope.policies.history.messages import Call, Tool

from ..dialects import Outgoing
from ..seam import Draft, Factory, Meter, Note
from ..store.records import Exchange
from ..support.errors import Refusal
from ..support.metrics import Metrics
from ..values import Decisions, Outcome, Plan, Reply, Request, Retirement


class Hooks:
    def __init__(self, factories: Sequence[Factory], metrics: Metrics) -> None:
        self.meter = Meter()
        self.features = [make(self.meter) for make in factories]
        self._metrics = metrics
        self._contained = metrics.contain("policy")

    @property
    def offered(self) -> list[Tool]:
        return [tool for feature in self.features if feature.offered for tool in feature.tools]

    @property
    def slow(self) -> bool:
        return any(feature.slow for feature in self.features)

    async def admit(self, request: Request) -> list[Note]:
        notes: list[Note] = []
        for feature in self.features:
            try:
                notes += await feature.admit(request)
            except Refusal:
                raise
            except Exception as error:
                self._metrics.failed("policy", error)
        return notes

    async def refine(self, request: Request, draft: Draft) -> Decision:
        for feature in self.features:
            with self._contained:
                draft = draft._replace(decision=await feature.refine(request, draft))
        return draft.decision

    def retire(self, request: Request, decisions: Decisions) -> Retirement | None:
        for feature in self.features:
            with self._contained:
                if retirement := feature.retire(request, decisions):
                    return retirement
        return None

    def amend(self, plan: Plan, outgoing: Outgoing) -> Outgoing:
        for feature in self.features if plan.request.active else ():
            with self._contained:
                outgoing = feature.amend(plan, outgoing)
        return outgoing

    def withdraw(self) -> bool:
        withdrew = False
        for feature in self.features:
            with self._contained:
                withdrew |= feature.withdraw()
        return withdrew

    async def answer(self, plan: Plan, call: Call) -> str:
        with self._contained:
            owners = {tool.name: feature for feature in self.features for tool in feature.tools}
            owner = owners[call.name]
            self._metrics.hidden_calls.labels(call.name).inc()
            return await owner.answer(plan, call)
        return f"{call.name} failed inside the proxy. Going on without it is safe."

    def replied(self, reply: Reply) -> None:
        for feature in self.features:
            with self._contained:
                feature.replied(reply)

    async def headers(self, plan: Plan) -> dict[str, str]:
        headers: dict[str, str] = {}
        for feature in self.features:
            with self._contained:
                headers |= await feature.headers(plan)
        return headers

    async def finished(self, outcome: Outcome, exchange: Exchange | None) -> None:
        for feature in self.features:
            with self._contained:
                await feature.finished(outcome, exchange)
