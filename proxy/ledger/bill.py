"""Where the money of a run or a period went."""

from collections.abc import Iterable, Mapping
from typing import Any

from ..store.bills import PARTS, Miss
from . import advice
from .totals import NANO, Totals


def shown(totals: Totals, examples: Iterable[Miss] = ()) -> dict[str, Any]:
    """As JSON has it, with the dearest first in every list.

    Sums hold no text, so the details of misses come from `examples`, where there are any.
    """
    parts = {name: totals[f"part:{name}"] / NANO for name in PARTS}
    results, unused = _ranked(totals.family("result")), _ranked(_unused_tools(totals))
    details = {miss.cause: miss.detail for miss in sorted(examples, key=lambda miss: miss.tokens)}
    miss_costs = {cause: totals[f"miss_cost:{cause}"] for cause in totals.family("miss_requests")}
    misses = [
        {
            "cause": cause,
            "requests": totals[f"miss_requests:{cause}"],
            "tokens": totals[f"miss_tokens:{cause}"],
            "cost": cost,
            "detail": details.get(cause, ""),
        }
        for cause, cost in _ranked(miss_costs).items()
    ]
    bill: dict[str, Any] = {
        "total": sum(parts.values()),
        "parts": parts,
        "results": [{"tool": tool, "cost": cost} for tool, cost in results.items() if cost],
        "misses": misses,
        "unused_tools": [{"tool": tool, "cost": cost} for tool, cost in unused.items() if cost],
    }
    return bill | {"advice": advice.ranked(advice.on(bill), bill["total"])}


def markers_could_save(totals: Totals) -> float:
    """The most that added markers could save on unchanged calls, beyond what shortening would.

    Both act on the same tokens, so markers are counted only on what shortening would leave.
    """
    missed, shortening = totals["miss_cost:unmarked"], max(0, totals["would_save_dollars"])
    of_prompts = totals["cost"] - totals["part:output"]
    return missed * max(0, 1 - shortening / of_prompts) / NANO if missed and of_prompts else 0


def _unused_tools(totals: Totals) -> dict[str, int]:
    """A single request says nothing of what an agent needs."""
    offered = totals.family("offered") if totals["calls"] > 1 else {}
    return {tool: cost for tool, cost in offered.items() if not totals[f"called:{tool}"]}


def _ranked(costs: Mapping[str, int]) -> dict[str, float]:
    return {name: cost / NANO for name, cost in sorted(costs.items(), key=lambda e: (-e[1], e[0]))}
