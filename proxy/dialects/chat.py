"""OpenAI's Chat Completions, and the many servers that imitate it."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from leadrope.policies.history.messages import Call, Result, Tool, parse_json

from . import billing, rawjson
from .base import Answer, Fields, Located, by_script, located, option, texts, without, word
from .caching import is_claude
from .framing import ServerSentEvents
from .markers import CacheControl, Markers
from .openai import OpenAI, well_formed
from .rawjson import Json, mapping, objects
from .stream import Stream, fold

# Where gateways put thinking: lists of blocks, and bare signatures.
_THINKING = ("thinking_blocks", "reasoning_details")
_SIGNATURES = ("reasoning_opaque", "reasoning_signature")
_OUTPUT_ONLY = ("annotations", "channel", "executed_tools", "cache_control")


def _signature(block: Json, model: str) -> str:
    if "thinking" in word(block.get("type")) or is_claude(word(block.get("format")) or model):
        return word(block.get("signature") or block.get("data"))
    return ""


def _resent(message: Json) -> Json:
    empty = [key for key, value in message.items() if value in (None, []) and key != "content"]
    kept = without(message, *_OUTPUT_ONLY, *empty)
    if "audio" in kept:
        kept["audio"] = {"id": mapping(kept["audio"]).get("id")}
    if isinstance(parts := kept.get("content"), list):
        kept["content"] = [without(part, "cache_control") for part in objects(parts)]
    if not (calls := objects(kept.get("tool_calls"))):
        return kept | {"content": kept.get("content") or ""}  # null needs calls beside it
    calls = [c | {"function": well_formed(_function(c))} if c.get("function") else c for c in calls]
    return kept | {"tool_calls": calls}


def _function(call: Json) -> Json:
    return mapping(call.get("function") or call.get("custom"))


def call_name(call: Json) -> str:
    return word(_function(call).get("name"))


def read_call(call: Json, call_id: str) -> Call:
    function = _function(call)
    arguments = function.get("arguments") or function.get("input") or ""
    return Call(call_name(call), rawjson.text(arguments), call_id)


def joined_message(messages: Sequence[Json], hidden: Collection[str]) -> Json:
    """The last message with the text of all of them, and only the client's own calls."""
    message = dict(messages[-1])
    for earlier in reversed(messages):  # a turn must not look as if its thinking were taken out
        if thinking := {key: earlier[key] for key in _THINKING + _SIGNATURES if earlier.get(key)}:
            message |= thinking
            break
    if any(earlier.get("content") for earlier in messages[:-1]):
        message["content"] = fold({"content": m.get("content")} for m in messages)["content"]
    calls = [c for c in objects(message.pop("tool_calls", None)) if call_name(c) not in hidden]
    if calls:
        return message | {"tool_calls": calls}
    return message | {"content": message.get("content") or ""}


class Chat(OpenAI):
    name = "chat"
    suffix = "/chat/completions"
    markers: Markers | None = CacheControl()

    def read(self, item: Json) -> Located:
        role, name = item.get("role"), word(item.get("name"))
        result = None
        if role in ("tool", "function"):
            role, result = "tool", Result(word(item.get("tool_call_id")), name)
        calls = tuple(read_call(c, word(c.get("id"))) for c in objects(item.get("tool_calls")))
        if legacy := mapping(item.get("function_call")):
            calls += (read_call({"function": legacy}, ""),)
        found = list(texts(item.get("content"), ("content",), result))
        scripted = tuple(word(c.get("id")) for c in objects(item.get("tool_calls")) if by_script(c))
        return located(role, found, calls=calls, name=name, scripted=scripted)

    def may_clear(self, request: Fields) -> bool:
        # OpenRouter's ways to ask that the middle of a long prompt be dropped.
        plugins = [plugin.get("id") for plugin in objects(option(request, "plugins"))]
        compresses = option(request, "transforms") or "context-compression" in plugins
        return bool(compresses) or super().may_clear(request)

    def signature(self, item: Json, model: str) -> str:
        holders = item, mapping(item.get("provider_specific_fields"))
        blocks = [b for holder in holders for key in _THINKING for b in objects(holder.get(key))]
        found = [_signature(block, model) for block in (*blocks, *objects(item.get("content")))]
        found += [word(item.get(key)) for key in _SIGNATURES if is_claude(model)]
        return next(filter(None, reversed(found)), "")

    def without_thinking(self, item: Json) -> Json | None:
        gone = (*_THINKING, *_SIGNATURES, "provider_specific_fields")
        message = {key: value for key, value in item.items() if key not in gone}
        if isinstance(parts := message.get("content"), list):
            kept = [part for part in objects(parts) if "thinking" not in word(part.get("type"))]
            message["content"] = kept or ""
        return message

    def read_tool(self, spec: Json) -> Tool:
        function = _function(spec)
        return Tool(
            call_name(spec), "", mapping(function.get("parameters")), bool(function.get("strict"))
        )

    def write_tool(self, tool: Tool) -> Json:
        function: Json = {"name": tool.name, "description": tool.description}
        function |= {"parameters": tool.parameters} | ({"strict": True} if tool.strict else {})
        return {"type": "function", "function": function}

    def takes_tools(self, request: Fields) -> bool:
        return super().takes_tools(request) and option(request, "n") in (None, 1)

    def reply_items(self, reply: Json) -> list[Json]:
        choices = objects(reply.get("choices"))[:1]
        return [{"role": "assistant"} | mapping(choice.get("message")) for choice in choices]

    def was_stopped(self, reply: Json) -> bool:
        choices = objects(reply.get("choices"))
        return any(choice.get("finish_reason") == "content_filter" for choice in choices)

    def visible(self, rounds: Sequence[Json], hidden: Collection[str]) -> Json:
        if not self.reply_items(rounds[-1]):
            return rounds[-1]
        message = joined_message([m for reply in rounds for m in self.reply_items(reply)], hidden)
        choice = rounds[-1]["choices"][0] | {"message": message}
        if "tool_calls" not in message and choice.get("finish_reason") == "tool_calls":
            choice["finish_reason"] = "stop"
        return rounds[-1] | {"choices": [choice]}

    def stream(self, hidden: Collection[str]) -> Stream:
        return ChatStream(hidden, ServerSentEvents())

    def resent(self, items: list[Json], request: Fields) -> list[Json]:
        return [*map(_resent, items)]

    def write_result(self, answer: Answer) -> Json:
        named = {} if answer.call.id else {"name": answer.call.name}  # nothing else pairs them
        return {"role": "tool", "tool_call_id": answer.call.id, "content": answer.text} | named


@dataclass
class _StreamedCall:
    shown_as: int | None  # its index for the client; None while hidden
    pieces: list[Json] = field(default_factory=list)
    closes: bool = False  # the latest piece of its arguments could be the last

    def add(self, piece: Json) -> None:
        self.pieces.append(piece)
        if arguments := rawjson.text(_function(piece).get("arguments") or "").rstrip():
            self.closes = arguments.endswith("}")

    def whole(self) -> Json:
        call = {"id": "", "type": "function"} | fold(self.pieces)
        call.pop("index", None)
        return call

    def is_followed_by(self, piece: Json) -> bool:
        """Whether a piece at the same index starts another call, as some servers do."""
        first, name = self.pieces[0], call_name(piece)
        if not (name and call_name(first)):
            return False
        if name != call_name(first) or (piece.get("id") and piece["id"] != first.get("id")):
            return True
        # Joining the pieces for each new one would take quadratic time.
        opens = word(_function(piece).get("arguments")).lstrip()[:1] in ("{", "")
        return (
            opens and self.closes and parse_json(read_call(self.whole(), "").arguments) is not None
        )


class ChatStream(Stream):
    _id = None

    def next_round(self) -> None:
        super().next_round()
        self._deltas: list[Json] = []
        self._finish = None
        self._calls: list[_StreamedCall] = []
        self._open: dict[object, _StreamedCall] = {}
        self._billing: Json = {"usage": None}

    def take(self, event: Json, frame: bytes) -> None:
        for key in ("model", "service_tier"):
            if event.get(key):
                self._billing[key] = event[key]
        if usage := billing.usage_in(event):
            self._billing["usage"] = usage
        self.failed |= bool(event.get("error"))
        self._id = self._id or event.get("id")
        if self.round and event.get("id"):
            event["id"] = self._id
        choices = event.get("choices")
        if not choices or choices[0].get("index"):
            if self.only_hidden and event.get("usage"):
                self.hold()
            self.send(self.encode(event) if self.round else frame)
            return
        choice = choices[0]
        delta = choice.get("delta") or {}
        shown = [
            piece for call in delta.pop("tool_calls", None) or () if (piece := self._track(call))
        ]
        self._deltas.append(delta)
        self.begun = True
        if finish := choice.get("finish_reason"):
            self.complete, self._finish = True, finish
            self.failed |= finish == "error"
        if not (self.hid or self.round):
            self.send(frame)
            return
        # SDKs concatenate every string that they are sent, so the role may come only once.
        delta = {key: value for key, value in delta.items() if key != "role" or not self.round}
        choice = choice | {"delta": delta | ({"tool_calls": shown} if shown else {})}
        if finish and self.only_hidden:
            going_on = {"choices": [choice | {"finish_reason": None}], "usage": None}
            self.send(self.encode(event | going_on))  # some clients add up every usage they see
            self.hold()
            reason = "stop" if finish == "tool_calls" else finish
            choice = choice | {"delta": {}, "finish_reason": reason}
        self.send(self.encode(event | {"choices": [choice]}))

    def other(self, payload: bytes, frame: bytes) -> None:
        if payload.strip() == b"[DONE]":
            self.complete = self.ended = True
            self.hold()
        self.send(frame)

    def reply(self) -> Json:
        message = {"role": "assistant", "content": None} | fold(self._deltas)
        calls = {"tool_calls": [call.whole() for call in self._calls]} if self._calls else {}
        choice = {"message": message | calls, "finish_reason": self._finish}
        return {"choices": [choice]} | self._billing

    def _track(self, piece: Json) -> Json | None:
        """File a piece under its call; return it as the client should see it, if at all."""
        call = self._open.get(piece.get("index"))
        if call is None or call.is_followed_by(piece):
            hidden = call_name(piece) in self.hidden
            call = _StreamedCall(None if hidden else self.showed)
            self._open[piece.get("index")] = self._open[None] = call  # no index means the latest
            self._calls.append(call)
            self.hid += hidden
            self.showed += not hidden
        call.add(piece)
        return None if call.shown_as is None else piece | {"index": call.shown_as}
