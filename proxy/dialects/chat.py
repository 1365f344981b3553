"""OpenAI's Chat Completions, and the many servers that imitate it."""

from collections.abc import Collection, Sequence

from leadrope.policies.history.messages import Call, Result, Tool

from . import markers, rawjson, safety
from .base import Answer, Fields, Located, by_script, located, option, texts, without
from .caching import is_claude
from .chat_stream import ChatStream, call_name, function_of, has_hidden_call
from .framing import ServerSentEvents
from .openai import OpenAI, well_formed
from .rawjson import Json, mapping, objects, word
from .stream import Stream, fold, hidden_as

# Where gateways put thinking: lists of blocks, and bare signatures.
_THINKING = ("thinking_blocks", "reasoning_details")
_SIGNATURES = ("reasoning_opaque", "reasoning_signature")
_HOLD_THINKING = (*_THINKING, *_SIGNATURES, "provider_specific_fields")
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
    calls = [
        c | {"function": well_formed(function_of(c))} if c.get("function") else c for c in calls
    ]
    return kept | {"tool_calls": calls}


def read_call(call: Json, call_id: str) -> Call:
    function = function_of(call)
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
        said = [each["content"] for each in messages if each.get("content")]
        are_texts = all(isinstance(each, str) for each in said)
        message |= {"content": "".join(said)} if are_texts else fold({"content": s} for s in said)
    calls = [
        c for c in objects(message.pop("tool_calls", None)) if not hidden_as(call_name(c), hidden)
    ]
    if calls:
        return message | {"tool_calls": calls}
    return message | {"content": message.get("content") or ""}


class Chat(OpenAI):
    name = "chat"
    suffixes: tuple[str, ...] = ("/chat/completions",)
    marker = markers.FIELD
    safe = safety.CHAT

    def read(self, item: Json) -> Located:
        role, name = item.get("role"), word(item.get("name"))
        result = None
        if role in ("tool", "function"):
            role, result = "tool", Result(word(item.get("tool_call_id")), name)
        found = list(texts(item.get("content"), ("content",), result))
        if not (item.get("tool_calls") or item.get("function_call")):
            return located(role, found, name=name)
        calls, scripted = [], []
        for call in objects(item.get("tool_calls")):
            calls.append(read_call(call, word(call.get("id"))))
            scripted += [calls[-1].id] if by_script(call) else []
        if legacy := mapping(item.get("function_call")):
            calls.append(read_call({"function": legacy}, ""))
        return located(role, found, calls=tuple(calls), name=name, scripted=tuple(scripted))

    def may_clear(self, request: Fields) -> bool:
        # OpenRouter's ways to ask that the middle of a long prompt be dropped.
        plugins = [plugin.get("id") for plugin in objects(option(request, "plugins"))]
        compresses = option(request, "transforms") or "context-compression" in plugins
        return bool(compresses) or super().may_clear(request)

    def signature(self, item: Json, model: str) -> str:
        if item.keys().isdisjoint(_HOLD_THINKING) and not isinstance(item.get("content"), list):
            return ""
        holders = item, mapping(item.get("provider_specific_fields"))
        blocks = [b for holder in holders for key in _THINKING for b in objects(holder.get(key))]
        found = [_signature(block, model) for block in (*blocks, *objects(item.get("content")))]
        found += [word(item.get(key)) for key in _SIGNATURES if is_claude(model)]
        return next(filter(None, reversed(found)), "")

    def without_thinking(self, item: Json) -> Json | None:
        message = without(item, *_HOLD_THINKING)
        if isinstance(parts := message.get("content"), list):
            kept = [part for part in objects(parts) if "thinking" not in word(part.get("type"))]
            message["content"] = kept or ""
        return message

    def read_tools(self, spec: Json) -> list[Tool]:
        function = function_of(spec)
        schema = mapping(function.get("parameters"))
        return [Tool(call_name(spec), "", schema, bool(function.get("strict")))]

    def write_tool(self, tool: Tool) -> Json:
        function: Json = {"name": tool.name, "description": tool.description}
        function |= {"parameters": tool.parameters} | ({"strict": True} if tool.strict else {})
        return {"type": "function", "function": function}

    def is_for_one_reply(self, item: Json) -> bool:
        """The client's own start of the reply, as DeepSeek, Mistral, Kimi and Qwen mark it."""
        return bool(item.get("prefix") or item.get("partial"))

    def gathered(self, reply: Json, hidden: Collection[str]) -> Json:
        """Copilot gives each block of Claude's reply a choice of its own."""
        choices = objects(reply.get("choices"))
        messages = [mapping(choice.get("message")) for choice in choices]
        if len(choices) < 2 or not any(has_hidden_call(each, hidden) for each in messages):
            return reply
        calls = [call for each in messages for call in objects(each.get("tool_calls"))]
        whole = {"message": fold(messages) | {"tool_calls": calls}, "finish_reason": "tool_calls"}
        return reply | {"choices": [choices[0] | whole]}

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
