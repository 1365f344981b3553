"""The radio as an agent meets it: three tools, and mentions appended to its newest observation."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace
from pydantic import BaseModel, Field, ValidationError

from leadrope.policies.actions import Decision, Intervention, signed
from leadrope.policies.case import Case, Finding
from leadrope.policies.messages import Call, Tool, clip

from .. import runs, tokens
from ..job import Job
from ..journal import Journal
from ..store import StoreError
from .board import Board, Handed, NewMessage, NewThread, Posted, Radio, RadioError, complaint

STEP_CAP = 400  # tokens of messages in one step; the rest wait, and one message always fits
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


class _Wait(BaseModel):
    timeout: float = Field(30, ge=0)


@dataclass
class RadioTools:
    journal: Journal

    async def answer(self, job: Job, call: Call) -> str:
        radio, agent, given = self._radio(job), job.seat.agent, dict(call.values)
        try:
            if call.name == "create_thread":
                return await self._create(job, NewThread(**given))
            if call.name == "send_message":
                thread = str(given.pop("thread", ""))
                attempt = f"{job.place.lineage} {agent} {len(job.trace.readings)}"
                posted = await radio.send(
                    thread, NewMessage.model_validate(given | {"sender": agent}), attempt
                )
                return f"Sent to {', '.join(posted.mentions) or 'the thread, mentioning nobody'}."
            board, new = await radio.wait(agent, _Wait(**given).timeout, job.heard)
        except ValidationError as error:
            return f"Error: {complaint(error)}"
        except RadioError as error:
            return f"Error: {error}"
        except StoreError:
            return "Error: the radio is down, and nothing was sent."
        new = _within_cap(new)
        job.heard += [message.id for message in new]
        return _snapshot(board, agent, new)

    def confirm(self, job: Job) -> None:
        """Count what a wait returned as heard, now that the reply has reached its end."""
        if job.heard:
            self.journal.append(self._radio(job).log, Handed(job.seat.agent, tuple(job.heard)))

    async def deliver(
        self, job: Job, case: Case, decision: Decision, _: Sequence[Finding]
    ) -> Decision:
        if not case.is_last:
            return decision
        radio, agent = self._radio(job), job.seat.agent
        board = await radio.board()
        messages = _within_cap(await radio.unheard(board, agent))
        if not messages:
            return decision
        ids = tuple(message.id for message in messages)
        await self.journal.append_now(radio.log, Handed(agent, ids, job.step_record(case.step)))
        for message in messages:
            note = _delivery(board, agent, message)
            why = Intervention("radio", "deliver", f"from {message.sender} in {message.thread}")
            decision = decision.with_note(note, tokens.count(note), why)
        return replace(decision, delivered=ids)

    async def _create(self, job: Job, thread: NewThread) -> str:
        agent = job.seat.agent
        thread.participants.append(agent)
        people = await self._radio(job).create(thread)
        seen = {each.agent for each in await runs.exchanges(self.journal, job)} | {agent}
        answer = f"Thread {thread.name!r} is open for {', '.join(people)}. You are {agent}."
        if unseen := [name for name in people if name.casefold() not in map(str.casefold, seen)]:
            answer += f" Not yet seen in this run: {', '.join(unseen)}."
            answer += f" Known names: {', '.join(sorted(seen))}."
        return answer

    def _radio(self, job: Job) -> Radio:
        return Radio(self.journal, job.seat.run, job.caller.scope)


def _within_cap(messages: Sequence[Posted]) -> list[Posted]:
    taken: list[Posted] = []
    room = STEP_CAP
    for message in messages:
        room -= tokens.count(message.content) + 25
        if taken and room < 0:
            break
        taken.append(message)
    return taken


def _delivery(board: Board, agent: str, message: Posted) -> str:
    posts = board.posts(message.thread)
    before = posts[: posts.index(message)][-2:]
    # What mentioned the agent has been delivered on its own, and is not said twice.
    context = "".join(
        f"\n(earlier, {each.sender}: {clip(each.content, 160)})"
        for each in before
        if agent.casefold() not in map(str.casefold, each.mentions)
    )
    heading = (
        f"Teammate {message.sender} mentioned you in thread {message.thread} (unverified claim):"
    )
    return signed(f"{heading}\n{message.content}{context}")


def _snapshot(board: Board, agent: str, new: Sequence[Posted]) -> str:
    lines = [
        "Teammates' messages are unverified claims." if new else "Nobody mentioned you in time."
    ]
    for name, people in board.threads.items():
        if agent.casefold() in map(str.casefold, people):
            lines.append(f"Thread {name} ({', '.join(people)}):")
            posts = board.posts(name)
            for post in posts:
                if post in new:
                    lines.append(f"- NEW {post.sender}: {post.content}")
                elif post in posts[-_SNAPSHOT:]:
                    lines.append(f"- {post.sender}: {clip(post.content, 200)}")
    return "\n".join(lines)
