"""`leadrope replay`."""

from __future__ import annotations

import tempfile
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ...settings import Settings
from .. import terminal
from ..options import AsJson, with_settings
from ..process import run_loop
from ..terminal import CommandError, counted, dollars, percent

if TYPE_CHECKING:
    from .replayer import Replayer
    from .source import Source

# The settings that bear on what rules decide. The rest would call a model or touch the store.
_RULES = ("recall", "exempt_tools", "plugins")


@with_settings(*_RULES)
def replay(
    settings: Settings,
    file: Annotated[Path, typer.Argument(metavar="FILE", show_default=False)],
    show: Annotated[
        int, typer.Option(min=0, metavar="N", help="Show the N largest changes, before and after.")
    ] = 3,
    price_as: Annotated[
        str, typer.Option(metavar="MODEL", help="Stands in for a model that has no list price.")
    ] = "gpt-5",
    as_json: AsJson = False,
) -> None:
    """Estimate the saving on recorded requests or message lists.

    FILE is JSON or JSON Lines, gzipped or not. No model is called and nothing is kept.
    """
    from ...support.prices import price_of
    from .source import FileError, Source

    if not price_of(price_as):
        raise CommandError(f"--price-as: there is no list price for {price_as}")
    source = Source(file)
    rules = {name: getattr(settings, name) for name in (*_RULES, "markers")}
    with tempfile.TemporaryDirectory(prefix="leadrope-") as state:
        offline = Settings(port=0, state=state, handoff="off", **rules)
        try:
            result = run_loop(_replay(offline, source, price_as, show))
        except FileError as error:
            raise CommandError(str(error)) from None
    for line, cause, _ in source.problems:
        terminal.tell(f"{file}: line {line} {cause}")
    if not result.requests:
        if source.problems:
            raise typer.Exit(2)
        raise CommandError(f"{file} holds no request")
    if as_json:
        terminal.print_json(_figures(result) | {"skipped": len(source.problems)})
    else:
        _show(result, price_as)
    raise typer.Exit(1 if source.problems else 0)


async def _replay(settings: Settings, source: Source, model: str, show: int) -> Replayer:
    from rich.progress import Progress

    from ...server import open_pipeline
    from ...support.errors import Unreadable
    from ...upstream import Upstream
    from .readers.recordings import read
    from .replayer import Replayer
    from .source import Problem

    console = terminal.console(stderr=True)
    async with open_pipeline(settings) as pipeline, Upstream(settings.upstream) as upstream:
        replayer = Replayer(pipeline, upstream, model, show)
        with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
            bar = progress.add_task(
                "Replaying", total=source.path.stat().st_size if source.path.is_file() else None
            )
            for each in read(source):
                try:
                    for request in each.requests:
                        await replayer.replay(each.dialect, request, f"Line {each.line}")
                except Unreadable:
                    cause = f"is not a well-formed {each.dialect.name} request"
                    source.problems.append(Problem(each.line, cause))
                progress.update(bar, completed=source.position)
    return replayer


def _figures(result: Replayer) -> dict[str, Any]:
    direct, proxied = result.direct, result.proxied
    return {
        "requests": result.requests,
        "unpriced": result.unpriced,
        "notes": result.notes,
        "tokens": {"before": direct.tokens, "after": proxied.tokens},
        "bill": {"before": round(direct.dollars, 6), "after": round(proxied.dollars, 6)},
        "kinds": {name: asdict(kind) for name, kind in result.kinds.items()},
    }


def _show(result: Replayer, price_as: str) -> None:
    for example in result.examples:
        terminal.before_and_after(example.title, example.before, example.after)
    terminal.table(
        "Tool results by kind of content, each counted once",
        ["Kind", ">Results", ">Shortened", ">Tokens before", ">Tokens after", ">Saved"],
        (
            [name, k.results, k.shortened, k.before, k.after, percent(k.before - k.after, k.before)]
            for name, k in sorted(result.kinds.items(), key=lambda e: e[1].after - e[1].before)
        ),
    )
    direct, proxied = result.direct, result.proxied
    tokens = percent(direct.tokens - proxied.tokens, direct.tokens)
    bill = percent(direct.dollars - proxied.dollars, direct.dollars)
    terminal.table(
        f"{counted(result.requests, 'request')}, net of the recall tool and "
        f"{counted(result.notes, 'note')}",
        ["Estimate", ">Direct", ">Through Leadrope", ">Saved"],
        [
            ["Input tokens", direct.tokens, proxied.tokens, tokens],
            [
                "Input bill, with prompt cache",
                dollars(direct.dollars),
                dollars(proxied.dollars),
                bill,
            ],
        ],
    )
    print("\nThis assumes that the agent acts as recorded and never recalls a cut.")
    if result.unpriced:
        terminal.say(
            f"Priced as {price_as}: {counted(result.unpriced, 'request')} with no list price."
        )
    if not result.kinds:
        print("No tool result was recognised. The markers setting names other ways to mark them.")
