"""`leadrope wrap`, whose proxy lasts until `leadrope stop`, and `run`, whose proxy does not."""

import json
import re
import sys
from typing import Annotated

import typer

from ..settings import Settings
from ..support import logs
from . import process
from .options import all_but, with_settings
from .terminal import CommandError, say

Command = Annotated[list[str], typer.Argument(metavar="COMMAND [ARGS]", show_default=False)]
Run = Annotated[
    str, typer.Option(metavar="ID", help="The run's id. [default: automatic]", show_default=False)
]


@with_settings(*all_but("host", "port", "scope"))
def run(settings: Settings, command: Command, run: Run = "") -> None:
    """Run a command behind a proxy of its own, with one upstream, and print what was saved.

    Without --upstream, requests go to the base URL that the environment already has.
    """
    from .launch import launch

    raise typer.Exit(launch(settings, command, _checked(run), wraps=False))


@with_settings(*all_but("upstream", "host", "port", "scope"))
def wrap(settings: Settings, command: Command, run: Run = "") -> None:
    """Run a coding agent, or any command, with each provider's requests supervised.

    They go where they would have gone anyway. For example: leadrope wrap claude
    """
    from .launch import launch

    raise typer.Exit(launch(settings, command, _checked(run), wraps=True))


@with_settings("state")
def stop(settings: Settings) -> None:
    """Stop the proxy that `wrap` started. The next `wrap` starts it at the same address."""
    from ..wrap import lasting
    from ..wrap.home import Home

    home = Home(settings)
    if not home.is_occupied():
        say("No proxy of `wrap` is running.")
        return
    try:
        users = process.run_loop(lasting.stop(home))
    except OSError as error:
        raise CommandError(f"cannot stop the proxy: {error}") from None
    say("Stopped the proxy.")
    if users:
        named = users[0] + (f" and {len(users) - 1} more" if users[1:] else "")
        say(f"It keeps its port from other programs while {named} may still send a key there.")


def lasting_proxy() -> None:
    """Serve every `wrap`. The one that starts this process writes its session to standard input."""
    from ..wrap import daemon
    from ..wrap.session import Session

    logs.configure("text")
    process.run_loop(daemon.serve(Session.of(json.load(sys.stdin)), process.tune))


def _checked(run: str) -> str:
    if run and not re.fullmatch(r"\w[ -~]{0,127}", run, re.ASCII):
        raise CommandError("--run: up to 128 ASCII characters, the first a letter or a digit")
    return run
