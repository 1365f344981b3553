"""`leadrope report`."""

import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated

import typer

from leadrope.policies.history.messages import clip

from ..ledger import Grouping
from ..settings import Settings
from . import figures
from .bill import show_bill
from .figures import AsCsv, Since, Until
from .options import AsJson, Key, Url, with_settings
from .process import run_loop, tune
from .radio import show_threads
from .remote import Refused
from .sources import Json, Served, Stored, source
from .terminal import CommandError, counted, dollars, heading, print_json, say, table, tell

_ESTIMATES = "Savings are net and estimated, by Leadrope's own count of tokens."
_AUDIT_PATIENCE = 90  # seconds; a comparison gives up after 60 of processor time
_FAULTS = (
    ("losses", "handoff", "lost information"),
    ("not_checked", "handoff", "could not be checked"),
    ("auditing", "call", "had an audit that did not finish"),
    ("unaudited", "call", "ran with the audit off"),
)


@with_settings("state")
def report(
    settings: Settings,
    run: Annotated[str, typer.Argument(metavar="RUN", show_default=False)] = "",
    since: Since = "",
    until: Until = "",
    of_team: Annotated[
        str | None, typer.Option("--team", metavar="NAME", help="Only this team's calls.")
    ] = None,
    by: Annotated[Grouping | None, typer.Option(help="One row for each of these.")] = None,
    only_proof: Annotated[
        bool, typer.Option("--proof", help="Only the comparison with the held-out runs.")
    ] = False,
    as_csv: AsCsv = False,
    as_json: AsJson = False,
    url: Url = None,
    key: Key = "",
    fail_on_loss: Annotated[
        bool,
        typer.Option(
            "--fail-on-loss", help="Exit with 1 if a handoff lost text or was not checked."
        ),
    ] = False,
) -> None:
    """Show what a period cost and saved or, for a RUN, its agents, changes, handoffs and bill."""
    if fail_on_loss and not run:
        raise CommandError("--fail-on-loss needs a RUN")
    if run and (since or until or by or as_csv or of_team is not None):
        raise CommandError("a RUN is shown whole, without --since, --until, --team, --by or --csv")
    if only_proof and (run or by or as_csv):
        raise CommandError("--proof compares the runs of a period, without a RUN, --by or --csv")
    if as_csv and as_json:
        raise CommandError("choose one of --csv and --json")
    period, ledger = figures.period_of(since, until), source(settings, url, key)
    if run:
        _report_run(ledger, run, as_json=as_json, fail_on_loss=fail_on_loss)
        return
    tune()
    grouping = by or ("day" if as_csv else "")
    found = run_loop(ledger.report(period, of_team, grouping, all_runs=as_json and not only_proof))
    if as_csv:
        figures.print_csv(grouping, found["rows"])
    elif as_json:
        print_json(found["proof" if only_proof else "rows" if by else "runs"])
    elif only_proof:
        _show_proof(found["proof"])
    elif not (found["totals"]["calls"] or found["totals"]["unsupervised"]):
        say("No calls match." if since or until or of_team else "No runs yet.")
    else:
        figures.show_rows(by, found["rows"], found["totals"]) if by else _show_period(found)
        _show_footing(found)
        if found.get("proof"):
            _show_proof(found["proof"])


def _report_run(ledger: Stored | Served, run: str, *, as_json: bool, fail_on_loss: bool) -> None:
    if not (found := run_loop(ledger.run(run))):
        message = f"there is no run {run!r} {ledger.place}."
        with suppress(Refused):  # only the operator may list runs
            recent = run_loop(ledger.report(figures.period_of("", "")))["runs"][:10]
            names = [each["run"] for each in recent]
            hint = f"Recent runs: {', '.join(names) or 'none'}"
            message += f" {'Another key has one.' if run in names else hint}"
        raise CommandError(message)
    deadline = time.monotonic() + _AUDIT_PATIENCE
    while fail_on_loss and found["totals"]["auditing"] and time.monotonic() < deadline:
        time.sleep(0.5)
        found = run_loop(ledger.run(run)) or found
    (print_json if as_json else _show_run)(found)
    faults = [
        f"{counted(count, what)} {fault}"
        for name, what, fault in _FAULTS
        if (count := found["totals"][name])
    ]
    if (callers := found["callers"]) > 1:
        faults.append(f"handoffs between its {callers} keys go unchecked without --scope shared")
    if fail_on_loss and faults:
        raise CommandError(", and ".join(faults), 1)
    if fail_on_loss and not found["handoffs"]:
        tell("no handoff was found, so none was compared")


def _show_period(found: Json) -> None:
    runs, totals = found["runs"], found["totals"]
    listed = [
        (f"{run['run']}  {_when(run['at'])}  {run['mode']}  {run['team']}", run) for run in runs
    ]
    figures.show_named("Latest runs", "Run, its start, mode and team", listed)
    _show_stuck(runs)
    show_bill(found["bill"])
    calls = counted(totals["calls"], "call")
    print(f"\nThis covers {calls}, from {found['since']} to {found['until']} in UTC.", end="")


def _show_footing(found: Json) -> None:
    totals = found["totals"]
    print()
    if totals["cost"] is not None:
        say(f"Paid {dollars(totals['cost'])}.")
    for line in (*figures.savings(found["modes"]), *figures.caveats(totals)):
        say(line)
    usage = "the provider's" if totals["usage_reported"] else "partly estimated"
    say(f"{_ESTIMATES} Cost is as billed, or else {usage} usage at list prices.")


def _show_proof(proof: Json | None) -> None:
    if not proof:
        say("None of these runs was held out. Start Leadrope with --holdout 0.2 to compare.")
        return
    table(
        "Hold-out: {active:,} active and {holdout:,} held-out runs".format_map(proof["runs"]),
        ["Measure", ">Active", ">Held out", ">Change", ">95% interval"],
        ([measure["label"], *measure["shown"].values()] for measure in proof["measures"]),
    )
    print()
    for line in (*proof["notes"], proof["sentence"]):
        say(line)


def _when(at: float) -> str:
    return time.strftime("%m-%d %H:%M", time.localtime(at))


def _show_stuck(runs: list[Json]) -> None:
    table(
        "Still stuck after a note, and spent since",
        ["Run", "Agents", "Stopped", ">Calls", ">Tokens", ">Cost"],
        (_stuck(run["run"], mark) for run in runs if (mark := run.get("stuck"))),
    )


def _stuck(run: str, mark: Json) -> list[object]:
    who, stopped = ", ".join(mark["agents"]), "yes" if mark["stopped"] else "no"
    return [run, who, stopped, mark["calls"], mark["tokens"], dollars(mark["cost"])]


def _show_run(run: Json) -> None:
    totals = run["totals"]
    say(f"Run {run['run']} ({run['mode'] or 'no calls yet'}): {clip(run['task'], 200)}")
    _show_stuck([totals | {"run": run["run"]}])
    agents = [*((each["name"], each) for each in run["agents"]), ("Total", totals)]
    figures.show_named("Agents", "Agent", agents)
    table(
        "What each stage passed on",
        ["Agent", "Follows", "Last reply"],
        (_stage(run, each) for each in run["agents"] if each["output"]),
    )
    for title, is_real in (("changed", True), ("would have changed", False)):
        table(
            f"What Leadrope {title}",
            [">Call", "Agent", "Tool", "Action", "Reason", ">Tokens saved"],
            _changes(run, is_real=is_real),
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
    if (shown := len(run["exchanges"])) < totals["calls"]:
        print(f"\nThe sums cover every call. The details cover {shown:,} of them.", end="")
    _show_footing(run)


def _stage(run: Json, agent: Json) -> list[object]:
    senders = [agent["parent"], *(h["from"] for h in run["handoffs"] if h["to"] == agent["name"])]
    return [
        agent["name"],
        ", ".join(dict.fromkeys(filter(None, senders))),
        clip(agent["output"], 240),
    ]


def _changes(run: Json, *, is_real: bool) -> Iterator[list[object]]:
    first = 1 + max(0, run["totals"]["calls"] - len(run["exchanges"]))
    for number, exchange in enumerate(run["exchanges"], first):
        for change in exchange["changes"] if (exchange["mode"] == "active") == is_real else ():
            what = change.get("tool", ""), change["action"], clip(change["reason"], 160)
            yield [number, exchange["agent"], *what, change.get("saved", 0)]


def _handoff(handoff: Json) -> list[object]:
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
