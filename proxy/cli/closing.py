"""The closing lines: what was spent and what was saved."""

from __future__ import annotations

import shlex
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from ..bill.summary import Summary
from ..seam import Feature
from ..settings import Settings
from ..store.records import Exchange
from ..support.metrics import Metrics
from ..values import Outcome
from . import stored
from .bill import failed_calls, markers_left_out
from .terminal import counted, dollars, percent

_NO_PRICE = "the cost is unknown: the model has no list price, and the `prices` setting gives none"


@dataclass
class Tally(Feature):
    """What the metrics do not say of this proxy's requests. Others may write to the same store."""

    runs: set[str] = field(default_factory=set)
    statuses: Counter[int] = field(default_factory=Counter)
    would_save_dollars: float = 0
    unchanged: Summary = field(default_factory=Summary)  # the bill of shadow and held-out requests

    async def finished(self, outcome: Outcome, exchange: Exchange | None) -> None:
        if not exchange:
            return
        self.runs.add(exchange.run)
        self.statuses[exchange.status] += 1
        self.would_save_dollars += exchange.would_save_dollars
        if exchange.mode != "active":
            self.unchanged.add(exchange.split, exchange.cost or 0, exchange.overhead_cost)


def lines(metrics: Metrics, tally: Tally, settings: Settings) -> Iterator[str]:
    totals: dict[str, float] = {}
    for sample in (sample for family in metrics.registry.collect() for sample in family.samples):
        name = sample.name.removeprefix("leadrope_").removesuffix("_total")
        totals[name] = totals.get(name, 0) + sample.value
    requests = counted(int(totals["requests"]), "request")
    yield from failed_calls(tally.statuses)
    if not totals["requests"]:
        yield "no request arrived; the command may set its own base URL"
    elif not totals["tokens_received"]:
        yield f"{requests}; no prompt was answered, so nothing was saved"
    else:
        yield _spent(totals)
        yield from markers_left_out(tally.unchanged.shown())
        saved = _saved(totals, tally.would_save_dollars)
        yield f"{requests}; {saved}. Details: {_report_command(tally.runs, settings)}"


def _spent(totals: dict[str, float]) -> str:
    cost, unpriced = totals["cost_dollars"], int(totals["unpriced_requests"])
    if not cost:
        return _NO_PRICE if unpriced else "nothing spent"
    left_out = f", not counting {counted(unpriced, 'request')} with no price" if unpriced else ""
    return f"spent an estimated {dollars(cost)} at list prices{left_out}"


def _saved(totals: dict[str, float], would_save_dollars: float) -> str:
    received, would_save = totals["tokens_received"], totals["shadow_tokens_saved"]
    verb, saved = (
        ("would have saved", would_save) if would_save else ("saved", totals["tokens_saved"])
    )
    by_markers = totals["marker_dollars_saved"]
    worth = would_save_dollars if would_save else totals["dollars_saved"] - by_markers
    return (
        f"{verb} an estimated {saved:,.0f} of {received:,.0f} input tokens net "
        f"({percent(saved, received)})"
        + (f", worth {dollars(worth)} at list prices" if round(worth, 6) else "")
        + (f"; added cache markers saved another {dollars(by_markers)}" if by_markers else "")
    )


def _report_command(runs: set[str], settings: Settings) -> str:
    state = ["--state", stored.address(settings)] if "state" in settings.model_fields_set else []
    return shlex.join(["leadrope", "report", *(runs if len(runs) == 1 else ()), *state])
