"""`leadrope replay`."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from ..settings import Settings
from . import figures, terminal
from .figures import AsCsv, Since, Until
from .options import AsJson, with_settings
from .process import run_loop, tune
from .terminal import CommandError, counted

if TYPE_CHECKING:
    from ..replay.inputs import Inputs
    from ..replay.tally import Tally

# The settings that bear on the saving. The rest would call a model or touch the store.
_FLAGS = ("recall", "exempt_tools", "cache_markers", "plugins", "off", "cut_above")
_TABLES = ("markers", "prices")

Grouping = Literal["day", "model", "project", "session", "agent"]


@with_settings(*_FLAGS)
def replay(
    settings: Settings,
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", show_default=False)],
    since: Since = "",
    until: Until = "",
    by: Annotated[Grouping | None, typer.Option(help="One row for each of these.")] = None,
    show: Annotated[
        int, typer.Option(min=0, metavar="N", help="Show the N largest changes, before and after.")
    ] = 0,
    price_as: Annotated[
        str, typer.Option(metavar="MODEL", help="Stands in for a model that has no list price.")
    ] = "gpt-5",
    as_csv: AsCsv = False,
    as_json: AsJson = False,
) -> None:
    """Show what recorded sessions cost, where it went, and what would lower it.

    Each PATH is a file or a folder, such as ~/.claude/projects: transcripts of Claude Code, Codex,
    OpenCode, Gemini CLI or Qwen Code, or logs of requests. No model is called and nothing is kept.
    """
    from ..replay.inputs import Inputs
    from ..replay.tally import Tally
    from . import replay_output as output

    if as_csv and as_json:
        raise CommandError("choose one of --csv and --json")
    if not (prices := settings.all_prices()).of(price_as):
        raise CommandError(f"--price-as: there is no list price for {price_as}")
    tally = Tally(prices, price_as, figures.period_of(since, until), show)
    try:
        inputs = Inputs(paths)
    except OSError as error:
        raise CommandError(f"cannot read {error.filename}: {error.strerror}") from None
    _replay(settings, inputs, tally)
    for line in (*inputs.problems, *inputs.remarks):
        terminal.tell(line)
    is_empty = not (tally.rows or tally.outside or tally.undated)
    if not inputs.finished:
        terminal.tell("stopped early, so the figures cover only what was read")
    elif is_empty or inputs.unreadable == len(inputs.files):
        if inputs.problems:
            raise typer.Exit(2)
        raise CommandError(f"{', '.join(map(str, paths))} holds no request")
    if others := inputs.other_files:
        terminal.tell(f"passed over {counted(len(others), 'other file')}, such as {others[0]}")
    for line in output.warnings(tally):
        terminal.tell(line)
    if by or as_csv:
        output.show_rows(tally, by or "day", as_csv=as_csv, as_json=as_json)
    elif as_json:
        terminal.print_json(output.as_json(tally, inputs))
    else:
        output.show(tally)
    raise typer.Exit(int(bool(inputs.problems)) if inputs.finished else 130)


def _replay(settings: Settings, inputs: Inputs, tally: Tally) -> None:
    from rich.progress import Progress

    from ..replay import replayer

    tune()
    os.environ["OTEL_SDK_DISABLED"] = "true"  # Recorded calls do not belong in anyone's traces.
    kept = {name: getattr(settings, name) for name in (*_FLAGS, *_TABLES)}
    offline, console = Settings(handoff="off", keep_text=False, **kept), terminal.console(True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        bar = progress.add_task("Replaying", total=inputs.size or None)  # a pipe has no size

        def advance() -> None:
            progress.update(bar, completed=inputs.position)

        run_loop(replayer.replay(offline, inputs, tally, advance))
