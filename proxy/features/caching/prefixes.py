"""The places in a request up to which a later one may be the same, named by their content."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import takewhile
from typing import Literal, NamedTuple

from msgspec import Raw
from xxhash import xxh3_128

from ...dialects import rawjson
from ...dialects.prompt import Prompt
from ...values import Request

_SMALLEST = 400  # tokens; no model caches less
_VOID_THE_HISTORY = ("tool_choice", "thinking", "reasoning_effort")


class Prefix(NamedTuple):
    part: Literal["tools", "system", "history"]
    items: int  # that it reaches into
    but_last: bool  # it stops before their last block, which may be a date or a question
    tokens: int
    digest: str
    grew_from: tuple[str, ...] = ()  # what its digest may have been in the request before

    @property
    def is_whole(self) -> bool:
        return self.part == "history" and not self.but_last


def prefixes(request: Request) -> list[Prefix]:
    """Those that are long enough to be cached, shortest first."""
    return [prefix for prefix in _prefixes(request) if prefix.tokens >= _SMALLEST]


def _prefixes(request: Request) -> Iterator[Prefix]:
    prompt, end = request.prompt, len(request.prompt.items)
    system = len([*takewhile(lambda item: item.reading.message.role == "system", prompt.items)])
    walk = _Walk(prompt)
    yield Prefix("tools", 0, False, walk.tokens, tools := walk.digest)
    if system:
        last = walk.to(system)
        if last.without_end != tools:
            yield Prefix("system", system, True, walk.tokens - last.end_tokens, last.without_end)
        yield Prefix("system", system, False, walk.tokens, last.whole)
    if end == system:
        return
    walk.add(*(prompt.fields.get(name, b"") for name in _VOID_THE_HISTORY))
    opening = walk.digest
    # A turn at the very end is a start that the client has written for the model.
    replies = (turn.first for turn in reversed(request.trace.turns) if turn.last < end - 1)
    before = walk.to(reply) if (reply := next(replies, 0)) > system else None
    last = walk.to(end)
    if last.without_end != opening:
        # The end of the request before was kept, or the client has dropped its block or message.
        kept = (before.without_end, before.by_blocks, before.whole) if before else ()
        yield Prefix("history", end, True, walk.tokens - last.end_tokens, last.without_end, kept)
    yield Prefix("history", end, False, walk.tokens, last.whole, (before.whole,) if before else ())


class _Digests(NamedTuple):
    """Of a prompt up to one of its items."""

    whole: str
    without_end: str  # the item's last block, or all of an item that has one
    by_blocks: str  # what `without_end` would be if the item had one more block
    end_tokens: int


class _Walk:
    """One pass over a prompt, in the order in which the provider reads it."""

    def __init__(self, prompt: Prompt) -> None:
        self._prompt = prompt
        self._hash = xxh3_128(prompt.model.encode())
        self._done = 0
        self.tokens = prompt.toolset.loaded_tokens
        # In any order, since a conversation's first one is restored.
        self.add(str(sorted(spec.checksum for spec in prompt.toolset.specs.values())).encode())

    @property
    def digest(self) -> str:
        return self._hash.hexdigest()

    def add(self, *parts: Raw | bytes) -> None:
        for part in parts:
            self._hash.update(part)

    def to(self, end: int) -> _Digests:
        """Go on to the end of so many items."""
        *data, last = self._prompt.data[self._done : end]
        self.tokens += sum(item.tokens for item in self._prompt.items[self._done : end])
        self._done = end
        self.add(*data)
        blocks = _blocks(last)
        without_end, by_blocks = self._with(blocks[:-1]), self._with(blocks)
        self.add(last)
        end_share = 1 - sum(map(len, blocks[:-1])) / len(last)
        end_tokens = round(self._prompt.items[end - 1].tokens * end_share)
        return _Digests(self.digest, without_end, by_blocks, end_tokens)

    def _with(self, blocks: list[Raw]) -> str:
        branch = self._hash.copy()
        for block in blocks:
            branch.update(block)
        return branch.hexdigest()


def _blocks(item: Raw) -> list[Raw]:
    content = rawjson.fields(item).get("content", Raw(b"null"))
    return rawjson.elements(content) if memoryview(content)[0] == ord("[") else []
