"""Divide one request's cost among the parts of its prompt.

The provider's counts fix the totals. A cache serves a prefix, so the tokens that it did not serve
are those at the end.
"""

import heapq
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from leadrope.policies.actions import Decision
from leadrope.policies.history.trace import Turn

from ..dialects import caching
from ..dialects.prompt import Toolset
from ..store.bills import Sent, Split
from ..support.prices import Price, as_billed
from ..support.usage import Usage
from ..values import Reply
from . import contents as measure
from . import misses
from .contents import SAID, Contents
from .misses import Changes

OTHER_TOOLS = "(other tools)"
_MOST_RESULTS, _MOST_OFFERED = 12, 30  # tools that one request names
_CACHEABLE = 2_000  # bytes; a smaller request is too short for any provider's cache
# The most tokens that a provider counts for each that we estimate. Any more are thinking or images.
MOST_PER_ESTIMATE = 1.75
_FREE = Price(0, 0, 0, 0)
_UNCHANGED = Changes()


def of_reply(
    reply: Reply, price: Price | None, marked_for: int = 0, as_sent: Usage | None = None
) -> tuple[Split, Sent | None]:
    """The split of a first round, and what the conversation's next request is compared with.

    `marked_for` is the lifetime of an added cache marker. With `as_sent`, the usage of the client's
    own request, it is that request's cost that is divided.
    """
    request, usage = reply.plan.request, as_sent or reply.usage
    prompt, trace, conversation = request.prompt, request.trace, request.conversation
    is_cacheable = request.size >= _CACHEABLE or request.stored is not None
    price = as_billed(price, usage)
    if not (trace.turns or is_cacheable):
        return undivided(usage, price), None
    is_changed, is_reported = request.active and not as_sent, bool(as_sent) or reply.reported
    decisions: Mapping[str, Decision] = reply.plan.decisions.by_step if is_changed else {}
    now = measure.sent(prompt, request.started, marked_for or caching.lifetime(prompt))
    before, changes = conversation.sent if is_reported else None, _UNCHANGED
    if before:
        compacted = is_changed and reply.plan.decisions.retirement is not None
        ordered = is_changed and request.amendable and request.settings.is_on("tool_order")
        changes = misses.changes(
            prompt, before, conversation.sent_opening, compacted=compacted, keeps_tool_order=ordered
        )
    contents = measure.contents(prompt, trace, decisions)
    found, sent = split(usage, price, contents, replace(now, model=reply.model), before, changes)
    if prompt.toolset.specs and reply.turn:
        turns = [reply.turn] if before else [*trace.turns, reply.turn]
        found = with_tools(found, prompt.toolset, turns)
    size = prompt.dialect.prompt_size(reply.rounds[0].reply)
    sent = replace(sent, size=size, estimate=reply.plan.forwarded)
    return found, sent if is_reported else None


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


def with_tools(found: Split, toolset: Toolset, turns: Sequence[Turn]) -> Split:
    """Add what shows, over many requests, which tools are paid for and never called."""
    specs, whole = toolset.specs, toolset.loaded_tokens or 1
    largest = heapq.nlargest(_MOST_OFFERED, specs, key=lambda name: specs[name].tokens)
    called = dict.fromkeys(call.name for turn in turns for call in turn.calls)
    return replace(
        found,
        offered={name: round(specs[name].tokens / whole, 4) for name in largest},
        called=tuple(name for name in called if name in specs),
    )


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
    whole = max(sum(estimates.values()), size / MOST_PER_ESTIMATE)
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
