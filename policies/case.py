"""What a policy is shown, and what it may answer."""

from collections.abc import Callable, Iterator, Mapping, Sequence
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
    upstream_clears: bool = False  # whether the upstream may drop what the client still sends

    @property
    def step(self) -> Step:
        return self.trace.steps[self.index]

    @property
    def is_last(self) -> bool:
        return self.index == len(self.trace.steps) - 1

    @property
    def can_look_back(self) -> bool:
        """Whether the model is sure to see earlier results, or to have a way back to them."""
        return self.recallable or not self.upstream_clears

    @cached_property
    def earlier(self) -> Sequence[Step]:
        return self.trace.steps[max(0, self.index - LOOKBACK) : self.index]

    def episode(self) -> Iterator[Step]:
        """The results since a person last spoke, latest first, each by its last block."""
        steps, message = self.trace.steps, self.step.message
        for index in range(self.index, max(-1, self.index - LOOKBACK - 1), -1):
            step = steps[index]
            while message > step.message:
                if self.is_a_persons(message):
                    return
                message -= 1
            seen = step.observation
            resent = seen.call and index and _is_copy(step, steps[index - 1])
            if not (seen.peer or seen.continued or resent):
                yield step

    def is_a_persons(self, message: int) -> bool:
        if not self.trace.readings[message].is_a_persons:
            return False
        # ReAct clients follow each observation with a fixed nudge, which is no person.
        before = self.trace.readings[message - 1]
        return not (before.observations and before.message.role == "assistant")

    @cached_property
    def tries(self) -> Sequence[Step]:
        """The steps of earlier turns that made the same call, latest first."""
        step = self.step
        if step.call:
            asked = step.call.signature
            same = [each for each in self.earlier if each.call and each.call.signature == asked]
        else:  # with the call out of view, its result must speak for it
            same = [each for each in self.earlier if each.outcome == step.outcome]
        return [each for each in reversed(same) if each.turn < step.turn]

    @property
    def cut_try(self) -> Step | None:
        """The try whose result was cut, unless a later one has shown it whole."""
        if self.step.observation.call:
            return None  # the client ran this by itself; the model has not asked again
        for index, step in enumerate(self.tries):
            if self.decision(step).lossy:
                # A try that failed where the cut one had not showed nothing of what was cut.
                since = self.tries[:index]
                missed = all(s.observation.failed and not step.observation.failed for s in since)
                return step if missed else None
        return None

    def decision(self, step: Step) -> Decision:
        return self.decisions.get(step.key, UNTOUCHED)


def _is_copy(step: Step, before: Step) -> bool:
    """A client that runs commands by itself may send one output twice, with "Ok." between."""
    return before.message == step.message - 2 and before.outcome == step.outcome


@dataclass(frozen=True)
class Finding:
    """Why a step is risky. Without a note, only a supervisor model acts on it."""

    trigger: Trigger
    note: str = ""

    def __post_init__(self) -> None:
        if self.trigger not in get_args(Trigger):  # it becomes the label of a metric
            raise ValueError(f"unknown trigger {self.trigger!r}")


Policy = Callable[[Case], Finding | None]
