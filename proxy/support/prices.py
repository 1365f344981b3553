"""List prices, from the table that genai-prices ships. A local or unknown model has none."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass
from functools import lru_cache

import genai_prices

from .usage import Usage


@dataclass(frozen=True)
class Price:
    """Dollars for one token, at the first tier."""

    input: float
    output: float
    cache_read: float
    cache_write: float
    window: int | None

    def of(self, usage: Usage) -> float:
        fresh = max(0, usage.input - usage.cached - usage.cache_write)
        cache = usage.cached * self.cache_read + usage.cache_write * self.cache_write
        return fresh * self.input + cache + usage.output * self.output


@lru_cache(256)
def price_of(model: str) -> Price | None:
    name = model.rpartition("/")[2]
    if ":" in name and not name.startswith("ft:"):
        return None  # an Ollama tag
    # Routers write claude-sonnet-4.6 for claude-sonnet-4-6.
    for spelling in (name, name.replace(".", "-")):
        with contextlib.suppress(LookupError):
            found = genai_prices.calc_price(genai_prices.Usage(input_tokens=1), spelling)
            fresh = _rate(found.model_price, "input_mtok", 0)
            return Price(
                fresh,
                _rate(found.model_price, "output_mtok", 0),
                _rate(found.model_price, "cache_read_mtok", fresh),
                _rate(found.model_price, "cache_write_mtok", fresh),
                found.model.context_window,
            )
    return None


def _rate(prices: object, name: str, default: float) -> float:
    rate = getattr(prices, name, None)
    return default if rate is None else float(getattr(rate, "base", rate)) / 1e6
