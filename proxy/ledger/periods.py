"""All the calls of a period, as `report` shows them. Nothing here is prompt text.

Whatever reads the store may raise `StoreError`.
"""

import asyncio
from collections.abc import Mapping, Sequence
from operator import itemgetter
from typing import Any

from ..store.cached import CachedStore
from . import bill, books, proof, runs, stuck
from .books import Period, Row

_LISTED = 100  # runs
_SEARCHED = 2_000  # of the latest rows, for the runs to list


async def report(
    store: CachedStore, period: Period, team: str | None, by: str, *, all_runs: bool = False
) -> dict[str, Any]:
    """The totals of every call, with the latest runs or, `by` a `Grouping`, the rows of a table.

    With `all_runs`, each run has only its calls in the period, so that they add up to the totals.
    """
    where = {} if team is None else {"team": team}
    days = await books.rows(store, period, where=where)
    totals = books.total(days)
    found = {"totals": totals.shown(), "modes": runs.by_mode(days)}
    if by:
        rows = await books.rows(store, period, [by], where)
        return found | {"rows": await asyncio.to_thread(table, rows, by)}
    if all_runs:
        rows = await books.rows(store, period, ["run"], where)
        return found | {"runs": await _listed(store, await asyncio.to_thread(runs.among, rows))}
    return found | {
        "since": min((row.keys["day"] for row in days), default=None),
        "until": max((row.keys["day"] for row in days), default=None),
        "bill": bill.shown(totals),
        "proof": await proof.of(store, period, where),
        "runs": await _listed(store, await latest_runs(store, period, where, days)),
    }


def table(rows: Sequence[Row], key: str) -> list[dict[str, Any]]:
    """One row for each value of the key: days in their order, and all else dearest first."""
    lines = [sums.brief(**{key: name}) for name, sums in books.grouped(rows, key).items()]
    lines.sort(key=itemgetter(key))
    return lines if key == "day" else sorted(lines, key=lambda line: -(line["cost"] or 0))


async def latest_runs(
    store: CachedStore, period: Period, where: Mapping[str, str], days: Sequence[Row]
) -> list[runs.RunSums]:
    """Each with its matching calls, also outside the period. `days` are the period's own rows."""
    for most in (_SEARCHED // 8, _SEARCHED):  # Most runs have only a row or two.
        found = runs.among(await books.rows(store, period, ["run"], where, most))
        if len(found) >= _LISTED:
            break
    if where and len(found) < _LISTED:  # others' runs may have filled that reading
        rows: list[Row] = []
        for day in sorted(books.grouped(days, "day"), reverse=True):
            rows += await books.rows(store, Period.parse(day, day), ["run"], where)
            if len(found := runs.among(rows)) >= _LISTED:
                break
    whole = [row for run in found[:_LISTED] for row in await books.of_run(store, run.name)]
    return runs.among(row for row in whole if where.items() <= row.keys.items())


async def _listed(store: CachedStore, found: Sequence[runs.RunSums]) -> list[dict[str, Any]]:
    listed = await asyncio.to_thread(lambda: [run.listed() for run in found])
    for run, shown in zip(found, listed, strict=True):
        calls = (await runs.load(store, run)).calls if "stuck" in run.marks else ()
        shown["stuck"] = stuck.mark(calls)
    return listed
