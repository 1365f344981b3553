"""A run's threads and messages, kept as a log of events so that replicas agree on them."""

from __future__ import annotations

import asyncio
import os
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any

from pydantic import BaseModel, Field, StringConstraints, ValidationError

from leadrope.policies.history.messages import digest

from ..store.cached import CachedStore
from ..store.keys import run_log
from ..store.records import Created, Handed, Posted, RadioEvent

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


class Wait(BaseModel):
    timeout: float = Field(30, ge=0)


class RadioError(Exception):
    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


@dataclass
class Board:
    threads: dict[str, list[str]] = field(default_factory=dict)  # and their participants
    messages: dict[str, Posted] = field(default_factory=dict)
    handed: list[Handed] = field(default_factory=list)

    def __or__(self, other: Board) -> Board:
        threads, messages = self.threads | other.threads, self.messages | other.messages
        return Board(threads, messages, self.handed + other.handed)

    def snapshot(self, agent: str | None = None) -> list[dict[str, Any]]:
        return [
            {
                "name": name,
                "participants": people,
                "messages": [m.shown() for m in self.posts(name)],
            }
            for name, people in self.threads.items()
            if agent is None or among(agent, people)
        ]

    def admit(self, thread: str, names: Iterable[str]) -> None:
        people = self.threads.setdefault(thread, [])
        for name in names:
            if not among(name, people):
                people.append(name)

    def spelled(self, thread: str, names: Sequence[str]) -> tuple[str, ...]:
        """The names as the thread has them. `RadioError` lists what is known instead."""
        if thread not in self.threads:
            known = _listed(self.threads)
            raise RadioError(f"There is no thread named {thread!r}. Known threads: {known}.", 404)
        people = {_key(person): person for person in self.threads[thread]}
        for name in names:
            if _key(name) not in people:
                known = _listed(people.values())
                raise RadioError(f"{name!r} is not in {thread!r}. Known names: {known}.", 400)
        return tuple(dict.fromkeys(people[_key(name)] for name in names))

    def unheard(self, agent: str, attempt: str = "") -> list[Posted]:
        """What an earlier try of the same `attempt` was handed does not count as heard."""
        own = (each for each in self.handed if among(agent, [each.agent]))
        heard = {
            name for each in own if not attempt or each.attempt != attempt for name in each.ids
        }
        return [m for m in self.messages.values() if m.id not in heard and among(agent, m.mentions)]

    def posts(self, thread: str) -> list[Posted]:
        return [message for message in self.messages.values() if message.thread == thread]


@dataclass(frozen=True)
class Radio:
    """Every method may raise `StoreError`. One that returns has been stored."""

    store: CachedStore
    run: str  # its key
    off_for: Sequence[str] = ()  # agents that are known to have it switched off

    @property
    def log(self) -> str:
        return run_log("radio", self.run)

    async def board(self) -> Board:
        board = Board()
        for event in await self.store.tail(self.log, _MOST_EVENTS, RadioEvent):
            match event:
                case Created(name, participants):
                    board.admit(name, participants)
                case Posted():
                    board.messages.setdefault(event.id, event)
                case Handed():
                    board.handed.append(event)
        return board

    async def create(self, thread: NewThread) -> list[str]:
        """Create a thread, or add people to one; teammates often race to create the same."""
        await self.store.append_now(self.log, Created(thread.name, tuple(thread.participants)))
        return (await self.board()).threads.get(thread.name, thread.participants)

    async def send(self, thread: str, message: NewMessage, attempt: str = "") -> Posted:
        """Post a message. Equal messages of one `attempt` are one message, so a retry is safe."""
        mentions = (await self.board()).spelled(thread, message.mentions)
        name = digest(attempt or os.urandom(8).hex(), thread, message.content, *mentions)[:12]
        posted = Posted(name, thread, message.sender, message.content, mentions, time.time())
        await self.store.append_now(self.log, posted)
        return posted

    async def wait(
        self, agent: str, timeout: float, ignoring: Sequence[str] = (), attempt: str = ""
    ) -> tuple[Board, list[Posted]]:
        deadline = time.monotonic() + min(timeout, LONGEST_WAIT)
        while True:
            latest, board = await self._latest(), await self.board()
            new = [m for m in board.unheard(agent, attempt) if m.id not in ignoring]
            if new or time.monotonic() >= deadline:
                return board, new
            # The sender may be on another replica, so the store is the only place to listen.
            while time.monotonic() < deadline and await self._latest() == latest:
                await asyncio.sleep(_POLL)

    async def _latest(self) -> list[RadioEvent]:
        """More than the last event, since the same one can be appended twice."""
        return await self.store.tail(self.log, 8, RadioEvent)


def among(name: str, names: Iterable[str]) -> bool:
    return _key(name) in map(_key, names)


def _key(name: str) -> str:
    """Models write a name in any case, and with or without an @."""
    return name.removeprefix("@").casefold()


def _listed(names: Iterable[str]) -> str:
    return ", ".join(names) or "none"


def complaint(error: ValidationError) -> str:
    cause = error.errors()[0]
    return f"{'.'.join(map(str, cause['loc'])) or 'body'}: {cause['msg']}"
