"""Make room in a full context window, by replacing old results with stubs.

It is done in rare and large batches, since each batch voids the provider's prompt cache.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from .actions import UNTOUCHED, Decision, Stub
from .history.trace import Step, Trace
from .purify import Context
from .working_set import WorkingSet

_SMALLEST_RESULT = 150  # tokens; a stub would save too little
_LATEST_TURNS = 2  # Their results always stay.


@dataclass(frozen=True)
class History:
    """A conversation's results, as the model sees them."""

    trace: Trace
    decisions: Mapping[str, Decision]
    count: Callable[[str], int]
    is_exempt: Callable[[str], bool]  # by the tool's name
    recallable: bool

    def stubs(self, to_free: float) -> dict[str, Stub]:
        """For the oldest results first, but last for those that the agent is working on."""
        stubs: dict[str, Stub] = {}
        for step in sorted(self._removable(), key=WorkingSet(self.trace).holds):
            if to_free <= 0:
                break
            stubs[step.key] = self._stub(step)
            to_free -= stubs[step.key].saved
        # A result stays while one that is still in view refers to it.
        for step in reversed(self.trace.steps):
            if step.key not in stubs:
                for key in self.decisions.get(step.key, UNTOUCHED).needs:
                    stubs.pop(key, None)
        return stubs

    def tokens_before(self, message: int) -> int:
        steps = (step for step in self.trace.steps if step.message < message)
        words = (reading.words for reading in self.trace.readings[:message])
        return sum(map(self._size, steps)) + sum(map(self.count, words))

    def _removable(self) -> Sequence[Step]:
        limit = len(self.trace.turns) - _LATEST_TURNS
        old = (s for s in self.trace.steps if s.turn < limit and not s.observation.peer)
        return [s for s in old if self._size(s) >= _SMALLEST_RESULT and not self.is_exempt(s.tool)]

    def _stub(self, step: Step) -> Stub:
        outcome = "failed result" if step.observation.failed else "result"
        context = Context(ref=step.ref, recallable=self.recallable)
        text = context.cut(f"this old {outcome} of {step.label} was removed")
        return Stub(text, self._size(step) - self.count(text))

    def _size(self, step: Step) -> int:
        text = self.decisions.get(step.key, UNTOUCHED).text
        return self.count(step.observation.text if text is None else text)
