"""Gemini's own `generateContent`, at Google AI and at Vertex.

A thought signature must come back on its part. Unlike Claude's, it does not bind what came before.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from urllib.parse import unquote

from msgspec import Raw

from leadrope.policies.history.messages import Call, Passage, Tool

from . import billing, rawjson, safety
from .base import Answer, Dialect, Fields, Located, Outgoing, Streaming, located, option
from .framing import JsonArray
from .gemini_parts import (
    SILENCE,
    Hider,
    call_name,
    candidate_of,
    get,
    parts_of,
    read_call,
    result_passages,
    spelled,
    spoken,
    with_parts,
)
from .gemini_stream import GeminiEvents, GeminiStream
from .rawjson import Json, Path, mapping, objects, word
from .stream import Stream

_STREAMED = ":streamGenerateContent"
_FUNCTIONS = "functionDeclarations"
_NOTES = "leadrope"  # the key of the notes on a response that is not text
_TIER_PREFIX = re.compile(r"^(service_tier_?|on_demand_?)?(.*unspecified)?", re.I)
_STATUSES = {403: "PERMISSION_DENIED", 404: "NOT_FOUND", 429: "RESOURCE_EXHAUSTED"}


def _read_function(function: Json) -> Tool:
    schema = function.get("parameters") or get(function, "parametersJsonSchema")
    return Tool(word(function.get("name")), parameters=mapping(schema))


def _nullable(schema: Json) -> Json:
    """Gemini's schemas have one type for each value, and a flag in the place of null."""
    kinds = schema.get("type")
    return schema | {"type": kinds[0], "nullable": True} if isinstance(kinds, list) else schema


class Gemini(Dialect):
    name = "gemini"
    suffixes = ":generateContent", _STREAMED
    previews = (":countTokens",)
    counted = ("generateContentRequest",), ("generate_content_request",)
    history = "contents"
    system = "systemInstruction"
    most_tools = 512
    model_at = ("modelVersion",)
    usage_format = "google", "default"
    safe = safety.GEMINI

    def model(self, path: str, request: Fields) -> str:
        return unquote(path.rpartition(":")[0].rpartition("/")[2])

    def instructions(self, request: Fields) -> Raw | None:
        parts = parts_of(option(request, spelled(request, self.system)))
        return rawjson.raw({"role": "system", "parts": parts}) if parts else None

    def read(self, item: Json) -> Located:
        role = item.get("role")
        if role == "model":  # A stream divides its text anywhere, so the parts are one passage.
            text = "".join(map(spoken, parts_of(item)))
            calls = tuple(read_call(part) for part in parts_of(item) if call_name(part))
            return located("assistant", [(Passage(text), ("parts",))] * bool(text), calls=calls)
        found: list[tuple[Passage, Path]] = []
        for index, part in enumerate(item["parts"] if parts_of(item) else ()):
            if text := spoken(mapping(part)):
                found.append((Passage(text), ("parts", index, "text")))
            found += result_passages(mapping(part), ("parts", index))
        return located("system" if role == "system" else "user", found)

    def rewritten(self, item: Raw, path: Path, before: str, after: str) -> Raw:
        if path == ("parts",):
            texts, parts = iter([after]), parts_of(rawjson.decode(item))
            parts = [part | {"text": next(texts, "")} if spoken(part) else part for part in parts]
            return rawjson.replace(item, path, [part for part in parts if part != SILENCE])
        value = rawjson.decode(item)
        for key in path:
            value = value[key]
        if isinstance(value, str):
            return rawjson.replace(item, path, after)
        response = path[:4]
        if after.startswith(before):  # Only notes were added, so the data stays data.
            notes = {_NOTES: after.removeprefix(before).strip()}
            return rawjson.edit(item, response, lambda given: rawjson.fields(given) | notes)
        key = "error" if mapping(value).get("error") else "output"
        return rawjson.replace(item, path, {key: after} if path == response else after)

    def with_tools(self, outgoing: Outgoing, tools: Sequence[Tool]) -> Outgoing:
        """Into the client's own list of functions, since Vertex refuses a second one."""
        listed = outgoing.fields["tools"]
        index, group = [g for g in enumerate(rawjson.decode(listed)) if get(g[1], _FUNCTIONS)][-1]
        added = [self.write_tool(tool)[_FUNCTIONS][0] for tool in tools]
        listed = rawjson.extend(listed, (index, spelled(group, _FUNCTIONS)), added)
        return outgoing._replace(fields=outgoing.fields | {"tools": listed})

    def read_tools(self, spec: Json) -> list[Tool]:
        """Hosted tools are left out: older models refuse a function beside them."""
        return [*map(_read_function, objects(get(spec, _FUNCTIONS)))]

    def write_tool(self, tool: Tool) -> Json:
        # The API refuses an object that has no properties.
        named = {
            key: _nullable(each) for key, each in tool.parameters.get("properties", {}).items()
        }
        schema = {"parameters": tool.parameters | {"properties": named}} if named else {}
        return {_FUNCTIONS: [{"name": tool.name, "description": tool.description} | schema]}

    def reply_items(self, reply: Json) -> list[Json]:
        parts = parts_of(candidate_of(reply).get("content"))
        return [{"role": "model", "parts": parts}] if parts else []

    def open_calls(self, reply: Json) -> list[Call]:
        return [replace(call, id=call.alias) for call in super().open_calls(reply)]

    def was_stopped(self, reply: Json) -> bool:
        return candidate_of(reply).get("finishReason") not in (None, "STOP", "MAX_TOKENS")

    def counts(self, reply: Json) -> billing.Counts:
        grounding = mapping(candidate_of(reply).get("groundingMetadata"))
        searches = len({*filter(word, grounding.get("webSearchQueries") or ())})
        if self.answered_by(reply).startswith("gemini-2"):  # These bill a grounded prompt once.
            searches = min(searches, 1)
        counts = billing.counts(mapping(reply.get("usageMetadata")), self.usage_format)
        # Google's JSON leaves out a count that is zero.
        return {"cache_read": 0, "web_searches": searches} | counts

    def tier(self, reply: Json) -> str:
        usage = mapping(reply.get("usageMetadata"))
        return _TIER_PREFIX.sub("", word(usage.get("serviceTier") or usage.get("trafficType")))

    def visible(self, rounds: Sequence[Json], hidden: Collection[str]) -> Json:
        if not candidate_of(rounds[-1]):  # The prompt was blocked.
            return rounds[-1]
        items = [item for reply in rounds for item in self.reply_items(reply)]
        return with_parts(rounds[-1], [p for i in items for p in Hider(hidden).shown(i["parts"])])

    def stream(self, hidden: Collection[str]) -> Stream:
        return GeminiStream(hidden, GeminiEvents())

    def streaming(self, path: str, query: str, request: Fields, kind: str) -> Streaming | None:
        if not path.endswith(_STREAMED):
            return None
        if kind != "application/json":
            return self.stream
        return None if "alt=sse" in query else partial(GeminiStream, framing=JsonArray())

    def error(self, status: int, code: str, message: str) -> Json:
        name = _STATUSES.get(status, "UNAVAILABLE" if status >= 500 else "INVALID_ARGUMENT")
        return {"error": {"code": status, "message": message, "status": name}}

    def resent(self, items: list[Json], request: Fields) -> list[Json]:
        kept = ((item, [part for part in parts_of(item) if part != SILENCE]) for item in items)
        return [item | {"parts": parts} for item, parts in kept if parts]

    def write_result(self, answer: Answer) -> Json:
        named = {"name": answer.call.name} | ({"id": answer.call.id} if answer.call.id else {})
        return {"functionResponse": named | {"response": {"output": answer.text}}}

    def answered(self, following: Sequence[Raw], answers: Sequence[Answer]) -> list[Raw]:
        """All the results of a turn must stand in one entry, in the order of the calls."""
        given = parts_of(rawjson.decode(following[0])) if following else []
        results = [index for index, part in enumerate(given) if get(part, "functionResponse")]
        if not results:
            entry = {"role": "user", "parts": [*map(self.write_result, answers)]}
            return [rawjson.raw(entry), *following]
        parts = rawjson.elements(rawjson.fields(following[0])["parts"])
        merged = self.with_results(parts, results, answers)
        return [rawjson.replace(following[0], ["parts"], merged), *following[1:]]

    def standing_for(self, rounds: list[Raw], seen: Sequence[Raw]) -> list[Raw]:
        """A client may give the calls ids of its own, which its results then use."""
        own = [part for item in seen for part in parts_of(rawjson.decode(item)) if call_name(part)]
        last = rawjson.decode(rounds[-1])
        for part in parts_of(last):
            if own and call_name(part) == call_name(own[0]):
                part["functionCall"] = get(own.pop(0), "functionCall")
        return [*rounds[:-1], rawjson.raw(last)]
