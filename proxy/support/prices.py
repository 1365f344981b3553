"""What tokens cost: the operator's own prices, or else list prices. A local model has none."""

from __future__ import annotations

import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import lru_cache

from genai_prices.types import ModelPrice, TieredPrices, calc_unit_price

from . import catalog
from .usage import Usage

_MILLION = 1_000_000
_PERIOD = 1_800  # seconds; list prices change by date, and DeepSeek's on the half hour
# Times the input price, for the lifetimes that the table leaves out.
_WRITE_1H, _WRITE_12H = 2, 2.5
_NO_USAGE = Usage()


@dataclass(frozen=True)
class Price:
    """Dollars for one token."""

    input: float
    output: float
    cache_read: float
    cache_write: float
    window: int | None = None
    cache_write_1h: float | None = None
    search: float = 0  # for one search

    def of(self, usage: Usage) -> float:
        return self.of_input(usage) + usage.output * self.output + usage.searches * self.search

    def of_input(self, usage: Usage) -> float:
        fresh = max(0, usage.input - usage.cached - usage.cache_write)
        brief = max(0, usage.cache_write - usage.cache_write_1h - usage.cache_write_12h)
        return (
            fresh * self.input
            + usage.cached * self.cache_read
            + brief * self.cache_write
            + usage.cache_write_1h * (self.cache_write_1h or _WRITE_1H * self.input)
            + usage.cache_write_12h * _WRITE_12H * self.input
        )

    def discount(self, usage: Usage) -> float:
        """What the cache saved, net of its writes."""
        return usage.input * self.input - self.of_input(usage)

    def uncached(self, usage: Usage) -> float:
        """The mean price of the input that was not read from the cache."""
        tokens = usage.input - usage.cached
        if tokens <= 0:
            return self.input
        return (self.of_input(usage) - usage.cached * self.cache_read) / tokens


_CLAUDE, _NO_CACHE = Price(1, 5, 0.1, 1.25), Price(1, 1, 1, 1)  # only their ratios count


class Prices:
    def __init__(self, own: Mapping[str, str | Mapping[str, float]] | None = None) -> None:
        """`own` gives a model the name of a listed one, or dollars for a million tokens."""
        self._own = {
            model.lower(): given if isinstance(given, str) else _own_price(model, given)
            for model, given in (own or {}).items()
        }

    def of(
        self,
        model: str,
        usage: Usage = _NO_USAGE,
        *,
        upstream: str = "",
        answered_by: str = "",
        at: float | None = None,
    ) -> Price | None:
        """The price that applies to a request of this size and tier, at a time or else now.

        `answered_by` is the reply's name for the model, which sees through an alias.
        """
        is_alias = answered_by.lower() not in model.lower() and not self._given(model)
        for name in (answered_by, model) if is_alias else (model,):
            given = self._given(name) or name
            if isinstance(given, Price):
                return given
            period = int((time.time() if at is None else at) // _PERIOD)
            for start, price in _by_length(given, upstream, usage.tier, period):
                if usage.input > start:
                    return price
        return None

    def _given(self, model: str) -> Price | str | None:
        if not self._own:
            return None
        return self._own.get(model.lower()) or self._own.get(catalog.plain_name(model))


def price_of(model: str) -> Price | None:
    """The list price of a short prompt at the standard tier."""
    return Prices().of(model)


def _own_price(model: str, given: Mapping[str, float]) -> Price:
    """Cache prices that are not given keep their usual ratio to the input price."""
    like = price_of(model)
    if not (like and like.input):
        like = _CLAUDE if "claude" in model.lower() else _NO_CACHE
    scale = given["input"] / _MILLION / like.input
    usual = replace(
        like,
        cache_read=like.cache_read * scale,
        cache_write=like.cache_write * scale,
        cache_write_1h=None,
    )
    return replace(usual, **{name: rate / _MILLION for name, rate in given.items()})  # type: ignore[arg-type]


@lru_cache(1024)
def _by_length(model: str, upstream: str, tier: str, period: int) -> list[tuple[int, Price]]:
    """Each price with the length of prompt above which it applies, the longest first.

    genai-prices takes most of a millisecond to price one request, so its rates are kept.
    """
    if not (found := catalog.listed(model, upstream)):
        return []
    context = dict.fromkeys(("service_tier", "speed", "processing"), tier)
    rates = found.get_prices(datetime.fromtimestamp(period * _PERIOD, UTC), context)
    if rates.input_mtok is None and not model.endswith(":free"):
        return []  # a router, or a model that is billed by something else than tokens
    tiered = (rate for rate in vars(rates).values() if isinstance(rate, TieredPrices))
    starts = sorted({-1, *(each.start for rate in tiered for each in rate.tiers)}, reverse=True)
    return [(start, _price(rates, start + 1, found.context_window)) for start in starts]


def _price(rates: ModelPrice, length: int, window: int | None) -> Price:
    def rate(name: str, per: int = _MILLION, default: float = 0) -> float:
        given = getattr(rates, name)
        return default if given is None else float(calc_unit_price(given, 1, length, per))

    fresh = rate("input_mtok")
    return Price(
        fresh,
        rate("output_mtok"),
        rate("cache_read_mtok", default=fresh),
        rate("cache_write_mtok", default=fresh),
        window,
        rate("cache_write_1h_mtok") or None,
        rate("web_searches_kcount", 1_000),
    )
