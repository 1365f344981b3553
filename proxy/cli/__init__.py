"""The `leadrope` command. Each subcommand is a module, and imports what is slow only when run."""

import io
import sys
from typing import Annotated

import typer

from ..settings import SettingsError
from ..support.errors import StoreError
from . import dashboard, demo, forget, outcome, radio, replay, report, run, serve
from .terminal import CommandError, tell

app = typer.Typer(
    help="A transparent proxy that supervises LLM agents.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
app.command()(serve.serve)
# From its first word on, the line is the other command's, flags and all.
for command in (run.wrap, run.run):
    app.command(context_settings={"allow_interspersed_args": False})(command)
app.command()(run.stop)
app.command(hidden=True)(run.lasting_proxy)
app.command()(demo.demo)
app.command()(replay.replay)
app.command()(report.report)
app.command()(dashboard.dashboard)
app.command()(outcome.outcome)
app.command()(forget.forget)
app.add_typer(radio.app, name="radio")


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
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # not every terminal speaks UTF-8
    try:
        exit_code = app(sys.argv[1:] or ["--help"], standalone_mode=False)
    except typer.TyperException as error:
        tell(error.format_message())
        exit_code = error.exit_code
    except (CommandError, SettingsError, StoreError) as error:
        tell(str(error))
        exit_code = getattr(error, "exit_code", 2)
    sys.exit(exit_code)
