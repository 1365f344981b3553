"""Whether to ask the provider to cache a prefix, and for how long.

An entry that is never read only costs, and nobody knows whether a request will be followed. So each
lifetime is priced in hindsight, over the uses that the prefix has had, and the cheapest is taken.
A conversation that has only just begun has no such past, and goes by how its caller's others went.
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
_MOST_REGRET = 2  # times the prefix's size, so that a change of pace is followed within a few uses
_MOST_SKIPS = 256
_WORTH_MARKING = 0.35  # A brief entry breaks even if 28% of it is read again.
_FADING = 0.9


class LastUse(Struct, frozen=True, omit_defaults=True):
    """What is known of a prefix after its latest use. A history hands it on as it grows."""

    at: float
    tokens: int
    regrets: dict[int, float]  # by lifetime: what it would have cost so far, beyond the best one
    lifetime: int = UNCACHED  # of the entry that this use left
    misses: int = 0  # in a row, of entries that should have been there
    skips: int = 0  # the coming uses that get no marker


class ResendRate(Struct, frozen=True):
    """How much of a caller's first requests, or of its second ones, was soon sent again."""

    sent: float = 0
    resent: float = 0

    @property
    def pays(self) -> bool:
        return self.resent > self.sent * _WORTH_MARKING

    def after_sending(self, tokens: int) -> ResendRate:
        return ResendRate(self.sent * _FADING + tokens, self.resent * _FADING)

    def after_resending(self, tokens: int) -> ResendRate:
        return ResendRate(self.sent, self.resent + tokens)


class CacheReport(NamedTuple):
    """What the provider's cache did for a whole request."""

    read: int
    written: int
    was_asked: bool  # by a marker of the client's or of Leadrope's
    markers_worked: bool


@dataclass(frozen=True)
class Use:
    """One request's use of a prefix."""

    before: LastUse | None
    at: float
    tokens: int

    @property
    def is_skipped(self) -> bool:
        return bool(self.before and self.before.skips)

    @property
    def resent(self) -> int:
        """The tokens that a brief entry would have saved, had the use before left one."""
        return self._shared(BRIEF)

    @property
    def readable(self) -> int:
        """The tokens that the use before did leave in the cache, and that should still be there."""
        return self._shared(self.before.lifetime) if self.before else 0

    def best_of(self, lifetimes: Sequence[int], *, expects_more: bool) -> int:
        """One of `lifetimes`, or `UNCACHED` unless another request is soon expected."""
        if not lifetimes or self.is_skipped:
            return UNCACHED
        regrets = self._regrets()
        choices = lifetimes if expects_more else (UNCACHED, *lifetimes)
        return min(choices, key=lambda each: regrets[each] + self._cost(each, self.readable))

    def outcome(self, lifetime: int, report: CacheReport | None) -> LastUse:
        """What to remember, once the request was answered with a marker of this lifetime."""
        before = self.before or LastUse(0, 0, {})
        misses, skips = before.misses, max(0, before.skips - 1)
        if report and not report.was_asked and report.read + report.written > self.tokens / 2:
            skips = max(skips, 1)  # The upstream caches by itself.
        elif report and not report.markers_worked:
            lifetime = UNCACHED  # It is too short for this model, or the marker was ignored.
        elif report and lifetime and self.readable:
            # Misses come when a gateway spreads requests over accounts, or adds to the prompt.
            misses = misses + 1 if report.read < self.readable / 2 else 0
            skips = min(4 ** (misses - 1), _MOST_SKIPS) if misses > 1 else 0
        return LastUse(self.at, self.tokens, self._regrets(), lifetime, misses, skips)

    def if_changed(self, outcome: LastUse) -> LastUse | None:
        """What to go by if the next request changes the prefix. Most such changes are made once."""
        return replace(outcome, tokens=0) if outcome.lifetime and self.readable else None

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
        return {each: min(cost - least, _MOST_REGRET * self.tokens) for each, cost in costs.items()}
