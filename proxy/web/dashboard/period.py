"""The sums of many calls. They arrive in batches, and none of them is kept."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from datetime import UTC, datetime
from typing import Any, TypeVar

from ...bill.summary import Summary
from ...state.runs import totals
from ...store.records import Exchange
from .causes import Evidence

K = TypeVar("K", bound=Hashable)
View = dict[str, Any]
_Curve = defaultdict[int, float]  # amounts, by the second in which their interval starts

_DAY = 86_400
_FEWEST_BARS, _MOST_BARS = 12, 60
_BAR_SECONDS = (1, 5, 15, 60, 300, 900, 3_600, 10_800, 21_600, _DAY)  # each divides the next
_GROUPINGS: dict[str, Callable[[Exchange], str]] = {
    "mode": lambda call: call.mode,
    "model": lambda call: call.model,
    "upstream": lambda call: call.upstream,
    "day": lambda call: datetime.fromtimestamp(call.at, UTC).date().isoformat(),  # as on invoices
}


class Period:
    def __init__(self) -> None:
        self.first, self.last = math.inf, -math.inf
        self.by: dict[str, dict[str, View]] = {grouping: {} for grouping in _GROUPINGS}
        self.bill = Summary()
        self.evidence = Evidence()
        self._curves: defaultdict[str, _Curve] = defaultdict(lambda: defaultdict(int))

    def add(self, calls: Sequence[Exchange]) -> None:
        for grouping, key in _GROUPINGS.items():
            sums = self.by[grouping]
            for name, own in grouped(calls, key).items():
                sums[name] = _combined([sums.get(name, {}), totals(own)])
        for call in calls:
            self.first, self.last = min(self.first, call.at), max(self.last, call.at)
            self.bill.add(call.split, call.cost or 0, call.overhead_cost)
            self.evidence.add(call)
            amounts = {
                call.mode: net_saving(call),
                "cost": call.cost or 0,
                "shortening_saved": (call.dollars_saved or 0) - call.markers_saved,
                "markers_saved": call.markers_saved,
            }
            for name, amount in amounts.items():
                self._curves[name][int(call.at)] += amount

    @property
    def totals(self) -> View:
        return _combined([totals([]), *self.by["mode"].values()])

    def series(self) -> View:
        """Sums for equal intervals. None precedes the first call, as it would read as zero."""
        needed = (self.last - self.first) / (_MOST_BARS - 1)
        step = next((s for s in _BAR_SECONDS if s > needed), _DAY * (int(needed // _DAY) + 1))
        start = int(self.first // step) * step
        times = range(start, max(int(self.last) + 1, start + _FEWEST_BARS * step), step)
        bars = {}
        for name, curve in self._curves.items():
            # The step only ever grows, so finer sums will not be needed again.
            self._curves[name] = _coarsened(curve, min(step, _DAY))
            sums = _coarsened(self._curves[name], step)
            bars[name] = [sums[time] for time in times]
        dollars = {name: bars.pop(name) for name in ("cost", "shortening_saved", "markers_saved")}
        return {"start": start, "step": step, "bars": bars} | dollars


def grouped(calls: Iterable[Exchange], key: Callable[[Exchange], K]) -> dict[K, list[Exchange]]:
    groups: dict[K, list[Exchange]] = {}
    for call in calls:
        groups.setdefault(key(call), []).append(call)
    return groups


def net_saving(call: Exchange) -> int:
    """The tokens that it saved or, if it went out unchanged, would have saved."""
    return call.saved if call.mode == "active" else call.would_save


def _combined(parts: Iterable[View]) -> View:
    """What `totals` gives for all their calls, but for `stuck`, which is a run's own."""
    whole: View = {}
    for part in parts:
        for name, value in part.items():
            match whole.get(name):
                case None:
                    whole[name] = value
                case bool(so_far):
                    whole[name] = so_far and value
                case list(so_far):
                    whole[name] = sorted({*so_far, *value})
                case int(so_far) | float(so_far):
                    whole[name] = so_far + (value or 0)
    whole.pop("stuck", None)
    return whole


def _coarsened(curve: _Curve, step: int) -> _Curve:
    sums: _Curve = defaultdict(int)
    for time, amount in curve.items():
        sums[time - time % step] += amount
    return sums
