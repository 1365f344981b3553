"""The phases of a supervised request: prepare it, take each round of its reply, conclude it."""

from __future__ import annotations

import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from leadrope.policies.handoff import outputs
from leadrope.policies.history import trace
from leadrope.policies.history.messages import Call, Tool

from ..dialects import Answer, Dialect, rawjson
from ..dialects.prompt import Prompt, Reader
from ..dialects.rawjson import Json
from ..features.budget import Budget
from ..features.handoff import Audit
from ..features.radio import RadioTools
from ..features.window import Windows
from ..job import Job, Round, bounded
from ..state import histories, linking
from ..state.conversations import Conversations
from ..store.cached import Journal
from ..store.records import Detour
from ..support import tokens
from ..support.metrics import Metrics
from ..values import Caller
from ..web.intake import Unreadable
from . import rewrite
from .decide import Decider

MOST_ROUNDS = 6  # of hidden calls, in one reply
_HEAVY = 1 << 20  # bytes
_ENOUGH = (
    "Not run: these tools can be used only a few times in a row. They work again after an answer "
    "or a call to another tool."
)


class HiddenTool(NamedTuple):
    spec: Tool
    answer: Callable[[Job, Call], Awaitable[str]]


@dataclass
class Pipeline:
    journal: Journal
    metrics: Metrics
    reader: Reader
    conversations: Conversations
    decider: Decider
    audit: Audit
    budget: Budget
    windows: Windows
    radio: RadioTools
    hidden_tools: Mapping[str, HiddenTool]

    async def read(
        self, caller: Caller, dialect: Dialect, headers: Mapping[str, str], query: str, body: bytes
    ) -> Job:
        started, heavy = time.time(), len(body) > _HEAVY
        try:
            fields = await bounded(heavy, lambda: rawjson.fields(body))
            stored_id = dialect.continues(fields)
            chain, stored = (
                await histories.load(self.journal, caller.scope, stored_id)
                if stored_id
                else (None, [])
            )

            def parse() -> tuple[Prompt, trace.Trace]:
                kept = chain.fields if chain else {}
                prompt = self.reader.prompt(dialect, caller.scope, fields, stored, kept)
                if heavy:
                    _ = prompt.tokens  # counted here, while off the event loop
                readings = [item.reading for item in prompt.items]
                return prompt, trace.build(readings, prompt.toolset.tools)

            prompt, history = await bounded(heavy, parse)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            raise Unreadable from error
        place = await self.conversations.place(caller, prompt, history)
        return Job(caller, headers, query, prompt, history, place, chain, len(body), started)

    async def prepare(self, job: Job) -> bytes | None:
        """The body to forward, or None for the client's own bytes. May refuse."""
        await self.budget.enforce(job)
        if self.audit.restores(job):
            with self.metrics.contain("policy"):
                await self.audit.restore_task(job)
        if job.trace.steps:
            job.window = self.windows.known(job)
            await self.decider.decide(job)
            for step, _ in job.fresh:
                self.conversations.anchor(job, step.key)
        return await bounded(len(job.trace.steps) > 1_000, lambda: rewrite.first_request(job))

    async def take_round(self, job: Job, reply: Json) -> Round:
        """Note a reply of the upstream, and answer its hidden calls."""
        dialect, hidden = job.prompt.dialect, job.intercepted
        calls = dialect.open_calls(reply) if hidden else []
        answers = [
            Answer(position, call, await self._answer(job, call))
            for position, call in enumerate(calls)
            if call.name in hidden
        ]
        continues = 0 < len(answers) == len(calls) and len(job.rounds) <= MOST_ROUNDS
        job.rounds.append(Round(reply, dialect.usage(reply), answers, continues))
        return job.rounds[-1]

    def visible(self, job: Job) -> Json | None:
        """The reply as the client may see it, or None if it can have the upstream's own."""
        dialect, hidden = job.prompt.dialect, job.intercepted
        replies = [each.reply for each in job.rounds]
        if job.rounds[0].answers or (hidden and dialect.echoes(replies[0], hidden)):
            return dialect.visible(replies, hidden)
        return None

    async def conclude(self, job: Job) -> None:
        """Record what the next request will need, before the client can send it."""
        with self.metrics.contain("pipeline"):
            dialect = job.prompt.dialect
            reply = self.visible(job) or job.rounds[0].reply
            seen = [rawjson.raw(item) for item in dialect.reply_items(reply)]
            readings = [self.reader.read(dialect, item).reading for item in seen]
            detour = _detour(job) if job.rounds[0].answers else None
            if readings:
                self._remember(job, job.trace.next_turn(readings), detour)
            chained = histories.save(self.journal, job, seen, job.rounds[-1].answers)
            signed = any(reading.message.signed for reading in readings)
            if detour or chained or signed or self.journal.store.shared:
                await self.journal.flush()

    def _remember(self, job: Job, turn: trace.Turn, detour: Detour | None) -> None:
        job.turn = turn
        self.conversations.remember(job, turn, detour)
        answer, requests = outputs.answer(turn), list(outputs.requests(turn, job.trace))
        linking.leave(self.journal, job, turn, answer, requests)
        self.audit.note(job, answer, requests)
        self.radio.confirm(job)

    async def _answer(self, job: Job, call: Call) -> str:
        if len(job.rounds) >= MOST_ROUNDS:
            return _ENOUGH
        with self.metrics.contain("policy"):
            tool = self.hidden_tools[call.name]
            self.metrics.hidden_calls.labels(call.name).inc()
            return await tool.answer(job, call)
        return f"{call.name} failed inside the proxy. Going on without it is safe."


def _detour(job: Job) -> Detour:
    items = [item for each in job.rounds for item in rewrite.round_items(job, each)]
    answers = [answer for each in job.rounds for answer in each.answers]
    extra = sum(
        tokens.count(a.call.name + a.call.arguments) + tokens.count(a.text) for a in answers
    )
    return Detour(tuple(items), tuple(job.rounds[-1].answers), extra)
