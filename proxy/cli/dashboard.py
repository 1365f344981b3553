"""`leadrope dashboard`."""

import sys
from typing import Annotated, TextIO

import typer

from ..settings import Settings
from ..web import login
from .options import Url, with_settings
from .process import run_loop
from .remote import Remote
from .terminal import tell


@with_settings("state")
def dashboard(
    settings: Settings,
    url: Url = None,
    open_it: Annotated[bool, typer.Option("--open", help="Open it in a browser.")] = False,
) -> None:
    """Print the address of the running proxy's dashboard. On a terminal, the address logs in."""
    remote = Remote.of(settings, url)
    run_loop(remote.call("api", "report", query={"since": "0d", "by": "day"}))  # that it is there
    if open_it:
        typer.launch(login.dashboard(remote.base, remote.admin_token))
    print(shown_address(remote.base, remote.admin_token, sys.stdout))
    if remote.admin_token and not (open_it or sys.stdout.isatty()):
        tell("the address that logs in is printed only to a terminal")


def shown_address(url: str, admin_token: str, output: TextIO) -> str:
    """Output that is not a terminal may end up in a log, where the token must not."""
    return login.dashboard(url, admin_token if output.isatty() else "")
