"""What one command's requests came to. Others may write to the same store meanwhile."""

from dataclasses import dataclass

from msgspec import Struct, field

from ..ledger.totals import Totals
from ..seam import Feature
from ..store.records import Exchange
from ..values import Outcome


class Tally(Struct):
    requests: int = 0  # those without a prompt too
    by_mode: dict[str, dict[str, int]] = field(default_factory=dict)  # the ledger's totals
    runs: set[str] = field(default_factory=set)
    warnings: list[str] = field(default_factory=list)


@dataclass
class Counting(Feature):
    tally: Tally

    async def finished(self, outcome: Outcome, exchange: Exchange | None) -> None:
        self.tally.requests += 1
        sums = self.tally.by_mode
        if outcome.is_unsupervised:
            sums[""] = Totals(unsupervised=1) + sums.get("", {})
        if exchange:
            sums[exchange.mode] = Totals.of(exchange) + sums.get(exchange.mode, {})
            self.tally.runs.add(exchange.run)
