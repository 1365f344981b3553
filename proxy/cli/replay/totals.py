"""What a replay adds up to."""

from __future__ import annotations

import heapq
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from leadrope.policies.actions import Decision
from leadrope.policies.history.trace import Step

from ...support import tokens
from ...support.prices import Price
from ...support.usage import Usage


@dataclass
class Bill:
    tokens: int = 0  # of input
    input: float = 0  # dollars
    whole: float = 0

    def charge(self, usage: Usage, price: Price) -> None:
        self.tokens += usage.input
        self.input += price.of_input(usage)
        self.whole += price.of(usage)


@dataclass
class Kind:
    """The observations with one kind of content, each counted once."""

    results: int = 0
    shortened: int = 0
    before: int = 0  # tokens
    after: int = 0


class Example(NamedTuple):
    saved: int
    title: str
    before: str
    after: str


@dataclass
class Totals:
    most_examples: int
    requests: int = 0
    recorded: int = 0  # requests whose usage is the provider's own
    unpriced: Counter[str] = field(default_factory=Counter)  # requests, by model
    notes: int = 0
    direct: Bill = field(default_factory=Bill)
    proxied: Bill = field(default_factory=Bill)
    saved_by_markers: float = 0
    kinds: defaultdict[str, Kind] = field(default_factory=lambda: defaultdict(Kind))
    examples: list[Example] = field(default_factory=list)

    @property
    def saved(self) -> float:
        return self.direct.whole - self.proxied.whole

    def count(self, step: Step, decision: Decision, place: str) -> None:
        original = step.observation.text
        kind, size = self.kinds[decision.kind or "text"], tokens.count(original)
        kind.results += 1
        kind.shortened += decision.text is not None
        kind.before += size
        kind.after += size - decision.saved - sum(map(tokens.count, decision.notes))
        self.notes += len(decision.notes)
        if decision.text is not None:
            title = f"{place}, {step.label}: {decision.kind}, {decision.saved:,} tokens saved"
            example = Example(decision.saved, title, original, decision.shown(original))
            self.examples = heapq.nlargest(self.most_examples, [*self.examples, example])
