"""Claude's cache markers, which Messages and the gateways' Chat Completions spell alike."""

from __future__ import annotations

from msgspec import Raw

from ...dialects import rawjson
from ...dialects.base import Dialect, Outgoing, option, word
from ...dialects.markers import FIELD, at_top, ttls
from ...dialects.rawjson import Json, Path, objects

_REACH = 16  # a marker finds an entry within 20 blocks; a client's may stand a few before the end
_FURTHEST = 4  # messages that are searched for a block that can take a marker
_PROSE = ("text", "image", "document", "search_result")
_TOOL_BLOCKS = ("tool_use", "tool_result")
_BLOCK_LISTS = ("content", "tool_calls", "thinking_blocks", "reasoning_details")


class Marking:
    """Adds markers to a request. The provider reads the same prefix with them and without.

    Gateways disagree on a `tool` message: LiteLLM needs the marker beside its content, and
    OpenRouter inside it.
    """

    def __init__(self, dialect: Dialect, outgoing: Outgoing, *, beside_results: bool) -> None:
        self._fields = dict(outgoing.fields)
        self._system = dialect.system if dialect.system in outgoing.fields else ""
        instructions = dialect.instructions(outgoing.fields)
        self._items = [*([instructions] if instructions else []), *outgoing.history]
        self._beside_results = beside_results
        # What passes between a script and a tool is no part of the prompt, and takes no marker.
        scripted = b'"allowed_callers"' in bytes(outgoing.fields.get("tools", b""))
        self._kinds = _PROSE if scripted else _PROSE + _TOOL_BLOCKS
        self.added = 0

    @property
    def outgoing(self) -> Outgoing:
        if not self._system:
            return Outgoing(self._fields, self._items)
        system = rawjson.fields(self._items[0])["content"]
        return Outgoing(self._fields | {self._system: system}, self._items[1:])

    def mark_tools(self, ttl: str) -> None:
        tools = option(self._fields, "tools")
        loaded = [index for index, tool in enumerate(tools) if not tool.get("defer_loading")]
        if loaded:
            self._fields["tools"] = self._marked(self._fields["tools"], (loaded[-1],), ttl)

    def mark(self, index: int, ttl: str, *, but_last: bool = False) -> None:
        """Mark the last block that can take it, up to an item's end or to before its last block.

        The instructions count as the first item, and a negative index counts from the end.
        """
        index %= len(self._items)
        for at in range(index, max(-1, index - _FURTHEST), -1):
            item = rawjson.decode(self._items[at])
            if (path := self._place(item, but_last=but_last and at == index)) is None:
                continue
            data = self._items[at]
            if path and isinstance(item["content"], str):
                data = rawjson.edit(data, ["content"], lambda t: [{"type": "text", "text": t}])
            elif ttls(item["content"][path[1]] if path else item):
                return
            self._items[at] = self._marked(data, path, ttl)
            return

    def bridge(self, replies: int) -> None:
        """Mark where the request of so many replies ago ended, if the next marker is too far."""
        ttl, blocks = at_top(self._fields), 0
        for index in reversed(range(len(self._items))):
            item = rawjson.decode(self._items[index])
            if not replies:
                if blocks >= _REACH and not ttls(item):
                    self.mark(index, ttl)
                return
            if own := ttls(item):
                ttl, blocks = own[0], 0
                self._beside_results |= item.get("role") == "tool" and bool(item.get(FIELD))
            if ttl:
                blocks += _blocks(item)
                replies -= item.get("role") == "assistant"

    def _place(self, item: Json, *, but_last: bool) -> Path | None:
        content = item.get("content")
        if item.get("role") == "tool" and but_last:
            return None  # it is one block to the provider
        if item.get("role") == "tool" and self._beside_results:
            return ()
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content or []
        for index in reversed(range(len(blocks) - but_last)):
            kind = blocks[index].get("type")
            if kind in self._kinds and (kind != "text" or word(blocks[index].get("text")).strip()):
                return "content", index
        return None

    def _marked(self, data: Raw, path: Path, ttl: str) -> Raw:
        marker = {"type": "ephemeral"} | ({} if ttl == "5m" else {"ttl": ttl})
        self.added += 1
        return rawjson.edit(data, path, lambda block: rawjson.fields(block) | {FIELD: marker})


def _blocks(item: Json) -> int:
    """At least as many as the provider counts."""
    listed = sum(len(objects(item.get(key))) for key in _BLOCK_LISTS)
    return listed + (not isinstance(item.get("content"), list))
