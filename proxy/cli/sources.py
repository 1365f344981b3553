"""The two places where a command finds the ledger: a store, or a running proxy.

Both give the same JSON, since both have it made by `ledger/`.
"""

from __future__ import annotations

import os
import time
from typing import TYPE_CHECKING, Any

from ..settings import Settings
from . import stored
from .remote import Refused, Remote
from .terminal import CommandError

if TYPE_CHECKING:
    from ..ledger.books import Period

Json = dict[str, Any]


def source(settings: Settings, url: str | None, key: str) -> Stored | Served:
    if not url and "state" not in settings.model_fields_set:
        url = os.environ.get("LEADROPE_URL")
    return Served(Remote.of(settings, url, key)) if url else Stored(settings)


class Stored:
    """The operator's view, of all callers."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.place = f"in {stored.address(settings)}"
        if not stored.exists(settings):
            raise CommandError(f"nothing is stored {self.place}; give the proxy's --state or --url")

    async def run(self, name: str) -> Json | None:
        from ..ledger import runs

        async with stored.opened(self._settings) as store:
            sums = await runs.sums_of(store, name)
            return (await runs.load(store, sums)).shown() if sums.rows else None

    async def report(
        self, period: Period, team: str | None = None, by: str = "", *, all_runs: bool = False
    ) -> Json:
        from ..ledger import periods

        async with stored.opened(self._settings) as store:
            return await periods.report(store, period, team, by, all_runs=all_runs)

    async def enter_outcome(self, name: str, *, solved: bool) -> bool:
        """False if there is no such run."""
        from ..ledger import books

        async with stored.opened(self._settings) as store:
            if rows := await books.of_run(store, name):
                books.enter_outcome(store.add, rows, solved=solved, at=time.time())
            if not await store.flush():
                raise CommandError(f"the outcome could not be written {self.place}")
        return bool(rows)


class Served:
    place = "under this key"

    def __init__(self, remote: Remote) -> None:
        self._remote = remote

    async def run(self, name: str) -> Json | None:
        return await self._of_run(name)

    async def report(
        self, period: Period, team: str | None = None, by: str = "", *, all_runs: bool = False
    ) -> Json:
        asked = {"since": period.since, "until": period.until, "team": team, "by": by}
        asked["runs"] = "all" if all_runs else None
        query = {name: str(value) for name, value in asked.items() if value is not None}
        return dict(await self._remote.call("api", "report", query=query))

    async def enter_outcome(self, name: str, *, solved: bool) -> bool:
        return bool(await self._of_run(name, "outcome", body={"solved": solved}))

    async def _of_run(self, *path: str, body: Json | None = None) -> Json | None:
        try:
            return dict(await self._remote.call("runs", *path, body=body))
        except Refused as refusal:
            if refusal.code != "unknown_run":
                raise
        return None
