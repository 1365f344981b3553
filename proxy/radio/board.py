"""A run's threads and messages, kept as a log of events so that replicas agree on them."""

from __future__ import annotations

import asyncio
import os
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any

from msgspec import Struct, to_builtins
from pydantic import BaseModel, Field, StringConstraints, ValidationError

from leadrope.policies.actions import Decision
from leadrope.policies.messages import digest

from ..journal import Journal
from ..records import run_log

LONGEST_WAIT = 300  # seconds
_MOST_EVENTS = 20_000
_POLL = 0.1

Name = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=128, pattern=r"^[^\n\r]+$"),
]


class NewThread(BaseModel, extra="forbid"):
    name: Name
    participants: list[Name] = Field(min_length=1, max_length=100)


class NewMessage(BaseModel, extra="forbid"):
    sender: Name
    content: str = Field(min_length=1, max_length=4_000)
    mentions: list[Name] = Field([], max_length=100)


class RadioError(Exception):
    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class Created(Struct, frozen=True, tag=True):
    name: str
    participants: tuple[str, ...]


class Posted(Struct, frozen=True, tag=True):
    id: str
    thread: str
    sender: str
    content: str
    mentions: tuple[str, ...]
    at: float


class Handed(Struct, frozen=True, tag=True):
    """Messages were given to an agent; by way of a step's decision, only if that decision stood."""

    agent: str
    ids: tuple[str, ...]
    record: str = ""


@dataclass
class Board:
    threads: dict[str, list[str]] = field(default_factory=dict)  # and their participants
    messages: dict[str, Posted] = field(default_factory=dict)
    handed: list[Handed] = field(default_factory=list)

    def snapshot(self, agent: str | None = None) -> list[dict[str, Any]]:
        return [
            {"name": name, "participants": people, "messages": to_builtins(self.posts(name))}
            for name, people in self.threads.items()
            if agent is None or agent in people
        ]

    def posts(self, thread: str) -> list[Posted]:
        return [message for message in self.messages.values() if message.thread == thread]


@dataclass(frozen=True)
class Radio:
    """Every method may raise `StoreError`. One that returns has been stored."""

    journal: Journal
    run: str
    scope: str

    @property
    def log(self) -> str:
        return run_log("radio", self.run, self.scope)

    async def board(self) -> Board:
        board = Board()
        for event in await self.journal.tail(self.log, _MOST_EVENTS, Created | Posted | Handed):
            match event:
                case Created(name, participants):
                    board.threads[name] = [
                        *dict.fromkeys((*board.threads.get(name, ()), *participants))
                    ]
                case Posted():
                    board.messages.setdefault(event.id, event)
                case Handed():
                    board.handed.append(event)
        return board

    async def create(self, thread: NewThread) -> list[str]:
        """Create a thread, or add people to one; teammates often race to create the same."""
        await self.journal.append_now(self.log, Created(thread.name, tuple(thread.participants)))
        return (await self.board()).threads.get(thread.name, thread.participants)

    async def send(self, thread: str, message: NewMessage, attempt: str = "") -> Posted:
        """Post a message. Equal messages of one `attempt` are one message, so a retry is safe."""
        threads = (await self.board()).threads
        if thread not in threads:
            raise RadioError(
                f"There is no thread named {thread!r}. Known threads: {_listed(threads)}.", 404
            )
        people = {name.casefold(): name for name in threads[thread]}
        mentions = []
        for name in message.mentions:
            if not (
                known := people.get(name.casefold())
                or people.get(name.removeprefix("@").casefold())
            ):
                raise RadioError(
                    f"{name!r} is not in {thread!r}. Known names: {_listed(threads[thread])}.", 400
                )
            mentions.append(known)
        name = digest(attempt or os.urandom(8).hex(), thread, message.content, *mentions)[:12]
        posted = Posted(name, thread, message.sender, message.content, tuple(mentions), time.time())
        await self.journal.append_now(self.log, posted)
        return posted

    async def unheard(self, board: Board, agent: str) -> list[Posted]:
        own = [each for each in board.handed if each.agent == agent]
        decisions = await self.journal.get({each.record for each in own if each.record}, Decision)
        heard = {name for each in own if not each.record for name in each.ids}
        heard.update(*(decision.delivered for decision in decisions.values()))
        return [
            message
            for message in board.messages.values()
            if message.id not in heard and agent.casefold() in map(str.casefold, message.mentions)
        ]

    async def wait(
        self, agent: str, timeout: float, ignoring: Sequence[str] = ()
    ) -> tuple[Board, list[Posted]]:
        deadline = time.monotonic() + min(timeout, LONGEST_WAIT)
        while True:
            board = await self.board()
            new = [m for m in await self.unheard(board, agent) if m.id not in ignoring]
            if new or not time.monotonic() < deadline:
                return board, new
            await asyncio.sleep(_POLL)


def _listed(names: Iterable[str]) -> str:
    return ", ".join(names) or "none"


def complaint(error: ValidationError) -> str:
    cause = error.errors()[0]
    return f"{'.'.join(map(str, cause['loc'])) or 'body'}: {cause['msg']}"
