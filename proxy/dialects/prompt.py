"""A request's body, read into messages and written back with the least possible change."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from msgspec import Raw, structs
from propcache import cached_property
from xxhash import xxh3_64_digest, xxh3_64_hexdigest, xxh3_64_intdigest, xxh3_128_digest

from leadrope.policies import secrets
from leadrope.policies.history.conventions import Marker
from leadrope.policies.history.messages import Tool, digest
from leadrope.policies.history.reading import Reading, read

from ..support import tokens
from ..support.cache import Cache
from ..support.errors import Unreadable
from ..support.prices import Prices
from ..support.usage import Usage
from . import billing, media, rawjson, safety
from .base import Dialect, Fields, Outgoing, without
from .markers import FIELD, at_top, ttls
from .rawjson import Json, Path

_MOST_TOOLSETS = 50  # items of one history whose tools are read
_MESSAGE_FRAME = 4  # tokens around each message
_BILLING_LINE = "x-anthropic-billing-header:"  # Claude Code varies it, and the cache ignores it


class Edit(NamedTuple):
    """Put `text` in the place of a passage's characters from `start` to `end`."""

    passage: int
    start: int
    end: int
    text: str | None  # None keeps them
    notes: tuple[str, ...]


class Spec(NamedTuple):
    """One tool's definition."""

    checksum: int
    tokens: int


@dataclass(frozen=True)
class Toolset:
    tools: dict[str, Tool] = field(default_factory=dict)
    tokens: int = 0
    ttls: tuple[str, ...] = ()  # of its cache markers
    specs: dict[str, Spec] = field(default_factory=dict)  # of those that stand in the prompt

    @cached_property
    def loaded_tokens(self) -> int:
        return sum(spec.tokens for spec in self.specs.values())

    @cached_property
    def digest(self) -> str:
        return xxh3_64_hexdigest(str([spec.checksum for spec in self.specs.values()]).encode())

    def __or__(self, other: Toolset) -> Toolset:
        tools, specs = self.tools | other.tools, self.specs | other.specs
        return Toolset(tools, self.tokens + other.tokens, self.ttls + other.ttls, specs)


_NO_TOOLS = Toolset()


@dataclass
class Item:
    """One element of a history. Agents resend it many times, so all work on it is kept."""

    dialect: Dialect
    reading: Reading
    paths: tuple[Path, ...]
    checksum: bytes  # of its JSON
    ttls: tuple[str, ...] = ()  # of its cache markers
    toolset: Toolset | None = None  # that it declares
    _edited: tuple[list[Edit], Raw] | None = None

    @cached_property
    def tokens(self) -> int:
        reading = self.reading
        texts = [reading.words, *(observation.text for observation in reading.observations)]
        texts += [call.name + call.arguments for call in reading.message.calls]
        return _MESSAGE_FRAME + sum(map(tokens.count, texts))

    @cached_property
    def secrets(self) -> frozenset[str]:
        arguments = (call.arguments for call in self.reading.calls)
        return secrets.found_in("\n".join([*self.texts, *arguments]))

    @property
    def texts(self) -> list[str]:
        passages = self.reading.message.passages
        return [each.text for each in passages if not each.text.startswith(_BILLING_LINE)]

    @cached_property
    def digest(self) -> bytes:
        """Of what the provider's cache compares, so not of a cache marker or the JSON's form."""
        message = self.reading.message
        calls = (call.name + call.arguments for call in message.calls)
        parts = (message.role, message.signature, *self.texts, *calls)
        return xxh3_64_digest("\0".join(parts).encode(errors="replace"))

    def edited(self, data: Raw, edits: list[Edit]) -> Raw:
        if (known := self._edited) and known[0] == edits:
            return known[1]
        texts: dict[int, str] = {}
        for passage, start, end, text, notes in sorted(edits, key=lambda e: e[:3], reverse=True):
            whole = texts.get(passage, self.reading.message.passages[passage].text)
            shown = "\n\n".join((whole[start:end] if text is None else text, *notes))
            texts[passage] = whole[:start] + shown + whole[end:]
        for passage, whole in texts.items():
            before = self.reading.message.passages[passage].text
            data = self.dialect.rewritten(data, self.paths[passage], before, whole)
        self._edited = edits, data
        return data


@dataclass(eq=False)
class Prompt:
    """A whole conversation: first what the request does not carry in its history, then the rest."""

    dialect: Dialect
    model: str  # that answers, as far as earlier replies have shown
    fields: Fields
    items: list[Item]
    data: list[Raw]  # each item's JSON
    sent_from: int  # the first item that stands in the request's own history
    toolset: Toolset
    asked_for: str  # the request's own name for the model, which may be an alias

    @cached_property
    def as_sent(self) -> Outgoing:
        return Outgoing(self.fields, self.data[self.sent_from :])

    @cached_property
    def tokens(self) -> int:
        return self.toolset.tokens + sum(item.tokens for item in self.items)

    @cached_property
    def ttls(self) -> list[str]:
        """Of the client's cache markers, in the order of the prefix."""
        in_items = [ttl for item in self.items for ttl in item.ttls]
        return [*self.toolset.ttls, *in_items, *filter(None, [at_top(self.fields)])]

    @property
    def last_ttl(self) -> str:
        """It tells for how long the history is cached, since markers for an hour come first."""
        return self.ttls[-1] if self.ttls else ""

    @cached_property
    def allows_hidden_round(self) -> bool:
        for item, data in zip(reversed(self.items), reversed(self.data), strict=True):
            if item.reading.message.role in ("user", "tool"):
                break
            if self.dialect.is_for_one_reply(rawjson.decode(data)):
                return False
        return safety.allows(self.dialect.safe, self.fields)

    @property
    def takes_tools(self) -> bool:
        """Whether the proxy may add tools to a conversation that has none of its own yet."""
        # A history that keeps its tools upstream may hold thinking that is bound to them.
        are_fixed = "tools" in self.dialect.inherited and self.dialect.continues(self.fields)
        return not are_fixed and self.allows_hidden_round

    def usage(self, reply: Json, headers: Mapping[str, str], prices: Prices) -> Usage:
        """What a reply to this prompt has used."""
        usage = self.dialect.usage(reply, headers, self.last_ttl)
        if usage.billed is None or billing.is_repeated(headers):
            return usage
        # The operator's price outranks the reply's: a gateway may know nothing of a discount.
        is_own = prices.is_own(self.asked_for, self.dialect.answered_by(reply))
        return structs.replace(usage, billed=None) if is_own else usage


class PromptReader:
    def __init__(self, markers: Sequence[Marker], capacity: int = 96 << 20) -> None:
        self._markers = markers
        self._items: Cache[tuple[str, str, str, bytes], Item] = Cache(capacity)
        self._toolsets: Cache[tuple[str, str, bytes], Toolset] = Cache(capacity // 8)

    def prompt(
        self,
        dialect: Dialect,
        scope: str,
        path: str,
        fields: Fields,
        stored: Sequence[Raw],
        kept: Fields,
        model: str = "",
    ) -> Prompt:
        """Read a request. `stored` and `kept` are the items and fields that the upstream holds.

        `model` is the one that is known to answer under the request's name for it.
        """
        known, asked_for = kept | fields, dialect.model(path, fields)[:200]
        model = model or asked_for
        data = list(stored)
        if instructions := dialect.instructions(known):
            data.insert(0, instructions)
        sent_from = len(data)
        data += dialect.items(fields)
        items = [self._item(dialect, scope, model, each) for each in data]
        tools = dialect.tools(known)
        toolset = self._toolset(dialect, scope, tools) if tools else _NO_TOOLS
        for declared in [item.toolset for item in items if item.toolset][:_MOST_TOOLSETS]:
            toolset |= declared
        return Prompt(dialect, model, fields, items, data, sent_from, toolset, asked_for)

    def read(self, dialect: Dialect, model: str, data: Raw) -> Item:
        if not isinstance(item := rawjson.decode(data), dict):
            raise Unreadable("an item of the history is not an object")
        message, paths = dialect.read(item)
        message = media.restored(item, message)
        if message.role == "assistant" and (signature := dialect.signature(item, model)):
            message = replace(message, signature=digest(signature))
        toolset = _toolset(dialect, specs, data) if (specs := dialect.tools_in(item)) else None
        reading = read(message, self._markers)
        return Item(dialect, reading, paths, xxh3_128_digest(data), ttls(item), toolset)

    def _item(self, dialect: Dialect, scope: str, model: str, data: Raw) -> Item:
        key = dialect.name, scope, model, xxh3_128_digest(data)
        if (item := self._items.get(key)) is None:
            item = self.read(dialect, model, data)
            self._items.put(key, item, 3 * len(data) + 1_500)  # the text, its rewrite, its index
        return item

    def _toolset(self, dialect: Dialect, scope: str, data: Raw) -> Toolset:
        key = dialect.name, scope, xxh3_128_digest(data)
        if (toolset := self._toolsets.get(key)) is None:
            toolset = _toolset(dialect, rawjson.objects(rawjson.decode(data)), data)
            self._toolsets.put(key, toolset, 8 * len(data))
        return toolset


def _toolset(dialect: Dialect, specs: list[Json], data: Raw) -> Toolset:
    size = tokens.count(bytes(data).decode())
    tools: dict[str, Tool] = {}
    loaded: dict[str, Spec] = {}
    for spec in specs:
        group = dialect.read_tools(spec)
        tools |= {tool.name: tool for tool in group}
        if not spec.get("defer_loading"):  # Such a tool is billed only once the model asks for it.
            text = rawjson.encode(without(spec, FIELD))
            share = size * len(text) // len(data) // (len(group) or 1)
            loaded |= {tool.name[:200]: Spec(xxh3_64_intdigest(text), share) for tool in group}
    return Toolset(tools, size, ttls(specs), loaded)
