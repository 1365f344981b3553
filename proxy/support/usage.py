"""What a provider says that a request used."""

from __future__ import annotations

from typing import Any

from msgspec import Struct, structs

TOKEN_KINDS = ("input", "output", "cached", "cache_write")
_COUNTS = (*TOKEN_KINDS, "cache_write_1h", "cache_write_12h", "searches")
_STANDARD_TIERS = ("standard", "default", "auto")


class Usage(Struct, frozen=True, omit_defaults=True):
    """A provider's own count. `input` includes `cached` and `cache_write`."""

    input: int = 0
    output: int = 0  # with reasoning
    cached: int = 0
    cache_write: int = 0
    cache_write_1h: int = 0  # the parts of `cache_write` with a longer lifetime
    cache_write_12h: int = 0
    searches: int = 0  # of the web, by the provider's own tool
    tier: str = ""  # of service or of speed, such as flex or fast; empty for the standard one

    @classmethod
    def of(cls, *counts: Any, tier: Any = "", **named: Any) -> Usage:
        """From a reply's values, whatever they turn out to be."""
        tier = tier[:20].lower() if isinstance(tier, str) else ""
        given = (*zip(_COUNTS, counts, strict=False), *named.items())
        valid = {name: n for name, n in given if n and _is_count(n)}
        return cls(**valid, tier="" if tier in _STANDARD_TIERS else tier)

    def adding_up_to(self, total: Any) -> Usage:
        """xAI and Google leave reasoning out of the output, as their total shows."""
        output = total - self.input if _is_count(total) else 0
        return structs.replace(self, output=output) if self.input and output > self.output else self

    def __add__(self, other: Usage) -> Usage:
        sums = {name: getattr(self, name) + getattr(other, name) for name in _COUNTS}
        return Usage(**sums, tier=self.tier or other.tier)


def _is_count(value: Any) -> bool:
    return isinstance(value, int) and 0 < value < 1 << 40
