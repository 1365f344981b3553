"""What the rest of the proxy may ask of a wire format."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import Any, NamedTuple

from msgspec import Raw, Struct

from leadrope.policies.history.messages import Call, Message, Passage, Result, Role, Tool, digest

from ..support.usage import Usage
from . import billing, call_ids, failures, media, rawjson, safety
from .rawjson import Json, Path, inside, mapping, objects, word
from .stream import Stream, hidden_as

Fields = dict[str, Raw]  # a request's top level
Located = tuple[Message, tuple[Path, ...]]  # a message, and where each passage stands in its JSON
Streaming = Callable[[Collection[str]], Stream]  # from the names of the hidden tools

_TOOL_LIMITS = 128, 200, 512  # OpenAI's, xAI's and Google's; a gateway may lead to any of them
_STREAMS = ("text/event-stream", "application/x-ndjson")
_NO_HEADERS: Mapping[str, str] = {}


class Answer(Struct, frozen=True):
    """The proxy's result for a call that the client never saw."""

    position: int  # of the call, among all the calls of its turn
    call: Call
    text: str


class Outgoing(NamedTuple):
    """A request on its way upstream. `history` takes the place of that field."""

    fields: Fields
    history: Sequence[Raw]


def option(request: Fields, name: str) -> Any:
    return rawjson.decode(request[name]) if name in request else None


class Dialect(ABC):
    name: str
    suffixes: tuple[str, ...]  # how the paths of its requests end, whatever a provider's prefix
    previews: tuple[str, ...] = ()  # suffixes of the routes that count or compact a history
    counted: tuple[tuple[str, ...], ...] = ()  # where their body may wrap the request
    history = "messages"  # the field that holds the conversation
    system = ""  # the field that holds the instructions, where they stand outside the history
    tools_at: tuple[str, ...] = ("tools",)  # the path to the list of the client's tools
    inherited: tuple[str, ...] = ()  # fields that a stored history keeps for later requests
    most_tools = math.inf  # more than this are refused by some of its servers
    model_at: tuple[str, ...] = ("model",)  # the path to a reply's own name for its model
    usage_format = billing.CHAT
    safe: safety.Rules  # the fields that allow a hidden round
    marker = ""  # how it spells a cache marker, if it takes any

    # Requests

    def matches(self, path: str) -> bool:
        return path.endswith(self.suffixes)

    def previewed(self, body: bytes) -> bytes:
        """The request in the body of a route that counts or compacts."""
        path = self._previewed_at(body)
        return bytes(rawjson.at(rawjson.fields(body), path) or b"") if path else body

    def with_previewed(self, body: bytes, request: bytes) -> bytes:
        return rawjson.encode(rawjson.replace(Raw(body), self._previewed_at(body), Raw(request)))

    def _previewed_at(self, body: bytes) -> tuple[str, ...]:
        return next((path for path in self.counted if rawjson.at(rawjson.fields(body), path)), ())

    def model(self, path: str, request: Fields) -> str:
        return word(option(request, "model"))

    def instructions(self, request: Fields) -> Raw | None:
        """The instructions as an item, where they stand outside the history."""
        if self.system not in request:
            return None
        return rawjson.raw({"role": "system", "content": request[self.system]})

    def items(self, request: Fields) -> list[Raw]:
        return rawjson.elements(request.get(self.history, Raw(b"null")))

    @abstractmethod
    def read(self, item: Json) -> Located: ...

    def rewritten(self, item: Raw, path: Path, before: str, after: str) -> Raw:
        """The item, with other text for the passage that `read` found at `path`."""
        return rawjson.replace(item, path, after)

    def without_media(self, item: Raw) -> Raw:
        """An item that reads the same, with its pictures and files emptied. It is never sent."""
        if len(item) < media.LARGE:
            return item
        whole = rawjson.decode(item)
        message = media.restored(whole, self.read(whole)[0])
        small = media.removed(whole, message)
        reads_alike = media.restored(small, self.read(small)[0]) == message
        is_signed_alike = self.signature(small, "") == self.signature(whole, "")
        return rawjson.raw(small) if reads_alike and is_signed_alike else item

    def window(self, request: Fields) -> int | None:
        """The context length that the request itself asks for."""
        return None

    def may_clear(self, request: Fields) -> bool:
        """Whether the upstream is asked to drop old results that the client still sends."""
        edits = option(request, "context_management")
        edits = edits.get("edits") if isinstance(edits, dict) else edits
        return any("thinking" not in word(edit.get("type")) for edit in objects(edits))

    # Thinking that is bound to everything before it

    def signature(self, item: Json, model: str) -> str:
        """The signature of an item's last signed thinking, or "" if it has none."""
        return ""

    def without_thinking(self, item: Json) -> Json | None:
        """The item without its thinking, or None if it held nothing else."""
        return item

    def stripped(self, items: Sequence[Raw]) -> list[Raw]:
        """The items without their thinking."""
        left = (self.without_thinking(rawjson.decode(item)) for item in items)
        return [rawjson.raw(item) for item in left if item]

    # Tools

    def tools(self, request: Fields) -> Raw | None:
        """The list of the client's tools."""
        return rawjson.at(request, self.tools_at)

    def replacing_tools(self, request: Fields, tools: Raw) -> Fields:
        """The request, with another list in the place of the one that `tools` finds."""
        name, *path = self.tools_at
        return request | {name: rawjson.replace(request[name], path, tools) if path else tools}

    def with_tools(self, outgoing: Outgoing, tools: Sequence[Tool]) -> Outgoing:
        if not (own := self.tools(outgoing.fields)):  # A stored history has them already.
            return outgoing
        listed = rawjson.extend(own, (), map(self.write_tool, tools))
        return outgoing._replace(fields=self.replacing_tools(outgoing.fields, listed))

    def tools_in(self, item: Json) -> list[Json]:
        """The tools that an item of the history declares."""
        return []

    @abstractmethod
    def read_tools(self, spec: Json) -> list[Tool]:
        """The tools that one entry of a list declares. It may be a group."""

    @abstractmethod
    def write_tool(self, tool: Tool) -> Json: ...

    def is_for_one_reply(self, item: Json) -> bool:
        """Whether an item at the end of a history would lose its effect in a second round."""
        return False

    def fitted(self, tools: Sequence[Tool], own: Collection[Tool]) -> Sequence[Tool]:
        """The tools in a form that can stand beside the client's `own`."""
        is_full = any(len(own) <= most < len(own) + len(tools) for most in _TOOL_LIMITS)
        names = [tool.name for tool in tools]
        return () if is_full or any(hidden_as(tool.name, names) for tool in own) else tools

    # Histories that the upstream keeps

    def continues(self, request: Fields) -> str:
        """The id of the stored history that this request adds to."""
        return ""

    def stored_as(self, request: Fields, reply: Json) -> str:
        """The id by which a later request can add to this reply."""
        return ""

    def continuing(self, request: Fields, stored: str) -> Fields:
        """The request, adding to another stored history."""
        return request

    # Replies

    @abstractmethod
    def reply_items(self, reply: Json) -> list[Json]:
        """A reply as it would stand in a history."""

    def gathered(self, reply: Json, hidden: Collection[str]) -> Json:
        """A reply with all its calls in the place where the other methods look for them."""
        return reply

    def open_calls(self, reply: Json) -> list[Call]:
        """The calls that a reply leaves for someone to answer."""
        return [call for item in self.reply_items(reply) for call in self.read(item)[0].calls]

    def was_stopped(self, reply: Json) -> bool:
        """Whether the provider has ended a reply for a reason that another round cannot mend."""
        return False

    def error_in(self, reply: Any) -> int | None:
        """The status that an error under status 200 stands for, in a reply or a stream's event."""
        return failures.status_of(reply)

    def usage(self, reply: Json, headers: Mapping[str, str] = _NO_HEADERS, ttl: str = "") -> Usage:
        """`ttl` is that of the request's cache markers, for a reply that does not name one."""
        given = billing.usage_in(reply)
        return billing.usage(given, headers, self.counts(reply), self.tier(reply), ttl)

    def prompt_size(self, reply: Json) -> int:
        """The prompt's tokens. Unknown, so 0, where `usage` adds up the passes of a hosted tool."""
        usage = self.usage(reply)
        return 0 if usage.searches or self.ran_tools(reply) else usage.input

    def ran_tools(self, reply: Json) -> bool:
        """Whether the upstream has run tools of its own for a reply."""
        return False

    def counts(self, reply: Json) -> billing.Counts:
        return billing.counts(billing.usage_in(reply), self.usage_format)

    def tier(self, reply: Json) -> str:
        usage = mapping(reply.get("usage"))
        tier = usage.get("service_tier") or reply.get("service_tier")
        return "fast" if usage.get("speed") == "fast" else word(tier)

    def side_usage(self, reply: Json) -> list[tuple[str, Usage]]:
        """Work that is billed beyond `usage`, each with its model if that is another."""
        return []

    def answered_by(self, reply: Json) -> str:
        return word(inside(reply, *self.model_at))[:200]

    @abstractmethod
    def visible(self, rounds: Sequence[Json], hidden: Collection[str]) -> Json:
        """Several rounds as one reply, without the calls to hidden tools."""

    def echoes(self, reply: Json, hidden: Collection[str]) -> bool:
        """Whether a reply lists the hidden tools, even though it calls none."""
        return False

    @abstractmethod
    def stream(self, hidden: Collection[str]) -> Stream: ...

    def streaming(self, path: str, query: str, request: Fields, kind: str) -> Streaming | None:
        """How to read a successful reply of that content type. None if it comes whole."""
        asked = kind != "application/json" and option(request, "stream")
        return self.stream if asked or kind in _STREAMS else None

    def error(self, status: int, code: str, message: str) -> Json:
        kind = "server_error" if status >= 500 else "invalid_request_error"
        return {"error": {"message": message, "type": kind, "param": None, "code": code}}

    # Hidden rounds

    def resent(self, items: list[Json], request: Fields) -> list[Json]:
        """A reply's items, with only what the API takes back."""
        return items

    def following(self, request: Fields, reply: Json) -> Fields:
        """The fields of the request that goes on from a reply."""
        return request

    @abstractmethod
    def write_result(self, answer: Answer) -> Json: ...

    def answered(self, following: Sequence[Raw], answers: Sequence[Answer]) -> list[Raw]:
        """The items that follow a turn, with the proxy's results among the client's."""
        roles = (self.read(rawjson.decode(item))[0].role for item in following)
        results = len([*takewhile(lambda role: role == "tool", roles)])
        return self.with_results(following, range(results), answers)

    def with_results(
        self, entries: Sequence[Raw], results: Sequence[int], answers: Sequence[Answer]
    ) -> list[Raw]:
        """Put the proxy's results among the client's, which are the entries at these indexes."""
        merged, places = list(entries), [*results, results[-1] + 1] if results else [0]
        for added, answer in enumerate(answers):
            place = places[min(answer.position - added, len(results))]
            merged.insert(place + added, rawjson.raw(self.write_result(answer)))
        return merged

    def letters(self, items: Sequence[Raw]) -> str:
        """What the model said in these items, however a client has divided or trimmed it."""
        messages = (self.read(rawjson.decode(item))[0] for item in items)
        own = (each for m in messages if m.role == "assistant" for each in m.passages)
        return "".join("".join(each.text.split()) for each in own if not each.result)

    def reply_start(self, rounds: Sequence[Raw], turn: Sequence[Raw]) -> int:
        """Where the rounds' reply begins in a turn, which can open with another agent's words.

        A client may keep a reply as several messages, such as one for each chunk of a stream.
        """
        first = len(turn) - 1
        unclaimed = self.letters(rounds).removesuffix(self.letters(turn[first:])) if first else ""
        while first and unclaimed.endswith(letters := self.letters([turn[first - 1]])):
            first, unclaimed = first - 1, unclaimed.removesuffix(letters)
        return first

    def standing_for(self, rounds: list[Raw], seen: Sequence[Raw]) -> list[Raw]:
        """The upstream's own rounds, fit to take the place of the reply as the client has it."""
        own = [call for item in seen for call in self.read(rawjson.decode(item))[0].calls]
        return call_ids.adopted(rounds, own) if own else rounds

    def is_among(self, rounds: Sequence[Raw], earlier: Raw) -> bool:
        """Whether an item just before a turn came with its reply."""
        return False

    def after(self, rounds: Sequence[Raw], later: list[Raw]) -> list[Raw]:
        """What follows a turn, without any part of the same reply."""
        return later


def texts(content: Any, path: Path, result: Result | None = None) -> Iterator[tuple[Passage, Path]]:
    """The passages of a content field, which every API lets be a string or a list of parts."""
    if isinstance(content, str):
        yield Passage(content, result), path
    elif isinstance(content, list):
        found = {
            index: part["text"]
            for index, part in enumerate(content)
            if isinstance(part, dict) and isinstance(part.get("text"), str)
        }
        if result and len(found) < len(content):
            others = [without(p, "cache_control") for p in objects(content) if "text" not in p]
            result = replace(result, attachments=digest(rawjson.text(others)))
        for index, text in found.items():
            yield Passage(text, result), (*path, index, "text")


def located(role: Any, found: Sequence[tuple[Passage, Path]], **rest: Any) -> Located:
    known: Role = role if role in ("user", "assistant", "tool") else "system"
    passages, paths = zip(*found, strict=True) if found else ((), ())
    return Message(known, passages, **rest), paths


def without(value: Json, *keys: str) -> Json:
    return {key: each for key, each in value.items() if key not in keys}


def by_script(call: Json) -> bool:
    """Whether code that the model wrote made a call, and waits for its result."""
    return inside(call, "caller", "type") not in (None, "direct")
