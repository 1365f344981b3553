"""Gemini CLI's transcripts: ~/.gemini/tmp/PROJECT/chats/session-*.jsonl, or .json in one value.

A message is written again, under the same id, each time that it grows.
"""

from collections.abc import Iterator
from itertools import takewhile
from typing import Any

from msgspec import Raw

from ...dialects.gemini import Gemini
from ...dialects.rawjson import Json, inside, mapping, objects, word
from ...support.usage import Usage
from ..recording import Origin, Recording, Reply, raw
from ..source import Row
from ..times import moment

_DIALECT = Gemini()


def recognises(value: Any) -> bool:
    return {"sessionId", "projectHash"} <= mapping(value).keys()


def read(rows: Iterator[Row]) -> Iterator[Recording]:
    chat = _Chat()
    for line, value in rows:
        row = mapping(value)
        rewritten = inside(row, "$set", "messages")
        if "$rewindTo" in row:
            yield from chat.rewind(row["$rewindTo"])
        elif recognises(row) or rewritten is not None:
            yield from chat.clear()
            chat.session = word(row.get("sessionId")) or chat.session
        for message in objects(rewritten or row.get("messages", [row])):
            yield from chat.add(line, message)
    yield from chat.clear()


class _Chat:
    def __init__(self) -> None:
        self.session = ""
        self._history: dict[str, list[Raw]] = {}  # by the messages' ids
        self._reply: Reply | None = None  # the latest, which may yet grow

    def add(self, line: int, row: Json) -> Iterator[Recording]:
        name, content = word(row.get("id")), row.get("content")
        parts = [{"text": content}] if word(content) else objects(content)
        if row.get("type") == "user":
            # Results are taken from the row of the reply that called for them.
            said = [part for part in parts if "functionResponse" not in part]
            self._history[name] = [*map(raw, _content("user", said))]
        elif row.get("type") == "gemini":
            calls = objects(row.get("toolCalls"))
            asked = ({key: call.get(key) for key in ("id", "name", "args")} for call in calls)
            turn = _content("model", parts + [{"functionCall": each} for each in asked])
            results = _content("user", [p for call in calls for p in objects(call.get("result"))])
            if name not in self._history:
                yield from self._finish()
            if name not in self._history or (self._reply and self._reply.id == name):
                model, at = word(row.get("model")), moment(row.get("timestamp"))
                self._reply = Reply(line, model, at, _usage(mapping(row.get("tokens"))), turn, name)
            self._history[name] = [*map(raw, turn + results)]

    def rewind(self, first_undone: Any) -> Iterator[Recording]:
        yield from self._finish()
        self._history = self._before(first_undone)

    def clear(self) -> Iterator[Recording]:
        yield from self._finish()
        self._history = {}

    def _finish(self) -> Iterator[Recording]:
        if (reply := self._reply) and reply.usage.input:
            history = [item for items in self._before(reply.id).values() for item in items]
            yield Recording(_DIALECT, {}, history, reply, Origin("Gemini CLI", "", self.session))
        self._reply = None

    def _before(self, name: Any) -> dict[str, list[Raw]]:
        return dict(takewhile(lambda entry: entry[0] != name, self._history.items()))


def _content(role: str, parts: list[Json]) -> list[Json]:
    return [{"role": role, "parts": parts}] if parts else []


def _usage(counts: Json) -> Usage:
    given = Usage.of(counts.get("input"), counts.get("output"), counts.get("cached"))
    return given + Usage.of(counts.get("tool"), counts.get("thoughts"))
