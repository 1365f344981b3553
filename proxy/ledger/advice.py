"""What the owner of an agent could change, ranked by what it could save them.

Output and the results of tools get none here, since "ask for less" tells nobody what to do.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from .misses import some_of

_LEAST_SHARE = 0.01  # of the bill; anything cheaper is not worth a reader's time
_LARGE_SHARE = 0.1  # every agent has an opening, so only a large one is named
_MOST_NAMED = 8
# For each cause: what happened, and what would help. Leadrope's own compaction calls for nothing.
_MISSES = {
    "model": ("the model changed", "Each model has its own cache, so switch between tasks."),
    "pause": (
        "a pause outlasted it",
        'For Claude, add "ttl": "1h" to cache_control, or set promptCacheTtl in Claude Code. That '
        "makes each write 60% dearer: `leadrope replay` shows from a transcript whether it pays.",
    ),
    "tools": ("the tools changed", "Send the same tools, in the same order, with every request."),
    "system": ("the system prompt changed", "Move what varies into the newest message."),
    "history": ("the client changed earlier messages", "Append only, or trim in rare large steps."),
    "unmarked": (
        "the history had no cache marker",
        "Put cache_control on the newest message, or let Leadrope do so in active mode.",
    ),
    "unknown": (
        "nothing that Leadrope compares had changed",
        "Keep the thinking setting and images the same, and have a gateway stay with one host.",
    ),
}


class Advice(NamedTuple):
    kind: str  # a cause of misses, unused_tools, opening, or in a replay an agent's setting
    cost: float  # the most that the change could have saved
    text: str
    finding: str = ""  # the start of `text`, which says what was seen
    is_net: bool = False  # `cost` is what the change would have saved, after its own price


def ranked(
    parts: Mapping[str, float], misses: Sequence[Mapping[str, Any]], unused: Mapping[str, float]
) -> list[Advice]:
    """No dollar is counted in two pieces of advice."""
    total = sum(parts.values())
    return worthwhile([*_on_misses(misses), *_on_opening(parts["opening"], unused, total)], total)


def worthwhile(found: Iterable[Advice], total: float) -> list[Advice]:
    return sorted((a for a in found if a.cost > _LEAST_SHARE * total), key=lambda a: -a.cost)


def _on_misses(misses: Sequence[Mapping[str, Any]]) -> Iterator[Advice]:
    for each in misses:
        if wording := _MISSES.get(each["cause"]):
            event, remedy = wording
            times = "once" if each["requests"] == 1 else f"{each['requests']:,} times"
            detail = f" ({each['detail']})" if each["detail"] else ""
            finding = f"The cache was missed {times} when {event}{detail}."
            yield Advice(each["cause"], each["cost"], f"{finding} {remedy}", finding)


def _on_opening(cost: float, unused: Mapping[str, float], total: float) -> Iterator[Advice]:
    if wasted := sum(unused.values()):
        names = some_of(list(unused), _MOST_NAMED)
        finding = f"These tools were paid for and never called: {names}."
        yield Advice("unused_tools", wasted, f"{finding} Leave out those not needed.", finding)
    if cost - wasted > _LARGE_SHARE * total:
        finding = "Every request pays for the system prompt, the tools and the task."
        remedy = "Move what few tasks need into a file or a tool that the agent reads on demand."
        yield Advice("opening", cost - wasted, f"{finding} {remedy}", finding)
