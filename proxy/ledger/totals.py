"""The sums of any number of calls. They are whole numbers, so they are exact, and hold no text."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ..store.base import AT, merge
from ..store.bills import Split
from ..store.records import Exchange, Handoff

NANO = 10**9  # sums of money are in billionths of a dollar

_BRIEF_COUNTS = (
    "calls",
    "failed",
    "unpriced_calls",
    "input_tokens",
    "output_tokens",
    "saved",
    "would_save",
)
_BRIEF_MONEY = "cost", "dollars_saved", "markers_saved", "would_save_dollars"
_OTHER_COUNTS = (
    "received",
    "forwarded",
    "overhead",
    "supervised",
    "unbudgeted",
    "interventions",
    "handoffs",
    "losses",
    "not_checked",
    "auditing",  # calls whose handoffs are still being compared
    "unaudited",  # calls that were made while the audit was off
    "unsupervised",
)


class Totals(dict[str, int]):
    """Amounts by name; one that is absent is zero.

    A name with a colon belongs to a family, such as `result:bash`. One that opens with > or < is
    the latest or the earliest time of something, in milliseconds, and is not added up.
    `saved` and `dollars_saved` are real, and `would_save` is of calls that went out unchanged.
    """

    def __missing__(self, name: str) -> int:
        return 0

    def __add__(self, other: Mapping[str, int]) -> Totals:
        return Totals.sum([self, other])

    @classmethod
    def sum(cls, parts: Iterable[Mapping[str, int]]) -> Totals:
        parts = iter(parts)
        total = cls(next(parts, {}))
        for part in parts:
            merge(total, part)
        return total

    @classmethod
    def of(cls, call: Exchange) -> Totals:
        at, usage, cost = round(call.at * 1000), call.usage, call.cost or 0
        hour = int(call.at % 86_400 // 3_600)
        amounts = {
            "calls": 1,
            "received": call.received,
            "forwarded": call.forwarded,
            "input_tokens": usage.input,
            "output_tokens": usage.output,
            "milliseconds": round(call.seconds * 1000),
            "priced": int(call.cost is not None),
            "cost": nano(cost),
            f"hourly_cost:{hour}": nano(cost),
            AT: at,
            "<at": at,
        } | of_bill(call.split, cost, call.overhead_cost)
        # Most calls have none of the rest.
        if call.saved or call.dollars_saved or call.overhead:
            amounts |= {
                "overhead": call.overhead,
                "saved": call.saved,
                "dollars_saved": nano(call.dollars_saved or 0),
                f"hourly_saved:{hour}": nano(call.dollars_saved or 0),
                "markers_saved": nano(call.markers_saved),
            }
        if call.would_save or call.would_save_dollars:
            amounts["would_save"] = call.would_save
            amounts["would_save_dollars"] = nano(call.would_save_dollars)
        if call.supervised:
            amounts["supervised"] = call.supervised
            amounts["supervisor_tokens"] = call.supervisor_tokens
            amounts["supervisor_cost"] = nano(call.supervisor_cost)
        if call.supervisor_saved:
            amounts["supervisor_saved"] = nano(call.supervisor_saved)
        if call.failed:
            amounts["failed"] = amounts[f"failed:{call.status}"] = 1
        is_partly_estimated = any(side.is_estimate for side in call.side_charges)
        if is_partly_estimated or (call.received and not call.reported):
            amounts["estimated"] = 1
        if call.unpriced:
            amounts["unpriced_calls"], amounts["unbudgeted"] = 1, int(call.unbudgeted)
            amounts |= {f"unpriced:{model}": 1 for model in call.unpriced}
        if call.changes and call.mode == "active":
            amounts["interventions"] = len(call.changes)
        return cls(amounts)

    def family(self, name: str) -> dict[str, int]:
        """The amounts of one family, by what follows its name."""
        start = f"{name}:"
        return {key[len(start) :]: amount for key, amount in self.items() if key.startswith(start)}

    def dollars(self, name: str) -> float | None:
        """None where no call had a price, since that is not the same as free."""
        return self[name] / NANO if self["priced"] else None

    @property
    def tokens(self) -> int:
        return self["input_tokens"] + self["output_tokens"]

    def brief(self, **names: str) -> dict[str, Any]:
        """What a row of a table has. There may be one for every run, so this must be cheap."""
        amount, is_priced = self.get, self.get("priced")
        row: dict[str, Any] = {**names, "usage_reported": not amount("estimated")}
        for name in _BRIEF_COUNTS:
            row[name] = amount(name, 0)
        for name in _BRIEF_MONEY:
            row[name] = amount(name, 0) / NANO if is_priced else None
        return row

    def shown(self) -> dict[str, Any]:
        """As JSON has it."""
        return {
            **self.brief(),
            **{name: self.get(name, 0) for name in _OTHER_COUNTS},
            **{name: self.dollars(name) for name in ("supervisor_cost", "supervisor_saved")},
            "unpriced": sorted(model for model, calls in self.family("unpriced").items() if calls),
            "failures": {status: n for status, n in sorted(self.family("failed").items()) if n},
            "seconds": self["milliseconds"] / 1000,
        }


def of_bill(split: Split | None, cost: float, overhead: float = 0) -> dict[str, int]:
    """One call's cost by what it paid for. `overhead` is the part that Leadrope spent."""
    amounts = {f"part:{name}": nano(part) for name, part in parts(split, cost, overhead).items()}
    if split is None:
        return amounts
    for tool, dollars in split.results.items():
        amounts[f"result:{tool}"] = nano(dollars)
    for tool, share in split.offered.items():
        amounts[f"offered:{tool}"] = nano(share * split.definitions)
    for tool in split.called:
        amounts[f"called:{tool}"] = 1
    if miss := split.miss:
        amounts[f"miss_requests:{miss.cause}"] = 1
        amounts[f"miss_tokens:{miss.cause}"] = miss.tokens
        amounts[f"miss_cost:{miss.cause}"] = nano(miss.cost)
    return amounts


def transfers(call: Exchange) -> Iterator[tuple[str, str, dict[str, int]]]:
    """By model and upstream, what moves each side charge to the row that its invoice has."""
    # Where the call's own model has no price, all that is known in dollars is another's.
    is_only_price = call.model in call.unpriced
    for side in call.side_charges:
        usage, at = side.usage, round(call.at * 1000)
        moved = {"input_tokens": usage.input, "output_tokens": usage.output}
        moved["cost"] = nano(side.cost or 0)
        if is_only_price and side.cost is not None:
            moved |= {"priced": 1, "dollars_saved": nano(call.dollars_saved or 0)}
            is_only_price = False
        yield call.model, call.upstream, {name: -n for name, n in moved.items()} | {AT: at}
        moved |= {"priced": int(side.cost is not None), AT: at, "<at": at}
        yield side.model, side.upstream, moved


def of_handoff(handoff: Handoff) -> dict[str, int]:
    found = handoff.comparison
    return {
        "handoffs": 1,
        "losses": int(found.is_loss),
        "restored": int(found.is_loss and handoff.restored),
        "not_checked": int(found.verdict == "not checked"),
    }


def parts(split: Split | None, cost: float, overhead: float) -> dict[str, float]:
    """One call's cost, by those of the names in `PARTS` that have any."""
    known = (split.parts if split else {}) | {"overhead": overhead}
    rest = round(cost - sum(known.values()), 7)  # each part was rounded
    known["other" if split else "unsplit"] = max(0, rest)
    return {name: dollars for name, dollars in known.items() if dollars}


def nano(dollars: float) -> int:
    return round(dollars * NANO)
