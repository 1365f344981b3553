"""Whether a run is stuck, and what that has cost, from the records of its requests alone."""

from collections.abc import Iterator, Sequence
from typing import Any

from ..store.records import Exchange


def mark(calls: Sequence[Exchange]) -> dict[str, Any] | None:
    """What the agents that are stuck now have spent since their notes. None if there are none."""
    threads = dict.fromkeys(each.thread for each in calls if each.stuck)
    wasted = [each for thread in threads for each in _since_its_note(calls, thread)]
    if not wasted:
        return None
    costs = [each.cost for each in wasted if each.cost is not None]
    return {
        "agents": sorted({each.agent for each in wasted}),
        "since": min(each.at for each in wasted),
        "calls": sum(not each.failed for each in wasted),
        "tokens": sum(each.usage.tokens for each in wasted),
        "cost": sum(costs) if costs else None,
        "stopped": any(each.status == 403 for each in wasted),
    }


def _since_its_note(calls: Sequence[Exchange], thread: str) -> Iterator[Exchange]:
    # A request that failed says nothing of the agent's progress.
    own = [each for each in calls if each.thread == thread and (each.stuck or not each.failed)]
    own.sort(key=lambda each: each.at, reverse=True)
    if not own[0].stuck:
        return
    for each in own:
        if not each.stuck and any(c.action == "provide_guidance" for c in each.changes):
            return
        yield each
