"""The closing lines of `wrap` and `run`: what was spent and what was saved."""

import shlex
from collections.abc import Iterator

from ..ledger.books import Row
from ..ledger.runs import by_mode
from ..ledger.totals import Totals
from ..settings import Settings
from ..wrap.tally import Tally
from . import figures, stored
from .terminal import counted, dollars


def lines(tally: Tally | None, settings: Settings) -> Iterator[str]:
    if tally is None:
        yield f"the proxy was stopped or replaced meanwhile. Details: {_report(set(), settings)}"
        return
    total = Totals.sum(tally.by_mode.values())
    yield from tally.warnings
    yield from figures.caveats(total.shown())
    if not tally.requests:
        yield "no request arrived; the command may set its own base URL, or work in the background"
    elif total["calls"] == total["failed"] and not total["cost"]:
        how = "supervised" if total["unsupervised"] else "answered"
        yield f"{counted(tally.requests, 'request')}; no prompt was {how}, so nothing was saved"
    else:
        rows = [Row({"mode": mode}, Totals(sums)) for mode, sums in tally.by_mode.items()]
        cost = dollars(total.dollars("cost")) if total["priced"] else "an unknown amount"
        yield f"{counted(total['calls'], 'call')} cost {cost}, as billed or at list prices."
        yield from figures.savings(by_mode(rows))
        yield f"Savings are net and estimated. Details: {_report(tally.runs, settings)}"


def _report(runs: set[str], settings: Settings) -> str:
    state = ["--state", stored.address(settings)] if "state" in settings.model_fields_set else []
    return shlex.join(["leadrope", "report", *(runs if len(runs) == 1 else ()), *state])
