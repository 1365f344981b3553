"""What a provider says that a request used."""

from __future__ import annotations

from collections import Counter
from typing import Any

from msgspec import Raw, Struct, structs

TOKEN_KINDS = ("input", "output", "cached", "cache_write")
MEDIA = {"audio", "image", "video"}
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
    region: str = ""  # to which inference was confined
    media: dict[str, int] = {}  # the tokens among these that are not text, as in `input_audio`
    cache_known: bool = True  # if not, `cached` is zero only because the reply had no such count
    output_known: bool = True  # likewise
    billed: float | None = None  # dollars, where the provider or gateway has named them

    @classmethod
    def of(cls, *counts: Any, tier: Any = "", **named: Any) -> Usage:
        """From a reply's values, whatever they turn out to be."""
        given = (*zip(_COUNTS, counts, strict=False), *named.items())
        valid: dict[str, Any] = {name: int(number(value) or 0) for name, value in given if value}
        return cls(**valid, tier=tier_name(tier))

    @property
    def tokens(self) -> int:
        return self.input + self.output

    def adding_up_to(self, total: Any) -> Usage:
        """xAI and Google leave reasoning out of the output, as their total shows."""
        output = int(number(total) or 0) - self.input
        return structs.replace(self, output=output) if self.input and output > self.output else self

    def __add__(self, other: Usage) -> Usage:
        """A sum has no `billed`, since its parts may have been priced in different ways."""
        return Usage(
            **{name: getattr(self, name) + getattr(other, name) for name in _COUNTS},
            tier=self.tier or other.tier,
            region=self.region or other.region,
            media=dict(Counter(self.media) + Counter(other.media)),
            cache_known=self.cache_known and other.cache_known,
        )


def tier_name(given: Any) -> str:
    """Empty for the standard tier, which has a different name at each provider."""
    tier = given[:20].lower() if isinstance(given, str) else ""
    return "" if tier in _STANDARD_TIERS else tier


def number(value: Any) -> float | None:
    """A count or an amount, whether it is written 12, 12.0, 1.2e1 or "12"."""
    if value is None:  # Most counts are missing, and an exception is slow.
        return None
    try:
        found = float(bytes(value) if isinstance(value, Raw) else value)
    except (TypeError, ValueError, OverflowError):
        return None
    return found if 0 <= found < 1 << 40 and not isinstance(value, bool) else None
