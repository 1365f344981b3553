"""`leadrope report`."""

from __future__ import annotations

import os
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated

import typer

from leadrope.policies.history.messages import clip

from ..settings import Settings
from .bill import failed_calls, markers_left_out, show_bill
from .options import AsJson, Key, with_settings
from .process import run_loop
from .radio import show_threads
from .remote import Refused, Remote
from .run_sources import Period, Run, Served, Stored
from .terminal import CommandError, counted, dollars, heading, percent, print_json, say, table

_ESTIMATES = "Savings are net and estimated. Cost is at list prices."


@with_settings("state")
def report(
    settings: Settings,
    run: Annotated[str, typer.Argument(metavar="RUN", show_default=False)] = "",
    url: Annotated[
        str | None,
        typer.Option("--url", metavar="URL", help="Ask a running proxy. [env var: LEADROPE_URL]"),
    ] = None,
    key: Key = "",
    as_json: AsJson = False,
    fail_on_loss: Annotated[
        bool, typer.Option("--fail-on-loss", help="Exit with 1 if a handoff lost something.")
    ] = False,
) -> None:
    """Show a run's agents, changes, handoffs and bill. With no RUN, show recent runs."""
    if not url and "state" not in settings.model_fields_set:
        url = os.environ.get("LEADROPE_URL")
    if fail_on_loss and not run:
        raise CommandError("--fail-on-loss needs a RUN")
    source = Served(settings, Remote(url, key)) if url else Stored(settings)
    if not run:
        period = run_loop(source.recent())
        print_json(period.runs) if as_json else _show_recent(period)
        return
    found = run_loop(source.named(run))
    if not found:
        message = f"there is no run {run!r} {source.place}."
        with suppress(Refused):  # only the operator may list runs
            recent = [each["run"] for each in run_loop(source.recent()).runs[:10]]
            message += f" Recent runs: {', '.join(recent) or 'none'}"
        raise CommandError(message)
    for each in found:
        (print_json if as_json else _show)(each)
    losses = sum(handoff["loss"] for each in found for handoff in each["handoffs"])
    if fail_on_loss and losses:
        raise CommandError(f"{counted(losses, 'handoff')} lost information", 1)


def _show_recent(period: Period) -> None:
    if not (runs := period.runs):
        say("No runs yet.")
        return
    table(
        "Recent runs",
        ["Run", "Started", "Mode", ">Calls", ">Input tokens", ">Saved", ">Cost"],
        map(_listed, runs),
    )
    _show_stuck(runs)
    by_mode = defaultdict(list)
    for run in runs:
        by_mode[run["mode"]].append(run)
    table(
        "Mean of a run, by mode",
        ["Mode", ">Runs", ">Calls", ">Input tokens", ">Cost"],
        (_means(mode, totals) for mode, totals in by_mode.items()),
    )
    show_bill(period.bill)
    print(f"\nThis covers {counted(period.totals['calls'], 'call')} since {_when(period.since)}.")
    _show_money(period.totals)
    print(_ESTIMATES)


def _when(at: float) -> str:
    return time.strftime("%m-%d %H:%M", time.localtime(at))


def _show_money(totals: Run) -> None:
    if saved := totals["dollars_saved"]:
        markers = totals["markers_saved"]
        say(
            f"Paid {dollars(totals['cost'])}, and saved {dollars(saved)}: "
            f"{dollars(saved - markers)} by shortening, {dollars(markers)} by added cache markers."
        )
    if totals["unpriced"]:
        models = clip(", ".join(totals["unpriced"]), 600)
        say(f"Costs leave out {models}: no price is known. The prices setting can give one.")
    if calls := totals["unbudgeted"]:
        say(f"Warning: run_cost_budget could not limit {counted(calls, 'call')} without a price.")


def _listed(run: Run) -> list[object]:
    counts = run["calls"], run["input_tokens"], run["saved"]
    return [run["run"], _when(run["at"]), run["mode"], *counts, dollars(run["cost"])]


def _show_stuck(runs: list[Run]) -> None:
    table(
        "Still stuck after a note, and spent since",
        ["Run", "Agents", "Stopped", ">Calls", ">Tokens", ">Cost"],
        (_stuck(run["run"], mark) for run in runs if (mark := run.get("stuck"))),
    )


def _stuck(run: str, mark: Run) -> list[object]:
    who, stopped = ", ".join(mark["agents"]), "yes" if mark["stopped"] else "no"
    return [run, who, stopped, mark["calls"], mark["tokens"], dollars(mark["cost"])]


def _means(mode: str, totals: list[Run]) -> list[object]:
    calls, tokens = (
        sum(t[name] for t in totals) / len(totals) for name in ("calls", "input_tokens")
    )
    costs = [each["cost"] for each in totals if each["cost"] is not None]
    cost = sum(costs) / len(costs) if costs else None
    return [mode, len(totals), f"{calls:.1f}", round(tokens), dollars(cost)]


def _show(run: Run) -> None:
    totals = run["totals"]
    say(f"Run {run['run']} ({run['mode'] or 'no calls yet'}): {clip(run['task'], 200)}")
    for line in failed_calls(Counter(each["status"] for each in run["exchanges"])):
        say(f"{line}.")
    _show_stuck([totals | {"run": run["run"]}])
    table(
        "Agents",
        ["Agent", ">Calls", ">Input tokens", ">Output tokens", ">Saved", ">Cost", ">Seconds"],
        [*(_agent(each["name"], each) for each in run["agents"]), _agent("Total", totals)],
    )
    table(
        "What each stage passed on",
        ["Agent", "Follows", "Last reply"],
        (_stage(run, each) for each in run["agents"]),
    )
    active = run["mode"] == "active"
    table(
        "What Leadrope changed" if active else "What Leadrope would have changed",
        [">Call", "Agent", "Tool", "Action", "Reason", ">Tokens saved"],
        _changes(run),
    )
    table(
        "Handoffs",
        ["From", "To", "Kind", "Verdict", ">Kept", "Missing"],
        map(_handoff, run["handoffs"]),
    )
    if run["threads"]:
        heading("Radio")
        show_threads(run["threads"])
    show_bill(run["bill"])
    verb, saved = ("Saved", totals["saved"]) if active else ("Would save", totals["would_save"])
    share = percent(saved, totals["received"])
    counts = "the provider's" if totals["usage_reported"] else "partly estimated"
    sent = f"{totals['received']:,} tokens that agents sent, by Leadrope's count"
    print(f"\n{verb} {saved:,} of the {sent} ({share}).")
    if not active:
        _show_unapplied(run)
    _show_money(totals)
    print(f"{_ESTIMATES} Input and output counts are {counts}.")


def _show_unapplied(run: Run) -> None:
    if (worth := run["totals"]["would_save_dollars"]) is None:
        return
    clauses = f"Shortening would save {dollars(worth)}", *markers_left_out(run["bill"])
    say(f"{'; '.join(clauses)}.")


def _agent(name: str, totals: Run) -> list[object]:
    counts = [totals[each] for each in ("calls", "input_tokens", "output_tokens", "saved")]
    return [name, *counts, dollars(totals["cost"]), f"{totals['seconds']:.1f}"]


def _stage(run: Run, agent: Run) -> list[object]:
    senders = [agent["parent"], *(h["from"] for h in run["handoffs"] if h["to"] == agent["name"])]
    return [
        agent["name"],
        ", ".join(dict.fromkeys(filter(None, senders))),
        clip(agent["output"], 240),
    ]


def _changes(run: Run) -> Iterator[list[object]]:
    for number, exchange in enumerate(run["exchanges"], 1):
        for change in exchange["changes"]:
            what = change.get("tool", ""), change["action"], clip(change["reason"], 160)
            yield [number, exchange["agent"], *what, change.get("saved", 0)]


def _handoff(handoff: Run) -> list[object]:
    verdict = handoff["verdict"] + (", restored" if handoff["restored"] else "")
    missing = clip(", ".join(handoff["missing"]) or handoff["lost"], 160)
    return [
        handoff["from"],
        handoff["to"],
        handoff["kind"],
        verdict,
        f"{handoff['kept']:.0%}",
        missing,
    ]
