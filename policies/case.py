"""What a policy is shown, and what it may answer."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import get_args

from propcache import cached_property

from .actions import UNTOUCHED, Decision, Trigger
from .history.trace import Step, Trace

LOOKBACK = 200  # steps; keeps the work on a new step level, however long the history


@dataclass(frozen=True)
class Case:
    """One new step, with the history before it."""

    trace: Trace
    index: int
    decisions: Mapping[str, Decision]  # of earlier steps, as they now stand
    recallable: bool = False  # whether the model has the recall tool

    @property
    def step(self) -> Step:
        return self.trace.steps[self.index]

    @property
    def is_last(self) -> bool:
        return self.index == len(self.trace.steps) - 1

    @cached_property
    def earlier(self) -> Sequence[Step]:
        return self.trace.steps[max(0, self.index - LOOKBACK) : self.index]

    @cached_property
    def episode(self) -> Sequence[Step]:
        """The tool steps since a person last spoke, this one included."""
        steps = [s for s in (*self.earlier, self.step) if not s.observation.peer]
        readings = self.trace.readings
        for index in range(self.step.message, steps[0].message if steps else 0, -1):
            reading = readings[index]
            spoke = reading.message.role == "user" and not reading.observations
            # ReAct clients follow each observation with a fixed nudge, which is no person.
            before = readings[index - 1]
            if spoke and not (before.observations and before.message.role == "assistant"):
                return [step for step in steps if step.message > index]
        return steps

    @cached_property
    def rut(self) -> Sequence[Step]:
        """The latest steps that all repeat an earlier one. It lasts until something is new."""
        seen, start = set(), 0
        for index, step in enumerate(self.episode):
            if (outcome := step.outcome) not in seen:
                seen.add(outcome)
                start = index + 1
        return self.episode[start:]

    @property
    def rut_is_noted(self) -> bool:
        taken = (each for step in self.rut[:-1] for each in self.decision(step).interventions)
        return any(i.trigger == "inefficiency" or i.action == "provide_guidance" for i in taken)

    @cached_property
    def tries(self) -> Sequence[Step]:
        """The steps of earlier turns that made the same call, latest first."""
        step = self.step
        return [s for s in reversed(self.earlier) if s.turn < step.turn and _asks_the_same(s, step)]

    @property
    def cut_try(self) -> Step | None:
        """The try whose result was cut, unless a later one has shown it whole."""
        for index, step in enumerate(self.tries):
            if self.decision(step).lossy:
                # A try that failed where the cut one had not showed nothing of what was cut.
                since = self.tries[:index]
                missed = all(s.observation.failed and not step.observation.failed for s in since)
                return step if missed else None
        return None

    def decision(self, step: Step) -> Decision:
        return self.decisions.get(step.key, UNTOUCHED)


def _asks_the_same(one: Step, other: Step) -> bool:
    if one.call and other.call:
        return one.call.signature == other.call.signature
    return one.outcome == other.outcome  # with the call out of view, its result must speak for it


@dataclass(frozen=True)
class Finding:
    """Why a step is risky. Without a note, only a supervisor model acts on it."""

    trigger: Trigger
    note: str = ""

    def __post_init__(self) -> None:
        if self.trigger not in get_args(Trigger):  # it becomes the label of a metric
            raise ValueError(f"unknown trigger {self.trigger!r}")


Policy = Callable[[Case], Finding | None]
