"""Print the ledger's totals: for one period, or in a row for each day, model or other key."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterator, Mapping, Sequence
from operator import itemgetter
from typing import TYPE_CHECKING, Annotated, Any

import typer

from leadrope.policies.history.messages import clip

from .terminal import CommandError, console, counted, dollars, heading, one_line, percent

if TYPE_CHECKING:
    from ..ledger.books import Period

Figures = Mapping[str, Any]  # from `Totals.shown` or, for a row, `Totals.brief`

_DAY = "A date such as 2026-12-31, or a number of days ago such as 30d. Days are in UTC."
Since = Annotated[
    str, typer.Option(metavar="DAY", help=f"The first day. {_DAY}", show_default=False)
]
Until = Annotated[str, typer.Option(metavar="DAY", help="The last day.", show_default=False)]
AsCsv = Annotated[bool, typer.Option("--csv", help="Print CSV, with a row for each value of --by.")]

_CSV_MONEY = {
    "cost": "cost",
    "saved": "dollars_saved",
    "saved_by_markers": "markers_saved",
    "would_save": "would_save_dollars",
}
_CSV_COUNTS = "failed", "unpriced_calls", "input_tokens", "output_tokens"
_COUNTS = {"Calls": "calls", "Input tokens": "input_tokens", "Output tokens": "output_tokens"}
_MONEY = {"Cost": "cost", "Saved": "dollars_saved", "Would save": "would_save_dollars"}
_FORMULA = ("=", "+", "-", "@")
_WIDEST_NAME = 72  # a longer one pushes its own row aside, and not the whole table


def period_of(since: str, until: str) -> Period:
    from ..ledger.books import Period

    try:
        return Period.parse(since, until)
    except ValueError as error:
        raise CommandError(str(error)) from None


def print_csv(key: str, rows: Sequence[Figures]) -> None:
    """Money is in dollars, and empty where no price is known."""
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    writer.writerow([key, "calls", *_CSV_MONEY, *_CSV_COUNTS, "tokens_saved"])
    money_of, counts_of = itemgetter(*_CSV_MONEY.values()), itemgetter(*_CSV_COUNTS, "saved")
    for row in rows:
        # Clients choose the names, and a spreadsheet would run one that looks like a formula.
        name = f"'{name}" if (name := one_line(row[key])).startswith(_FORMULA) else name
        money = ["" if each is None else f"{each:.9f}" for each in money_of(row)]
        writer.writerow([name, row["calls"], *money, *counts_of(row)])
    print(text.getvalue(), end="")


def show_rows(key: str, rows: Sequence[Figures], total: Figures) -> None:
    named = [*((row[key] or "(none)", row) for row in rows), ("Total", total)]
    show_named(f"By {key}", key.capitalize(), named)


def show_named(title: str, key: str, rows: Sequence[tuple[str, Figures]]) -> None:
    """It is laid out here, since rich takes half a minute for a month of runs."""
    from rich.cells import cell_len

    columns = [[label, *(f"{row[n]:,}" for _, row in rows)] for label, n in _COUNTS.items()]
    for label, n in _MONEY.items():
        if n == "cost" or any(row[n] for _, row in rows):
            columns.append([label, *(dollars(row[n]) for _, row in rows)])
    names = [key, *(one_line(name) for name, _ in rows)]
    width = min(max(map(cell_len, names)), _WIDEST_NAME)
    layout = "".join(f"   {{:>{max(map(len, column))}}}" for column in columns)
    head, *lines = (
        name + " " * (width - cell_len(name)) + layout.format(*cells)
        for name, *cells in zip(names, *columns, strict=True)
    )
    heading(title)
    console().print(head, style="dim", soft_wrap=True)
    print("\n".join(["─" * len(head), *lines]))


def savings(modes: Mapping[str, Figures]) -> Iterator[str]:
    """What was saved and what would have been, each of its own calls."""
    for mode, own in modes.items():
        if not own["received"]:
            continue
        tokens = own["saved" if mode == "active" else "would_save"]
        share = (
            f"{tokens:,} of {own['received']:,} input tokens ({percent(tokens, own['received'])})"
        )
        if mode == "active":
            yield f"Saved {share}{_worth(own)}."
            if spent := own["overhead"]:
                yield f"That is after {spent:,} tokens for the supervisor and for hidden rounds."
            continue
        calls = counted(own["calls"], "call")
        line = f"{calls} went out unchanged ({mode}). Shortening would save {share}"
        line += f", or {dollars(own['would_save_dollars'])}." if own["cost"] else "."
        if more := own["markers_could_save"]:
            line += f" Added cache markers could save up to {dollars(more)} more."
        yield line


def caveats(totals: Figures) -> Iterator[str]:
    """What went wrong, and what the figures leave out."""
    for status, calls in totals["failures"].items():
        how = "broke off" if status == "0" else f"failed with status {status}"
        yield f"{counted(calls, 'call')} {how}."
    if totals["supervised"] and totals["supervisor_cost"]:
        cost, saved = dollars(totals["supervisor_cost"]), dollars(totals["supervisor_saved"])
        yield f"The supervisor cost {cost}, and the lines that it left out saved {saved}."
    if totals["unpriced"]:
        models = clip(", ".join(totals["unpriced"]), 600)
        yield f"Costs leave out {models}: no price is known. The prices setting can give one."
    if calls := totals["unbudgeted"]:
        yield f"Warning: run_cost_budget could not limit {counted(calls, 'call')} without a price."
    if calls := totals["unsupervised"]:
        yield f"Not counted: {counted(calls, 'model call')} that Leadrope passed on unread."


def _worth(totals: Figures) -> str:
    if not (saved := totals["dollars_saved"]):
        return ""
    markers = totals["markers_saved"]
    return (
        f", and {dollars(saved)}: {dollars(saved - markers)} by shortening, "
        f"{dollars(markers)} by added cache markers"
    )
