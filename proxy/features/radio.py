"""The radio as an agent meets it: three tools, and mentions appended to its newest observation."""

from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import takewhile
from typing import Any

from msgspec.structs import replace
from pydantic import ValidationError

from leadrope.policies.actions import Decision, Intervention, signed
from leadrope.policies.history.messages import Call, Tool, clip, digest

from ..seam import Draft, Factory, Feature, Note, Services
from ..settings import Settings
from ..state import calls
from ..state.board import Board, NewMessage, NewThread, Radio, RadioError, Wait, among, complaint
from ..store.cached import CachedStore
from ..store.records import Handed, Posted
from ..support import tokens
from ..support.errors import StoreError
from ..values import Plan, Reply, Request

STEP_CAP = 400  # tokens of messages in one step; the rest wait, and one message always fits
_CONTEXT = 2  # earlier messages of the thread that come with a mention
_SNAPSHOT = 8  # latest messages of each thread
_TEXT = {"type": "string"}
_NAMES = {"type": "array", "items": _TEXT}


def _tool(name: str, description: str, /, **properties: object) -> Tool:
    schema = {"type": "object", "properties": properties, "required": list(properties)}
    return Tool(name, description, schema)


TOOLS = (
    _tool(
        "create_thread", "Open a message thread with teammates.", name=_TEXT, participants=_NAMES
    ),
    _tool(
        "send_message",
        "Tell teammates what you observed and what they should check next. Returns at once; those "
        "you mention see it at their next step. Messages distract, so send only what changes "
        "their work.",
        thread=_TEXT,
        content=_TEXT,
        mentions=_NAMES,
    ),
    _tool(
        "wait_for_mention",
        "Wait up to timeout seconds to be mentioned, then read your threads. Mentions also arrive "
        "by themselves, so wait only when you have nothing else to do.",
        timeout={"type": "number"},
    ),
)


@asynccontextmanager
async def start(services: Services) -> AsyncIterator[Factory]:
    yield lambda _: RadioTools(services.store)


@dataclass
class RadioTools(Feature):
    store: CachedStore
    heard: list[str] = field(default_factory=list)  # the messages that a wait has returned
    tools = TOOLS

    def offers_tools(self, settings: Settings) -> bool:
        return settings.radio

    async def refine(self, request: Request, draft: Draft) -> Decision:
        # While the store is down, mentions stay queued for a later step.
        with suppress(StoreError):
            if request.settings.radio and draft.case.is_last:
                return await self._with_mentions(request, draft)
        return draft.decision

    async def answer(self, plan: Plan, call: Call) -> str:
        operations = {"create_thread": self._create, "send_message": self._send}
        try:
            return await operations.get(call.name, self._wait)(plan.request, dict(call.values))
        except ValidationError as error:
            return f"Error: {complaint(error)}"
        except RadioError as error:
            return f"Error: {error}"
        except StoreError:
            return "Error: the radio is down, so this call did nothing."

    def replied(self, reply: Reply) -> None:
        """A message counts as heard only once the model has answered the request that held it."""
        request, decisions = reply.plan.request, reply.plan.decisions.by_step
        agent, steps = request.record.agent, request.trace.steps
        if self.heard:
            handed = Handed(agent, tuple(self.heard), attempt=_attempt(request))
            self.store.append(self._radio(request).log, handed)
        if steps and request.settings.radio:
            answered = takewhile(lambda step: step.turn >= steps[-1].turn - 1, reversed(steps))
            if ids := tuple(name for step in answered for name in decisions[step.key].delivered):
                self.store.append(self._radio(request).log, Handed(agent, ids))

    async def _with_mentions(self, request: Request, draft: Draft) -> Decision:
        agent, decision, case = request.record.agent, draft.decision, draft.case
        board = await self._radio(request).board()
        if unheard := board.unheard(agent):  # but a request that failed may have left it in view
            in_view = {name for step in case.earlier for name in case.decision(step).delivered}
            unheard = [message for message in unheard if message.id not in in_view]
        notes = _within_cap(unheard, partial(_delivery, board, agent))
        ids = tuple(message.id for message in notes)
        for message, text in notes.items():
            why = Intervention.of("radio", "deliver", f"from {message.sender} in {message.thread}")
            decision = Note(text, why).added_to(decision)
        return replace(decision, delivered=ids)

    async def _create(self, request: Request, given: dict[str, Any]) -> str:
        agent, thread = request.record.agent, NewThread.model_validate(given)
        seen = {each.agent for each in await calls.latest(self.store, request)} | {agent}
        thread.participants.append(agent)
        people = await self._radio(request).create(thread)
        answer = f"Thread {thread.name!r} is open for {', '.join(people)}. You are {agent}."
        if unseen := [name for name in people if not among(name, seen)]:
            answer += f" Not yet seen in this run: {', '.join(unseen)}."
            answer += f" Known names: {', '.join(sorted(seen))}."
        return answer

    async def _send(self, request: Request, given: dict[str, Any]) -> str:
        thread = str(given.pop("thread", "")).strip()
        message = NewMessage.model_validate(given | {"sender": request.record.agent})
        message.content = request.masked(message.content)
        posted = await self._radio(request).send(thread, message, _attempt(request))
        return f"Sent to {', '.join(posted.mentions) or 'the thread, mentioning nobody'}."

    async def _wait(self, request: Request, given: dict[str, Any]) -> str:
        agent, timeout = request.record.agent, Wait.model_validate(given).timeout
        board, unheard = await self._radio(request).wait(
            agent, timeout, self.heard, _attempt(request)
        )
        new = _within_cap(unheard, lambda post: f"- NEW {post.sender}: {post.content}")
        self.heard += [message.id for message in new]
        return _snapshot(board, agent, new, queued=unheard[len(new) :])

    def _radio(self, request: Request) -> Radio:
        return Radio(self.store, request.run)


def _attempt(request: Request) -> str:
    """Equal for a request and its retries."""
    trace = request.trace
    latest = [turn.key for turn in trace.turns[-1:]]
    return digest(request.conversation.key, request.record.agent, str(len(trace.readings)), *latest)


def _within_cap(messages: Sequence[Posted], word: Callable[[Posted], str]) -> dict[Posted, str]:
    """The oldest messages that fit in one step, each as the agent will read it."""
    taken: dict[Posted, str] = {}
    room = STEP_CAP
    for message in messages:
        room -= tokens.count(text := word(message))
        if taken and room < 0:
            break
        taken[message] = text
    return taken


def _delivery(board: Board, agent: str, message: Posted) -> str:
    posts = board.posts(message.thread)
    before = posts[: posts.index(message)][-_CONTEXT:]
    # What mentioned the agent has been delivered on its own, and is not said twice.
    context = "".join(
        f"\n(earlier, {each.sender}: {clip(each.content, 160)})"
        for each in before
        if not among(agent, each.mentions)
    )
    heading = f"Teammate {message.sender} mentioned you in thread {message.thread}"
    return signed(f"{heading} (unverified claim):\n{message.content}{context}")


def _snapshot(board: Board, agent: str, new: Mapping[Posted, str], queued: Sequence[Posted]) -> str:
    lines = [] if new else ["Nobody mentioned you in time."]
    lines.append("Teammates' messages are unverified claims.")
    held = set(queued)
    for name, people in board.threads.items():
        if among(agent, people):
            lines.append(f"Thread {name} ({', '.join(people)}):")
            posts = [post for post in board.posts(name) if post not in held]
            shown = {*new, *posts[-_SNAPSHOT:]}
            lines += [
                new.get(post) or f"- {post.sender}: {clip(post.content, 200)}"
                for post in posts
                if post in shown
            ]
    if queued:
        lines.append(f"{len(queued)} more mentions are queued for your next step.")
    return "\n".join(lines)
