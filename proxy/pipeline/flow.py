"""Take a request through the five phases. Only here does anything hold its changing state.

read -> decide -> rewrite -> (upstream) -> rounds -> enter
"""

import asyncio
import time
from collections.abc import Awaitable, Coroutine, Mapping, Sequence
from typing import Any, Protocol, TypeVar

from leadrope.policies.actions import Decision

from ..dialects import Dialect, Outgoing, dialect_previewed_by, looks_like_a_model_call
from ..dialects.prompt import PromptReader
from ..dialects.rawjson import Json
from ..seam import Factory, Services
from ..state.conversations import Conversations
from ..support.logs import log
from ..support.threads import off_loop_if
from ..upstream import Upstream
from ..values import Caller, Decisions, Heard, Outcome, Plan, Reply, Request
from . import enter, rewrite, rounds, way_back
from .decide import Decider
from .hooks import Hooks
from .read import Reader
from .way_back import Outages, WayBack

T = TypeVar("T")

_MANY_STEPS = 1_000


class Channel(Protocol):
    """The way to the upstream, and on to the client."""

    @property
    def has_shown(self) -> bool:
        """Whether the client has been sent the rounds so far."""

    async def ask(self, body: bytes | None) -> Heard:
        """Send one round's request, or the client's own for None, and take in its reply."""

    async def meanwhile(self, work: Awaitable[T]) -> T:
        """Wait for work between two rounds, during which the client must not give up."""


class Pipeline:
    """What the flows of one proxy share."""

    def __init__(
        self, services: Services, features: Sequence[Factory], *, across_runs: bool = False
    ) -> None:
        store, prompts = services.store, PromptReader(services.settings.all_markers)
        self.services = services
        self.features = features
        self.conversations = Conversations(store, across_runs)
        self.reader = Reader(store, prompts, self.conversations)
        self.rounds = rounds.Rounds(services, prompts, self.conversations)
        self.accounts = enter.Accounts(services)
        self.outages = Outages()
        self.remedies = services.metrics.counter(
            "resent_requests", "Refused requests that were then answered", remedy=way_back.REMEDIES
        )
        self.planning: dict[str, asyncio.Task[Plan]] = {}  # with a slow feature, by latest step
        self._background: set[asyncio.Task[None]] = set()
        for feature in Hooks(features, services.metrics).features:
            for tool in feature.tools:
                services.metrics.hidden_calls.labels(tool.name)

    def in_background(self, work: Coroutine[Any, Any, None]) -> None:
        self._background.add(task := asyncio.create_task(work))
        task.add_done_callback(self._background.discard)

    async def settled(self) -> None:
        """Wait until the accounts of every finished request are stored."""
        if self._background:
            await asyncio.wait(self._background)
        await self.services.store.flush(patient=True)


class Flow:
    """One request. Call `prepare`, then `converse`, and `end` whatever happens."""

    def __init__(self, pipeline: Pipeline, method: str, path: str, dialect: Dialect | None) -> None:
        self._pipeline = pipeline
        self._metrics = pipeline.services.metrics
        self._hooks = Hooks(pipeline.features, self._metrics)
        self._route = method, path, dialect.name if dialect else "other"
        self._started = time.perf_counter()
        self._clock_offset = 0.0
        self._bypass, self._is_unsupervised = "", False
        self._added: float | None = None
        self._request: Request | None = None
        self._planning: asyncio.Task[Plan] | None = None
        self._storing: asyncio.Task[bool] | None = None  # the record of its opening
        self._plan: Plan | None = None
        self._reply: Reply | None = None
        self._sent: Outgoing | None = None  # in the latest round, before it was amended
        self._body: bytes | None = None  # of the next round
        self._heard: Heard | None = None
        self._is_unconcluded = self._has_shown = False
        self._way_back = WayBack(pipeline.outages)
        self._tried: set[int] = set()  # hashes of the bodies that opened an attempt
        self._uncompacted: list[Mapping[str, Decision]] = []  # as before each attempt's stubs
        self._remedy: tuple[str, int] | None = None  # with the status that called for it

    @property
    def reply(self) -> Reply:
        assert self._reply, "the request has not been prepared"
        return self._reply

    async def prepare(
        self, caller: Caller, upstream: Upstream, dialect: Dialect, body: bytes, at: float = 0
    ) -> bytes | None:
        """Phases 1 to 3: the body to forward, or None for the client's own. May refuse.

        `at` is the time of a recorded request.
        """
        reader, hooks, received = self._pipeline.reader, self._hooks, time.perf_counter()
        self._clock_offset = at - time.time() if at else 0
        offered = hooks.offered(caller.settings)
        self._request = request = await reader.read(
            caller, upstream, dialect, body, offered, self._now()
        )
        self._request = request = await reader.with_task_notes(request, await hooks.admit(request))
        slow = request.trace.steps and hooks.slow
        plan = await (self._plan_once(request) if slow else self._make_plan(request))
        forwarded = self._amended(plan, plan.outgoing)
        if request.trace.is_opening and request.trace.tools:
            # The record fixes which tools are added. Written now, it keeps no reply waiting.
            self._pipeline.conversations.remember_opening(request)
            self._storing = asyncio.create_task(self._pipeline.services.store.flush())
        self._reply, self._added = Reply(plan), time.perf_counter() - received
        return forwarded

    async def preview(
        self, caller: Caller, upstream: Upstream, dialect: Dialect, body: bytes
    ) -> bytes | None:
        """`prepare`, for a route that counts or compacts a history. It leaves no trace."""
        pipeline, no_features = self._pipeline, Hooks((), self._metrics)
        dialect = dialect_previewed_by(caller.path, body) or dialect
        offered = self._hooks.offered(caller.settings)
        request = await pipeline.reader.read(
            caller, upstream, dialect, dialect.previewed(body), offered, self._now()
        )
        decisions = await Decider(pipeline.services, no_features, request).preview()
        seen = rewrite.body(request.prompt, rewrite.plan(request, decisions).outgoing)
        return seen and dialect.with_previewed(body, seen)

    async def converse(self, channel: Channel, first: bytes | None) -> Heard:
        """Phase 4: ask until the model has answered the client, or no attempt is left."""
        self._body, goes_on = first, True
        while goes_on:
            self._heard = None
            self._heard = heard = await channel.ask(self._body)
            goes_on, self._has_shown = False, channel.has_shown
            with self._metrics.contain("pipeline"):
                if heard.refusal is not None:
                    self._tried.add(hash(first))
                    goes_on = await channel.meanwhile(self._try_again(heard))
                elif heard.said is not None:
                    goes_on = await channel.meanwhile(self.take(heard.said, heard.headers))
        return heard

    async def take(self, said: Json, headers: Mapping[str, str]) -> bool:
        """Take in a round, and say whether another follows."""
        pipeline = self._pipeline
        reply = self._reply = await pipeline.rounds.take(self.reply, said, headers, self._hooks)
        plan, latest = reply.plan, reply.rounds[-1]
        if latest.continues and (plainer := way_back.instead_of_a_round(reply)):
            self._remedy = way_back.remedy(plainer), 200
            await self._plan_anew(plainer)
        elif latest.continues:
            self._sent = rewrite.following(plan.request.prompt, self._sent or plan.outgoing, latest)
            self._body = self._amended(plan, self._sent)
        elif pipeline.rounds.must_be_stored_first(reply):
            await self._conclude(wait=True)
        else:
            self._is_unconcluded = True  # the client need not wait for that
            if self._storing:
                await self._storing
        return latest.continues

    def broke_off(self, said: Json, headers: Mapping[str, str]) -> None:
        """A round will have no end. It still costs what it has reported."""
        with self._metrics.contain("pipeline"):
            prices = self._pipeline.services.prices
            self._reply = rounds.with_unfinished(self.reply, said, headers, prices)

    async def headers(self) -> dict[str, str]:
        """What Leadrope adds to the reply's headers."""
        own = enter.headers(self.reply, self._hooks.meter)
        return own | await self._hooks.headers(self.reply)

    def bypass(self, reason: str) -> None:
        """The request is passed on, or turned away, without supervision."""
        self._bypass = reason
        self._request = self._plan = self._reply = None

    def pass_on(self, reason: str, caller: Caller, upstream: Upstream) -> None:
        """The ledger cannot bill a request that is only passed on, so it says how many it lacks."""
        self.bypass(reason)
        has_prompt = self._route[0] == "POST" or reason == "websocket"
        if has_prompt and looks_like_a_model_call(caller.path):
            self._is_unsupervised = True
            self._pipeline.accounts.unsupervised(caller, upstream)

    def end(self, status: int) -> None:
        """Phase 5. The status is the one that the client got, or 0 if the reply was broken off."""
        if self._heard and status == 200:  # an error can also come inside a 200
            status = self._heard.status
        self._pipeline.in_background(self._enter(status, time.perf_counter() - self._started))

    async def _enter(self, status: int, seconds: float) -> None:
        pipeline = self._pipeline
        if self._planning and not self._planning.done():
            await asyncio.wait([self._planning])  # the client has left, but tokens are being spent
        if self._is_unconcluded:
            await self._conclude(wait=False)
        outcome = Outcome(
            *self._route,
            status=status,
            bypass=self._bypass,
            seconds=seconds,
            added=self._added,
            request=self._request,
            plan=self._plan,
            reply=self._reply,
            headers=self._heard.headers if self._heard else {},
            is_unsupervised=self._is_unsupervised,
        )
        with self._metrics.contain("pipeline"):
            if (request := self._request) and outcome.failed:
                self._undo_compactions(request)
                await pipeline.conversations.expect_retry(request)
            elif request:
                pipeline.outages.ended(request)
                self._tell_of_remedy(request)
        exchange = await pipeline.accounts.enter(outcome, self._hooks.meter)
        await self._hooks.finished(outcome, exchange)

    async def _conclude(self, *, wait: bool) -> None:
        with self._metrics.contain("pipeline"):
            concluding = self._pipeline.rounds.conclude
            self._reply = await concluding(self.reply, self._hooks, self._now(), wait=wait)

    async def _try_again(self, heard: Heard) -> bool:
        """Take the way back after a refusal. False if the refusal is the client's to see."""
        request, outages = self.reply.plan.request, self._pipeline.outages
        if not (request.active and way_back.may_be_our_fault(heard.status, heard.headers)):
            return False
        if not self._remedy and outages.explains(request, heard.status):
            return False
        if self._body is not None and self._way_back.should_repeat(request, heard):
            self._remedy, self._reply = ("repeated", heard.status), rounds.given_up(self.reply)
            await asyncio.sleep(way_back.PAUSE)
            return True
        before = self._request, self._plan, self._reply
        while plainer := self._way_back.plainer(request, heard):
            if plainer.record.form != request.record.form:
                self._undo_compactions(request)
            await self._plan_anew(request := plainer)
            if request.overflows:
                self._uncompacted.append(self.reply.plan.decisions.before_retirement)
            if hash(self._body) not in self._tried:
                self._tried.add(hash(self._body))
                self._remedy = way_back.remedy(request), heard.status
                return True
        outages.turned_away(request, heard.status)
        self._request, self._plan, self._reply = before
        return False

    def _undo_compactions(self, request: Request) -> None:
        """They did not help, so the refusal was not about length, and no result need go."""
        while self._uncompacted:
            for key, decision in self._uncompacted.pop().items():
                self._pipeline.services.store.put(key, decision, request.run)

    async def _plan_anew(self, request: Request) -> None:
        earlier = self.reply
        self._request, self._hooks.meter.marked_for = request, 0
        self._plan = plan = rewrite.going_on_from(earlier.plan, await self._make_plan(request))
        streamed = earlier.streamed + (earlier.rounds if self._has_shown else ())
        self._reply = Reply(plan, abandoned=earlier.abandoned + earlier.rounds, streamed=streamed)
        self._sent = rewrite.after_abandoned(self._reply)
        self._body = self._amended(plan, self._sent)

    def _tell_of_remedy(self, request: Request) -> None:
        if self._remedy:
            remedy, status = self._remedy
            self._pipeline.remedies.labels(remedy).inc()
            fields = {"run": request.record.run, "after_status": status, "remedy": remedy}
            log.warning("a request was answered only once sent again", extra={"fields": fields})

    async def _make_plan(self, request: Request) -> Plan:
        pipeline, steps = self._pipeline, request.trace.steps
        decisions = Decisions()
        if steps:
            decisions = await Decider(pipeline.services, self._hooks, request).decide()
        for fresh in decisions.fresh:
            pipeline.conversations.anchor(request, fresh.step.key)
        heavy = len(steps) > _MANY_STEPS
        self._plan = await off_loop_if(heavy, lambda: rewrite.plan(request, decisions))
        return self._plan

    async def _plan_once(self, request: Request) -> Plan:
        """A retry waits for the first attempt, which goes on even if its client has left."""
        planning, key = self._pipeline.planning, request.key_of(request.trace.steps[-1])
        while attempt := planning.get(key):
            await asyncio.wait([attempt])
        self._planning = planning[key] = asyncio.create_task(self._make_plan(request))
        self._planning.add_done_callback(lambda _: planning.pop(key))
        return await asyncio.shield(self._planning)

    def _now(self) -> float:
        return time.time() + self._clock_offset

    def _amended(self, plan: Plan, outgoing: Outgoing) -> bytes | None:
        return rewrite.body(plan.request.prompt, self._hooks.amend(plan, outgoing))
