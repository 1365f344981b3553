"""`leadrope forget`."""

from __future__ import annotations

from ..settings import Settings
from . import stored
from .options import with_settings
from .process import run_loop
from .terminal import say


@with_settings("state")
def forget(settings: Settings) -> None:
    """Erase the store, and the prompt text in it."""
    if not stored.exists(settings):
        say(f"Nothing is stored at {stored.address(settings)}.")
        return
    run_loop(_erase(settings))
    say(f"Erased the store at {stored.address(settings)}.")
    say("A running proxy stops using its memory copy within a minute.")


async def _erase(settings: Settings) -> None:
    async with stored.opened(settings) as store:
        await store.erase()
