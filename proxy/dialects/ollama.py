"""Ollama's own `/api/chat`: Chat Completions without ids, streamed as lines of JSON."""

from collections.abc import Collection, Sequence

from leadrope.policies.history.messages import Result, digest

from . import billing, rawjson, safety
from .base import Answer, Fields, Located, located, option, texts
from .chat import Chat, joined_message, read_call
from .framing import JsonLines
from .rawjson import Json, mapping, objects, word
from .stream import Stream, fold

_SILENCE = {"role": "assistant", "content": ""}


class Ollama(Chat):
    name = "ollama"
    suffixes = ("/api/chat",)
    marker = ""
    safe = safety.OLLAMA

    def read(self, item: Json) -> Located:
        # The server may send call ids, but its client drops them, so they identify nothing.
        result = None
        if item.get("role") == "tool":
            images = digest(rawjson.text(item["images"])) if item.get("images") else ""
            result = Result(tool=word(item.get("tool_name")), attachments=images)
        calls = tuple(read_call(call, "") for call in objects(item.get("tool_calls")))
        found = list(texts(item.get("content"), ("content",), result))
        return located(item.get("role"), found, calls=calls)

    def window(self, request: Fields) -> int | None:
        length = mapping(option(request, "options")).get("num_ctx")
        return length if isinstance(length, int) and length > 0 else None

    def reply_items(self, reply: Json) -> list[Json]:
        return [{"role": "assistant"} | mapping(reply["message"])] if "message" in reply else []

    def counts(self, reply: Json) -> billing.Counts:
        usage = {"prompt_tokens": "prompt_eval_count", "completion_tokens": "eval_count"}
        return billing.counts({name: reply.get(own) for name, own in usage.items()}, billing.CHAT)

    def visible(self, rounds: Sequence[Json], hidden: Collection[str]) -> Json:
        messages = [message for reply in rounds for message in self.reply_items(reply)]
        return rounds[-1] | {"message": joined_message(messages, hidden)}

    def stream(self, hidden: Collection[str]) -> Stream:
        return OllamaStream(hidden, JsonLines(silence={"message": _SILENCE, "done": False}))

    def error(self, status: int, code: str, message: str) -> Json:
        return {"error": message}

    def write_result(self, answer: Answer) -> Json:
        return {"role": "tool", "tool_name": answer.call.name, "content": answer.text}


class OllamaStream(Stream):
    def next_round(self) -> None:
        super().next_round()
        self._messages: list[Json] = []
        self._latest: Json = {}

    def take(self, event: Json, frame: bytes) -> None:
        if "error" in event:
            self.fail(event)
        message = event.get("message") or {}
        calls = objects(message.get("tool_calls"))
        self._messages.append(message)
        self._latest = event
        self.begun |= "message" in event
        if calls:
            shown = joined_message([message], self.hidden)
            showed = len(shown.get("tool_calls", ()))
            self.hid, self.showed = self.hid + len(calls) - showed, self.showed + showed
            if showed < len(calls):
                frame = self.encode(event := event | {"message": shown})
        if event.get("done"):
            if self.only_hidden:  # The last words go out now, and the ending waits.
                words = {
                    key: event[key] for key in ("model", "created_at", "message") if key in event
                }
                self.send(self.encode({"message": _SILENCE} | words | {"done": False}))
                frame = self.encode(event | {"message": _SILENCE})
            self.complete = self.ended = True
            self.hold()
        self.send(frame)

    def reply(self) -> Json:
        return self._latest | {"message": fold(self._messages)} if self._latest else {}
