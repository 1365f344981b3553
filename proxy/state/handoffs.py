"""What the agents of a run have said, and what a request has received of it."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from leadrope.policies.handoff import outputs, reports, senders
from leadrope.policies.handoff.outputs import LONGEST
from leadrope.policies.handoff.senders import Receipt

from ..dialects.prompt import Prompt
from ..store.cached import CachedStore
from ..store.records import AgentOutput, Handoff
from ..support.errors import StoreError
from ..values import Reply, Request
from . import runs

T = TypeVar("T")

_RECENT = 24  # outputs of a run that a prompt is compared with
_SHORT_PROMPT = 4_000  # characters
# Threads of its own, so that a long comparison never keeps a request waiting for one.
_THREADS = ThreadPoolExecutor(2, "leadrope-audit")


class Handoffs:
    def __init__(self, store: CachedStore) -> None:
        self._store = store
        self._received: WeakKeyDictionary[Prompt, list[Handoff]] = WeakKeyDictionary()

    def keep(self, reply: Reply) -> None:
        """Keep what a reply could hand on."""
        request = reply.plan.request
        record, trace = request.record, request.trace
        speaker = record.thread, record.parent, record.agent, reply.ended
        if answer := reply.answer or (reply.turn and outputs.aside(reply.turn, trace)):
            prompt = f"{trace.task[:LONGEST]}\n{trace.instructions[:_SHORT_PROMPT]}"
            said = AgentOutput(*speaker, answer, prompt)
            self._store.append(request.log("answers"), said)
            if record.parent and reply.turn and reply.turn.calls:  # a goodbye may yet follow it
                self._store.append(request.log("last_calls"), said)
            return
        for delegation in reply.delegations:
            said = AgentOutput(*speaker, delegation, trace.task[:_SHORT_PROMPT])
            self._store.append(request.log("requests"), said)
            if record.parent:  # it may be the call with which a sub-agent finishes
                self._store.append(request.log("last_calls"), said)

    async def received(self, request: Request) -> list[Handoff]:
        """What this request has newly received from others. It is worked out once."""
        if request.prompt not in self._received:
            receipts: list[Receipt] = []
            with suppress(StoreError):  # which the store has counted
                receipts = await self._from_others(request) + await self._from_itself(request)
            self._received[request.prompt] = [
                Handoff(request.started, kind, sender, request.record.agent, comparison, step)
                for kind, sender, comparison, step in receipts
            ]
        return self._received[request.prompt]

    async def missing(self, request: Request, step: str) -> list[Handoff]:
        """The losses in one step, or in the task, whose text the conversation has nowhere else."""
        return [
            each
            for each in await self.received(request)
            # A client that compacts its history means to lose text.
            if each.step == step and each.comparison.lost and each.kind != "compaction"
            if not await _off_loop(senders.already_has, request.trace, each.comparison.lost)
        ]

    async def _from_others(self, request: Request) -> list[Receipt]:
        record, trace = request.record, request.trace
        answers = await self._said(request, "answers")
        if request.conversation.is_new:
            delegations = await self._said(request, "requests")
            if not (answers or delegations):
                return []
            return await _off_loop(senders.at_opening, trace, record.parent, answers, delegations)
        since = previous.at if (previous := request.conversation.previous) else 0
        new = [said for said in answers if said.at > since]
        # A sub-agent in the background may have finished long before its report is handed over.
        earlier = [said for said in answers if said.at <= since]
        over = {said.thread for said in earlier}
        calls = [c for c in await self._said(request, "last_calls") if c.thread not in over]
        possible = [said for said in (*earlier, *calls) if said.parent == record.thread]
        if not (new or possible):
            return []
        return await _off_loop(reports.received, trace, record.thread, new, possible)

    async def _from_itself(self, request: Request) -> list[Receipt]:
        record, trace, previous = request.record, request.trace, request.conversation.previous
        if not previous or previous.task == record.task or not trace.task:
            return []
        exchanges = await runs.exchanges(self._store, request)
        task = next((each.task for each in exchanges if each.thread == record.thread), "")
        return await _off_loop(senders.after_compaction, trace, record.agent, task) if task else []

    async def _said(self, request: Request, kind: str) -> list[AgentOutput]:
        """What the run's other threads last said, before this request."""
        own = request.record.thread
        recent: list[AgentOutput] = await self._store.tail(request.log(kind), _RECENT, AgentOutput)
        others = [s for s in recent if s.thread != own and s.at <= request.started]
        latest = {said.thread: said.at for said in others}
        last_words = [said for said in others if said.at == latest[said.thread]]
        if kind != "answers":
            return last_words
        # A stage that was run again, or retried, has replaced its first answer.
        return list({(said.agent, said.prompt): said for said in last_words}.values())


async def _off_loop(compare: Callable[..., T], *arguments: Any) -> T:
    return await asyncio.get_running_loop().run_in_executor(_THREADS, compare, *arguments)
