"""The two places where `report` finds runs: a store, or a running proxy."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace
from typing import Any, NamedTuple

from ..settings import Settings
from . import stored
from .remote import Refused, Remote
from .terminal import CommandError, tell

Run = dict[str, Any]

_LISTED = 100  # runs
_SEARCHED = 20_000  # requests


class Period(NamedTuple):
    """The latest requests of all runs."""

    runs: list[Run]
    since: float
    totals: Run
    bill: Run


class Stored:
    """The operator's view, in which several callers may each have a run of one name."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.place = f"in {stored.address(settings)}"
        if not stored.exists(settings):
            raise CommandError(f"nothing is stored {self.place}; give the proxy's --state or --url")

    async def named(self, run: str) -> list[Run]:
        from ..state import runs
        from ..store.cached import CachedStore

        async with stored.opened(self._settings) as backend:
            store = CachedStore(backend, _warn)
            found = [await runs.describe(store, run, s) for s in await runs.scopes(store, run)]
        return list(filter(None, found))

    async def recent(self) -> Period:
        from ..state import runs
        from ..store.cached import CachedStore
        from ..store.keys import ALL_EXCHANGES
        from ..store.records import Exchange

        async with stored.opened(self._settings) as backend:
            exchanges = await CachedStore(backend, _warn).tail(ALL_EXCHANGES, _SEARCHED, Exchange)
        by_run = defaultdict(list)
        for each in reversed(exchanges):
            by_run[each.run, each.scope].append(each)
        listed = [
            {"run": run, "at": calls[-1].at, "mode": "+".join(sorted({c.mode for c in calls}))}
            | runs.totals(calls)
            for (run, _), calls in list(by_run.items())[:_LISTED]
        ]
        since = min((each.at for each in exchanges), default=0)
        return Period(listed, since, runs.totals(exchanges), runs.bill(exchanges))


class Served:
    def __init__(self, settings: Settings, remote: Remote) -> None:
        token = settings.admin_token
        self._caller = remote
        self._operator = replace(remote, key=token.get_secret_value() if token else "")
        self.place = "under this key"

    async def named(self, run: str) -> list[Run]:
        try:
            return [await self._caller.call("runs", run)]
        except Refused as refusal:
            if refusal.code != "unknown_run":
                raise
        return []

    async def recent(self) -> Period:
        overview = await self._operator.call("api", "overview")
        listed = [run | {"mode": "+".join(run["modes"])} for run in overview["runs"]]
        since = overview["period"]["from"] if listed else 0
        return Period(listed, since, overview["totals"], overview["bill"])


def _warn(error: Exception) -> None:
    if error.__traceback__ is None:  # one that was raised ends the command, and is told then
        tell(str(error))
