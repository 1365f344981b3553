"""Replace old observations with stubs, in rare batches, since each batch voids the prompt cache."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from .actions import UNTOUCHED, Decision, Stub
from .history.trace import Step, Trace
from .purify import Context
from .working_set import WorkingSet

_SMALLEST_BATCH = 8_000  # tokens
_SMALLEST_FREE_BATCH = 2_000  # when there is no cache to void
_SMALLEST_RESULT = 150
_LATEST_TURNS = 2  # are never touched
_RECENT_TURNS = 12  # are touched only to avoid an overflow
_FULL, _ROOMY = 0.9, 0.6  # shares of the input cap at which compaction starts and stops


@dataclass(frozen=True)
class Conditions:
    tokens: int  # of the prompt as it would be forwarded
    tool_tokens: int = 0  # of those, in the list of tools
    cap: int | None = None  # the most tokens that the model takes as input
    expired: bool = False  # the provider's cache no longer holds the history
    write_to_read: float | None = None  # the cache's price for writing, over that for reading
    voids_history: bool = False  # a change loses the cached history before it too
    recallable: bool = False


@dataclass(frozen=True)
class Batch:
    stubs: dict[str, Stub]
    reason: str
    uncached: int  # tokens that would otherwise have been read from the cache


def plan(
    trace: Trace,
    decisions: Mapping[str, Decision],
    now: Conditions,
    count: Callable[[str], int],
    exempt: Callable[[str], bool],
) -> Batch | None:
    if trace.last_signed >= 0:
        return None
    history = _History(trace, decisions, now, count, exempt)
    if now.cap and now.tokens > now.cap * _FULL:
        return _to_fit(history, now.cap)
    if now.recallable and now.expired:
        return _while_free(history)
    if now.recallable and now.write_to_read and now.tokens > _SMALLEST_BATCH:
        return _if_it_pays(history, now.write_to_read)
    return None


def _to_fit(history: _History, cap: int) -> Batch | None:
    steps = sorted(history.older_than(_LATEST_TURNS), key=WorkingSet(history.trace).holds)
    stubs = history.stubs(steps, history.now.tokens - cap * _ROOMY)
    # A batch that frees little would be followed by another on every request.
    if _total(stubs) < min(cap * 0.1, _SMALLEST_BATCH):
        return None
    return Batch(stubs, "the prompt would overflow the window", history.uncached(stubs))


def _while_free(history: _History) -> Batch | None:
    in_use, superseded = WorkingSet(history.trace), {step.key for step in history.superseded()}
    old = history.older_than(_RECENT_TURNS)
    stubs = history.stubs([s for s in old if s.key in superseded or not in_use.holds(s)])
    enough = _total(stubs) >= _SMALLEST_FREE_BATCH
    return Batch(stubs, "the cache has expired", 0) if enough else None


def _if_it_pays(history: _History, write_to_read: float) -> Batch | None:
    stubs = history.stubs(history.superseded())
    if _total(stubs) < _SMALLEST_BATCH:
        return None
    uncached = history.uncached(stubs)
    break_even = (write_to_read - 1) * uncached / _total(stubs)
    requests_to_come = len(history.trace.turns) / 4  # a low guess, since a wrong one costs money
    pays = requests_to_come > break_even
    return Batch(stubs, "later results supersede them", uncached) if pays else None


def _replaces(later: Step, step: Step) -> bool:
    """Not with a failure, nor with a short answer such as "unchanged since the last read"."""
    new, old = later.observation, step.observation
    return later.turn > step.turn and not new.failed and len(new.text) > len(old.text) / 2


def _total(stubs: Mapping[str, Stub]) -> int:
    return sum(stub.saved for stub in stubs.values())


@dataclass
class _History:
    trace: Trace
    decisions: Mapping[str, Decision]
    now: Conditions
    count: Callable[[str], int]
    exempt: Callable[[str], bool]

    def older_than(self, turns: int) -> list[Step]:
        """Only steps that a stub may replace."""
        limit = len(self.trace.turns) - turns
        old = (s for s in self.trace.steps if s.turn < limit and not s.observation.peer)
        return [s for s in old if self._size(s) >= _SMALLEST_RESULT and not self.exempt(s.tool)]

    def superseded(self) -> list[Step]:
        """The old steps whose call was later made again."""
        latest = {step.call.signature: step for step in self.trace.steps if step.call}
        old = self.older_than(_RECENT_TURNS)
        return [step for step in old if step.call and _replaces(latest[step.call.signature], step)]

    def stubs(self, steps: Sequence[Step], enough: float = float("inf")) -> dict[str, Stub]:
        """Stubs for the steps, in their order, sparing any that a step still in view refers to."""
        stubs: dict[str, Stub] = {}
        for step in steps:
            if enough > 0:
                outcome = "failed result" if step.observation.failed else "result"
                context = Context(ref=step.ref, recallable=self.now.recallable)
                text = context.cut(f"this old {outcome} of {step.label} was removed")
                stubs[step.key] = Stub(text, self._size(step) - self.count(text))
                enough -= stubs[step.key].saved
        for step in reversed(self.trace.steps if stubs else ()):
            if step.key not in stubs:
                for key in self.decisions.get(step.key, UNTOUCHED).needs:
                    stubs.pop(key, None)
        return stubs

    def uncached(self, stubs: Mapping[str, Stub]) -> int:
        """The tokens that have to be written to the cache again, once the stubs are in place."""
        if self.now.expired:
            return 0
        first = next(s for s in self.trace.steps if s.key in stubs or self.now.voids_history)
        before = sum(self._size(s) for s in self.trace.steps if s.message < first.message)
        before += sum(self.count(r.words) for r in self.trace.readings[: first.message])
        return max(0, self.now.tokens - self.now.tool_tokens - before - _total(stubs))

    def _size(self, step: Step) -> int:
        text = self.decisions.get(step.key, UNTOUCHED).text
        return self.count(step.observation.text if text is None else text)
