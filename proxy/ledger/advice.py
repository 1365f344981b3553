"""What the owner of an agent could change, ranked by what it could save them.

Output and the results of tools get none here, since "ask for less" tells nobody what to do.
"""

from collections.abc import Iterable, Iterator, Mapping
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
    finding: str
    remedy: str = ""
    is_net: bool = False  # `cost` is what the change would have saved, after its own price


def on(bill: Mapping[str, Any]) -> Iterator[Advice]:
    """`bill` is from `bill.shown`. No dollar is counted in two pieces of advice."""
    for miss in bill["misses"]:
        if wording := _MISSES.get(miss["cause"]):
            event, remedy = wording
            times = "once" if miss["requests"] == 1 else f"{miss['requests']:,} times"
            detail = f" ({miss['detail']})" if miss["detail"] else ""
            finding = f"The cache was missed {times} when {event}{detail}."
            yield Advice(miss["cause"], miss["cost"], finding, remedy)
    if wasted := sum(each["cost"] for each in bill["unused_tools"]):
        names = some_of([each["tool"] for each in bill["unused_tools"]], _MOST_NAMED)
        finding = f"These tools were paid for and never called: {names}."
        yield Advice("unused_tools", wasted, finding, "Leave out those not needed.")
    if (cost := bill["parts"]["opening"] - wasted) > _LARGE_SHARE * bill["total"]:
        finding = "Every request pays for the system prompt, the tools and the task."
        remedy = "Move what few tasks need into a file or a tool that the agent reads on demand."
        yield Advice("opening", cost, finding, remedy)


def ranked(found: Iterable[Advice], total: float) -> list[dict[str, Any]]:
    """As JSON has it. Only a large opening gets advice, so even a small cut in it is named."""
    return [
        {"kind": kind, "cost": cost, "text": f"{finding} {remedy}", "is_net": is_net}
        for kind, cost, finding, remedy, is_net in sorted(found, key=lambda each: -each.cost)
        if cost > _LEAST_SHARE * total or kind == "opening"
    ]
