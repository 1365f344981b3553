"""Why the provider's cache did not serve what a conversation had sent before."""

import re
from collections.abc import Iterator
from itertools import zip_longest
from typing import NamedTuple
from zlib import crc32

from leadrope.policies.history.messages import clip

from ..dialects.prompt import Prompt
from ..store.bills import Miss, Opening, Sent
from ..support.prices import Price
from ..support.usage import Usage
from .contents import history_digest, instructions, opening_digests

_SMALLEST = 1_024  # tokens; providers cache no shorter prefix, and cache longer ones in blocks
_NOTABLE_PAUSE = 300  # seconds; a cache without a promised lifetime may be gone by then
_PIECE = re.compile(r".{1,100}\n?|\n")
_MOST_NAMED = 3
_OTHER_ORDER = "the same tools in another order"


class Changes(NamedTuple):
    """What is known of a request, beyond what its `Sent` shows."""

    history: bool = False  # the client changed messages that it had sent before
    compacted: bool = False  # Leadrope did
    order_restored: bool = False  # the tools differ only in their order, which Leadrope put right
    system: str = ""  # where the system prompt first differs
    tools: str = ""  # which tools differ


def miss(
    before: Sent, now: Sent, changes: Changes, usage: Usage, price: Price | None, repeated: int
) -> Miss | None:
    """`repeated` is the part of the input, in the provider's tokens, that is not new."""
    has_cache = before.held or (price and price.cache_read < price.input)
    missed = min(before.input, repeated) - usage.cached
    if not (has_cache and usage.cache_known) or missed < _SMALLEST:
        return None
    cost = missed * (price.uncached(usage) - price.cache_read) if price else 0
    cause, detail = _cause(before, now, changes, price)
    return Miss(cause, missed, round(cost, 9), detail)


def _cause(before: Sent, now: Sent, changes: Changes, price: Price | None) -> tuple[str, str]:
    """A cache that has expired is lost whatever else changed, so a pause comes early."""
    if now.model != before.model:
        return "model", f"from {before.model} to {now.model}"
    if (pause := now.at - before.at) > before.lifetime:
        return "pause", f"{_duration(pause)}, and the cache lasts {_duration(before.lifetime)}"
    if now.tools != before.tools and not changes.order_restored:
        return "tools", changes.tools
    if now.system != before.system:
        return "system", changes.system
    if changes.history:
        return "history", ""
    if changes.compacted:
        return "compaction", ""
    # Where a write has a price it is reported, and what was not written was not asked for.
    if price and price.cache_write > price.input and before.input - before.held >= _SMALLEST:
        return "unmarked", ""
    return "unknown", f"after a pause of {_duration(pause)}" if pause > _NOTABLE_PAUSE else ""


def _duration(seconds: float) -> str:
    return f"{seconds / 3600:.3g} h" if seconds >= 3600 else f"{seconds / 60:.3g} min"


def opening(prompt: Prompt) -> Opening:
    checksums = {name: spec.checksum for name, spec in prompt.toolset.specs.items()}
    return Opening(tuple(map(_checksum, _pieces(prompt))), checksums)


def changes(
    prompt: Prompt,
    before: Sent,
    opening: Opening | None,
    *,
    compacted: bool = False,
    keeps_tool_order: bool = False,
) -> Changes:
    """`opening` is that of `before`, and is needed only if the prompt has another."""
    tools = _tools_difference(opening, prompt) if opening else ""
    return Changes(
        history=history_digest(prompt, before.messages) != before.history,
        compacted=compacted,
        system=_system_difference(opening, prompt) if opening else "",
        order_restored=keeps_tool_order and tools == _OTHER_ORDER,
        tools=tools,
    )


def prefix_changed(prompt: Prompt, before: Sent) -> bool:
    """Whether the client has changed anything that it had sent before."""
    is_same = opening_digests(prompt) == before.opening_digests
    return not is_same or history_digest(prompt, before.messages) != before.history


def _system_difference(before: Opening, prompt: Prompt) -> str:
    """The line on which the system prompt first differs, with the words that now stand there."""
    line = 1
    for known, piece in zip_longest(before.pieces, _pieces(prompt)):
        if piece is None:
            return f"it now ends before line {line}"
        if known != _checksum(piece):
            return f'line {line}: "{clip(piece, 100)}"'
        line += piece.endswith("\n")
    return ""


def _tools_difference(before: Opening, prompt: Prompt) -> str:
    old, new = before.tools, prompt.toolset.specs
    kinds = {
        "added": [name for name in new if name not in old],
        "removed": [name for name in old if name not in new],
        "changed": [name for name in new if old.get(name) not in (None, new[name].checksum)],
    }
    found = [f"{kind} {some_of(names)}" for kind, names in kinds.items() if names]
    return "; ".join(found) or _OTHER_ORDER


def some_of(names: list[str], most: int = _MOST_NAMED) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(clip(name, 80) for name in names[:most]) + more


def _pieces(prompt: Prompt) -> Iterator[str]:
    """The system prompt by lines, and a long line in parts."""
    for item in instructions(prompt):
        for text in item.texts:
            yield from _PIECE.findall(text + "\n")


def _checksum(piece: str) -> int:
    return crc32(piece.encode(errors="replace"))
