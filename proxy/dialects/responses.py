"""OpenAI's Responses, with the history sent each time or kept upstream."""

from collections.abc import Collection, Iterator, Sequence
from itertools import dropwhile, takewhile

from msgspec import Raw

from leadrope.policies.history.messages import Call, Passage, Result, Tool

from . import billing, rawjson, safety
from .base import Answer, Fields, Located, Outgoing, by_script, located, option, texts, without
from .caching import is_claude
from .framing import NamedEvents
from .openai import OpenAI, well_formed
from .rawjson import Json, Path, mapping, objects, word
from .responses_stream import ResponsesStream, as_shown, lists_hidden_tools
from .stream import Stream

_ARGUMENTS = ("arguments", "input", "action", "operation")  # by the type of call
_HOSTED = ("web_search", "x_search", "file_search", "code_interpreter", "image_generation")
# Items that the model writes, although their type does not end in _call.
_BY_MODEL = ("mcp_list_tools", "mcp_approval_request", "program")


def _is_search(item: Json) -> bool:
    """Opening a page, or looking within one, is free."""
    action = mapping(item.get("action")).get("type", "search")
    return item.get("type") == "web_search_call" and action == "search"


def _is_reference(item: Json) -> bool:
    """Whether an item only names one that the upstream has stored."""
    return item.get("type") == "item_reference" and "id" in item


def _resent(item: Json) -> Json:
    item = {key: value for key, value in item.items() if value is not None or key == "call_id"}
    return without(well_formed(item) if item.get("type") == "function_call" else item, "created_by")


def _outputs(item: Json) -> Iterator[tuple[Passage, Path]]:
    call_id, output = word(item.get("call_id")) or word(item.get("id")), item.get("output")
    failed = True if item.get("status") == "failed" else None
    yield from texts(output, ("output",), Result(call_id, word(item.get("name")), failed))
    commands = objects(output) if item["type"] == "shell_call_output" else []
    exits = [mapping(command.get("outcome")).get("exit_code") for command in commands]
    result = Result(call_id, "shell", any(code != 0 for code in exits))
    for index, command in enumerate(commands):
        for channel in ("stdout", "stderr"):
            yield from texts(command.get(channel) or None, ("output", index, channel), result)


class Responses(OpenAI):
    name = "responses"
    suffixes = ("/responses",)
    previews = ("/responses/compact", "/responses/input_tokens")
    history = "input"
    system = "instructions"
    usage_format = billing.RESPONSES
    safe = safety.RESPONSES

    def items(self, request: Fields) -> list[Raw]:
        given = request.get("input", Raw(b"[]"))
        if memoryview(given)[0] == ord('"'):
            return [rawjson.raw({"role": "user", "content": given})]
        return rawjson.elements(given)

    def read(self, item: Json) -> Located:
        kind = word(item.get("type"))
        if "role" in item or kind == "agent_message":  # The latter is Codex's report.
            return located(item.get("role"), list(texts(item.get("content"), ("content",))))
        scripted = (word(item.get("call_id")),) if by_script(item) else ()
        if kind.endswith("_output"):
            return located("tool", list(_outputs(item)), scripted=scripted)
        if kind.endswith("_call") and "call_id" in item:
            name = word(item.get("name")) or kind.removesuffix("_call")
            arguments = next((item[key] for key in _ARGUMENTS if key in item), "")
            call = Call(name, rawjson.text(arguments), word(item["call_id"]))
            return located("assistant", [], calls=(call,), scripted=scripted)
        if kind == "reasoning" or (_is_reference(item) and word(item["id"]).startswith("rs_")):
            return located("assistant", [], reasoning=word(item.get("id")))
        by_model = _is_reference(item) or kind in _BY_MODEL or kind.endswith("_call")
        return located("assistant" if by_model else "system", [])

    def may_clear(self, request: Fields) -> bool:
        return option(request, "truncation") == "auto" or super().may_clear(request)

    def signature(self, item: Json, model: str) -> str:
        if item.get("type") != "reasoning" or not is_claude(word(item.get("format")) or model):
            return ""
        return word(item.get("signature") or item.get("encrypted_content"))

    def without_thinking(self, item: Json) -> Json | None:
        # An item that keeps its id is refused without the reasoning that led to it.
        if item.get("type") in ("function_call", "custom_tool_call", "message"):
            return without(item, "id")
        return None if item.get("type") == "reasoning" else item

    def tools_in(self, item: Json) -> list[Json]:
        return objects(item.get("tools")) if item.get("type") == "additional_tools" else []

    def with_tools(self, outgoing: Outgoing, tools: Sequence[Tool]) -> Outgoing:
        """Codex declares its tools in an item, with the plain ones in a namespace."""
        if len(outgoing.fields.get("tools", b"")) > len("null"):
            return super().with_tools(outgoing, tools)
        history = list(outgoing.history)
        for index, data in enumerate(history):
            if specs := self.tools_in(rawjson.decode(data)):
                names = [spec.get("name") if "tools" in spec else None for spec in specs]
                group: Path = (names.index("functions"), "tools") if "functions" in names else ()
                added = map(self.write_tool, tools)
                history[index] = rawjson.extend(data, ("tools", *group), added)
                break
        return outgoing._replace(history=history)

    def read_tools(self, spec: Json) -> list[Tool]:
        if spec.get("type") == "namespace":
            return [tool for each in objects(spec.get("tools")) for tool in self.read_tools(each)]
        name = word(spec.get("name")) or word(spec.get("type"))
        return [Tool(name, "", mapping(spec.get("parameters")), bool(spec.get("strict")))]

    def write_tool(self, tool: Tool) -> Json:
        spec = {"type": "function", "name": tool.name, "description": tool.description}
        return spec | {"parameters": tool.parameters, "strict": tool.strict}

    def fitted(self, tools: Sequence[Tool], own: Collection[Tool]) -> Sequence[Tool]:
        """Some models, such as those for research, take hosted tools and no function."""
        is_hosted = (tool.name.startswith(_HOSTED) and not tool.parameters for tool in own)
        return () if all(is_hosted) else super().fitted(tools, own)

    def continues(self, request: Fields) -> str:
        return _conversation(request) or word(option(request, "previous_response_id"))

    def stored_as(self, request: Fields, reply: Json) -> str:
        kept = option(request, "store") is not False
        return _conversation(request) or (word(reply.get("id")) if kept else "")

    def continuing(self, request: Fields, stored: str) -> Fields:
        if _conversation(request):
            return request
        return request | {"previous_response_id": rawjson.raw(stored)}

    def reply_items(self, reply: Json) -> list[Json]:
        return objects(reply.get("output"))

    def open_calls(self, reply: Json) -> list[Call]:
        # The upstream runs its hosted tools itself, and puts their output in the same reply.
        items = self.reply_items(reply)
        ran = {item.get("call_id") for item in items if word(item.get("type")).endswith("_output")}
        left = [item for item in items if item.get("call_id") not in ran]
        calls = [call for item in left for call in self.read(item)[0].calls]
        approvals = [item for item in items if item.get("type") == "mcp_approval_request"]
        return calls + [Call(item["type"], "", word(item.get("id"))) for item in approvals]

    def was_stopped(self, reply: Json) -> bool:
        return mapping(reply.get("incomplete_details")).get("reason") == "content_filter"

    def ran_tools(self, reply: Json) -> bool:
        items = self.reply_items(reply)
        return any(word(i.get("type")).endswith("_call") and "call_id" not in i for i in items)

    def counts(self, reply: Json) -> billing.Counts:
        searches = sum(map(_is_search, self.reply_items(reply)))
        return {"web_searches": searches} | super().counts(reply)

    def visible(self, rounds: Sequence[Json], hidden: Collection[str]) -> Json:
        items = [item for reply in rounds for item in self.reply_items(reply)]
        return as_shown(rounds[-1], items, hidden)

    def stream(self, hidden: Collection[str]) -> Stream:
        return ResponsesStream(hidden, NamedEvents())

    def resent(self, items: list[Json], request: Fields) -> list[Json]:
        items = [*map(_resent, items)]
        # Reasoning that is only an id can be looked up only if the reply was stored.
        thoughts = [item for item in items if item.get("type") == "reasoning"]
        bare = any(not (item.get("encrypted_content") or item.get("content")) for item in thoughts)
        if bare and option(request, "store") is False:
            return list(filter(None, map(self.without_thinking, items)))
        return items

    def write_result(self, answer: Answer) -> Json:
        return {"type": "function_call_output", "call_id": answer.call.id, "output": answer.text}

    def echoes(self, reply: Json, hidden: Collection[str]) -> bool:
        return lists_hidden_tools(reply, hidden)

    def reply_start(self, rounds: Sequence[Raw], turn: Sequence[Raw]) -> int:
        """A reply is several items: it starts at the first one that the rounds hold too."""
        said = self._identifiers(*rounds)
        return len([*takewhile(lambda item: said.isdisjoint(self._identifiers(item)), turn)])

    def standing_for(self, rounds: list[Raw], seen: Sequence[Raw]) -> list[Raw]:
        taken_out = _has_reasoning(rounds) and not _has_reasoning(seen)
        return super().standing_for(self.stripped(rounds) if taken_out else rounds, seen)

    def is_among(self, rounds: Sequence[Raw], earlier: Raw) -> bool:
        """A reply can open with items that are not the model's words, such as a compaction."""
        item = rawjson.decode(earlier)
        is_a_note = "role" not in item and self.read(item)[0].role == "system"
        return is_a_note and bool(self._identifiers(earlier) & self._identifiers(*rounds))

    def after(self, rounds: Sequence[Raw], later: list[Raw]) -> list[Raw]:
        """A hosted tool's output ends a turn, though the reply goes on."""
        said = self._identifiers(*rounds)
        return list(dropwhile(lambda item: said & self._identifiers(item), later))

    def _identifiers(self, *items: Raw) -> set[str]:
        """What these items are known by. Clients keep an item's id, or its content, or both."""
        found = set()
        for item in map(rawjson.decode, items):
            message = self.read(item)[0]
            found |= {word(item.get("id")), word(item.get("encrypted_content"))}
            found |= {call.signature for call in message.calls}
            if message.role == "assistant":
                found.add("".join(passage.text for passage in message.passages).strip())
            elif message.role == "tool" and item.get("type") != "function_call_output":
                found.add(f"{item.get('type')} {item.get('call_id')}")
        return found - {""}


def _has_reasoning(items: Sequence[Raw]) -> bool:
    return any(rawjson.decode(i).get("type") in ("reasoning", "item_reference") for i in items)


def _conversation(request: Fields) -> str:
    given = option(request, "conversation")
    return word(given.get("id") if isinstance(given, dict) else given)
