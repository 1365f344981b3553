"""Print the ledger's totals: for one period, or in a row for each day, model or other key."""

from __future__ import annotations

import csv
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any

import typer

from leadrope.policies.history.messages import clip

from .terminal import CommandError, counted, dollars, one_line, percent, table

if TYPE_CHECKING:
    from ..ledger.books import Period

Figures = Mapping[str, Any]  # from `Totals.shown`

_DAY = "A date such as 2026-12-31, or a number of days ago such as 30d. Days are in UTC."
Since = Annotated[
    str, typer.Option(metavar="DAY", help=f"The first day. {_DAY}", show_default=False)
]
Until = Annotated[str, typer.Option(metavar="DAY", help="The last day.", show_default=False)]
AsCsv = Annotated[bool, typer.Option("--csv", help="Print CSV, with a row for each value of --by.")]

_MONEY_COLUMNS = {
    "cost": "cost",
    "saved": "dollars_saved",
    "saved_by_markers": "markers_saved",
    "would_save": "would_save_dollars",
}
_COUNT_COLUMNS = "failed", "unpriced_calls", "input_tokens", "output_tokens"
_FORMULA = ("=", "+", "-", "@")


def period_of(since: str, until: str) -> Period:
    from ..ledger.books import Period

    try:
        return Period.parse(since, until)
    except ValueError as error:
        raise CommandError(str(error)) from None


def print_csv(key: str, rows: Sequence[Figures]) -> None:
    """Money is in dollars, and empty where no price is known."""
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow([key, "calls", *_MONEY_COLUMNS, *_COUNT_COLUMNS, "tokens_saved"])
    for row in rows:
        # Clients choose the names, and a spreadsheet would run one that looks like a formula.
        name = f"'{name}" if (name := one_line(row[key])).startswith(_FORMULA) else name
        money = (
            "" if row[each] is None else f"{row[each]:.9f}" for each in _MONEY_COLUMNS.values()
        )
        writer.writerow([name, row["calls"], *money, *map(row.get, _COUNT_COLUMNS), row["saved"]])


def show_rows(key: str, rows: Sequence[Figures], total: Figures) -> None:
    named = [*((row[key] or "(none)", row) for row in rows), ("Total", total)]
    show_named(f"By {key}", key.capitalize(), named)


def show_named(title: str, key: str, rows: Sequence[tuple[str, Figures]]) -> None:
    """A column of savings is left out if it would hold only zeros."""
    optional = {">Saved": "dollars_saved", ">Would save": "would_save_dollars"}
    money = {">Cost": "cost"}
    money |= {column: n for column, n in optional.items() if any(row[n] for _, row in rows)}
    counts = {">Calls": "calls", ">Input tokens": "input_tokens", ">Output tokens": "output_tokens"}
    table(
        title,
        [key, *counts, *money],
        (
            [name, *map(row.get, counts.values()), *(dollars(row[n]) for n in money.values())]
            for name, row in rows
        ),
    )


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
        yield f"Not counted: {counted(calls, 'model call')} on routes that Leadrope does not read."


def _worth(totals: Figures) -> str:
    if not (saved := totals["dollars_saved"]):
        return ""
    markers = totals["markers_saved"]
    return (
        f", and {dollars(saved)}: {dollars(saved - markers)} by shortening, "
        f"{dollars(markers)} by added cache markers"
    )
