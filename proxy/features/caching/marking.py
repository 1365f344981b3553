"""Put cache markers into a request. The provider reads the same prompt with them and without."""

from msgspec import Raw

from ...dialects import Outgoing, markers, rawjson
from ...dialects.markers import FIELD, at_top, ttls
from ...dialects.rawjson import Json, objects
from ...values import Request

_REACH = 16  # A marker finds an entry within 20 blocks; a client's may stand a few before the end.
_BLOCK_LISTS = ("content", "tool_calls", "thinking_blocks", "reasoning_details")


class Marking:
    """One request, while markers are added to it. Its instructions count as the first item."""

    def __init__(self, request: Request, outgoing: Outgoing) -> None:
        self.added = 0
        self._given = outgoing
        self._dialect = dialect = request.prompt.dialect
        self._fields = dict(outgoing.fields)
        instructions = dialect.instructions(outgoing.fields)
        self._has_instructions = instructions is not None
        self._items = [*([instructions] if instructions else []), *outgoing.history]
        # LiteLLM needs a `tool` message's marker beside its content, and OpenRouter inside it.
        self._beside_results = request.upstream.is_litellm
        # What passes between a script and a tool is no part of the prompt, and takes no marker.
        messages = (item.reading.message for item in request.prompt.items)
        self._scripted = [call for message in messages for call in message.scripted]

    @property
    def outgoing(self) -> Outgoing:
        if not self.added:
            return self._given
        if not self._has_instructions:
            return Outgoing(self._fields, self._items)
        system = rawjson.fields(self._items[0])["content"]
        return Outgoing(self._fields | {self._dialect.system: system}, self._items[1:])

    def mark_tools(self, ttl: str) -> None:
        tools = self._dialect.tools(self._fields) or Raw(b"[]")
        loaded = [
            i for i, spec in enumerate(rawjson.decode(tools)) if not spec.get("defer_loading")
        ]
        if loaded:
            marked = self._marked(rawjson.elements(tools), loaded[-1], ttl)
            self._fields = self._dialect.replacing_tools(self._fields, rawjson.raw(marked))

    def mark(self, index: int, ttl: str, *, but_last: bool = False) -> None:
        """Mark the last block that can take it, up to an item's end or to before its last block."""
        index %= len(self._items)
        for at in range(index, -1, -1):
            if self._mark_item(at, ttl, but_last=but_last and at == index):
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

    def _mark_item(self, index: int, ttl: str, *, but_last: bool) -> bool:
        """Whether the item now has a marker, which it may have had before."""
        item = rawjson.decode(data := self._items[index])
        is_result = item.get("role") == "tool"  # It is a single block to the provider.
        if item.get("clear_at") or (is_result and but_last):
            return False  # The provider drops a message with `clear_at` from later prompts.
        if is_result and self._beside_results:
            if not ttls(item):
                [self._items[index]] = self._marked([data], 0, ttl)
            return True
        if isinstance(content := item.get("content"), str):
            content = [{"type": "text", "text": content}]
            data = rawjson.edit(data, ["content"], lambda text: [{"type": "text", "text": text}])
        for at in reversed(range(len(content or ()) - but_last)):
            if ttls(content[at]):
                return True
            if self._may_follow(content[at]):
                blocks = rawjson.elements(rawjson.fields(data)["content"])
                marked = self._marked(blocks, at, ttl)
                self._items[index] = rawjson.replace(data, ["content"], marked)
                return True
        return False

    def _may_follow(self, block: Json) -> bool:
        is_scripted = block.get("tool_use_id", block.get("id")) in self._scripted
        return markers.may_follow(block) and not is_scripted

    def _marked(self, blocks: list[Raw], index: int, ttl: str) -> list[Raw]:
        self.added += 1
        marked = markers.marked(blocks[index], self._dialect.marker, ttl)
        return [*blocks[:index], *marked, *blocks[index + 1 :]]


def _blocks(item: Json) -> int:
    """At least as many as the provider counts."""
    listed = sum(len(objects(item.get(key))) for key in _BLOCK_LISTS)
    return listed + (not isinstance(item.get("content"), list))
