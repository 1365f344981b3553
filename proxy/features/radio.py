"""The radio as an agent meets it: three tools, and mentions appended to its newest observation."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from msgspec.structs import replace
from pydantic import ValidationError

from leadrope.policies.actions import Decision, Intervention, signed
from leadrope.policies.case import Case, Finding
from leadrope.policies.history.messages import Call, Tool, clip, digest

from ..job import Job
from ..state import runs
from ..state.board import (
    Board,
    Handed,
    NewMessage,
    NewThread,
    Posted,
    Radio,
    RadioError,
    Wait,
    among,
    complaint,
)
from ..store import StoreError
from ..store.cached import Journal
from ..support import tokens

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


@dataclass
class RadioTools:
    journal: Journal

    async def answer(self, job: Job, call: Call) -> str:
        operations = {"create_thread": self._create, "send_message": self._send}
        try:
            return await operations.get(call.name, self._wait)(job, dict(call.values))
        except ValidationError as error:
            return f"Error: {complaint(error)}"
        except RadioError as error:
            return f"Error: {error}"
        except StoreError:
            return "Error: the radio is down, so this call did nothing."

    def confirm(self, job: Job) -> None:
        """Count what a wait returned as heard, now that the reply has reached its end."""
        if job.heard:
            handed = Handed(job.seat.agent, tuple(job.heard), attempt=_attempt(job))
            self.journal.append(self._radio(job).log, handed)

    async def deliver(
        self, job: Job, case: Case, decision: Decision, _: Sequence[Finding]
    ) -> Decision:
        # While the store is down, mentions stay queued for a later step.
        with suppress(StoreError):
            if case.is_last:
                return await self._with_mentions(job, case, decision)
        return decision

    async def _with_mentions(self, job: Job, case: Case, decision: Decision) -> Decision:
        radio, agent = self._radio(job), job.seat.agent
        board = await radio.board()
        notes = _within_cap(await radio.unheard(board, agent), partial(_delivery, board, agent))
        if not notes:
            return decision
        ids = tuple(message.id for message in notes)
        await self.journal.append_now(radio.log, Handed(agent, ids, job.step_record(case.step)))
        for message, note in notes.items():
            why = Intervention("radio", "deliver", f"from {message.sender} in {message.thread}")
            decision = decision.with_note(note, tokens.count(note), why)
        return replace(decision, delivered=ids)

    async def _create(self, job: Job, given: dict[str, Any]) -> str:
        agent, thread = job.seat.agent, NewThread.model_validate(given)
        seen = {each.agent for each in await runs.exchanges(self.journal, job)} | {agent}
        thread.participants.append(agent)
        people = await self._radio(job).create(thread)
        answer = f"Thread {thread.name!r} is open for {', '.join(people)}. You are {agent}."
        if unseen := [name for name in people if not among(name, seen)]:
            answer += f" Not yet seen in this run: {', '.join(unseen)}."
            answer += f" Known names: {', '.join(sorted(seen))}."
        return answer

    async def _send(self, job: Job, given: dict[str, Any]) -> str:
        thread = str(given.pop("thread", "")).strip()
        message = NewMessage.model_validate(given | {"sender": job.seat.agent})
        posted = await self._radio(job).send(thread, message, _attempt(job))
        return f"Sent to {', '.join(posted.mentions) or 'the thread, mentioning nobody'}."

    async def _wait(self, job: Job, given: dict[str, Any]) -> str:
        agent, timeout = job.seat.agent, Wait.model_validate(given).timeout
        board, unheard = await self._radio(job).wait(agent, timeout, job.heard, _attempt(job))
        new = _within_cap(unheard, lambda post: f"- NEW {post.sender}: {post.content}")
        job.heard += [message.id for message in new]
        return _snapshot(board, agent, new, queued=unheard[len(new) :])

    def _radio(self, job: Job) -> Radio:
        return Radio(self.journal, job.seat.run, job.caller.scope)


def _attempt(job: Job) -> str:
    """Equal for a request and its retries."""
    trace = job.trace
    latest = [turn.key for turn in trace.turns[-1:]]
    return digest(job.place.lineage, job.seat.agent, str(len(trace.readings)), *latest)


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
