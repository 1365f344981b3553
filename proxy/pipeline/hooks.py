"""Call one request's features in their order, and contain their failures."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import compress

from leadrope.policies.actions import Decision
from leadrope.policies.history.messages import Call, Tool

from ..dialects import Outgoing
from ..dialects.stream import hidden_as
from ..seam import Draft, Factory, Feature, Meter, Note
from ..settings import Settings
from ..store.records import Exchange
from ..support.errors import Refusal
from ..support.metrics import Metrics
from ..values import Decisions, Outcome, Plan, Reply, Request, Retirement


class Hooks:
    def __init__(self, factories: Sequence[Factory], metrics: Metrics) -> None:
        self.meter = Meter()
        self.features = [make(self.meter) for make in factories]
        self._filled = _filled_by(tuple(map(type, self.features)))
        self._metrics = metrics
        self._contained = metrics.contain("policy")

    def offered(self, settings: Settings) -> list[Tool]:
        offering = (each for each in self._filling("offers_tools") if each.offers_tools(settings))
        return [tool for feature in offering for tool in feature.tools]

    @property
    def slow(self) -> bool:
        return any(self._filled["slow"])

    async def admit(self, request: Request) -> list[Note]:
        notes: list[Note] = []
        for feature in self._filling("admit"):
            try:
                notes += await feature.admit(request)
            except Refusal:
                raise
            except Exception as error:
                self._metrics.failed("policy", error)
        return notes

    async def refine(self, request: Request, draft: Draft) -> Decision:
        for feature in self._filling("refine"):
            with self._contained:
                draft = draft._replace(decision=await feature.refine(request, draft))
        return draft.decision

    def retire(self, request: Request, decisions: Decisions) -> Retirement | None:
        for feature in self._filling("retire"):
            with self._contained:
                if retirement := feature.retire(request, decisions):
                    return retirement
        return None

    def amend(self, plan: Plan, outgoing: Outgoing) -> Outgoing:
        for feature in self._filling("amend") if plan.request.amendable else ():
            with self._contained:
                outgoing = feature.amend(plan, outgoing)
        return outgoing

    async def answer(self, plan: Plan, call: Call) -> str:
        with self._contained:
            owners = {tool.name: feature for feature in self.features for tool in feature.tools}
            call = replace(call, name=hidden_as(call.name, plan.request.hidden))
            owner = owners[call.name]
            self._metrics.hidden_calls.labels(call.name).inc()
            return await owner.answer(plan, call)
        return f"{call.name} failed inside the proxy. Going on without it is safe."

    def replied(self, reply: Reply) -> None:
        for feature in self._filling("replied"):
            with self._contained:
                feature.replied(reply)

    async def headers(self, reply: Reply) -> dict[str, str]:
        headers: dict[str, str] = {}
        for feature in self._filling("headers"):
            with self._contained:
                headers |= await feature.headers(reply)
        return headers

    async def finished(self, outcome: Outcome, exchange: Exchange | None) -> None:
        for feature in self._filling("finished"):
            with self._contained:
                await feature.finished(outcome, exchange)

    def _filling(self, hook: str) -> Iterator[Feature]:
        return compress(self.features, self._filled[hook])


@cache
def _filled_by(kinds: tuple[type[Feature], ...]) -> dict[str, list[bool]]:
    """Most features fill few hooks, and calling the empty ones would cost more than the rest."""
    hooks = [(name, empty) for name, empty in vars(Feature).items() if not name.startswith("_")]
    return {name: [getattr(kind, name) is not empty for kind in kinds] for name, empty in hooks}
