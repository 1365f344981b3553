"""Divide a run's net saving among its changes, so that the parts add up to the whole.

A change counts again in each later request of its conversation, until the client drops its step.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from ...store.records import Change, Exchange
from .period import net_saving

REST = ("untraced", "added", "hidden_rounds", "supervisor")


@dataclass
class Credit:
    """For all that was done to one result, or for one compaction."""

    step: int  # the index of the call that was the first to carry it
    changes: list[Change]
    each: int  # tokens saved in one request
    requests: int = 0


def divide(calls: Sequence[Exchange]) -> tuple[list[Credit], dict[str, int]]:
    """The credits, and the rest of the saving by the names in `REST`."""
    credits: list[Credit] = []
    by_thread: defaultdict[str, list[Credit]] = defaultdict(list)
    rest = Counter[str]()
    for step, call in enumerate(calls):
        standing, new = by_thread[call.thread], list(_credits(step, call))
        carried = sum(credit.each for credit in (*standing, *new))
        if call.received and call.carried is not None:
            del standing[_stretch(standing, carried - call.carried)]
            carried = call.carried
        standing += new
        credits += new
        if call.received:
            for credit in standing:
                credit.requests += 1
            rest["untraced"] += carried - sum(credit.each for credit in standing)
            rest["added"] += net_saving(call) + call.overhead - carried
        rest["hidden_rounds"] -= call.overhead - call.supervisor_tokens
        rest["supervisor"] -= call.supervisor_tokens
    return credits, {name: rest[name] for name in REST}


def _credits(step: int, call: Exchange) -> Iterator[Credit]:
    for _, group in groupby(call.changes, lambda change: change.diff or object()):
        changes = list(group)
        yield Credit(step, changes, sum(change.saved for change in changes))


def _stretch(credits: Sequence[Credit], tokens: int) -> slice:
    """The neighbours that save so many tokens. A client that trims or rewinds drops neighbours."""
    starts, total = {0: 0}, 0
    for end, credit in enumerate(credits if tokens else (), 1):
        total += credit.each
        if total - tokens in starts:
            return slice(starts[total - tokens], end)
        starts.setdefault(total, end)
    return slice(0)
