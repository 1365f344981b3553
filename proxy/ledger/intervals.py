"""Confidence intervals for the difference between two arms. `benchmarks/coverage.py` checks them.

Runs that were drawn with different chances form separate strata. Each stratum is compared within
itself and weighs by its size, so that a dear team with a small hold-out cannot pass for an effect.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import expm1, fsum, hypot, inf, sqrt
from statistics import NormalDist, fmean
from typing import NamedTuple


class Sample(NamedTuple):
    size: int
    mean: float
    variance: float

    @classmethod
    def of(cls, values: Sequence[float]) -> Sample:
        size, mean = len(values), fmean(values)
        return cls(size, mean, fsum((value - mean) ** 2 for value in values) / (size - 1))


class Stratum(NamedTuple):
    active: Sample
    holdout: Sample

    @property
    def size(self) -> int:
        return self.active.size + self.holdout.size


class Interval(NamedTuple):
    low: float
    high: float


def means(strata: Sequence[Stratum]) -> tuple[float, float]:
    """Of the active and of the held-out arm."""
    weights = _weights(strata)
    return (
        fmean([each.active.mean for each in strata], weights),
        fmean([each.holdout.mean for each in strata], weights),
    )


def of_amounts(strata: Sequence[Stratum], confidence: float) -> Interval:
    """For the relative change of the mean, by Fieller's method.

    A small arm of skewed costs often lacks the dear runs, and then understates its own variance.
    So the interval spans two: one by each arm's own variance, and one by their pooled variance.
    """
    own, pooled = [0.0, 0.0], [0.0, 0.0]
    for weight, stratum in zip(_weights(strata), strata, strict=True):
        scale = weight**2 * sum(1 / arm.size for arm in stratum) / (stratum.size - 2)
        for index, arm in enumerate(stratum):
            own[index] += weight**2 * arm.variance / arm.size
            pooled[index] += scale * arm.variance * (arm.size - 1)
    t = _student(confidence, _degrees_of_freedom(strata))
    lows, highs = zip(*(_fieller(means(strata), each, t) for each in (own, pooled)), strict=True)
    # Rounding keeps the noise of floating point from setting two equal arms apart.
    return Interval(round(min(lows) - 1, 9), round(max(highs) - 1, 9))


def of_shares(strata: Sequence[Stratum], confidence: float) -> Interval:
    """For the difference of two shares, by Newcombe's method."""
    z, below, above = _normal(confidence), [], []
    for weight, (active, holdout) in zip(_weights(strata), strata, strict=True):
        below += [weight * _wilson(active.mean, active.size, z)]
        below += [weight * _wilson(1 - holdout.mean, holdout.size, z)]
        above += [weight * _wilson(1 - active.mean, active.size, z)]
        above += [weight * _wilson(holdout.mean, holdout.size, z)]
    active_share, holdout_share = means(strata)
    difference = active_share - holdout_share
    return Interval(difference - hypot(*below), difference + hypot(*above))


def runs_to_detect(change: float, strata: Sequence[Stratum], confidence: float) -> float:
    """How many runs like these show a relative change of this size, four times out of five."""
    variance = 0.0
    for weight, stratum in zip(_weights(strata), strata, strict=True):
        pooled = sum(arm.variance * (arm.size - 1) for arm in stratum) / (stratum.size - 2)
        variance += weight**2 * pooled * sum(1 / arm.size for arm in stratum)
    z, mean = _normal(confidence) + NormalDist().inv_cdf(0.8), fmean(means(strata))
    return sum(each.size for each in strata) * variance * (z / (change * mean)) ** 2


def _weights(strata: Sequence[Stratum]) -> list[float]:
    total = sum(each.size for each in strata)
    return [each.size / total for each in strata]


def _fieller(averages: tuple[float, float], variances: Sequence[float], t: float) -> Interval:
    """The ratios r for which `top - r * bottom` lies within t standard errors of zero."""
    top, bottom = averages
    a, b, c = bottom**2 - t**2 * variances[1], top * bottom, top**2 - t**2 * variances[0]
    # This is b² - ac, in a form that loses no digits when the variances are small.
    root = t * sqrt(max(0, top**2 * variances[1] + a * variances[0]))
    return Interval(c / (b + root) if c > 0 else 0, (b + root) / a if a > 0 else inf)


def _wilson(share: float, size: int, z: float) -> float:
    """How far below a share its true value may lie, with a correction for continuity."""
    seen, spread = max(0, share - 0.5 / size), z**2 / size
    low = (seen + spread / 2 - sqrt(spread * (seen * (1 - seen) + spread / 4))) / (1 + spread)
    return share - low


def _degrees_of_freedom(strata: Sequence[Stratum]) -> float:
    """Satterthwaite's, for arms that vary alike."""
    weighted = zip(_weights(strata), strata, strict=True)
    terms = [(weight**2 / arm.size, arm.size) for weight, stratum in weighted for arm in stratum]
    return sum(term for term, _ in terms) ** 2 / sum(term**2 / (size - 1) for term, size in terms)


def _normal(confidence: float) -> float:
    return NormalDist().inv_cdf((1 + confidence) / 2)


def _student(confidence: float, df: float) -> float:
    """Peizer and Pratt's approximation, which is within 1% from four degrees of freedom."""
    return sqrt(df * expm1(_normal(confidence) ** 2 * (df - 5 / 6) / (df - 2 / 3 + 0.1 / df) ** 2))
