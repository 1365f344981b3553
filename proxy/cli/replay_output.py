"""What `replay` prints."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from ..ledger import bill, books, periods
from ..ledger.totals import NANO, Totals
from ..replay import remedies
from ..replay.inputs import Inputs
from ..replay.results import Results
from ..replay.tally import Tally
from . import figures, terminal
from .bill import show_bill
from .terminal import counted, dollars, percent


def as_json(tally: Tally, inputs: Inputs) -> dict[str, Any]:
    totals, results = tally.totals, tally.results
    saved, markers = totals["would_save_dollars"], totals["markers_would_save"]
    whole = {
        "before": totals["cost"],
        "after": totals["cost"] - saved,
        "saved_by_shortening": saved - markers,
        "saved_by_markers": markers,
    }
    tokens = totals["received"]
    of_input = {"before": totals["input_cost"], "after": totals["proxied_input_cost"]}
    return {
        "requests": totals["calls"],
        "recorded": totals["calls"] - totals["estimated"],
        "unpriced": totals["unpriced_calls"],
        "unpriced_models": sorted(filter(None, totals.family("unpriced"))),
        "notes": results.notes,
        "tokens": {"before": tokens, "after": tokens - totals["would_save"]},
        "bill": {name: round(amount / NANO, 6) for name, amount in of_input.items()},
        "whole_bill": {name: round(amount / NANO, 6) for name, amount in whole.items()},
        "split": _bill(tally, totals),
        "costliest": [{"name": name} | asdict(source) for name, source in results.costliest()],
        "kinds": {name: asdict(kind) for name, kind in results.kinds.items()},
        "caveats": [*warnings(tally), *_basis(tally, totals)],
        "skipped": len(inputs.problems),
        "other_files": len(inputs.other_files),
    }


def show_rows(tally: Tally, key: str, *, as_csv: bool, as_json: bool) -> None:
    totals, rows = tally.totals, periods.table(tally.rows, key)
    if as_csv:
        figures.print_csv(key, rows)
    elif as_json:
        terminal.print_json(rows)
    elif rows:
        figures.show_rows(key, rows, totals.shown())
    else:
        print("No requests match.")
    for line in _basis(tally, totals):
        (terminal.tell if as_csv or as_json else terminal.say)(line)


def show(tally: Tally) -> None:
    totals, results = tally.totals, tally.results
    if not totals["calls"]:
        print("No requests match.")
        return
    terminal.heading(_headline(tally, totals))
    cost, saved = totals["cost"], totals["would_save_dollars"]
    markers = totals["markers_would_save"]
    if saved > 0:
        line = f"Leadrope would have saved {dollars(saved / NANO)} ({percent(saved, cost)}), net"
        parts = f": {percent(saved - markers, cost)} by shortening, "
        parts += f"{percent(markers, cost)} by added cache markers"
        print(f"{line}{parts if markers else ', by shortening results'}.")
    else:
        print("Leadrope would have saved nothing here", end="")
        print(f", and added {dollars(-saved / NANO)}." if saved else ".")
    show_bill(_bill(tally, totals))
    if len(costliest := results.costliest()) > 1:
        terminal.table(
            "The costliest commands and files. Every later request pays for a result again",
            ["Command or file", ">Calls", ">Tokens", ">Cost"],
            ([_brief(name), own.calls, own.tokens, dollars(own.cost)] for name, own in costliest),
        )
    if results.most_examples:
        _show_changes(results)
    print()
    for line in _basis(tally, totals):
        terminal.say(line)


def warnings(tally: Tally) -> Iterator[str]:
    totals = tally.totals
    if min(totals["untimed"], totals["estimated"]) > 1:
        yield (
            f"{counted(totals['untimed'], 'request')} had no time of their own that could be read, "
            "so no pause ends the simulated cache, and the saving may be far too high. Give each "
            "request a timestamp such as 2026-12-31T09:30:00Z"
        )
    if tally.undated:
        yield f"the period leaves out {counted(tally.undated, 'request')} without a time"


def _bill(tally: Tally, totals: Totals) -> dict[str, Any]:
    return bill.shown(totals, tally.misses.values()) | {"advice": remedies.advise(tally)}


def _headline(tally: Tally, totals: Totals) -> str:
    days = sorted(filter(None, books.grouped(tally.rows, "day")))
    when = f", {' to '.join(sorted({days[0], days[-1]}))}" if days else ""
    about = "About " if totals["estimated"] or totals["unpriced_calls"] else ""
    sessions = counted(len(books.grouped(tally.rows, "session")), "session")
    cost, requests = dollars(totals["cost"] / NANO), counted(totals["calls"], "request")
    return f"{about}{cost} at list prices, for {requests} in {sessions}{when}"


def _basis(tally: Tally, totals: Totals) -> Iterator[str]:
    """Each way in which the bill differs from a plain sum of the usage on record."""
    if tally.repeated:
        repeats = counted(tally.repeated, "request")
        yield f"Counted only once: {repeats} that copies, forks or sub-agents' files repeat."
    if tokens := totals["uncounted_output"]:
        yield (
            f"The bill includes {dollars(totals['uncounted_cost'] / NANO)} for about {tokens:,} "
            "output tokens that the transcripts hold, but did not count before the reply ended."
        )
    if estimated := totals["estimated"]:
        yield f"No usage is recorded for {counted(estimated, 'request')}, so it was estimated."
    if unpriced := totals.family("unpriced"):
        names = ", ".join(name or "no model named" for name in unpriced)
        yield (
            f"Priced as {tally.price_as}: {counted(totals['unpriced_calls'], 'request')} with no "
            f"list price ({names}). --price-as or the prices setting can correct that."
        )
    if totals["estimated"] and not tally.results.kinds:
        yield "No tool result was recognised. The markers setting names other ways to mark them."


def _show_changes(results: Results) -> None:
    kinds = sorted(results.kinds.items(), key=lambda each: each[1].after - each[1].before)
    terminal.table(
        "What Leadrope would shorten, with each result counted once",
        ["Kind", ">Results", ">Shortened", ">Tokens before", ">Tokens after"],
        ([name, k.results, k.shortened, k.before, k.after] for name, k in kinds if k.shortened),
    )
    for example in results.examples:
        terminal.before_and_after(example.title, example.before, example.after)


def _brief(name: str) -> str:
    """Both ends, since a path is known by its end."""
    return name if len(name) <= 72 else f"{name[:30]}…{name[-41:]}"
