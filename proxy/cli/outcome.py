"""`leadrope outcome`."""

from typing import Annotated, Literal

import typer

from ..settings import Settings
from .options import Key, Url, with_settings
from .process import run_loop
from .sources import source
from .terminal import CommandError, say


@with_settings("state")
def outcome(
    settings: Settings,
    run: Annotated[str, typer.Argument(metavar="RUN")],
    result: Annotated[Literal["solved", "unsolved"], typer.Argument(metavar="solved|unsolved")],
    url: Url = None,
    key: Key = "",
) -> None:
    """Say how a run ended, so that a hold-out can compare the share that is solved."""
    ledger = source(settings, url, key)
    if not run_loop(ledger.enter_outcome(run, solved=result == "solved")):
        raise CommandError(f"there is no run {run!r} {ledger.place}")
    say(f"Run {run} is entered as {result}.")
