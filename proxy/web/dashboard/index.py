"""The recent traffic of all runs, kept in memory so that an update reads only what is new."""

from __future__ import annotations

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

import msgspec
from msgspec import Raw

from ...store.cached import CachedStore
from ...store.keys import ALL_EXCHANGES, run_log
from ...store.records import Exchange, RunEvent
from ...support.threads import off_loop_if
from . import listing
from .listing import Row
from .period import Period

MOST_CALLS = 50_000
MOST_RUNS = 10_000
MOST_RUN_EVENTS = 2_000  # those of a run that is under way are read at every update
_LIFETIME = 1_800  # seconds; starting afresh drops what the store has let expire
_SETTLING = 10  # seconds after a call in which the audit of its handoffs may still be stored
_FIRST_READING, _READING = 64, 1_000  # entries; a larger one would hold up a shared store
_AT_ONCE = 200  # calls summed before agents' requests get a turn

RunId = tuple[str, str]  # with its scope, since two callers may choose the same name
_decode = msgspec.json.Decoder(Exchange).decode


@dataclass
class Traffic:
    period: Period = field(default_factory=Period)
    rows: dict[RunId, Row] = field(default_factory=dict)  # the latest to be heard from is last
    stale: dict[RunId, None] = field(default_factory=dict)  # in the same order
    newest: bytes | None = None  # the entry of the log up to which it has been read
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
        entries, follow_on = await self._after(traffic.newest if traffic else None)
        if not (traffic and follow_on):
            traffic = self._traffic = Traffic(clipped=len(entries) > MOST_CALLS)
            del entries[:-MOST_CALLS]
            if entries:
                asyncio.get_running_loop().call_later(_LIFETIME, self._drop)
        for start in range(0, len(entries), _AT_ONCE):
            _enter(traffic, entries[start : start + _AT_ONCE])
            await asyncio.sleep(0)
        await self._renew_rows(traffic)
        return traffic

    def _drop(self) -> None:
        self._traffic = None

    async def _after(self, known: bytes | None) -> tuple[list[bytes], bool]:
        """The entries since a known one, and whether it was found: it may have been erased."""
        # Newest first. An entry that arrives meanwhile makes two readings overlap.
        found: dict[bytes, None] = {}
        skip, count = 0, _FIRST_READING
        while len(found) <= MOST_CALLS:
            entries = await self._store.tail(ALL_EXCHANGES, count, Raw, skip)
            for entry in map(bytes, reversed(entries)):
                if entry == known:
                    return [*reversed(found)], True
                found.setdefault(entry)
            if not entries:
                break
            skip, count = skip + count, _READING
            await asyncio.sleep(0)
        return [*reversed(found)], False

    async def _renew_rows(self, traffic: Traffic) -> None:
        """From each run's own log, which has its handoffs, and its calls from before the period."""
        for run in list(traffic.stale):
            now, (events, clipped) = time.time(), await events_of(self._store, *run)
            row = await off_loop_if(len(events) > _AT_ONCE, partial(listing.row, events, clipped))
            traffic.rows.pop(run, None)
            if row:
                traffic.rows[run] = row
            if not row or now - row.shown["ended"] > _SETTLING:
                del traffic.stale[run]
            await asyncio.sleep(0)
        _keep_latest(traffic.rows)


async def events_of(store: CachedStore, run: str, scope: str) -> tuple[list[RunEvent], bool]:
    """The latest events of a run, and whether it has older ones."""
    events = await store.tail(run_log("run", run, scope), MOST_RUN_EVENTS + 1, RunEvent)
    return events[-MOST_RUN_EVENTS:], len(events) > MOST_RUN_EVENTS


def _enter(traffic: Traffic, entries: list[bytes]) -> None:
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
