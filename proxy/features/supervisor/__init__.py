"""The supervisor model, for the cases that rules cannot take. If it fails, the rules stand."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Iterator
from functools import partial

from msgspec.structs import replace

from leadrope.policies.actions import EXEMPT, Decision, Intervention, Trigger, signed
from leadrope.policies.case import Case, Finding
from leadrope.policies.history.messages import clip
from leadrope.policies.history.trace import Step
from leadrope.policies.supervision import advice, selection
from leadrope.policies.supervision.advice import Team
from leadrope.policies.supervision.quoting import plain_note
from leadrope.policies.supervision.selection import Rates, Selection
from leadrope.policies.supervision.spared import is_spared

from ...seam import Draft, Factory, Feature, Meter, Note, Services
from ...state import calls
from ...store.records import Original
from ...support import tokens
from ...support.errors import Explained
from ...values import Request
from .mcp_tools import McpTools
from .model import Endpoint, NotAsked, Session
from .verifier import verify

_LONGEST_ORIGINAL = 200_000  # characters of one result that are kept for the verifier
_ORIGINALS = 100  # the latest results of a run, which the verifier searches
_TEAM_EVENTS = 50  # the latest requests of a run, from which the team's steps are taken


@contextlib.asynccontextmanager
async def start(services: Services) -> AsyncIterator[Factory | None]:
    if not services.settings.supervisor_model:
        yield None
        return
    mcp = McpTools(services.settings.mcp_servers, services.metrics)
    endpoint = Endpoint(services)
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
        if decision.kind == EXEMPT or not request.settings.is_on("supervisor"):
            return decision
        self._store.append(request.log("originals"), _original(request, case.step))
        self._session = session = self._session or Session(self._endpoint, request, self._meter)
        received = await self._services.handoffs.received(request)
        is_report = Finding("report") in findings or any(r.step == case.step.key for r in received)
        if not is_spared(case, decision, is_report):
            with self._contained():
                decision = await self._shorten(session, case, decision, is_report)
        if kind := advice.trigger(case, findings):
            with self._contained():
                decision = await self._advise(session, case, decision, kind)
        return decision

    @contextlib.contextmanager
    def _contained(self) -> Iterator[None]:
        with self._services.metrics.contain("supervisor"), contextlib.suppress(NotAsked):
            yield

    async def _shorten(
        self, session: Session, case: Case, decision: Decision, is_report: bool
    ) -> Decision:
        lines = Selection(case, decision)
        questions = {part: lines.question(part) for part in lines.parts()}
        size = sum(tokens.count(selection.INSTRUCTIONS + each) for each in questions.values())
        at_stake = tokens.saving(lines.shown, lines.keeping(set()))
        if not self._rates(session.request).pay_for(at_stake, size, len(case.trace.turns)):
            return decision
        chosen = await asyncio.gather(*(self._choose(session, *each) for each in questions.items()))
        text = lines.keeping(set().union(*chosen))
        if (saved := tokens.saving(lines.shown, text)) <= 0:
            return decision
        trigger: Trigger = "report" if is_report else "excessive_observation"
        why = Intervention.of(trigger, "correct_observation", selection.KIND)
        decision = replace(decision, text=text, lossy=True, kind=selection.KIND).having(why)
        return replace(decision, saved=decision.saved + saved, saved_by_supervisor=saved)

    async def _choose(self, session: Session, part: range, question: str) -> set[int]:
        """A part that gets no valid answer stays whole."""
        with self._contained():
            answer = await session.answer(selection.INSTRUCTIONS, question)
            if (chosen := selection.chosen_in(answer, part)) is None:
                raise Explained("the answer was not a list of the lines that were shown")
            return chosen
        return set(part)

    def _rates(self, request: Request) -> Rates:
        prices, prompt = self._services.prices, request.prompt
        agent = prices.of(prompt.asked_for, answered_by=prompt.model)
        own = prices.of(self._settings.supervisor_model or "")
        if not (agent and own):
            return Rates()
        return Rates(agent.cache_write, agent.cache_read, own.input, own.output)

    async def _advise(
        self, session: Session, case: Case, decision: Decision, kind: Trigger
    ) -> Decision:
        request = session.request
        question = advice.question(kind, case, decision, await self._team(request))
        form = advice.response_format(kind)
        answer = await session.answer(advice.instructions(kind), question, response_format=form)
        if not (ruling := advice.ruling_in(answer, kind)):
            raise Explained("the answer was not a ruling with an allowed action and its text")
        reason = f"supervisor: {clip(request.masked(ruling.reason), 200)}"
        why = Intervention.of(kind, ruling.action, reason)
        if ruling.action == "approve":
            return _without_notes(decision).having(why)
        said = plain_note(ruling.text, 400)
        note = signed(f"A supervisor model notes: {said}")
        if ruling.action == "run_verification":
            finding = await self._verify(session, f"{question}\nCheck this: {said}")
            note = signed(f"A verifier model checked: {said}\nFinding: {finding}")
        if advice.was_said(note, case):
            return decision
        return Note(note, why).added_to(_without_notes(decision))

    async def _team(self, request: Request) -> Team:
        latest = await calls.latest(self._store, request, _TEAM_EVENTS)
        is_alone = all(each.thread == request.record.thread for each in latest)
        steps = [] if is_alone else [f"{e.agent}: {e.latest}" for e in latest if e.latest]
        return Team(request.record.agent, await calls.task(self._store, request), steps)

    async def _verify(self, session: Session, question: str) -> str:
        with contextlib.suppress(TimeoutError):  # a server that is slow to start joins later
            await asyncio.wait_for(self._mcp.start(), self._settings.supervisor_timeout)
        request = session.request
        stored = await self._store.tail(request.log("originals"), _ORIGINALS, Original)
        own = [_original(request, step) for step in request.trace.steps]
        return await verify(session, self._mcp, list(dict.fromkeys([*stored, *own])), question)


def _original(request: Request, step: Step) -> Original:
    text = request.masked(step.observation.text)[:_LONGEST_ORIGINAL]
    return Original(request.masked(f"{request.record.agent}, {step.label}"), text)


def _without_notes(decision: Decision) -> Decision:
    """The model's ruling takes the place of the rules' guidance."""
    return replace(
        decision,
        notes=(),
        saved=decision.saved + sum(map(tokens.count, decision.notes)),
        interventions=tuple(i for i in decision.interventions if i.action != "provide_guidance"),
    )
