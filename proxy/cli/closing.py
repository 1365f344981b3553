"""The closing lines of `wrap` and `run`: what was spent and what was saved."""

from __future__ import annotations

import shlex
from collections import Counter
from collections.abc import Iterator

from ..bill.summary import Summary
from ..settings import Settings
from ..wrap.tally import Tally
from . import stored
from .bill import failed_calls, markers_left_out
from .terminal import counted, dollars, percent

_NO_PRICE = "the cost is unknown: the model has no list price, and the `prices` setting gives none"


def lines(tally: Tally | None, settings: Settings) -> Iterator[str]:
    if tally is None:
        yield f"the proxy was stopped or replaced meanwhile. Details: {_report(set(), settings)}"
        return
    yield from tally.warnings
    calls, requests = tally.exchanges, counted(tally.requests, "request")
    yield from failed_calls(Counter(call.status for call in calls))
    received = sum(call.received for call in calls if call.status < 400)
    if not tally.requests:
        yield "no request arrived; the command may set its own base URL, or work in the background"
    elif not received:
        yield f"{requests}; no prompt was answered, so nothing was saved"
    else:
        cost = sum(call.cost or 0 for call in calls)
        yield f"spent an estimated {dollars(cost)} at list prices" if cost else _NO_PRICE
        bill = Summary()
        for call in calls:
            if call.mode != "active":
                bill.add(call.split, call.cost or 0, call.overhead_cost)
        yield from markers_left_out(bill.shown())
        would = sum(call.would_save for call in calls)
        verb, saved = (
            ("would have saved", would) if would else ("saved", sum(c.saved for c in calls))
        )
        worth = sum(c.would_save_dollars if would else c.dollars_saved or 0 for c in calls)
        yield (
            f"{requests}; {verb} an estimated {saved:,} of {received:,} input tokens net "
            f"({percent(saved, received)}), worth {dollars(worth)} at list prices. "
            f"Details: {_report({call.run for call in calls}, settings)}"
        )


def _report(runs: set[str], settings: Settings) -> str:
    state = ["--state", stored.address(settings)] if "state" in settings.model_fields_set else []
    return shlex.join(["leadrope", "report", *(runs if len(runs) == 1 else ()), *state])
