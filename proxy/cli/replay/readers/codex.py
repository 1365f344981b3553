"""Codex's transcripts: ~/.codex/sessions/YEAR/MONTH/DAY/rollout-*.jsonl, one for each thread."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from msgspec import Raw

from ....dialects import RESPONSES
from ....dialects.base import word
from ....dialects.rawjson import Json, mapping, objects
from ....support.usage import Usage
from ..recording import Recording, moment, raw
from ..source import Row
from .transcript import Reply, Transcript

_KINDS = ("session_meta", "turn_context", "response_item")
_NEVER_SENT = ("ghost_snapshot", "other")


def recognises(value: Any) -> bool:
    return mapping(value).get("type") in _KINDS and "payload" in value


def read(rows: Iterator[Row]) -> Iterator[Recording]:
    thread = _Thread()
    for line, value in rows:
        yield from thread.add(line, mapping(value))
    yield from thread.finish()


class _Thread:
    """Pairs each reply with its usage, which versions write before it, after it, or twice."""

    def __init__(self) -> None:
        self._transcript = Transcript(RESPONSES, "shell")
        self._model = ""
        self._history: list[Raw] = []
        self._prompts: list[int] = []  # where the user spoke
        self._reply: Reply | None = None
        self._asked = 0  # how much of the history that reply's request held
        self._is_replying = False
        self._usage: Usage | None = None  # not yet paired
        self._latest_usage = Usage()

    def add(self, line: int, row: Json) -> Iterator[Recording]:
        payload, at = mapping(row.get("payload")), moment(row.get("timestamp"))
        match row.get("type"), payload.get("type"):
            case "session_meta", _:
                if text := mapping(payload.get("base_instructions")).get("text"):
                    self._transcript.fields["instructions"] = raw(text)
            case "turn_context", _:
                self._model = word(payload.get("model")) or self._model
            case "response_item", kind if kind not in _NEVER_SENT:
                yield from self._add_item(line, at, payload)
            case "token_usage_record", _:
                yield from self._add_usage(mapping(payload.get("usage")))
            case "event_msg", "token_count":
                counts = mapping(payload.get("info")).get("last_token_usage")
                yield from self._add_usage(mapping(counts))
            case "event_msg", "thread_rolled_back" | "turn_aborted":
                yield from self.finish()
                self._roll_back(payload.get("num_turns"))
            case "compacted", _:
                yield from self._compact(line, at, payload)

    def finish(self) -> Iterator[Recording]:
        """The latest reply, if its usage is known. One that was broken off has none."""
        self._is_replying = False
        if (reply := self._reply) and (usage := self._usage):
            reply.usage = usage
            self._reply = self._usage = None
            yield self._transcript.recording(self._history[: self._asked], reply)

    def _add_item(self, line: int, at: float | None, item: Json) -> Iterator[Recording]:
        item = {key: value for key, value in item.items() if not key.startswith("internal_")}
        if RESPONSES.read(item)[0].role != "assistant":
            yield from self.finish()
        elif self._reply and self._is_replying:
            self._reply.items.append(item)
        else:
            self._begin(Reply(line, self._model, at, items=[item]))
        if item.get("type") == "additional_tools":  # then the instructions are an item too
            self._transcript = Transcript(RESPONSES, "exec", tools_known=True)
        self._append(item)

    def _add_usage(self, counts: Json) -> Iterator[Recording]:
        details = {
            "cached_tokens": counts.get("cached_input_tokens"),
            "cache_write_tokens": counts.get("cache_write_input_tokens"),
        }
        usage = RESPONSES.usage({"usage": counts | {"input_tokens_details": details}})
        if usage.input and usage != self._latest_usage:
            yield from self.finish()  # the reply that an earlier usage was waiting for
            self._usage = self._latest_usage = usage
            yield from self.finish()

    def _begin(self, reply: Reply) -> None:
        self._reply, self._asked, self._is_replying = reply, len(self._history), True

    def _append(self, item: Json) -> None:
        if item.get("role") == "user":
            self._prompts.append(len(self._history))
        self._history.append(raw(item))

    def _roll_back(self, turns: Any) -> None:
        if isinstance(turns, int) and turns > 0 and (undone := self._prompts[-turns:]):
            del self._history[undone[0] :], self._prompts[-turns:]
        self._reply = None

    def _compact(self, line: int, at: float | None, payload: Json) -> Iterator[Recording]:
        if not self._reply:  # the request for the summary was billed too
            self._begin(Reply(line, self._model, at))
        yield from self.finish()
        summary = {"role": "user", "content": word(payload.get("message"))}
        self._history, self._prompts, self._reply = [], [], None
        for item in objects(payload.get("replacement_history")) or [summary]:
            self._append(item)
