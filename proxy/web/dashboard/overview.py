"""The first page. Its figures come from the sums by day, so more calls make it no slower."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

from ...ledger import bill, books, periods, runs
from ...ledger.totals import NANO, Totals
from ...store.base import AT
from . import causes, listing
from .visit import View, Visit

_LISTED = 5  # runs
_SAMPLED = 100  # calls of each listed run, which give the reasons that sums cannot hold
_HOUR, _DAY = 3_600, 86_400
_FEWEST_BARS, _MOST_BARS = 12, 72


async def view(visit: Visit) -> View:
    store, where = visit.store, visit.where("team")
    rows = await books.rows(store, visit.period, where=where)
    totals = books.total(rows)
    shown = {"teams": await visit.teams(), "totals": totals.shown()}
    if not totals["calls"]:
        return shown | {"is_new": not await books.rows(store, books.ALL_TIME, most=1)}
    latest = await periods.latest_runs(store, visit.period, where)
    # By their start, so that rows do not swap places under the pointer.
    latest.sort(key=lambda run: run.totals["<at"], reverse=True)
    calls = [call for run in latest[:_LISTED] for call in (await visit.load(run, _SAMPLED)).calls]
    groups = {key: books.grouped(rows, key) for key in ("day", "team", "model", "upstream")}
    return shown | {
        "from": totals["<at"] / 1000,
        "to": totals[AT] / 1000,
        "modes": runs.by_mode(rows),
        "spend": {key: periods.table(sums, key) for key, sums in groups.items()},
        "bill": bill.shown(totals, (c.split.miss for c in calls if c.split and c.split.miss)),
        "series": _series([*groups["day"].values()], totals),
        "cause": causes.why_nothing_was_saved(rows, calls),
        "counts": listing.counts(latest),
        "runs": await listing.rows(visit, latest[:_LISTED]),
        "marked": await listing.rows(visit, [run for run in latest if run.marks][:_LISTED]),
    }


def _series(days: Sequence[Totals], totals: Totals) -> View:
    """What was spent and saved in equal intervals: dollars, or tokens if nothing had a price."""
    first, last, in_dollars = totals["<at"] // 1000, totals[AT] // 1000, bool(totals["cost"])
    is_hourly = in_dollars and last // _HOUR - first // _HOUR < _MOST_BARS
    unit = _HOUR if is_hourly else _DAY
    start = first - first % unit
    step = unit * math.ceil(((last - start) // unit + 1) / _MOST_BARS)
    bars = max(_FEWEST_BARS, (last - start) // step + 1)
    spent, saved = [0.0] * bars, [0.0] * bars

    def amounts(day: Totals) -> Iterator[tuple[int, float, float]]:
        midnight = day[AT] // 1000 // _DAY * _DAY
        if is_hourly:
            for hour, cost in day.family("hourly_cost").items():
                yield midnight + int(hour) * _HOUR, cost / NANO, day[f"hourly_saved:{hour}"] / NANO
        elif in_dollars:
            yield midnight, day["cost"] / NANO, day["dollars_saved"] / NANO
        else:
            yield midnight, day.tokens, day["saved"]

    for at, cost, saving in (each for day in days for each in amounts(day)):
        spent[(at - start) // step] += cost
        saved[(at - start) // step] += saving
    return {"start": start, "step": step, "in_dollars": in_dollars, "spent": spent, "saved": saved}
