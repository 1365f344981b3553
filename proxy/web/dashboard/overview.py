"""The first page. Its figures come from the sums by day, so more calls make it no slower."""

from ...ledger import bill, books, periods, proof, runs
from ...ledger.totals import NANO
from ...store.base import AT
from . import causes, listing
from .visit import View, Visit

_LISTED = 5  # runs
_SAMPLED = 100  # calls of each listed run, which give the reasons that sums cannot hold
_HOURLY = 3  # the latest days, whose hours the chart may need


async def view(visit: Visit) -> View:
    store, period, where = visit.store, visit.period, visit.where("team")
    rows = await books.rows(store, period, where=where)
    totals = books.total(rows)
    shown = {"teams": await visit.teams(), "totals": totals.shown()}
    if not totals["calls"]:
        return shown | {"is_new": not await books.rows(store, books.ALL_TIME, most=1)}
    latest = await periods.latest_runs(store, period, where, rows)
    # By their start, so that rows do not swap places under the pointer.
    latest.sort(key=lambda run: run.totals["<at"], reverse=True)
    calls = [call for run in latest[:_LISTED] for call in (await visit.load(run, _SAMPLED)).calls]
    filtered = listing.by_filter(latest)
    return shown | {
        "from": totals["<at"] / 1000,
        "to": totals[AT] / 1000,
        "modes": runs.by_mode(rows),
        "spend": {key: periods.table(rows, key) for key in ("day", "team", "model", "upstream")},
        "bill": bill.shown(totals, (c.split.miss for c in calls if c.split and c.split.miss)),
        "hours": [
            [f"{day}T{hour:0>2}:00Z", cost / NANO, sums[f"hourly_saved:{hour}"] / NANO]
            for day, sums in sorted(books.grouped(rows, "day").items())[-_HOURLY:]
            for hour, cost in sums.family("hourly_cost").items()
        ],
        "cause": causes.why_nothing_was_saved(rows, calls),
        "counts": {name: len(some) for name, some in filtered.items()},
        "runs": await listing.rows(visit, latest[:_LISTED]),
        "marked": await listing.rows(visit, filtered["marked"][:_LISTED]),
    }


async def against_holdout(visit: Visit) -> View:
    """This reads every run of the period, so the page asks for it apart, and seldom."""
    return {"proof": await proof.of(visit.store, visit.period, visit.where("team"))}
