"""Add up the splits of a run or a period. Memory grows with the names, not with the requests."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from . import advice
from .records import PARTS, Miss, Split


@dataclass
class Misses:
    """Those with one cause."""

    requests: int = 0
    tokens: int = 0
    cost: float = 0
    detail: str = ""  # of the largest
    largest: int = 0

    def add(self, miss: Miss) -> None:
        self.requests += 1
        self.tokens += miss.tokens
        self.cost += miss.cost
        if miss.tokens >= self.largest:
            self.largest, self.detail = miss.tokens, miss.detail


@dataclass
class _Toolset:
    requests: int = 0
    cost: float = 0


class Summary:
    def __init__(self) -> None:
        self.parts = dict.fromkeys(PARTS, 0.0)
        self.results: defaultdict[str, float] = defaultdict(float)
        self.misses: defaultdict[str, Misses] = defaultdict(Misses)
        self._toolsets: defaultdict[str, _Toolset] = defaultdict(_Toolset)
        self._offered: dict[str, Mapping[str, float]] = {}
        self._called: set[str] = set()

    def add(self, split: Split | None, cost: float, overhead: float = 0) -> None:
        """One request, with its whole cost and the part of that which Leadrope spent."""
        for name, dollars in parts(split, cost, overhead).items():
            self.parts[name] += dollars
        if split is None:
            return
        for tool, dollars in split.results.items():
            self.results[tool] += dollars
        if split.miss:
            self.misses[split.miss.cause].add(split.miss)
        if split.toolset:
            self._toolsets[split.toolset].requests += 1
            self._toolsets[split.toolset].cost += split.definitions
        if split.offered:
            self._offered[split.toolset] = split.offered
        self._called.update(split.called)

    def shown(self) -> dict[str, Any]:
        """As JSON has it. Every list has the dearest first."""
        results, unused = _ranked(self.results), _ranked(self._unused_tools())
        misses = [
            {"cause": cause} | asdict(each)
            for cause, each in sorted(self.misses.items(), key=lambda m: (-m[1].cost, -m[1].tokens))
        ]
        return {
            "total": sum(self.parts.values()),
            "parts": dict(self.parts),
            "results": [{"tool": tool, "cost": cost} for tool, cost in results.items()],
            "misses": misses,
            "unused_tools": [{"tool": tool, "cost": cost} for tool, cost in unused.items()],
            "advice": [
                each._asdict() for each in advice.ranked(self.parts, results, misses, unused)
            ],
        }

    def _unused_tools(self) -> dict[str, float]:
        """A single request says nothing of what an agent needs."""
        costs: defaultdict[str, float] = defaultdict(float)
        for name, offered in self._offered.items():
            toolset = self._toolsets[name]
            for tool in offered.keys() - self._called if toolset.requests > 1 else ():
                costs[tool] += offered[tool] * toolset.cost
        return costs


def parts(split: Split | None, cost: float, overhead: float) -> dict[str, float]:
    """One request's cost, by the names in `PARTS`."""
    known = (split.parts if split else {}) | {"overhead": overhead}
    rest = round(cost - sum(known.values()), 7)  # each part was rounded
    return known | {"other" if split else "unsplit": max(0, rest)}


def _ranked(costs: Mapping[str, float]) -> dict[str, float]:
    return dict(sorted(costs.items(), key=lambda each: (-each[1], each[0])))
