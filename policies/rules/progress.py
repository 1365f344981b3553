"""Is anything new coming in? A result is stale if it tells the agent what it had been told."""

from collections.abc import Callable, Iterable, Sequence
from itertools import filterfalse, islice

from propcache import cached_property

from ..case import Case
from ..history.trace import Step
from . import answers, waiting

_WINDOW = 30  # results; keeps the work on a step level
_NARRATION = 0.1  # of its lines, in which an agent that acts for another says what it did


class Progress:
    """The latest results of an episode. Every list of steps here runs from the latest back."""

    def __init__(self, case: Case) -> None:
        self.case = case
        self.steps = list(filterfalse(answers.says_nothing, islice(case.episode(), _WINDOW)))
        self._stale: dict[int, bool] = {}

    @cached_property
    def rut(self) -> Sequence[Step]:
        """The stale results since the last that was not, if the case's own step counts."""
        counts = self.steps and self.steps[0] is self.case.step
        return self.latest(self.is_stale) if counts else ()

    @cached_property
    def is_waiting(self) -> bool:
        return any(map(waiting.is_waiting, self.steps[: len(self.rut)]))

    def latest(self, holds: Callable[[int], bool]) -> Sequence[Step]:
        """The steps back to the first for whose index `holds` is false."""
        end = next((i for i in range(len(self.steps)) if not holds(i)), None)
        return self.steps[:end]

    def is_stale(self, index: int) -> bool:
        if index not in self._stale:
            self._stale[index] = self._judge(index)
        return self._stale[index]

    def age(self, step: Step) -> int:
        return next(index for index, each in enumerate(self.steps) if each is step)

    def repeats(self, step: Step, within: int) -> list[Step]:
        """Those of the latest steps that have this one's call and its answer."""
        return answering_the_same(step, self._asking_the_same(step, self.steps[:within]))

    def was_noted(self, steps: Iterable[Step]) -> bool:
        """Whether a rule or the supervisor has already spoken on one of these steps."""
        taken = (each for step in steps for each in self.case.decision(step).interventions)
        return any(i.trigger == "inefficiency" or i.action == "provide_guidance" for i in taken)

    def _judge(self, index: int) -> bool:
        step = self.steps[index]
        earlier = [each for each in self.steps[index + 1 :] if each.tool == step.tool]
        if tries := self._asking_the_same(step, earlier):
            # Here the least change is news, and after an edit so is the lack of one.
            same = answering_the_same(step, tries)
            return bool(same) and not self._edited(index + 1, self.age(same[0]))
        if answers.is_receipt(step):
            return False
        if answering_the_same(step, earlier):
            return True
        gists = (each.observation.gist for each in earlier)
        return not step.call and step.observation.gist.unseen_share(gists) <= _NARRATION

    def _edited(self, start: int, end: int) -> bool:
        """Whether one of these steps was a new call that went through."""
        return any(
            answers.is_receipt(step) and not self._asking_the_same(step, self.steps[index + 1 :])
            for index, step in enumerate(self.steps[start:end], start)
        )

    def _asking_the_same(self, step: Step, others: Iterable[Step]) -> list[Step]:
        asked = self._asked(step)
        return [other for other in others if self._asked(other) == asked]

    def _asked(self, step: Step) -> str:
        """Where no call is in view, the model's words stand for it."""
        if step.call:
            return step.call.intent
        trace = self.case.trace
        return trace.readings[trace.turns[step.turn].last].digest if step.turn >= 0 else ""


def answering_the_same(step: Step, others: Iterable[Step]) -> list[Step]:
    def matches(other: Step) -> bool:
        same_call = (step.call and step.call.intent) == (other.call and other.call.intent)
        return step.observation.gist.matches(other.observation.gist, same_call=same_call)

    return list(filter(matches, others))


def rounds(steps: Iterable[Step]) -> int:
    """Calls made side by side count once. A late result may be one more part of an answer."""
    return len({step.turn if step.call else step.key for step in steps if not step.is_late})
