"""`leadrope forget`."""

from typing import Annotated

import typer

from ..settings import Settings
from . import stored
from .options import with_settings
from .process import run_loop
from .terminal import CommandError, counted, say


@with_settings("state")
def forget(
    settings: Settings,
    run: Annotated[str | None, typer.Option(metavar="ID", help="Only this run.")] = None,
    of_team: Annotated[
        str | None, typer.Option("--team", metavar="NAME", help="Only this team's runs.")
    ] = None,
    sums: Annotated[bool, typer.Option("--sums", help="Also erase what the calls cost.")] = False,
) -> None:
    """Erase the stored prompt text and each call's record. The sums stay, unless you say so."""
    place = stored.address(settings)
    where = {key: name for key, name in (("run", run), ("team", of_team)) if name is not None}
    if not stored.exists(settings):
        if where:
            raise CommandError(f"nothing is stored at {place}; nothing was erased")
        say(f"Nothing is stored at {place}.")
        return
    runs, calls = run_loop(_erase(settings, where, sums=sums))
    which = counted(runs, "run") if where else "all runs"
    say(f"Erased the text and the records of {which} at {place}.")
    if sums:
        say(f"Erased the sums of {counted(calls, 'call')} too.")
    else:
        names = "the names of runs, teams, agents, models and tools"
        say(f"Kept the sums of {counted(calls, 'call')}, with {names}. --sums erases them too.")
    say("A running proxy stops using its memory copy within a minute.")


async def _erase(settings: Settings, where: dict[str, str], *, sums: bool) -> tuple[int, int]:
    """The number of the runs that `where` names, and of the calls."""
    from ..ledger import books, runs
    from ..store.sealing import tag

    async with stored.opened(settings) as store:
        rows = await books.rows(store, books.ALL_TIME, ["run"] if where else [], where)
        found = runs.among(rows) if where else []
        if where and not found:
            named = " and ".join(f"the {key} {name!r}" for key, name in where.items())
            raise CommandError(f"no stored call has {named}; nothing was erased")
        tags = [tag(key) for run in found for key in run.keys] if where else None
        await store.backend.erase(tags)
        if sums:  # They come last, since a run that has none cannot be found to erase it again.
            await books.erase(store.backend, where)
            await store.backend.erase([])  # which leaves nothing readable of them either
    return len(found), books.total(rows)["calls"]
