"""All the calls of a period, as `report` shows them. Nothing here is prompt text."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..store.cached import CachedStore
from . import bill, books, proof, runs, stuck
from .books import Period
from .totals import Totals

_LISTED = 100  # runs
_SEARCHED = 2_000  # of the latest rows, for the runs to list


async def report(store: CachedStore, period: Period, team: str | None, by: str) -> dict[str, Any]:
    """A summary or, `by` a `Grouping`, the rows of a table. May raise `StoreError`."""
    where = {} if team is None else {"team": team}
    if not by:
        return await summary(store, period, where)
    rows = await books.rows(store, period, [by], where)
    totals, groups = books.total(rows), books.grouped(rows, by)
    return {"totals": totals.shown(), "modes": runs.by_mode(rows), "rows": table(groups, by)}


async def summary(store: CachedStore, period: Period, where: Mapping[str, str]) -> dict[str, Any]:
    """The totals are of every call, and the runs are the latest. May raise `StoreError`."""
    rows = await books.rows(store, period, where=where)
    totals, days = books.total(rows), sorted(row.keys["day"] for row in rows)
    return {
        "since": days[0] if days else None,
        "until": days[-1] if days else None,
        "totals": totals.shown(),
        "modes": runs.by_mode(rows),
        "bill": bill.shown(totals),
        "proof": await proof.of(store, period, where),
        "runs": [await _listed(store, run) for run in await latest_runs(store, period, where)],
    }


def table(groups: Mapping[str, Totals], key: str) -> list[dict[str, Any]]:
    """One row for each value of the key: days in their order, and all else dearest first."""
    names = sorted(groups, key=lambda name: (key != "day" and -groups[name]["cost"], name))
    return [{key: name} | groups[name].shown() for name in names]


async def latest_runs(
    store: CachedStore, period: Period, where: Mapping[str, str], most: int = _LISTED
) -> list[runs.RunSums]:
    """Each with all its calls, also those outside the period. May raise `StoreError`."""
    found = runs.among(await books.rows(store, period, ["run"], where, _SEARCHED))
    if where and len(found) < most:  # others' runs may have filled the first reading
        found = runs.among(await books.rows(store, period, ["run"], where))
    return [await runs.sums_of(store, run.name, run.owner) for run in found[:most]]


async def _listed(store: CachedStore, run: runs.RunSums) -> dict[str, Any]:
    calls = (await runs.load(store, run)).calls if "stuck" in run.marks else ()
    return run.listed() | {"stuck": stuck.mark(calls)}
