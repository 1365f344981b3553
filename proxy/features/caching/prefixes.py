"""The places in a request up to which a later one may be the same, named by their content."""

from collections.abc import Iterator
from itertools import takewhile
from typing import Literal, NamedTuple

from msgspec import Raw
from xxhash import xxh3_128_hexdigest

from ...dialects import rawjson
from ...dialects.prompt import Prompt
from ...values import Request

_SMALLEST = 400  # tokens; no model caches less
_VOID_THE_HISTORY = ("tool_choice", "thinking", "reasoning_effort")

Part = Literal["tools", "system", "history"]


class Prefix(NamedTuple):
    part: Part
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
    # The tools count in any order, since a conversation's first one is restored.
    checksums = sorted(spec.checksum for spec in prompt.toolset.specs.values())
    tools = f"{prompt.model} {checksums}".encode()
    yield Prefix("tools", 0, False, prompt.toolset.loaded_tokens, xxh3_128_hexdigest(tools))
    if system:
        yield from _ends_of("system", prompt, tools, range(system))
    if end > system:
        seed = b"".join([tools, *(prompt.fields.get(name, b"") for name in _VOID_THE_HISTORY)])
        # A turn at the very end is a start that the client has written for the model.
        replies = (turn.first for turn in reversed(request.trace.turns) if turn.last < end - 1)
        yield from _ends_of("history", prompt, seed, range(system, end), next(replies, 0))


def _ends_of(
    part: Part, prompt: Prompt, seed: bytes, items: range, end_before: int = 0
) -> Iterator[Prefix]:
    """The part with its last block and without. The request before had `end_before` items."""
    end, last = items.stop, prompt.data[items.stop - 1]
    tokens = prompt.toolset.loaded_tokens + sum(item.tokens for item in prompt.items[:end])
    but_last, _, whole = _digests(prompt, seed, end)
    before = _digests(prompt, seed, end_before) if end_before > items.start else ()
    if (kept := _blocks(last)[:-1]) or len(items) > 1:
        in_last_block = prompt.items[end - 1].tokens * (1 - sum(map(len, kept)) / len(last))
        # The end of the request before was kept, or the client has dropped its block or message.
        yield Prefix(part, end, True, tokens - round(in_last_block), but_last, before)
    yield Prefix(part, end, False, tokens, whole, before[-1:])


def _digests(prompt: Prompt, seed: bytes, end: int) -> tuple[str, ...]:
    """Of so many items: without the last block, as if one more were left out, and whole."""
    earlier = b"".join([seed, *(item.checksum for item in prompt.items[: end - 1])])
    blocks = _blocks(prompt.data[end - 1])
    endings = b"".join(blocks[:-1]), b"".join(blocks), prompt.items[end - 1].checksum
    return tuple(xxh3_128_hexdigest(earlier + ending) for ending in endings)


def _blocks(item: Raw) -> list[Raw]:
    content = rawjson.fields(item).get("content")
    return rawjson.elements(content) if content and rawjson.is_list(content) else []
