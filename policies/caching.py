"""Whether to ask the provider to cache a prefix, and for how long.

An entry that is never read only costs, and nobody knows whether a request will be followed. So each
choice is priced in hindsight, over the uses that the prefix has had, and the cheapest one is taken.
Costs are in tokens at the input price.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

UNCACHED, BRIEF, LONG = 0, 300, 3_600  # lifetimes, in seconds
_WRITE = {UNCACHED: 1.0, BRIEF: 1.25, LONG: 2.0}
_READ = 0.1
_MEMORY = 2  # the most regret, in prefixes: a change of pace is followed within a few requests
_YOUNG = 2  # the requests of a conversation that come too early to show its own pace
_ENOUGH_SEEN = 4
_WORTH_A_BET = 0.35  # a brief entry breaks even if 28% of it is read again
_FADING = 0.9
_LONGEST_REST = 256  # requests


class Trail(Struct, frozen=True, omit_defaults=True):
    """What is known of a prefix after its latest use. A history hands it on as it grows."""

    at: float
    tokens: int
    regrets: dict[int, float]  # by lifetime: what it would have cost beyond the best one
    age: int = 0  # brisk uses before this one; `_YOUNG` once they are more, or were not brisk
    lifetime: int = UNCACHED  # of the entry that this use left
    misses: int = 0  # in a row, of entries that should have been there
    rest: int = 0  # uses for which it stays unmarked


class Odds(Struct, frozen=True, array_like=True):
    """How much of an agent's conversations was soon sent again, when they were of one age."""

    seen: int = 0
    sent: float = 0
    resent: float = 0


Habit = dict[int, Odds]  # by age


class Report(NamedTuple):
    """What the provider's cache did for a whole request."""

    marked: bool
    read: int
    written: int


@dataclass(frozen=True)
class Use:
    """One request's use of a prefix."""

    before: Trail | None
    at: float
    tokens: int

    @property
    def rests(self) -> bool:
        return bool(self.before and self.before.rest)

    def choice(self, lifetimes: Sequence[int], habit: Habit) -> int:
        """One of `lifetimes`, or `UNCACHED`."""
        if not lifetimes or self.rests:
            return UNCACHED
        odds = habit.get(self._age, Odds())
        if odds.seen >= _ENOUGH_SEEN and not self._readable:
            return min(lifetimes) if odds.resent > odds.sent * _WORTH_A_BET else UNCACHED
        regrets = self._regrets()
        return min(
            (UNCACHED, *lifetimes),
            key=lambda each: regrets[each] + self._cost(each, self._readable),
        )

    def trail(self, lifetime: int, report: Report | None) -> Trail:
        """What to remember, once the request was answered with a marker of this lifetime."""
        misses, rest = (self.before.misses, max(0, self.before.rest - 1)) if self.before else (0, 0)
        if report and not (report.read or report.written):
            lifetime = UNCACHED  # too short for this model, or the marker was dropped on the way
        elif report and not report.marked and report.read + report.written > self.tokens / 2:
            rest = max(rest, 1)  # something further on asks for the cache already
        elif report and lifetime and self._readable:
            # Misses come when a gateway spreads requests over accounts, or adds to the prompt.
            misses = misses + 1 if report.read < self._readable / 2 else 0
            rest = min(4 ** (misses - 1), _LONGEST_REST) if misses > 1 else 0
        return Trail(self.at, self.tokens, self._regrets(), self._age, lifetime, misses, rest)

    def second_chance(self, trail: Trail) -> Trail | None:
        """What to go by if the next request changes the prefix. Most such changes are made once."""
        return replace(trail, tokens=0) if trail.lifetime and self._readable else None

    def counted_in(self, habit: Habit) -> Habit:
        habit = dict(habit)
        if self.before and self.before.age < _YOUNG and (resent := self._shared(BRIEF)):
            odds = habit.get(self.before.age, Odds())
            habit[self.before.age] = replace(odds, resent=odds.resent + resent)
        if self._age < _YOUNG:
            odds = habit.get(self._age, Odds())
            sent = odds.sent * _FADING + self.tokens
            habit[self._age] = Odds(odds.seen + 1, sent, odds.resent * _FADING)
        return habit

    @property
    def _age(self) -> int:
        if not self.before:
            return 0
        return min(self.before.age + 1, _YOUNG) if self._shared(BRIEF) else _YOUNG

    @property
    def _readable(self) -> int:
        return self._shared(self.before.lifetime) if self.before else 0

    def _shared(self, lifetime: int) -> int:
        """The tokens that the use before would have left in a cache with this lifetime."""
        alive = self.before and lifetime and self.at - self.before.at <= lifetime
        return min(self.before.tokens, self.tokens) if self.before and alive else 0

    def _cost(self, lifetime: int, readable: int) -> float:
        read = readable if lifetime else 0
        return read * _READ + (self.tokens - read) * _WRITE[lifetime]

    def _regrets(self) -> dict[int, float]:
        past = self.before.regrets if self.before else {}
        costs = {each: past.get(each, 0) + self._cost(each, self._shared(each)) for each in _WRITE}
        least = min(costs.values())
        return {each: min(cost - least, _MEMORY * self.tokens) for each, cost in costs.items()}
