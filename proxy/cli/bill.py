"""Print where a bill went."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from .terminal import dollars, percent, table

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
    """`bill` is what `ledger.bill.shown` returns."""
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


def _parts(bill: Mapping[str, Any]) -> Iterator[tuple[str, float]]:
    yield from ((name, bill["parts"][part]) for part, name in _PARTS.items())
    results = bill["results"]
    yield from ((f"Results of {each['tool']}", each["cost"]) for each in results[:_MOST_TOOLS])
    yield "Results of other tools", sum(each["cost"] for each in results[_MOST_TOOLS:])
