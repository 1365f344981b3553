"""`leadrope replay`.

inputs -> readers -> replayer -> output. The replayer bills a request by its recorded usage and a
`counterfactual`, or else by a stand-in `provider`.
"""

from __future__ import annotations

import asyncio
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ...settings import Settings
from .. import terminal
from ..options import AsJson, with_settings
from ..process import run_loop
from ..terminal import CommandError, counted

if TYPE_CHECKING:
    from .inputs import Inputs
    from .replayer import Replayer

# The settings that bear on the saving. The rest would call a model or touch the store.
_FLAGS = ("recall", "exempt_tools", "cache_markers", "plugins")
_TABLES = ("markers", "prices")


@with_settings(*_FLAGS)
def replay(
    settings: Settings,
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", show_default=False)],
    show: Annotated[
        int, typer.Option(min=0, metavar="N", help="Show the N largest changes, before and after.")
    ] = 3,
    price_as: Annotated[
        str, typer.Option(metavar="MODEL", help="Stands in for a model that has no list price.")
    ] = "gpt-5",
    as_json: AsJson = False,
) -> None:
    """Show what recorded runs cost, where it went, and what Leadrope would have saved.

    Each PATH is a file or a folder, such as ~/.claude/projects: transcripts of Claude Code, Codex,
    OpenCode, Gemini CLI or Qwen Code, or logs of requests. No model is called and nothing is kept.
    """
    from . import output
    from .inputs import Inputs

    if not settings.all_prices().of(price_as):
        raise CommandError(f"--price-as: there is no list price for {price_as}")
    try:
        inputs = Inputs(paths)
    except OSError as error:
        raise CommandError(f"cannot read {error.filename}: {error.strerror}") from None
    kept = {name: getattr(settings, name) for name in (*_FLAGS, *_TABLES)}
    with tempfile.TemporaryDirectory(prefix="leadrope-") as state:
        offline = Settings(port=0, state=state, handoff="off", **kept)
        replayer = run_loop(_replay(offline, inputs, price_as, show))
    for problem in inputs.problems:
        terminal.tell(problem)
    if not inputs.finished:
        terminal.tell(f"stopped after {counted(replayer.totals.requests, 'request')}")
        if not as_json:
            output.show(replayer, price_as)
        raise typer.Exit(130)
    if not replayer.totals.requests or inputs.unreadable == len(inputs.files):
        if inputs.problems:
            raise typer.Exit(2)
        raise CommandError(f"{', '.join(map(str, paths))} holds no request")
    if inputs.other_files:
        terminal.tell(f"passed over {counted(inputs.other_files, 'other file')}")
    if as_json:
        terminal.print_json(output.figures(replayer, inputs))
    else:
        output.show(replayer, price_as)
    raise typer.Exit(1 if inputs.problems else 0)


async def _replay(settings: Settings, inputs: Inputs, model: str, show: int) -> Replayer:
    from rich.progress import Progress

    from ...server import open_pipeline
    from ...support.errors import Unreadable
    from ...upstream import Upstream
    from .replayer import Replayer
    from .source import Problem

    console = terminal.console(stderr=True)
    async with open_pipeline(settings) as pipeline, Upstream(settings.upstream) as upstream:
        replayer = Replayer(pipeline, upstream, model, show)
        progress = Progress(console=console, transient=True, disable=not console.is_terminal)
        with progress, suppress(asyncio.CancelledError):  # Ctrl-C still shows the figures so far
            bar = progress.add_task("Replaying", total=inputs.size or None)  # a pipe has no size
            for path, recording in inputs:
                try:
                    await replayer.replay(recording, f"{path.name}:{recording.line}")
                except Unreadable:
                    cause = f"is not a well-formed {recording.dialect.name} request"
                    inputs.report(Problem(recording.line, cause))
                progress.update(bar, completed=inputs.position)
    return replayer
