"""A run as people and programs read it. Its figures are sums, and its story is its latest calls."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import inf
from typing import Any, Literal

from msgspec import to_builtins
from msgspec.structs import replace
from propcache import cached_property

from ..state.board import Board, Radio
from ..store import keys
from ..store.base import AT
from ..store.cached import CachedStore
from ..store.records import Exchange, Handoff
from ..values import Request
from . import bill, books, stuck
from .books import Row
from .totals import Totals

MOST_SHOWN = 20_000  # of a run's calls, and of its handoffs

Mark = Literal["stuck", "failed", "loss", "budget"]


@dataclass(frozen=True)
class RunSums:
    """What the sums alone say of a run. The operator sees all callers' parts of it as one."""

    name: str
    rows: Sequence[Row]

    @cached_property
    def totals(self) -> Totals:
        return self.rows[0].totals if len(self.rows) == 1 else books.total(self.rows)

    @property
    def keys(self) -> list[str]:
        """In the store, of each caller's part, the earliest first."""
        rows = sorted(self.rows, key=lambda row: row.totals["<at"])
        owners = dict.fromkeys(row.keys["owner"] for row in rows)
        return [keys.run(self.name, owner) for owner in owners]

    @property
    def solved(self) -> bool | None:
        """None unless its outcome has been reported."""
        yes, no = self.totals[">solved"], self.totals[">unsolved"]
        return yes > no if yes or no else None

    @cached_property
    def marks(self) -> dict[Mark, float]:
        """Why it needs a look, each with the time of the call that shows it.

        A state that its conversation has gone on from is no reason.
        """
        totals = self.totals
        times: dict[Mark, int] = {}
        for name, at in totals.items():
            if name.startswith((">stuck:", ">failed:")):
                state, _, thread = name.partition(":")
                mark: Mark = "stuck" if state == ">stuck" else "failed"
                if totals[f">answered:{thread}"] <= at < times.get(mark, inf):
                    times[mark] = at
        if ">loss" in totals and totals["losses"] > totals["restored"]:
            times["loss"] = totals[">loss"]
        if totals.get(">over_budget", -1) >= totals[AT]:
            times["budget"] = totals[">over_budget"]
        return {mark: at / 1000 for mark, at in times.items()}

    def values_of(self, key: str) -> list[str]:
        """Such as its models, the most used first."""
        groups = books.grouped(self.rows, key)
        return sorted(groups, key=lambda name: (-groups[name].tokens, name))

    def listed(self) -> dict[str, Any]:
        return {
            "run": self.name,
            "at": self.totals["<at"] / 1000,
            "mode": "+".join(sorted(self.values_of("mode"))),
            "team": "+".join(filter(None, self.values_of("team"))),
            "solved": self.solved,
            "marks": self.marks,
        } | self.totals.shown()


@dataclass(frozen=True)
class Run:
    sums: RunSums
    calls: Sequence[Exchange]  # the latest that are still stored, oldest first
    handoffs: Sequence[Handoff]  # likewise
    board: Board

    def without_text(self, but_of: str = "") -> Run:
        """`but_of` is a sender whose own calls keep theirs."""
        calls = [c if but_of and c.sender == but_of else c.without_text() for c in self.calls]
        handoffs = [handoff.without_text() for handoff in self.handoffs]
        return Run(self.sums, calls, handoffs, Board())

    def bill(self) -> dict[str, Any]:
        splits = (call.split for call in self.calls if call.split)
        return bill.shown(self.sums.totals, (split.miss for split in splits if split.miss))

    def shown(self) -> dict[str, Any]:
        """As `GET /_leadrope/runs/{run}` has it."""
        sums, calls = self.sums, self.calls
        latest = max(sums.rows, key=lambda row: row.totals[AT], default=None)
        return {
            "run": sums.name,
            "mode": latest and latest.keys["mode"],
            "team": latest and latest.keys["team"],
            "solved": sums.solved,
            "callers": len(sums.keys),
            "task": next((call.task for call in calls if call.task), ""),
            "totals": sums.totals.shown() | {"stuck": stuck.mark(calls)},
            "modes": by_mode(sums.rows),
            "bill": self.bill(),
            "agents": self._agents(),
            "handoffs": [*map(_handoff, self.handoffs)],
            "threads": self.board.snapshot(),
            "exchanges": [*map(_exchange, calls)],
        }

    def _agents(self) -> list[dict[str, Any]]:
        names = {call.thread: call.agent for call in reversed(self.calls)}
        calls: dict[str, list[Exchange]] = {}
        for call in self.calls:
            calls.setdefault(call.agent, []).append(call)
        agents = books.grouped(self.sums.rows, "agent")
        return [
            {
                "name": name,
                "parent": names.get(own[0].parent) if (own := calls.get(name, [])) else None,
                "output": own[-1].reply if own else "",
                "stuck": stuck.mark(own),
            }
            | agents[name].shown()
            for name in sorted(agents, key=lambda name: agents[name]["<at"])
        ]


def among(rows: Iterable[Row]) -> list[RunSums]:
    """The runs that rows of the book of runs belong to, in the order of their first rows."""
    groups: dict[str, list[Row]] = {}
    for row in rows:
        groups.setdefault(row.keys["run"], []).append(row)
    return [RunSums(name, own) for name, own in groups.items()]


async def sums_of(store: CachedStore, name: str, owner: str | None = None) -> RunSums:
    """Of all callers, or one. It has no rows if there is no such run. May raise `StoreError`."""
    return RunSums(name, await books.of_run(store, name, owner))


async def totals_of(store: CachedStore, request: Request) -> Totals:
    """Of the request's run so far. May raise `StoreError`."""
    return books.total(await books.of_run(store, request.record.run, request.caller.owner))


async def load(store: CachedStore, sums: RunSums, most: int = MOST_SHOWN, also: str = "") -> Run:
    """`also` is the key of a part that may have only a radio so far. May raise `StoreError`."""
    calls, handoffs, board = list[Exchange](), list[Handoff](), Board()
    for key in filter(None, dict.fromkeys([*sums.keys, also])):
        calls += await store.tail(keys.run_log("calls", key), most, Exchange)
        handoffs += await store.tail(keys.run_log("handoffs", key), most, Handoff)
        board |= await Radio(store, key).board()
    for events in (calls, handoffs):
        events.sort(key=lambda event: event.at)
    return Run(sums, calls, handoffs, board)


def enter_handoff(store: CachedStore, call: Exchange, handoff: Handoff, *, keep_text: bool) -> None:
    """`call` is the one that received it."""
    books.enter_handoff(store.add, call, handoff)
    # A step's key is part of the secret that encrypts its record.
    kept = replace(handoff, step="") if keep_text else handoff.without_text()
    store.append(keys.run_log("handoffs", keys.run(call.run, call.owner)), kept)


def by_mode(rows: Iterable[Row]) -> dict[str, dict[str, Any]]:
    """Totals for each mode, so that what was saved and what would be are never added together."""
    return {
        mode: totals.shown()
        | {"markers_could_save": 0 if mode == "active" else bill.markers_could_save(totals)}
        for mode, totals in sorted(books.grouped(rows, "mode").items())
    }


def _exchange(call: Exchange) -> dict[str, Any]:
    names = (name for name in call.__struct_fields__ if name not in ("owner", "sender"))
    shown = {name: getattr(call, name) for name in (*names, "saved", "failed")}
    return dict(to_builtins(shown))


def _handoff(handoff: Handoff) -> dict[str, Any]:
    comparison = handoff.comparison
    return {
        "from": handoff.sender,
        "to": handoff.receiver,
        "verdict": comparison.verdict,
        "kind": handoff.kind,
        "kept": comparison.kept,
        "missing": list(comparison.missing),
        "lost": comparison.lost,
        "loss": comparison.is_loss,
        "restored": handoff.restored,
        "at": handoff.at,
    }
