"""What tokens cost: the operator's own prices, or else list prices. A local model has none."""

import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import lru_cache
from typing import NamedTuple

from genai_prices.types import ModelPrice, TieredPrices, calc_unit_price

from . import catalog
from .usage import MEDIA, Usage

_MILLION = 1_000_000
_PERIOD = 1_800  # seconds; list prices change by date, and DeepSeek's on the half hour
# Times the input price, for the lifetimes that the table leaves out.
_WRITE_1H, _WRITE_12H = 2, 2.5
# The table also lacks Claude's surcharge for a region, and the tiers of some Gemini models.
_REGIONS = {"us": 1.1}
_GEMINI_TIERS = {"flex": 0.5, "priority": 1.8}
_CLAUDE_ID = re.compile(r"(^|[./])claude-", re.I)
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
    media: Mapping[str, float] = field(default_factory=dict)  # on top of the price of text

    def of(self, usage: Usage) -> float:
        text = self.of_input(usage) + usage.output * self.output
        media = sum(count * self.media.get(unit, 0) for unit, count in usage.media.items())
        return text + media + usage.searches * self.search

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
# Each price with the length of prompt above which it applies, the longest first.
_ByLength = list[tuple[int, Price]]


class _Terms(NamedTuple):
    """What a list price depends on, besides the model and the length of the prompt."""

    upstream: str
    tier: str
    region: str
    period: int


class Prices:
    def __init__(self, own: Mapping[str, str | Mapping[str, float]] | None = None) -> None:
        """`own` gives a model the name of a listed one, or dollars for a million tokens."""
        self._own = {model.lower(): given for model, given in (own or {}).items()}
        self._by_length = lru_cache(1024)(self._look_up)

    def of(
        self,
        model: str,
        usage: Usage = _NO_USAGE,
        *,
        upstream: str = "",
        answered_by: str = "",
        dialect: str = "",
        local: bool = False,
        at: float | None = None,
    ) -> Price | None:
        """The price that applies to a request of this size, tier and region, at a time or else now.

        `model` is the request's name, and `answered_by` the reply's, which sees through an alias.
        A `local` server's models have only the prices that the operator gives them.
        """
        period = int((time.time() if at is None else at) // _PERIOD)
        terms = _Terms(upstream, usage.tier, usage.region, period)
        for start, price in self._by_length(model, answered_by, dialect, local, terms):
            if usage.input > start:
                return price
        return None

    def is_own(self, *names: str) -> bool:
        """Whether the operator has given a price to a model that goes by these names."""
        return any(map(self._given, names))

    def _look_up(
        self, model: str, answered_by: str, dialect: str, local: bool, terms: _Terms
    ) -> _ByLength:
        names = catalog.priced_as(model, answered_by)
        given = self._given(model) or self._given(answered_by)
        if isinstance(given, str):
            return _listed(given, terms)
        if given:
            is_claude = dialect == "anthropic" or _CLAUDE_ID.search(answered_by or model)
            like = next((price for price in map(price_of, names) if price and price.input), None)
            return [(-1, _own_price(given, like or (_CLAUDE if is_claude else _NO_CACHE)))]
        if local or any(map(catalog.is_local, names)):
            return []
        return next(filter(None, (_listed(name, terms) for name in names)), [])

    def _given(self, model: str) -> Mapping[str, float] | str | None:
        return self._own.get(model.lower()) or self._own.get(catalog.plain_name(model))


_LIST_PRICES = Prices()


def price_of(model: str) -> Price | None:
    """The list price of a short prompt at the standard tier."""
    return _LIST_PRICES.of(model)


def as_billed(price: Price | None, usage: Usage) -> Price | None:
    """Scaled to what the upstream says that it billed. An unlisted model gets the usual ratios."""
    if usage.billed is None or not (listed := (like := price or _CLAUDE).of(usage)):
        return price
    rates = ("input", "output", "cache_read", "cache_write", "cache_write_1h")
    scaled = {name: (getattr(like, name) or 0) * usage.billed / listed for name in rates}
    return replace(like, **scaled)  # type: ignore[arg-type]


def _own_price(given: Mapping[str, float], like: Price) -> Price:
    """Cache prices that are not given keep their usual ratio to the input price."""
    scale = given["input"] / _MILLION / like.input
    usual = replace(
        like,
        cache_read=like.cache_read * scale,
        cache_write=like.cache_write * scale,
        cache_write_1h=None,
        media={},
    )
    return replace(usual, **{name: rate / _MILLION for name, rate in given.items()})  # type: ignore[arg-type]


def _listed(model: str, terms: _Terms) -> _ByLength:
    """genai-prices takes most of a millisecond to price one request, so only its rates are used."""
    upstream, tier, region, period = terms
    if not (found := catalog.listed(model, upstream)):
        return []
    context = dict.fromkeys(("service_tier", "speed", "processing"), tier)
    when = datetime.fromtimestamp(period * _PERIOD, UTC)
    rates, factor = found.get_prices(when, context), _REGIONS.get(region, 1)
    if "gemini" in found.id and rates == found.get_prices(when):
        factor *= _GEMINI_TIERS.get(tier, 1)
    if rates.input_mtok is None and not model.endswith(":free"):
        return []  # a router, or a model that is billed by something else than tokens
    tiered = (rate for rate in vars(rates).values() if isinstance(rate, TieredPrices))
    starts = sorted({-1, *(each.start for rate in tiered for each in rate.tiers)}, reverse=True)
    return [(start, _price(rates, start + 1, factor, found.context_window)) for start in starts]


def _price(rates: ModelPrice, length: int, factor: float, window: int | None) -> Price:
    def rate(unit: str, default: float = 0) -> float:
        if (given := vars(rates).get(f"{unit}_mtok")) is None:
            return default
        return factor * float(calc_unit_price(given, 1, length, _MILLION))

    fresh, output = rate("input"), rate("output")
    read, write = rate("cache_read", fresh), rate("cache_write", fresh)
    media = {}
    for kind in MEDIA:
        media[f"input_{kind}"] = extra = rate(f"input_{kind}", fresh) - fresh
        media[f"output_{kind}"] = rate(f"output_{kind}", output) - output
        # Cached tokens are part of the input, so they have been charged its extra already.
        media[f"cache_{kind}_read"] = rate(f"cache_{kind}_read", read + extra) - read - extra
    search = float(calc_unit_price(rates.web_searches_kcount, 1, length, 1_000))
    return Price(fresh, output, read, write, window, rate("cache_write_1h") or None, search, media)
