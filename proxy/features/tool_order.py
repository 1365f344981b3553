"""Send the same tools in the order that the conversation began with.

Every provider caches by prefix, and tools come first in it. A client that keeps them in a set, or
collects them from several servers, would otherwise miss the cache on every request.
"""

from __future__ import annotations

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass

from msgspec import Raw, Struct
from xxhash import xxh3_64_hexdigest

from leadrope.policies.history.messages import digest

from ..dialects import Outgoing, markers, rawjson
from ..seam import Factory, Feature, Note, Services
from ..store.cached import CachedStore
from ..values import Plan, Reply, Request

_GROUPS = ("functionDeclarations", "function_declarations", "tools")  # Gemini's, and namespaces


class Entry(Struct, frozen=True, array_like=True, omit_defaults=True):
    """A tool or a group of tools. Neither a group's order nor a marker changes its checksum."""

    checksum: str
    has_marker: bool = False
    members: tuple[Entry, ...] = ()


class Order(Struct, frozen=True):
    spelling: str  # a checksum of the list's bytes, by which most requests need no closer look
    entries: tuple[Entry, ...]


@asynccontextmanager
async def start(services: Services) -> AsyncIterator[Factory]:
    yield lambda _: ToolOrder(services.store)


@dataclass
class ToolOrder(Feature):
    store: CachedStore
    restored: Raw | None = None  # the client's tools, if it has sent them in another order
    new_order: Order | None = None

    async def admit(self, request: Request) -> Sequence[Note]:
        prompt = request.prompt
        tools = prompt.dialect.tools(prompt.fields) if len(request.trace.tools) > 1 else None
        if not (tools and request.active and rawjson.is_list(tools)):
            return ()
        spelling = xxh3_64_hexdigest(tools)
        if request.conversation.is_new:
            # Signed thinking is bound to an order that Leadrope has not seen.
            if request.settings.is_on("tool_order") and request.trace.last_signed < 0:
                self.new_order = Order(spelling, _entries(tools))
        elif (first := await self.store.one(_key(request), Order)) and first.spelling != spelling:
            if _contents(entries := _entries(tools)) != _contents(first.entries):
                self.new_order = Order(spelling, entries)  # The cache is lost in any case.
            elif entries != first.entries:
                self.restored = _arranged(tools, first.entries)
        return ()

    def amend(self, plan: Plan, outgoing: Outgoing) -> Outgoing:
        if not self.restored:
            return outgoing
        request, dialect = plan.request, plan.request.prompt.dialect
        outgoing = outgoing._replace(fields=dialect.replacing_tools(outgoing.fields, self.restored))
        added = request.added_tools
        return dialect.with_tools(outgoing, added) if added else outgoing

    def replied(self, reply: Reply) -> None:
        if self.new_order:
            request = reply.plan.request
            self.store.put(_key(request), self.new_order, request.run)


def _entries(tools: Raw) -> tuple[Entry, ...]:
    return tuple(map(_entry, rawjson.elements(tools)))


def _entry(tool: Raw) -> Entry:
    fields = rawjson.fields(tool)
    has_marker = fields.pop(markers.FIELD, None) is not None
    members = _entries(fields.pop(group)) if (group := _group_in(fields)) else ()
    content = rawjson.encode([sorted(fields.items()), sorted(each.checksum for each in members)])
    return Entry(xxh3_64_hexdigest(content), has_marker, members)


def _group_in(fields: dict[str, Raw]) -> str:
    """The field in which a group lists its members, if this is one."""
    return next((name for name in _GROUPS if rawjson.is_list(fields.get(name))), "")


def _contents(entries: Sequence[Entry]) -> tuple[list[str], int]:
    """What stays the same in any order."""
    return sorted(each.checksum for each in entries), sum(each.has_marker for each in entries)


def _arranged(tools: Raw, like: Sequence[Entry]) -> Raw:
    """A marker stands for the end of a prefix, so it goes back to the tool that first had it."""
    listed = rawjson.elements(tools)
    by_checksum = {_entry(tool).checksum: tool for tool in listed}
    own_markers = filter(None, (rawjson.fields(tool).get(markers.FIELD) for tool in listed))
    arranged = [rawjson.fields(by_checksum[entry.checksum]) for entry in like]
    for fields, entry in zip(arranged, like, strict=True):
        fields.pop(markers.FIELD, None)
        if group := _group_in(fields):
            fields[group] = _arranged(fields[group], entry.members)
        if entry.has_marker and (marker := next(own_markers, None)):
            fields[markers.FIELD] = marker
    return rawjson.raw(arranged)


def _key(request: Request) -> str:
    return f"tool-order:{digest(request.caller.scope, request.record.thread)}"
