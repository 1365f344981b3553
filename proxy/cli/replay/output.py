"""What `replay` prints."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

from ...ledger import bill
from .. import terminal
from ..bill import show_bill
from ..terminal import counted, dollars, percent
from .inputs import Inputs
from .replayer import Replayer
from .totals import Totals


def figures(replayer: Replayer, inputs: Inputs) -> dict[str, Any]:
    totals = replayer.totals
    direct, proxied = totals.direct, totals.proxied
    whole = {
        "before": direct.whole,
        "after": proxied.whole,
        "saved_by_shortening": totals.saved - totals.saved_by_markers,
        "saved_by_markers": totals.saved_by_markers,
    }
    return {
        "requests": totals.requests,
        "recorded": totals.recorded,
        "unpriced": totals.unpriced.total(),
        "unpriced_models": sorted(filter(None, totals.unpriced)),
        "notes": totals.notes,
        "tokens": {"before": direct.tokens, "after": proxied.tokens},
        "bill": {"before": round(direct.input, 6), "after": round(proxied.input, 6)},
        "whole_bill": {name: round(amount, 6) for name, amount in whole.items()},
        "split": bill.shown(replayer.bill, replayer.misses.values()),
        "kinds": {name: asdict(kind) for name, kind in totals.kinds.items()},
        "skipped": len(inputs.problems),
        "other_files": inputs.other_files,
    }


def show(replayer: Replayer, price_as: str) -> None:
    """The saving comes last, where a terminal leaves it in view."""
    totals = replayer.totals
    for example in totals.examples:
        terminal.before_and_after(example.title, example.before, example.after)
    terminal.table(
        "Tool results by kind of content, each counted once",
        ["Kind", ">Results", ">Shortened", ">Tokens before", ">Tokens after", ">Saved"],
        (
            [name, k.results, k.shortened, k.before, k.after, percent(k.before - k.after, k.before)]
            for name, k in sorted(totals.kinds.items(), key=lambda e: e[1].after - e[1].before)
        ),
    )
    show_bill(bill.shown(replayer.bill, replayer.misses.values()))
    _show_saving(totals)
    print()
    _show_basis(totals, price_as)


def _show_saving(totals: Totals) -> None:
    direct, proxied, markers = totals.direct, totals.proxied, totals.saved_by_markers
    is_known = totals.recorded == totals.requests and not totals.unpriced
    billed = "Billed" if is_known else "Billed, estimated"
    rows = {
        billed: direct.whole,
        "Saved by shortening": totals.saved - markers,
        "Saved by added cache markers": markers,
        "Through Leadrope, estimated": proxied.whole,
    }
    terminal.table(
        f"The whole bill of {counted(totals.requests, 'request')}, at list prices",
        ["", ">Cost", ">Share"],
        ([name, dollars(amount), percent(amount, direct.whole)] for name, amount in rows.items()),
    )


def _show_basis(totals: Totals, price_as: str) -> None:
    print(
        f"Input tokens: {totals.direct.tokens:,}, and {totals.proxied.tokens:,} through Leadrope."
    )
    print(f"The saving is net of the recall tool and {counted(totals.notes, 'note')}.")
    print("It assumes that the agent acts as recorded and never recalls a cut.")
    if estimated := totals.requests - totals.recorded:
        print(
            f"No usage is recorded for {counted(estimated, 'request')}, so a cache was simulated."
        )
    if unpriced := totals.unpriced:
        names = ", ".join(name or "no model named" for name in unpriced)
        requests = counted(unpriced.total(), "request")
        terminal.say(f"Priced as {price_as}: {requests} with no list price ({names}).")
    if any(unpriced):
        print("--price-as can name a closer model, and the prices setting can give each its own.")
    if not totals.kinds:
        print("No tool result was recognised. The markers setting names other ways to mark them.")
