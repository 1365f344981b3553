"""Print where a bill went, and what its figures leave out."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from .terminal import counted, dollars, percent, table

_MOST_TOOLS = 8
_PARTS = {
    "opening": "The opening prompt and tools",
    "history": "The history, without results",
    "output": "Output",
    "misses": "Cache misses",
    "overhead": "Leadrope's hidden rounds and supervisor",
    "other": "The provider's searches, compactions and advisors",
    "unsplit": "Requests that were not split",
}


def show_bill(bill: Mapping[str, Any]) -> None:
    """`bill` is what `Summary.shown` returns."""
    total = bill["total"]
    parts = sorted(_parts(bill), key=lambda part: -part[1])
    table(
        "Where it went",
        ["Paid for", ">Cost", ">Share"],
        ([name, dollars(cost), percent(cost, total)] for name, cost in parts if cost),
    )
    table(
        "Cache misses",
        ["Cause", ">Requests", ">Tokens", ">Cost", "Detail of the largest"],
        (
            [m["cause"], m["requests"], m["tokens"], dollars(m["cost"] or None), m["detail"]]
            for m in bill["misses"]
        ),
    )
    table(
        "What could lower it",
        [">At most", "Advice"],
        ([dollars(each["cost"]), each["text"]] for each in bill["advice"]),
    )


def markers_left_out(bill: Mapping[str, Any]) -> Iterator[str]:
    """For requests sent unchanged: a marker's saving shows only in the usage of those with it."""
    if cost := sum(miss["cost"] for miss in bill["misses"] if miss["cause"] == "unmarked"):
        yield f"added cache markers are not counted, and could save up to {dollars(cost)} more"


def failed_calls(statuses: Mapping[int, int]) -> Iterator[str]:
    """`statuses` has the number of calls with each."""
    for status, calls in sorted(statuses.items()):
        if status >= 400:
            yield f"{counted(calls, 'call')} failed with status {status}"


def _parts(bill: Mapping[str, Any]) -> Iterator[tuple[str, float]]:
    yield from ((name, bill["parts"][part]) for part, name in _PARTS.items())
    results = bill["results"]
    yield from ((f"Results of {each['tool']}", each["cost"]) for each in results[:_MOST_TOOLS])
    yield "Results of other tools", sum(each["cost"] for each in results[_MOST_TOOLS:])
