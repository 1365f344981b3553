"""Divide one request's cost among the parts of its prompt.

The provider's counts fix the totals. A cache serves a prefix, so the tokens that it did not serve
are those at the end.
"""

from __future__ import annotations

import heapq
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from leadrope.policies.history.trace import Turn

from ..dialects.prompt import Toolset
from ..support.prices import Price
from ..support.usage import Usage
from . import misses
from .contents import SAID, Contents
from .misses import Changes
from .records import Sent, Split

OTHER_TOOLS = "(other tools)"
_MOST_RESULTS, _MOST_OFFERED = 12, 100  # tools that one request names
_MOST_PER_ESTIMATE = 1.75  # of a provider's tokens; any more are thinking or images
_FREE = Price(0, 0, 0, 0)
_UNCHANGED = Changes()


def split(
    usage: Usage,
    price: Price | None,
    contents: Contents,
    now: Sent,
    before: Sent | None = None,
    changes: Changes = _UNCHANGED,
) -> tuple[Split, Sent]:
    """Also returns `now` with its counts, to be the `before` of the conversation's next request."""
    opening, earlier, latest = _sizes(usage, contents, now, before, changes)
    miss = misses.miss(before, now, changes, usage, price, opening + earlier) if before else None
    price = price or _FREE
    read, uncached = usage.cached + (miss.tokens if miss else 0), price.uncached(usage)

    def cost(start: int, size: int) -> float:
        hits = min(size, max(0, read - start))
        return hits * price.cache_read + (size - hits) * uncached

    spent: dict[str, float] = {}
    for estimates, start, size in (
        (contents.earlier, opening, earlier),
        (contents.latest, opening + earlier, latest),
    ):
        if size:
            dollars = cost(start, size)
            for name, share in _shares(estimates, size).items():
                spent[name] = spent.get(name, 0) + share * dollars
    of_opening = cost(0, opening)
    found = Split(
        opening=_rounded(of_opening),
        history=_rounded(spent.pop(SAID, 0)),
        results=_largest(spent),
        output=_rounded(usage.output * price.output),
        miss=miss,
        definitions=_rounded(of_opening * contents.definitions / (contents.opening or 1)),
    )
    held = usage.cached + usage.cache_write
    return found, replace(
        now, input=usage.input, held=held, opening=opening, opening_estimate=contents.opening
    )


def undivided(usage: Usage, price: Price | None) -> Split:
    """A short first request is all opening, so nothing in it need be measured."""
    price = price or _FREE
    return Split(_rounded(price.of_input(usage)), output=_rounded(usage.output * price.output))


def with_tools(found: Split, toolset: Toolset, turns: Sequence[Turn], *, is_new: bool) -> Split:
    """Add what shows, over many requests, which tools are paid for and never called.

    `turns` ends with the reply. The rest count where the tools are new to the conversation.
    """
    specs, offered = toolset.specs, {}
    if is_new:
        largest = heapq.nlargest(_MOST_OFFERED, specs, key=lambda name: specs[name].tokens)
        whole = toolset.loaded_tokens or 1
        offered = {name: round(specs[name].tokens / whole, 4) for name in largest}
    called = (call.name for turn in (turns if is_new else turns[-1:]) for call in turn.calls)
    own = tuple(name for name in dict.fromkeys(called) if name in specs)
    return replace(found, toolset=toolset.digest, offered=offered, called=own)


def _sizes(
    usage: Usage, contents: Contents, now: Sent, before: Sent | None, changes: Changes
) -> tuple[int, int, int]:
    """The opening, the earlier history and the latest, in the provider's tokens.

    A first request is all opening, and a later one is longer by what is new. Estimates do the rest.
    """
    earlier, latest = sum(contents.earlier.values()), sum(contents.latest.values())
    if not earlier + latest:
        return usage.input, 0, 0
    opening = usage.input * contents.opening // (contents.opening + earlier + latest)
    if before and before.opening:
        known = before.opening * (contents.opening or 1) // (before.opening_estimate or 1)
        opening = min(known, usage.input)
    rest = usage.input - opening
    new = rest * latest // (earlier + latest)
    if before and before.model == now.model and not (changes.history or changes.compacted):
        growth = rest - (before.input - before.opening)
        new = min(growth, rest) if growth > 0 else new
    return opening, rest - new, new


def _shares(estimates: Mapping[str, int], size: int) -> dict[str, float]:
    whole = max(sum(estimates.values()), size / _MOST_PER_ESTIMATE)
    shares = {name: tokens / whole for name, tokens in estimates.items() if name != SAID}
    return shares | {SAID: max(0, 1 - sum(shares.values()))}


def _largest(by_tool: dict[str, float]) -> dict[str, float]:
    if len(by_tool) > _MOST_RESULTS:
        ranked = sorted(by_tool.items(), key=lambda each: -each[1])
        by_tool = dict(ranked[:_MOST_RESULTS])
        by_tool[OTHER_TOOLS] = sum(dollars for _, dollars in ranked[_MOST_RESULTS:])
    return {name: _rounded(dollars) for name, dollars in by_tool.items() if dollars}


def _rounded(dollars: float) -> float:
    return round(dollars, 9)  # keeps the record short
