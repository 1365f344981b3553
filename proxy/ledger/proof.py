"""Compare the active runs with the held-out ones, and say in one sentence what that shows."""

import asyncio
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from math import inf
from typing import Any, NamedTuple

from ..store.cached import CachedStore
from . import books, intervals, runs
from .books import Period, Row
from .intervals import Interval, Sample, Stratum
from .totals import NANO

FEWEST = 5  # runs in each arm of a stratum

_SHOWN = 0.95
_DECISIVE = 0.99  # five measures share one chance in twenty of a false verdict
_MARGIN = 7  # days read on each side of a period, for the runs that cross its edges
_LABELS = {
    "cost": "Cost of a run",
    "tokens": "Tokens of a run",
    "steps": "Steps of a run",
    "failed": "Runs with a failed call",
    "stuck": "Stuck runs",
    "solved": "Runs solved",
}


class Trial(NamedTuple):
    """One run of the experiment."""

    is_held_out: bool
    chance: float  # of being held out; only runs with the same chance are compared
    values: Mapping[str, float | None]  # by the names in `_LABELS`; None is unknown


@dataclass(frozen=True)
class Measure:
    name: str
    strata: Sequence[Stratum]

    @property
    def is_share(self) -> bool:
        return self.name in ("failed", "stuck", "solved")

    @property
    def runs(self) -> int:
        return sum(stratum.size for stratum in self.strata)

    @property
    def change(self) -> float:
        """From the held-out arm to the active one: relative, or else a difference of shares."""
        active, holdout = intervals.means(self.strata)
        return active - holdout if self.is_share else active / holdout - 1

    def interval(self, confidence: float = _SHOWN) -> Interval:
        method = intervals.of_shares if self.is_share else intervals.of_amounts
        return method(self.strata, confidence)

    @property
    def is_worse(self) -> bool:
        low, high = self.interval(_DECISIVE)
        return high < 0 if self.name == "solved" else low > 0

    def shown(self) -> dict[str, Any]:
        (active, holdout), (low, high) = intervals.means(self.strata), self.interval()
        mean = "{:.1%}" if self.is_share else "${:,.4f}" if self.name == "cost" else "{:,.1f}"
        signed = "{:+.1f} points" if self.is_share else "{:+.1f}%"
        upper = "to " + signed.format(100 * high) if high < inf else "or more"
        return {
            "name": self.name,
            "label": _LABELS[self.name],
            "is_share": self.is_share,
            "runs": self.runs,
            "active": active,
            "holdout": holdout,
            "change": self.change,
            "low": low,
            "high": high if high < inf else None,
            "shown": {
                "active": mean.format(active),
                "holdout": mean.format(holdout),
                "change": signed.format(100 * self.change),
                "interval": f"{signed.format(100 * low).removesuffix(' points')} {upper}",
            },
        }


async def of(store: CachedStore, period: Period, where: Mapping[str, str]) -> dict[str, Any] | None:
    """For the runs that began in the period, each counted whole. May raise `StoreError`."""
    if not await books.rows(store, period, where={**where, "mode": "holdout"}):
        return None
    wider = Period(_moved(period.since, -_MARGIN), _moved(period.until, _MARGIN))
    rows = await books.rows(store, wider, ["run"])
    return await asyncio.to_thread(_of_rows, rows, period, where)


def compare(trials: Sequence[Trial], others: int = 0) -> dict[str, Any]:
    """`others` is the number of runs that took no part in a draw."""
    compared = [trial for arms in _arms(trials) for arm in arms for trial in arm]
    counted = compared or trials
    held_out, notes = sum(trial.is_held_out for trial in counted), []
    measures: dict[str, Measure] = {}
    if left_out := others + len(trials) - len(counted):
        notes.append(
            f"Left out: {left_out:,} of {others + len(trials):,} runs, which ran in shadow mode "
            "or under a hold-out setting that left too few runs in one arm."
        )
    for name in compared[0].values if compared else ():
        measure, note = _measure(name, compared)
        measures |= {name: measure} if measure else {}
        notes += [note] if note else []
    verdict, sentence, needed = _conclusion(measures) if compared else _too_few(trials)
    return {
        "runs": {"active": len(counted) - held_out, "holdout": held_out},
        "measures": [measure.shown() for measure in measures.values()],
        "notes": notes,
        "verdict": verdict,
        "runs_needed": needed,
        "sentence": sentence,
    }


def _of_rows(rows: Iterable[Row], period: Period, where: Mapping[str, str]) -> dict[str, Any]:
    """A run's first call settles its period, team and arm, as Leadrope cannot have swayed that."""
    (start, end), drawn, others = period.milliseconds, [], 0
    for run in runs.among(rows):
        keys, first = min(run.rows, key=lambda row: row.totals["<at"] or inf)
        if not (start <= first["<at"] < end and first["calls"] and where.items() <= keys.items()):
            continue
        shares = [share for share, at in first.family("<holdout").items() if at == first["<at"]]
        if shares and keys["mode"] != "shadow":
            drawn.append(((keys["mode"] == "holdout", float(shares[0])), run))
        else:
            others += 1
    has_prices = any(run.totals["cost"] for _, run in drawn)
    return compare([Trial(*draw, _values(run, has_prices)) for draw, run in drawn], others)


def _values(run: runs.RunSums, has_prices: bool) -> dict[str, float | None]:
    totals = run.totals
    cost = None if totals["unpriced_calls"] else totals["cost"] / NANO
    return {
        **({"cost": cost} if has_prices else {"tokens": totals.tokens}),
        "steps": totals["calls"] - totals["failed"],
        "failed": totals["failed"] > 0,
        "stuck": "stuck" in run.marks,
        "solved": run.solved,
    }


def _moved(day: date | None, days: int) -> date | None:
    return day and date.fromordinal(min(max(1, day.toordinal() + days), date.max.toordinal()))


def _arms(trials: Iterable[Trial]) -> list[tuple[list[Trial], list[Trial]]]:
    """The active and the held-out runs of each stratum that has enough of both."""
    strata: dict[float, tuple[list[Trial], list[Trial]]] = {}
    for trial in trials:
        strata.setdefault(trial.chance, ([], []))[trial.is_held_out].append(trial)
    return [arms for arms in strata.values() if min(map(len, arms)) >= FEWEST]


def _measure(name: str, trials: Sequence[Trial]) -> tuple[Measure | None, str]:
    """With a note, if it is unknown for some of the runs."""
    known, note = [trial for trial in trials if trial.values[name] is not None], ""
    if len(known) < len(trials):
        what = "an outcome" if name == "solved" else "a price for every call"
        note = f"{len(known):,} of {len(trials):,} runs have {what}."
        # If Leadrope sways which runs are known, such as by making some crash, those are no sample.
        is_known = [
            Stratum(*(Sample.of([trial.values[name] is not None for trial in arm]) for arm in arms))
            for arms in _arms(trials)
        ]
        low, high = intervals.of_shares(is_known, _DECISIVE)
        if not low <= 0 <= high:
            fewer = "active" if high < 0 else "held-out"
            return None, f"{note} The {fewer} runs lack it more often, so it is not compared."
    strata = [
        Stratum(*(Sample.of([trial.values[name] or 0 for trial in arm]) for arm in arms))
        for arms in _arms(known)
    ]
    measure = Measure(name, strata)
    return (measure if strata and (measure.is_share or intervals.means(strata)[1]) else None), note


def _conclusion(measures: Mapping[str, Measure]) -> tuple[str, str, int | None]:
    """The verdict, its sentence, and how many more runs it needs."""
    spend = measures.get("cost") or measures.get("tokens")
    saving = ""
    if spend and spend.interval(_DECISIVE).high < 0:
        low, high = spend.interval()
        saving = f"saves {-spend.change:.1%} of the {spend.name} ({-high:.1%} to {-low:.1%})"
    if worse := [each.shown() for each in measures.values() if each.is_worse]:
        harms = ", ".join(f"{each['label'].lower()} {each['shown']['change']}" for each in worse)
        return "harms", f"Leadrope does harm ({harms}){saving and ', though it '}{saving}.", None
    if saving:
        return "saves", f"Leadrope {saving}, {_risk(measures.get('solved'))}.", None
    if not spend:
        return "undecided", "Undecided: the cost of these runs cannot be compared.", None
    # A small change that was seen is mostly noise, and would ask for runs without end.
    for change in (max(0.1, abs(spend.change)), 0.05, 0.02, 0.01):
        more = intervals.runs_to_detect(change, spend.strata, _DECISIVE) - spend.runs
        if more > 0 or spend.interval(_DECISIVE).high > 2 * change:
            needed = int(float(f"{max(more, spend.runs / 2):.2g}"))
            aim = f"to tell a change of {change:.0%} in the {spend.name} from chance"
            return "undecided", f"Undecided: about {needed:,} more runs are needed {aim}.", needed
    return "undecided", f"Undecided: any change in the {spend.name} is too small to show.", None


def _risk(solved: Measure | None) -> str:
    if not solved:
        return "but whether it harms the share of runs solved was not measured"
    if (low := solved.interval().low) < 0:
        return f"but a fall of up to {-100 * low:.1f} points in the share solved is not ruled out"
    return "and solves no fewer runs"


def _too_few(trials: Sequence[Trial]) -> tuple[str, str, int | None]:
    if not (chances := [trial.chance for trial in trials if trial.chance < 1]):
        advice = "set holdout between 0 and 1, in active mode"
        return "undecided", f"Undecided: no runs were drawn against each other; {advice}.", None
    chance = max(set(chances), key=chances.count)
    needed = max(FEWEST, round(FEWEST / min(chance, 1 - chance)) - chances.count(chance))
    aim = f"for a first comparison, which takes {FEWEST} in each arm"
    return "undecided", f"Undecided: about {needed:,} more runs are needed {aim}.", needed
