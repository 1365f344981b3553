"""Print where a bill went, and what to do about it."""

from collections.abc import Mapping, Sequence
from typing import Any

from .terminal import console, counted, dollars, heading, one_line, percent, table

_LEAST_SHARE = 0.02  # of the bill; smaller parts share one row
_PARTS = {
    "opening": "The opening prompt and tools",
    "history": "Earlier replies and messages, sent again",
    "output": "Output, with thinking",
    "overhead": "Leadrope's hidden rounds and supervisor",
    "other": "The provider's searches, compactions and advisors",
    "unsplit": "Requests that were not split",
}
_MISSES = {
    "model": "after a change of model",
    "pause": "after a pause",
    "tools": "after a change of tools",
    "system": "after a change of system prompt",
    "history": "after a change to earlier messages",
    "compaction": "after Leadrope's compaction",
    "unmarked": "for want of a cache marker",
    "unknown": "with no visible cause",
}


def show_bill(bill: Mapping[str, Any]) -> None:
    """`bill` is what `ledger.bill.shown` returns."""
    total, parts = bill["total"], {name: bill["parts"][part] for part, name in _PARTS.items()}
    parts |= {f"Results of {each['tool']}": each["cost"] for each in bill["results"]}
    for miss in bill["misses"]:
        name = f"Cache misses {_MISSES[miss['cause']]} ({counted(miss['requests'], 'request')})"
        parts[name] = miss["cost"]
    rows = sorted(((name, cost) for name, cost in parts.items() if cost), key=lambda row: -row[1])
    if len(small := [cost for _, cost in rows if cost < _LEAST_SHARE * total]) > 1:
        rows[-len(small) :] = [("All else", sum(small))]
    if len(rows) > 1:
        shown = ([name, dollars(cost), percent(cost, total)] for name, cost in rows)
        table("Where it went", ["Paid for", ">Cost", ">Share"], shown)
    _show_advice(bill["advice"], total)


def _show_advice(advice: Sequence[Mapping[str, Any]], total: float) -> None:
    if advice:
        heading("What to do")
    for each in advice:
        amount = f"{dollars(each['cost'])} ({percent(each['cost'], total)})"
        saving = f"Saves {amount}, net" if each["is_net"] else f"Saves at most {amount}"
        console().print(f"- {one_line(each['text'])} {saving}.")
