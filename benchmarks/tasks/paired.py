"""Compare two arms on the tasks that both have finished."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from math import comb


@dataclass(frozen=True)
class Paired:
    tasks: int
    wins: int
    losses: int

    @property
    def p_value(self) -> float:
        """McNemar's exact test, two-sided: the chance of so uneven a split from a fair coin."""
        flips = self.wins + self.losses
        tail = sum(comb(flips, heads) for heads in range(min(self.wins, self.losses) + 1))
        return min(1.0, 2 * tail / (1 << flips))


def pair(arm: Mapping[str, bool], baseline: Mapping[str, bool]) -> Paired:
    """Each maps a task to whether it was solved."""
    shared = arm.keys() & baseline.keys()
    return Paired(
        tasks=len(shared),
        wins=sum(arm[task] and not baseline[task] for task in shared),
        losses=sum(baseline[task] and not arm[task] for task in shared),
    )
