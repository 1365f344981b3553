"""The recent traffic of all runs, kept in memory so that an update reads only what is new."""

from __future__ import annotations

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

import msgspec
from msgspec import Raw

from ...state import runs
from ...store.cached import CachedStore
from ...store.keys import ALL_EXCHANGES
from ...store.records import Exchange
from ...support.threads import off_loop_if
from . import listing
from .listing import Row
from .period import Period

MOST_CALLS = 50_000
MOST_RUNS = 10_000
_LIFETIME = 1_800  # seconds; starting afresh drops what the store has let expire
_SETTLING = 10  # seconds after a call in which the audit of its handoffs may still be stored
_FIRST_LOOK = 64  # entries
_AT_ONCE = 200  # calls summed before agents' requests get a turn

RunId = tuple[str, str]  # with its scope, since two callers may choose the same name
_decode = msgspec.json.Decoder(Exchange).decode


@dataclass
class Traffic:
    period: Period = field(default_factory=Period)
    rows: dict[RunId, Row] = field(default_factory=dict)  # the latest to be heard from is last
    stale: dict[RunId, None] = field(default_factory=dict)  # in the same order
    newest: Raw | None = None  # the entry of the log up to which it has been read
    clipped: bool = False  # older calls exist


class Index:
    def __init__(self, store: CachedStore) -> None:
        self._store = store
        self._traffic: Traffic | None = None
        self._update: asyncio.Task[Traffic] | None = None

    async def current(self) -> Traffic:
        """May raise `StoreError`. Readers share an update, which goes on if one of them leaves."""
        if not self._update:
            self._update = asyncio.create_task(self._updated())
            self._update.add_done_callback(lambda _: setattr(self, "_update", None))
        return await asyncio.shield(self._update)

    async def _updated(self) -> Traffic:
        traffic = self._traffic
        entries = await self._after(traffic.newest) if traffic and traffic.newest else None
        if traffic is None or entries is None:
            entries = await self._store.tail(ALL_EXCHANGES, MOST_CALLS + 1, Raw)
            traffic = Traffic(clipped=len(entries) > MOST_CALLS)
            del entries[:-MOST_CALLS]
            if entries:
                asyncio.get_running_loop().call_later(_LIFETIME, self._drop)
            self._traffic = traffic
        for start in range(0, len(entries), _AT_ONCE):
            _enter(traffic, entries[start : start + _AT_ONCE])
            await asyncio.sleep(0)
        await self._renew_rows(traffic)
        return traffic

    def _drop(self) -> None:
        self._traffic = None

    async def _after(self, known: Raw) -> list[Raw] | None:
        """None if that entry is out of reach, or has been erased."""
        count = _FIRST_LOOK
        while True:
            entries = await self._store.tail(ALL_EXCHANGES, min(count, MOST_CALLS), Raw)
            if known in entries:
                return entries[entries.index(known) + 1 :]
            if len(entries) < count:
                return None
            count *= 8

    async def _renew_rows(self, traffic: Traffic) -> None:
        """From each run's own log, which has its handoffs, and its calls from before the period."""
        for run in list(traffic.stale):
            now, events = time.time(), await runs.events_of(self._store, *run)
            row = await off_loop_if(len(events) > _AT_ONCE, partial(listing.row, events))
            traffic.rows.pop(run, None)
            if row:
                traffic.rows[run] = row
            if not row or now - row.shown["ended"] > _SETTLING:
                del traffic.stale[run]
            await asyncio.sleep(0)
        _keep_latest(traffic.rows)


def _enter(traffic: Traffic, entries: list[Raw]) -> None:
    calls = []
    for entry in entries:
        with suppress(msgspec.DecodeError):  # one damaged record must not hide the rest
            calls.append(_decode(entry))
    traffic.period.add(calls)
    traffic.newest = entries[-1]
    for call in calls:
        traffic.stale.pop((call.run, call.scope), None)
        traffic.stale[call.run, call.scope] = None
    _keep_latest(traffic.stale)


def _keep_latest(by_run: dict[RunId, Row] | dict[RunId, None]) -> None:
    for run in list(by_run)[:-MOST_RUNS]:
        del by_run[run]
