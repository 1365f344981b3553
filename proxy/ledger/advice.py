"""What the owner of an agent could change, ranked by what it costs them now."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from .misses import some_of

_LEAST_SHARE = 0.01  # of the bill; anything cheaper is not worth a reader's time
_LARGE_SHARE = 0.1  # every agent has an opening and results, so only large ones are named
_MOST_NAMED = 8
# For each cause: what happened, and what would help. Leadrope's own compaction calls for nothing.
_MISSES = {
    "model": ("the model changed", "Each model has its own cache, so switch between tasks."),
    "pause": ("a pause outlasted it", "Ask for a longer lifetime, or start afresh after a break."),
    "tools": ("the tools changed", "Send the same tools, in the same order, with every request."),
    "system": ("the system prompt changed", "Move what varies into the newest message."),
    "history": ("the client changed earlier messages", "Append only, or trim in rare large steps."),
    "unmarked": (
        "the history had no cache marker",
        "Mark the newest message of each request. In active mode, Leadrope does so where it pays.",
    ),
    "unknown": (
        "nothing that Leadrope compares had changed",
        "The provider may have dropped it. Also look for a changed thinking setting or image, or "
        "a gateway that switches hosts.",
    ),
}


class Advice(NamedTuple):
    kind: str  # a cause of misses, or unused_tools, opening or results
    cost: float  # what it cost, and so the most that a change could have saved
    text: str


def ranked(
    parts: Mapping[str, float],
    results: Mapping[str, float],
    misses: Sequence[Mapping[str, Any]],
    unused: Mapping[str, float],
) -> list[Advice]:
    """No dollar is counted in two pieces of advice."""
    total = sum(parts.values())
    found = [*_on_misses(misses), *_on_prompt(parts["opening"], results, unused, total)]
    worthwhile = (each for each in found if each.cost > _LEAST_SHARE * total)
    return sorted(worthwhile, key=lambda each: -each.cost)


def _on_misses(misses: Sequence[Mapping[str, Any]]) -> Iterator[Advice]:
    for each in misses:
        if wording := _MISSES.get(each["cause"]):
            event, remedy = wording
            times = "once" if each["requests"] == 1 else f"{each['requests']:,} times"
            detail = f" ({each['detail']})" if each["detail"] else ""
            text = f"The cache was missed {times} when {event}{detail}. {remedy}"
            yield Advice(each["cause"], each["cost"], text)


def _on_prompt(
    opening: float, results: Mapping[str, float], unused: Mapping[str, float], total: float
) -> Iterator[Advice]:
    wasted = sum(unused.values())
    if unused:
        names = some_of(list(unused), _MOST_NAMED)
        text = f"These tools were paid for and never called: {names}. Leave out those not needed."
        yield Advice("unused_tools", wasted, text)
    if opening - wasted > _LARGE_SHARE * total:
        text = "Every request pays for the tools, the system prompt and the task. Keep them short."
        yield Advice("opening", opening - wasted, text)
    for tool, cost in results.items():
        if cost > _LARGE_SHARE * total:
            text = f"The results of {tool} are paid for again at every step. Have it return less."
            yield Advice("results", cost, text)
