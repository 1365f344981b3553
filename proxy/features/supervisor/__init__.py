"""The supervisor model, for the cases that rules cannot take. If it fails, the rules stand."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import AsyncIterator
from functools import cache, partial
from typing import Any, Literal

from msgspec.structs import replace
from pydantic import BaseModel, ConfigDict, ValidationError, create_model

from leadrope.policies import supervision
from leadrope.policies.actions import EXEMPT, Action, Decision, Intervention, Trigger, signed
from leadrope.policies.case import Case, Finding
from leadrope.policies.history import frameworks
from leadrope.policies.history.messages import clip
from leadrope.policies.purify import Context
from leadrope.policies.supervision import Prices, Team

from ...seam import Draft, Factory, Feature, Meter, Services
from ...state import runs, totals
from ...store.records import Original
from ...support import tokens
from ...support.errors import Explained, Refusal
from ...values import Request
from .mcp_tools import McpTools
from .model import Endpoint, OverBudget, Session, answer_in
from .verifier import verify

_LONGEST_ORIGINAL = 200_000
_ORIGINALS = 100
_TEAM_EVENTS = 50


class Ruling(BaseModel):
    model_config = ConfigDict(json_schema_extra={"additionalProperties": False})

    reason: str  # first, so that the model thinks before it chooses
    action: Action
    text: str


@cache
def _ruling_for(kind: Trigger) -> type[Ruling]:
    allowed: Any = Literal[supervision.ALLOWED[kind]]
    return create_model("Ruling", __base__=Ruling, action=(allowed, ...))


@contextlib.asynccontextmanager
async def start(services: Services) -> AsyncIterator[Factory | None]:
    if not services.settings.supervisor_model:
        yield None
        return
    mcp = McpTools(services.settings.mcp_servers, services.metrics)
    endpoint = Endpoint(services.settings)
    async with contextlib.aclosing(mcp), endpoint.own or contextlib.nullcontext():
        yield partial(Supervisor, services, endpoint, mcp)


class Supervisor(Feature):
    slow = True

    def __init__(self, services: Services, endpoint: Endpoint, mcp: McpTools, meter: Meter) -> None:
        self._services = services
        self._settings, self._store = services.settings, services.store
        self._endpoint, self._mcp, self._meter = endpoint, mcp, meter
        self._session: Session | None = None

    async def refine(self, request: Request, draft: Draft) -> Decision:
        case, findings, _, decision = draft
        step = case.step
        if decision.kind == EXEMPT:
            return decision
        original = Original(
            f"{request.record.agent}, {step.label}", step.observation.text[:_LONGEST_ORIGINAL]
        )
        self._store.append(request.log("originals"), original)
        self._session = session = self._session or Session(self._endpoint, request, self._meter)
        if session.is_late:
            return decision
        if any(found.step == step.key for found in await self._services.handoffs.received(request)):
            findings = [*findings, Finding("report")]
        if kind := supervision.trigger(
            case, decision, findings, self._may_rewrite(request, case, decision)
        ):
            with self._services.metrics.contain("supervisor"), contextlib.suppress(OverBudget):
                try:
                    return await self._consult(session, case, decision, kind)
                except Refusal as error:
                    raise Explained(str(error)) from error
        return decision

    def _may_rewrite(self, request: Request, case: Case, decision: Decision) -> bool:
        text = case.step.observation.text
        if not supervision.may_rewrite(case, decision):
            return False
        models = request.prompt.model, self._settings.supervisor_model or ""
        agent, own = map(self._services.prices.of, models)
        prices = (
            Prices(agent.cache_write, agent.cache_read, own.input, own.output)
            if agent and own
            else Prices()
        )
        return supervision.rewrite_pays(
            tokens.count(decision.text or text), len(request.trace.turns), prices
        )

    async def _consult(
        self, session: Session, case: Case, decision: Decision, kind: Trigger
    ) -> Decision:
        request = session.request
        session.spent_before = (await totals.of_run(self._store, request)).supervisor_tokens
        shown = case.step.observation.text if decision.text is None else decision.text
        context = supervision.context(kind, case, decision, await self._team(request))
        longest = tokens.count(shown) // 2 + 100 if kind in supervision.REWRITES else 250
        ruling = await _rule(session, kind, context, longest)
        why = Intervention.of(kind, ruling.action, f"supervisor: {clip(ruling.reason, 200)}")
        if kind in supervision.REWRITES:
            return _rewritten(kind, case, decision, shown, ruling.text, why)
        decision = _without_notes(decision)
        if ruling.action == "approve":
            return decision.having(why)
        if ruling.action == "run_verification":
            finding = await self._verify(
                session, f"{context}\nCheck this: {clip(ruling.text, 400)}"
            )
            question = supervision.plain_note(ruling.text, 200)
            note = f"A verifier model checked: {question}\nFinding: {finding}"
        elif ruling.action == "correct_observation":  # of an error, whose own text must stay
            if objection := supervision.objection(kind, ruling.text, context):
                raise Explained(f"a rewrite was rejected: {objection}")
            note = f"A supervisor model reads this as: {supervision.plain_note(ruling.text, 600)}"
        else:
            note = f"A supervisor model notes: {supervision.plain_note(ruling.text, 400)}"
        return decision.with_note(signed(note), tokens.count(signed(note)), why)

    async def _team(self, request: Request) -> Team:
        latest = await runs.exchanges(self._store, request, _TEAM_EVENTS)
        is_alone = all(each.thread == request.record.thread for each in latest)
        steps = [] if is_alone else [f"{e.agent}: {e.latest}" for e in latest if e.latest]
        return Team(request.record.agent, await runs.task(self._store, request), steps)

    async def _verify(self, session: Session, question: str) -> str:
        with contextlib.suppress(TimeoutError):  # a server that is slow to start joins later
            await asyncio.wait_for(self._mcp.start(), self._settings.supervisor_timeout)
        request = session.request
        stored = await self._store.tail(request.log("originals"), _ORIGINALS, Original)
        own = [
            Original(f"{request.record.agent}, {s.label}", s.observation.text)
            for s in request.trace.steps
        ]
        return await verify(session, self._mcp, list(dict.fromkeys([*stored, *own])), question)


async def _rule(session: Session, kind: Trigger, context: str, longest: int) -> Ruling:
    shape = _ruling_for(kind)
    schema = {"name": "ruling", "strict": True, "schema": shape.model_json_schema()}
    messages = [
        {"role": "system", "content": supervision.instructions(kind)},
        {"role": "user", "content": context},
    ]
    reply = await session.ask(
        messages, longest, response_format={"type": "json_schema", "json_schema": schema}
    )
    if not (text := answer_in(reply).strip()):
        raise Explained("the answer was empty")
    try:
        ruling = shape.model_validate_json(text[text.find("{") : text.rfind("}") + 1])
    except ValidationError as error:
        field = "".join(map(str, error.errors()[0]["loc"]))
        fault = f"its {field} was missing or not allowed" if field else "it was not a JSON object"
        raise Explained(f"the answer was not a valid ruling: {fault}") from None
    if ruling.action != "approve" and not ruling.text.strip():
        raise Explained("the ruling had no text")
    return ruling


def _without_notes(decision: Decision) -> Decision:
    """The model's ruling takes the place of the rules' guidance."""
    return replace(
        decision,
        notes=(),
        saved=decision.saved + sum(map(tokens.count, decision.notes)),
        interventions=tuple(i for i in decision.interventions if i.action != "provide_guidance"),
    )


def _rewritten(
    kind: Trigger, case: Case, decision: Decision, shown: str, text: str, why: Intervention
) -> Decision:
    step = case.step
    if objection := supervision.objection(kind, text, step.observation.text):
        raise Explained(f"a rewrite was rejected: {objection}")
    head, _, tail = frameworks.unwrap(step.observation.text)  # exit codes survive
    marker = Context(ref=step.ref, recallable=case.recallable).cut(
        "shortened by a supervisor model"
    )
    rewrite = f"{head}{text.strip()}\n{marker}{tail}"
    if (saved := tokens.saving(shown, rewrite)) <= 0:
        return decision
    return replace(decision, text=rewrite, saved=decision.saved + saved, lossy=True).having(why)
