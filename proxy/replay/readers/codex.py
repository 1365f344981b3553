"""Codex's transcripts: ~/.codex/sessions/YEAR/MONTH/DAY/rollout-*.jsonl, one for each thread."""

from collections.abc import Iterator
from typing import Any

from msgspec import Raw
from msgspec.structs import replace

from ...dialects import RESPONSES
from ...dialects.base import Fields
from ...dialects.rawjson import Json, inside, mapping, objects, word
from ...support.usage import Usage, number
from ..recording import CODEX, Origin, Recording, Reply, raw
from ..source import Row
from ..times import moment

_KINDS = ("session_meta", "turn_context", "response_item")
_NEVER_SENT = ("ghost_snapshot", "other")


def recognises(value: Any) -> bool:
    return inside(value, "type") in _KINDS and "payload" in value


def read(rows: Iterator[Row]) -> Iterator[Recording]:
    thread = _Thread()
    for line, value in rows:
        if thread.ends_at(row := mapping(value)):
            yield from thread.finish()
            thread = _Thread()
        yield from thread.add(line, row)
    yield from thread.finish()


class _Thread:
    """Pairs each reply with its usage, which versions write before it, after it, or twice."""

    def __init__(self) -> None:
        self._fields: Fields = {}
        self._origin = Origin(CODEX)
        self._model = self._tier = ""
        self._history: list[Raw] = []
        self._prompts: list[int] = []  # where the user spoke
        self._reply: Reply | None = None
        self._asked = 0  # how much of the history that reply's request held
        self._is_replying = False
        self._usage: Usage | None = None  # not yet paired
        self._latest_usage = Usage()
        self._thinking = 0  # the tokens of the unpaired usage that were reasoning

    def ends_at(self, row: Json) -> bool:
        """Whether another thread's file was joined on here."""
        name, own = inside(row, "payload", "id"), self._origin
        is_other = row.get("type") == "session_meta" and name not in (own.thread, *own.forked_from)
        return is_other and bool(self._history)

    def add(self, line: int, row: Json) -> Iterator[Recording]:
        payload, at = mapping(row.get("payload")), row.get("timestamp")
        match row.get("type"), payload.get("type"):
            case "session_meta", _:
                self._describe(payload)
            case "event_msg", "thread_settings_applied":
                self._tier = word(inside(payload, "thread_settings", "service_tier"))
            case "turn_context", _:
                self._model = word(payload.get("model")) or self._model
            case "response_item", kind if kind not in _NEVER_SENT:
                yield from self._add_item(line, at, payload)
            case "token_usage_record", _:
                yield from self._add_usage(line, at, mapping(payload.get("usage")))
            case "event_msg", "token_count":
                counts = inside(payload, "info", "last_token_usage")
                yield from self._add_usage(line, at, mapping(counts))
            case "event_msg", "thread_rolled_back" | "turn_aborted":
                yield from self.finish()
                self._roll_back(payload.get("num_turns"))
            case "compacted", _:
                yield from self._compact(line, at, payload)

    def finish(self) -> Iterator[Recording]:
        """The latest reply, if its usage is known. One that was broken off has none."""
        self._is_replying = False
        if (reply := self._reply) and (usage := self._usage):
            reply.usage, reply.thinking = usage, self._thinking
            self._reply = self._usage = None
            history = self._history[: self._asked]
            yield Recording(RESPONSES, self._fields, history, reply, self._origin)

    def _describe(self, meta: Json) -> None:
        """A fork's file opens with its own description, and goes on with its ancestors'."""
        name, own = word(meta.get("id")), self._origin
        if not own.thread:
            session = word(meta.get("session_id")) or name
            own = Origin(CODEX, word(meta.get("cwd")), session, thread=name)
            if text := inside(meta, "base_instructions", "text"):
                self._fields = {"instructions": raw(text)}
        ancestors = {*own.forked_from, name, word(meta.get("forked_from_id"))} - {own.thread, ""}
        self._origin = own._replace(forked_from=tuple(ancestors))

    def _add_item(self, line: int, at: Any, item: Json) -> Iterator[Recording]:
        item = {key: value for key, value in item.items() if not key.startswith("internal_")}
        if RESPONSES.read(item)[0].role != "assistant":
            yield from self.finish() if "call_id" in item else self._settle(line, at)
        elif self._reply and self._is_replying:
            self._reply.items = [*self._reply.items, item]
        else:
            self._begin(Reply(line, self._model, moment(at), items=[item]))
        if item.get("type") == "additional_tools":  # then the instructions are an item too
            self._fields = {}
        self._append(item)

    def _add_usage(self, line: int, at: Any, counts: Json) -> Iterator[Recording]:
        details = {
            "cached_tokens": counts.get("cached_input_tokens"),
            "cache_write_tokens": counts.get("cache_write_input_tokens"),
        }
        usage = RESPONSES.usage({"usage": counts | {"input_tokens_details": details}})
        if usage.input and usage != self._latest_usage:
            yield from self._settle(line, at)
            self._latest_usage = usage
            self._thinking = int(number(counts.get("reasoning_output_tokens")) or 0)
            self._usage = replace(usage, tier=Usage.of(tier=self._tier).tier)
            yield from self.finish()

    def _settle(self, line: int, at: Any) -> Iterator[Recording]:
        """Usage that is still waiting was billed, even if its reply is not on record."""
        if self._usage and not self._reply:
            self._begin(Reply(line, self._model, moment(at)))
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

    def _compact(self, line: int, at: Any, payload: Json) -> Iterator[Recording]:
        yield from self._settle(line, at)  # that of the request for the summary
        summary = {"role": "user", "content": word(payload.get("message"))}
        self._history, self._prompts, self._reply = [], [], None
        for item in objects(payload.get("replacement_history")) or [summary]:
            self._append(item)
