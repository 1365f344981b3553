"""What the provider would have reported for a request, had Leadrope shortened it.

A transcript lacks much of each request, such as the system prompt. So the estimate starts from the
recorded usage, and takes each saving from where it lay: in the cached prefix, or after it.
"""

from collections import Counter, defaultdict, deque
from statistics import median
from typing import NamedTuple

from msgspec.structs import replace

from ..ledger.split import MOST_PER_ESTIMATE
from ..store.bills import Sent
from ..support.usage import Usage

_LARGE_STEP = 1_000  # tokens; a smaller step is mostly framing and thinking
_LEAST_PER_ESTIMATE = 0.75  # of a model's tokens, for each that we estimate


class Parts(NamedTuple):
    """A history's tokens as in the ledger's `Contents`, and what Leadrope would change in them."""

    earlier: Counter[str]
    latest: Counter[str]
    saved_earlier: int
    saved_latest: int
    added: int  # for Leadrope's own tools


class Counterfactual:
    def __init__(self) -> None:
        self._rates: defaultdict[str, deque[float]] = defaultdict(lambda: deque(maxlen=51))

    def usage(self, model: str, recorded: Usage, before: Sent | None, parts: Parts) -> Usage:
        """`before` is the request that the latest turn answered."""
        earlier, latest = parts.earlier.total(), parts.latest.total()
        grown = recorded.input - before.input if before else 0
        # Each model splits text its own way, which shows in how much a large step adds.
        if latest >= _LARGE_STEP and _LEAST_PER_ESTIMATE <= grown / latest <= MOST_PER_ESTIMATE:
            self._rates[model].append(grown / latest)
        # A client may clear old results without saying so, and then there is less to shorten.
        room = recorded.input - (min(before.opening, recorded.input) if before else 0)
        rate = min(median(self._rates[model] or [1]), room / max(1, earlier + latest))

        # Where the cache missed a part of the earlier history, that part's saving was not cached.
        missed = recorded.input - recorded.cached - max(grown, rate * latest)
        hit_share = 1 - min(1, max(0, missed / max(1, rate * earlier)))
        saved = parts.saved_earlier + parts.saved_latest - parts.added
        total = max(1, round(recorded.input - rate * saved))
        cached = recorded.cached - rate * (parts.saved_earlier - parts.added) * hit_share
        return resized(recorded, total, round(cached) if recorded.cached else 0)


def resized(usage: Usage, total: int, cached: int) -> Usage:
    """What is not read from the cache is written to it in the same shares as before."""
    cached = min(total, max(0, cached))
    scale = (total - cached) / max(1, usage.input - usage.cached)
    writes = ("cache_write", "cache_write_1h", "cache_write_12h")
    scaled = {name: round(getattr(usage, name) * scale) for name in writes}
    return replace(usage, input=total, cached=cached, **scaled)
