"""What every reader hands on: one request, with what is known of its reply."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import Raw

from ..dialects import Dialect, rawjson
from ..dialects.base import Fields
from ..dialects.rawjson import Json
from ..support.usage import Usage

CLAUDE_CODE, CODEX = "Claude Code", "Codex"


class Origin(NamedTuple):
    """Whose request it was."""

    agent: str = ""
    directory: str = ""  # in which the agent worked
    session: str = ""  # or else the name of the file
    is_sub_agent: bool = False
    thread: str = ""
    forked_from: tuple[str, ...] = ()  # threads whose requests this one's file repeats
    project: str = ""  # the directory, or else the folder of the file
    file: Path = Path()


class Link(NamedTuple):
    """What joins a logged request to the others of its conversation."""

    at: float | None  # of its record, which may hold a whole conversation
    places: list[int]  # hashes of how far its task has come, now and at the turns just before
    latest_reply: list[Json]  # in its history, so the one that the request before it got


@dataclass
class Reply:
    """One reply of the model, as far as it has been read."""

    line: int
    model: str
    at: float | None
    usage: Usage = field(default_factory=Usage)  # the provider's own, if it has any input
    items: Sequence[Json] = ()  # as it would stand in the history
    id: str = ""  # the same in every file that repeats it; without one, its content serves
    side_usage: Sequence[tuple[str, Usage]] = ()  # see `Dialect.side_usage`
    uncounted_output: int = 0  # the tokens in `usage` that the transcript's own count lacks
    thinking: int = 0  # the most tokens of the output that can have been thinking
    has_own_time: bool = True  # if not, `at` is that of a whole conversation


@dataclass
class Recording:
    dialect: Dialect
    fields: Fields  # of the request's body, as far as they are on record
    history: list[Raw] | None  # unless it stands among the fields
    reply: Reply
    origin: Origin = field(default_factory=Origin)
    path: str = ""  # of the request
    link: Link | None = None  # only in a log
    is_new: bool = True  # if not, it repeats a request that was read before

    @property
    def size(self) -> int:
        return sum(map(len, self.fields.values()))

    @property
    def body(self) -> Fields:
        if self.history is None:
            return self.fields
        history = rawjson.raw(self.history)
        return self.fields | {"model": raw(self.reply.model), self.dialect.history: history}


def raw(value: Any) -> Raw:
    """With the spacing that most clients send, since it counts among a tool's tokens."""
    return Raw(json.dumps(value).encode())
