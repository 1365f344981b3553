"""The `leadrope` command. Each subcommand is a module."""

from __future__ import annotations

import sys
from typing import Annotated

import typer

from ..settings import SettingsError
from ..store import StoreError
from . import serve

app = typer.Typer(
    help="A transparent proxy that supervises LLM agents.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(serve.serve)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"leadrope {version('leadrope')}")
        raise typer.Exit


@app.callback()
def _group(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def main() -> None:
    try:
        app()
    except (SettingsError, StoreError) as error:
        print(f"leadrope: {error}", file=sys.stderr)
        sys.exit(2)
