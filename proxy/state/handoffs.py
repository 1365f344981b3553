"""What the agents of a run have said, and what a request has received of it."""

import asyncio
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import Context
from functools import partial
from typing import TypeVar
from weakref import WeakKeyDictionary

from msgspec.structs import replace

from leadrope.policies import secrets
from leadrope.policies.handoff import outputs, reports, search, senders
from leadrope.policies.handoff.compare import Comparison
from leadrope.policies.handoff.outputs import Output
from leadrope.policies.handoff.sources import Receipt, Statement
from leadrope.policies.handoff.wording import Wording

from ..dialects.prompt import Prompt
from ..store.cached import CachedStore
from ..store.records import AgentOutput, Handoff
from ..support.cache import Cache
from ..support.errors import StoreError
from ..values import Reply, Request

T = TypeVar("T")

MOST_ENTRIES = 50_000  # of one of a run's logs
MOST_CHARACTERS = 32_000_000  # in those entries
MOST_SECONDS = 60  # of processor time, for one request
_LARGE = 100_000  # bytes of a request, or characters of a reply
_LONG_SECRETS = 300  # characters
_SWELLING = 20  # bytes of memory for each character, once a text has been indexed
# Large requests have a thread of their own, so that small ones never queue behind them.
_SMALL_WORK, _LARGE_WORK = (ThreadPoolExecutor(n, "leadrope-audit") for n in (2, 1))


class _Unchecked(Exception):
    """The audit cannot be completed, for the reason given."""


def not_checked(request: Request, reason: str) -> Handoff:
    kind = "pipeline" if request.conversation.is_new else "report"
    comparison = Comparison.not_checked(reason)
    return Handoff(request.started, kind, "unknown", request.record.agent, comparison)


class Handoffs:
    def __init__(self, store: CachedStore) -> None:
        self._store = store
        self._received: WeakKeyDictionary[Prompt, list[Handoff]] = WeakKeyDictionary()
        self._auditing: WeakKeyDictionary[Prompt, asyncio.Lock] = WeakKeyDictionary()
        self._lone: Cache[str, Reply] = Cache(16 << 20)  # by the log that it would be written to
        self._logs: Cache[str, list[Statement]] = Cache(128 << 20)  # as far as they were read
        self._writing: dict[asyncio.Task[None], str] = {}  # with its run

    def keep(self, reply: Reply) -> None:
        """Keep what a reply could hand on."""
        request, turn = reply.plan.request, reply.turn
        is_lone = request.conversation.starts_run and not (turn and turn.calls)
        another_may_ask = reply.answer and self._store.backend.shared
        size = request.size + (len(turn.output) if turn else 0)
        if is_lone and not another_may_ask and size < 10 * _LARGE:
            # Nobody follows up most lone questions, so this is only written once somebody does.
            self._lone.put(request.log("answers"), reply, 8_000 + 4 * size)
        else:
            self._write(reply)

    async def received(self, request: Request, *, patient: bool = False) -> list[Handoff]:
        """What this request has newly received from others. It is worked out once.

        A caller that holds up no request can be `patient` with a slow store.
        """
        # The steps of one turn may ask at the same time.
        async with self._auditing.setdefault(request.prompt, asyncio.Lock()):
            try:
                if request.prompt not in self._received:
                    await self._finish_writing(request, patient)
                    self._received[request.prompt] = await self._audit(request)
            except StoreError:  # The store has counted it, and a later caller may fare better.
                return [not_checked(request, "the store failed")]
        return self._received[request.prompt]

    async def missing(self, request: Request, step: str) -> list[Handoff]:
        """The losses in one step, or in the task, whose text the conversation has nowhere else."""
        losses = [
            each
            for each in await self.received(request)
            # A client that compacts its history means to lose text.
            if each.step == step and each.comparison.lost and each.kind != "compaction"
        ]

        def absent() -> list[Handoff]:
            history = senders.everything(request.trace)
            return [each for each in losses if not history.holds(each.comparison.lost)]

        return await _off_loop(request, absent) if losses else []

    async def _audit(self, request: Request) -> list[Handoff]:
        try:
            receipts = await self._from_others(request) + await self._from_itself(request)
            return await _off_loop(request, list, _handoffs(request, receipts)) if receipts else []
        except _Unchecked as reason:
            return [not_checked(request, str(reason))]

    def _write(self, reply: Reply) -> None:
        def append(entries: Iterable[tuple[str, AgentOutput]]) -> None:
            for log, entry in entries:
                self._store.append(log, entry)

        async def mask_in_a_thread() -> None:
            append(await asyncio.to_thread(list, _entries(reply)))

        if _size(reply) > _LARGE:
            task = asyncio.create_task(mask_in_a_thread())
            self._writing[task] = reply.plan.request.record.run
            task.add_done_callback(self._writing.pop)
        else:
            append(_entries(reply))

    async def _finish_writing(self, request: Request, patient: bool) -> None:
        if lone := self._lone.get(request.log("answers")):
            self._lone.drop(request.log("answers"))
            self._write(lone)
        for task in [task for task, run in self._writing.items() if run == request.record.run]:
            await asyncio.shield(task)
        kinds = "answers", "tasks", "requests" if request.conversation.is_new else "last_calls"
        await self._store.flush_logs(map(request.log, kinds), patient=patient)

    async def _from_others(self, request: Request) -> list[Receipt]:
        record, trace, conversation = request.record, request.trace, request.conversation
        answers = await self._said(request, "answers")
        if conversation.is_new:
            calls = await self._said(request, "requests")
            if answers or calls:
                return await _off_loop(
                    request, senders.at_opening, trace, record.parent, answers, calls
                )
            if conversation.took and not await self._said(request, "tasks"):
                raise _Unchecked("the reply that it quotes is no longer kept")
            return []
        since = conversation.previous.at if conversation.previous else 0
        answers = _last_words(answers)
        new = [said for said in answers if said.at > since]
        # A sub-agent in the background may have finished long before its report is handed over.
        earlier = [said for said in answers if said.at <= since]
        over = {said.thread for said in earlier}
        calls = _last_words(await self._said(request, "last_calls"))
        calls = [said for said in calls if said.thread not in over]
        possible = [said for said in (*earlier, *calls) if said.parent == record.thread]
        if not (new or possible):
            return []
        first = await self._first_task(request)
        return await _off_loop(
            request, reports.received, trace, record.thread, new, possible, first
        )

    async def _from_itself(self, request: Request) -> list[Receipt]:
        record, trace, previous = request.record, request.trace, request.conversation.previous
        if not previous or previous.task == record.task or not trace.task:
            return []
        if not (first := await self._first_task(request)):
            raise _Unchecked("its first task is no longer kept")
        return await _off_loop(request, senders.after_compaction, trace, first)

    async def _first_task(self, request: Request) -> Statement | None:
        tasks = await self._read(request, "tasks")
        return next((each for each in tasks if each.thread == request.record.thread), None)

    async def _said(self, request: Request, kind: str) -> list[Statement]:
        """What the run's other threads said before this request."""
        said, own = await self._read(request, kind), request.record.thread
        return [each for each in said if each.thread != own and each.at <= request.started]

    async def _read(self, request: Request, kind: str) -> list[Statement]:
        """All of a log. Only the entries that are new since the last time come from the store."""
        log, count = request.log(kind), 2
        known = self._logs.get(log) or []
        last = (known[-1].thread, known[-1].at, known[-1].output) if known else None
        while True:
            entries = await self._store.tail(log, count, AgentOutput, queued=False)
            names = [(each.thread, each.at, each.output) for each in reversed(entries)]
            if last in names:
                entries = entries[len(entries) - names.index(last) :]
                break
            if len(entries) < count or count > MOST_ENTRIES:
                known = []
                break
            count *= 8
        has_tasks = entries and kind != "tasks"
        prompts = (
            {s.thread: s.prompt for s in await self._read(request, "tasks")} if has_tasks else {}
        )
        said = known + [_statement(each, kind, prompts) for each in entries]
        size = sum(len(each.output.text) for each in said)
        if said:
            self._logs.put(log, said, _SWELLING * size + 1_000 * len(said))
        if len(said) > MOST_ENTRIES or size > MOST_CHARACTERS:
            raise _Unchecked("the run has more text than the audit's limit")
        return said


def _size(reply: Reply) -> int:
    """Of the text that its entries are made from."""
    request, turn = reply.plan.request, reply.turn
    said = [turn.output, *(call.arguments for call in turn.calls)] if turn else []
    given = (
        [] if request.conversation.previous else [request.trace.task, request.trace.instructions]
    )
    return sum(map(len, [*said, *given]))


def _statement(entry: AgentOutput, kind: str, prompts: dict[str, Wording]) -> Statement:
    own = f"{entry.output.text}\n{entry.prompt}" if kind == "tasks" else entry.prompt
    prompt = prompts.get(entry.thread) or Wording(own)
    return Statement(entry.thread, entry.parent, entry.agent, entry.at, entry.output, prompt)


def _last_words(said: list[Statement]) -> list[Statement]:
    latest = {each.thread: each.at for each in said}
    return [each for each in said if each.at == latest[each.thread]]


def _entries(reply: Reply) -> Iterator[tuple[str, AgentOutput]]:
    """What a reply adds to its run's logs, masked."""
    request, turn = reply.plan.request, reply.turn
    record, trace = request.record, request.trace
    if not turn:
        return
    said = partial(AgentOutput, record.thread, record.parent, record.agent, reply.ended)
    if not request.conversation.previous:
        task = Output(request.masked(trace.task), {})
        yield request.log("tasks"), said(task, request.masked(trace.instructions))
    answer = reply.answer or outputs.aside(turn, trace)
    handed_on = [("answers", answer)] if answer else []
    handed_on += [("requests", each) for each in reply.delegations if not reply.answer]
    if not handed_on:
        return
    # A nested value is kept apart from the name that shows it to be a secret.
    named = secrets.found_in("\n".join([turn.output, *(call.arguments for call in turn.calls)]))

    def masked(text: str) -> str:
        return request.masked(secrets.masked(text, named) if named else text)

    for kind, output in handed_on:
        text = masked(output.text)
        fields = dict(
            masked(f"{n}: {value}").partition(": ")[::2] for n, value in output.fields.items()
        )
        entry = said(Output(text, fields, 2 * len(text) + _LONG_SECRETS < len(output.text)))
        yield request.log(kind), entry
        if record.parent and turn.calls:  # it may be the call with which a sub-agent finishes
            yield request.log("last_calls"), entry


def _handoffs(request: Request, receipts: list[Receipt]) -> Iterator[Handoff]:
    for receipt in receipts:
        found, receiver = receipt.comparison, request.record.agent
        missing = tuple(map(request.masked, found.missing))
        found = replace(found, missing=missing, lost=request.masked(found.lost))
        yield Handoff(request.started, receipt.kind, receipt.sender, receiver, found, receipt.step)


async def _off_loop(request: Request, work: Callable[..., T], *arguments: object) -> T:
    def within_the_time_limit() -> T:
        deadline = time.thread_time() + MOST_SECONDS

        def check() -> None:
            if time.thread_time() > deadline:
                raise _Unchecked("the comparison took longer than the audit's limit")

        search.checkpoint.set(check)
        return work(*arguments)

    threads = _LARGE_WORK if request.size > _LARGE else _SMALL_WORK
    loop = asyncio.get_running_loop()
    return await loop.run_in_executor(threads, Context().run, within_the_time_limit)
