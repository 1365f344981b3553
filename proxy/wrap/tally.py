"""What one command's requests came to. Others may write to the same store meanwhile."""

from __future__ import annotations

from dataclasses import dataclass

from msgspec import Struct

from ..seam import Feature
from ..store.records import Exchange
from ..values import Outcome


class Tally(Struct):
    requests: int = 0
    exchanges: list[Exchange] = []
    warnings: list[str] = []


@dataclass
class Counting(Feature):
    tally: Tally

    async def finished(self, outcome: Outcome, exchange: Exchange | None) -> None:
        self.tally.requests += 1
        if exchange:
            self.tally.exchanges.append(exchange)
