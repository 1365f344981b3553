"""Take a request through the five phases. Only here does anything hold its changing state.

read -> decide -> rewrite -> (upstream) -> rounds -> ledger
"""

from __future__ import annotations

import asyncio
import time
from collections.abc import Coroutine, Sequence
from typing import Any

from ..dialects import Dialect, Outgoing
from ..dialects.prompt import PromptReader
from ..dialects.rawjson import Json
from ..seam import Factory, Services
from ..state.conversations import Conversations
from ..support.threads import off_loop_if
from ..upstream import Upstream
from ..values import Caller, Decisions, Outcome, Plan, Reply, Request
from . import ledger, rewrite, rounds
from .decide import Decider
from .hooks import Hooks
from .read import Reader

_MANY_STEPS = 1_000


class Pipeline:
    """What the flows of one proxy share."""

    def __init__(
        self, services: Services, features: Sequence[Factory], *, across_runs: bool = False
    ) -> None:
        store, prompts = services.store, PromptReader(services.settings.all_markers)
        self.services = services
        self.features = features
        self.conversations = Conversations(store, services.settings, across_runs)
        self.reader = Reader(store, prompts, self.conversations)
        self.rounds = rounds.Rounds(store, prompts, self.conversations)
        self.ledger = ledger.Ledger(store, services.metrics, services.prices)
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
        await self.services.store.flush()


class Flow:
    """One request. Call `prepare`, then `take` for each round, and `end` whatever happens."""

    def __init__(self, pipeline: Pipeline, method: str, path: str, dialect: Dialect | None) -> None:
        self._pipeline = pipeline
        self._metrics = pipeline.services.metrics
        self._hooks = Hooks(pipeline.features, self._metrics)
        self._route = method, path, dialect.name if dialect else "other"
        self._started = time.perf_counter()
        self._clock_offset = 0.0
        self._bypass = ""
        self._added: float | None = None
        self._request: Request | None = None
        self._planning: asyncio.Task[Plan] | None = None
        self._plan: Plan | None = None
        self._reply: Reply | None = None
        self._sent: Outgoing | None = None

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
        request = await reader.read(caller, upstream, dialect, body, hooks.offered, self._now())
        self._request = request
        self._request = request = await reader.with_task_notes(request, await hooks.admit(request))
        slow = hooks.slow and request.trace.steps
        plan = await (self._plan_once(request) if slow else self._make_plan(request))
        forwarded = self._body(plan, plan.outgoing)
        self._reply, self._added = Reply(plan), time.perf_counter() - received
        return forwarded

    async def preview(
        self, caller: Caller, upstream: Upstream, dialect: Dialect, body: bytes
    ) -> bytes | None:
        """`prepare`, for a route that counts or compacts a history. It leaves no trace."""
        pipeline, no_features = self._pipeline, Hooks((), self._metrics)
        request = await pipeline.reader.read(
            caller, upstream, dialect, dialect.previewed(body), self._hooks.offered, self._now()
        )
        decisions = await Decider(pipeline.services, no_features, request).preview()
        seen = rewrite.body(request.prompt, rewrite.plan(request, decisions).outgoing)
        return seen and dialect.with_previewed(body, seen)

    def without_amendments(self, original: bytes) -> bytes | None:
        """A body to try in place of one that was found malformed, if a feature may be to blame."""
        if not self._hooks.withdraw():
            return None
        return self._body(self.reply.plan, self._sent or self.reply.plan.outgoing) or original

    async def take(self, said: Json) -> bytes | None:
        """Phase 4: take in a round. Returns the body of the next, if the model is to go on."""
        reply = self._reply = await self._pipeline.rounds.take(self.reply, said, self._hooks)
        plan, latest = reply.plan, reply.rounds[-1]
        if latest.continues:
            sent = self._sent or plan.outgoing
            self._sent = rewrite.following(plan.request.prompt, sent, latest)
            return self._body(plan, self._sent)
        with self._metrics.contain("pipeline"):
            self._reply = await self._pipeline.rounds.conclude(reply, self._hooks, self._now())
        return None

    async def headers(self) -> dict[str, str]:
        """What Leadrope adds to the reply's headers."""
        own = ledger.headers(self.reply, self._hooks.meter)
        return own | await self._hooks.headers(self.reply)

    def bypass(self, reason: str) -> None:
        """The request is passed on, or turned away, without supervision."""
        self._bypass = reason
        self._request = self._plan = self._reply = None

    def end(self, status: int) -> None:
        """Phase 5. The status is 0 if the reply was broken off."""
        if self._planning and not self._planning.done():
            # The client has left, but a slow feature's tokens are still being spent.
            self._planning.add_done_callback(lambda _: self.end(status))
            return
        if self._reply and self._reply.turn:
            self._hooks.replied(self._reply)  # the client has not waited for it
        outcome = Outcome(
            *self._route,
            status=status,
            bypass=self._bypass,
            seconds=time.perf_counter() - self._started,
            added=self._added,
            request=self._request,
            plan=self._plan,
            reply=self._reply,
        )
        exchange = self._pipeline.ledger.close(outcome, self._hooks.meter)
        self._pipeline.in_background(self._hooks.finished(outcome, exchange))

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

    def _body(self, plan: Plan, outgoing: Outgoing) -> bytes | None:
        return rewrite.body(plan.request.prompt, self._hooks.amend(plan, outgoing))
