"""Divide a run's net saving among its changes, so that the parts add up to the whole.

A change counts again in each later request of its conversation, until the client drops its step.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from ...ledger import books
from ...ledger.runs import Run
from ...store.records import Change, Exchange
from .visit import View


@dataclass
class _Credit:
    """For all that was done to one result, or for one compaction."""

    step: int  # the index of the call that was the first to carry it
    changes: list[Change]
    each: int  # tokens saved in one request
    requests: int = 0


def divide(run: Run, *, applied: bool) -> View:
    """Of the calls that Leadrope changed, or else of those that it sent unchanged."""
    credits: list[_Credit] = []
    by_thread: defaultdict[str, list[_Credit]] = defaultdict(list)
    calls = {step: c for step, c in enumerate(run.calls) if (c.mode == "active") == applied}
    for step, call in calls.items():
        standing, new = by_thread[call.thread], [*_credits(step, call)]
        if call.received and call.carried is not None:
            del standing[_stretch(standing, sum(c.each for c in standing + new) - call.carried)]
        standing += new
        credits += new
        for credit in standing if call.received else ():
            credit.requests += 1
    totals = books.total(row for row in run.sums.rows if (row.keys["mode"] == "active") == applied)
    net = totals["saved" if applied else "would_save"]
    rest = {
        "added": -sum(map(added_tokens, calls.values())),
        "hidden_rounds": totals["supervisor_tokens"] - totals["overhead"],
        "supervisor": -totals["supervisor_tokens"],
    }
    rest["untraced"] = net - sum(rest.values()) - sum(c.each * c.requests for c in credits)
    return {"applied": applied, "credits": credits, "rest": rest, "net": net}


def added_tokens(call: Exchange) -> int:
    """What a request took beyond the changes in its history, chiefly for Leadrope's tools."""
    if not call.received or call.carried is None:
        return 0
    return call.carried - (call.received - call.forwarded + call.would_save)


def _credits(step: int, call: Exchange) -> Iterator[_Credit]:
    for _, group in groupby(call.changes, lambda change: change.diff or object()):
        changes = list(group)
        yield _Credit(step, changes, sum(change.saved for change in changes))


def _stretch(credits: Sequence[_Credit], tokens: int) -> slice:
    """The neighbours that save so many tokens. A client that trims or rewinds drops neighbours."""
    starts, total = {0: 0}, 0
    for end, credit in enumerate(credits if tokens else (), 1):
        total += credit.each
        if total - tokens in starts:
            return slice(starts[total - tokens], end)
        starts.setdefault(total, end)
    return slice(0)
