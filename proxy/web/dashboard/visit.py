"""One request for a page's data. Calls are read through it, so only the admin gets their text."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ...ledger import books, runs
from ...ledger.runs import Run, RunSums
from ...store import keys
from ...store.cached import CachedStore
from ...store.records import Exchange
from ..api import period_in

View = dict[str, Any]

_TASKS_AT_ONCE = 500  # agents' requests get a turn between two readings


@dataclass(frozen=True)
class Visit:
    store: CachedStore
    query: Mapping[str, str]
    is_admin: bool

    @property
    def period(self) -> books.Period:
        return period_in(self.query)

    def where(self, *names: str) -> dict[str, str]:
        return {name: self.query[name] for name in names if name in self.query}

    async def teams(self) -> list[str]:
        return sorted(books.grouped(await books.rows(self.store, self.period), "team"))

    async def load(self, sums: RunSums, most: int) -> Run:
        run = await runs.load(self.store, sums, most)
        return run if self.is_admin else run.without_text()

    async def tasks(self, found: Sequence[RunSums]) -> list[str]:
        """One for each run. It is empty where it is not stored, or not this reader's to see."""
        if not self.is_admin:
            return [""] * len(found)
        tasks = []
        for start in range(0, len(found), _TASKS_AT_ONCE):
            some = found[start : start + _TASKS_AT_ONCE]
            logs = [keys.run_log("calls", run.keys[0]) for run in some]
            firsts = await self.store.heads(logs, Exchange)
            tasks += [firsts[log].task if log in firsts else "" for log in logs]
        return tasks
