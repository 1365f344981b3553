"""Add each call to the sums as it is written, and answer questions from those sums alone.

A book has one row for each combination of its keys. A question goes to the smallest book that has
the keys that it names, so its cost follows the days that it covers, and not the calls.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import date, timedelta
from operator import itemgetter
from typing import NamedTuple

import msgspec

from ..store.base import AT, Amounts, Store, Writes
from ..store.cached import CachedStore
from ..store.records import Exchange, Handoff
from ..support.threads import off_loop_if
from . import totals
from .totals import Totals

BOOKS = {
    "days": ("day", "team", "mode", "model", "upstream"),
    "agents": ("day", "team", "mode", "agent"),
    "runs": ("run", "owner", "day", "team", "mode", "model", "upstream", "agent"),
}
_VALUES_OF = {book: itemgetter(*names) for book, names in BOOKS.items()}
_DAY = 86_400_000  # milliseconds
_MANY = 2_000  # rows
_EPOCH = date(1970, 1, 1)
_values = msgspec.json.Decoder(list[str]).decode

Adder = Callable[[str, str, Amounts], None]  # to a book's row


class Period(NamedTuple):
    """Whole days in UTC, as on invoices. Both ends are included, and either may be open."""

    since: date | None = None
    until: date | None = None

    @classmethod
    def parse(cls, since: str = "", until: str = "") -> Period:
        """Each end is a date, or a number of days ago such as `30d`."""
        period = cls(_day(since), _day(until))
        if period.since and period.until and period.since > period.until:
            raise ValueError(f"the period ends on {period.until}, before it starts")
        return period

    @property
    def milliseconds(self) -> tuple[int, int]:
        """Its start, and the first moment after it."""
        since, until = self.since or _EPOCH, self.until or date.max
        return (since - _EPOCH).days * _DAY, ((until - _EPOCH).days + 1) * _DAY


class Row(NamedTuple):
    keys: Mapping[str, str]
    totals: Totals


ALL_TIME = Period()


# Writing


def enter(adder: Adder, call: Exchange) -> None:
    add(adder, keys := keys_of(call), Totals.of(call), _states(call))
    for model, upstream, amounts in totals.transfers(call):
        add(adder, keys | {"model": model, "upstream": upstream}, amounts)


def enter_handoff(adder: Adder, call: Exchange, handoff: Handoff) -> None:
    """`call` is the one that received it."""
    at = round(call.at * 1000)
    state = {">loss": round(handoff.at * 1000)} if handoff.comparison.is_loss else {}
    add(adder, keys_of(call), totals.of_handoff(handoff) | {AT: at}, state)


def enter_count(adder: Adder, call: Exchange, name: str, count: int = 1) -> None:
    add(adder, keys_of(call), {name: count, AT: round(call.at * 1000)})


def enter_unsupervised(adder: Adder, team: str, upstream: str, at: float) -> None:
    keys = {"day": day_of(at), "team": team, "mode": "", "model": "", "upstream": upstream}
    adder("days", _key("days", keys), {"unsupervised": 1, AT: round(at * 1000)})


def enter_outcome(adder: Adder, run: Sequence[Row], *, solved: bool, at: float) -> None:
    """The latest word on how a run ended is the one that counts."""
    latest = max(run, key=lambda row: row.totals[AT])
    state = {">solved" if solved else ">unsolved": round(at * 1000), AT: latest.totals[AT]}
    adder("runs", _key("runs", latest.keys), state)


def keys_of(call: Exchange) -> dict[str, str]:
    return {
        "run": call.run,
        "owner": call.owner,
        "day": day_of(call.at),
        "team": call.team,
        "mode": call.mode,
        "model": call.model,
        "upstream": call.upstream,
        "agent": call.agent,
    }


def day_of(at: float) -> str:
    return time.strftime("%Y-%m-%d", time.gmtime(at))


def _states(call: Exchange) -> Amounts:
    """When each conversation of the run last was in some state. `runs.marks` compares these."""
    at, thread = round(call.at * 1000), call.thread
    warns = any(change.trigger == "budget" for change in call.changes)
    is_ours = call.failed and (call.stuck or call.over_budget)  # Leadrope refused it
    happened = {
        # A first call has no state to end, and a run may have thousands of them.
        f"answered:{thread}": not (call.failed or call.opens),
        f"failed:{thread}": call.failed and not is_ours,
        f"stuck:{thread}": call.stuck,
        f"warned:{thread}": warns,
        "over_budget": call.over_budget,
        "told_of_budget": (warns or call.warned or call.over_budget) and not call.failed,
    }
    drawn = {f"<holdout:{call.holdout}": at} if call.holdout else {}  # for `proof`
    return {f">{name}": at for name, did in happened.items() if did} | drawn


def add(
    adder: Adder, keys: Mapping[str, str], amounts: Amounts, of_run: Amounts | None = None
) -> None:
    for book in BOOKS:
        adder(book, _key(book, keys), amounts | of_run if of_run and book == "runs" else amounts)


def _key(book: str, keys: Mapping[str, str]) -> str:
    return msgspec.json.encode(_VALUES_OF[book](keys)).decode()


# Reading. All of it may raise `StoreError`.


async def rows(
    store: CachedStore,
    period: Period,
    by: Iterable[str] = (),
    where: Mapping[str, str] = {},
    most: int = -1,
) -> list[Row]:
    """Those that match, with at least the keys in `by`, newest first. `most` bounds the reading."""
    book = next(book for book, names in BOOKS.items() if {*by, *where} <= {*names})
    await store.flush()
    stored = await store.backend.sums_between(book, *period.milliseconds, most)
    found = _rows(book, stored, where)
    return await off_loop_if(len(stored) > _MANY, lambda: list(found))


async def of_run(store: CachedStore, run: str, owner: str | None = None) -> list[Row]:
    """With no `owner`, of every caller's run by that name."""
    if not run.isascii():  # No run has such an id, and it may not even be valid text.
        return []
    prefix = msgspec.json.encode([run] if owner is None else [run, owner]).decode()[:-1] + ","
    return list(_rows("runs", await store.sums_under("runs", prefix)))


def total(found: Iterable[Row]) -> Totals:
    return Totals.sum(row.totals for row in found)


def grouped(found: Iterable[Row], key: str) -> dict[str, Totals]:
    """The totals for each value of a key that has calls, or was billed for some."""
    groups: dict[str, Totals] = {}
    for keys, amounts in found:
        name = keys[key]
        groups[name] = groups[name] + amounts if name in groups else amounts
    return {name: sums for name, sums in groups.items() if sums["calls"] or sums.tokens}


def _rows(book: str, stored: Mapping[str, Amounts], where: Mapping[str, str] = {}) -> Iterator[Row]:
    names, wanted = BOOKS[book], where.items()
    for key, amounts in stored.items():
        keys = dict(zip(names, _values(key), strict=True))
        if wanted <= keys.items():
            yield Row(keys, Totals(amounts))


# Erasing


async def erase(store: Store, where: Mapping[str, str]) -> None:
    """Drop the rows that match, and take their amounts out of the books that lack such a key."""
    writes = Writes()
    for book, names in BOOKS.items():
        stored = await store.sums_between(book, *ALL_TIME.milliseconds, -1)
        for keys, amounts in _rows(book, stored) if where.keys() <= {*names} else ():
            if where.items() <= keys.items():
                writes.dropped_sums.add((book, _key(book, keys)))
                opposite = {name: -n for name, n in amounts.items() if name[0] not in "<>"}
                for other in (other for other in BOOKS if where.keys() - BOOKS[other]):
                    writes.add(other, _key(other, keys), opposite | {AT: amounts[AT]})
    await store.write(writes)


def _day(text: str) -> date | None:
    try:
        if (text := text.strip().lower()).endswith("d") and text[:-1].isdecimal():
            return date.fromisoformat(day_of(time.time())) - timedelta(days=int(text[:-1]))
        return date.fromisoformat(text) if text else None
    except (ValueError, OverflowError):
        message = f"{text!r} is neither a date such as 2026-12-31 nor a number of days such as 30d"
        raise ValueError(message) from None
