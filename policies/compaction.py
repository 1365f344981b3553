"""Replace old observations with stubs, in rare batches, since each batch voids the prompt cache."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from .actions import UNTOUCHED, Decision, Stub
from .history.trace import Step, Trace
from .purify import Context

CACHE_LIFETIME = 3_600  # seconds; the longest that providers keep a prefix by default
SMALLEST_BATCH = 8_000  # tokens
_LATEST_TURNS = 2  # are never touched
_RECENT_TURNS = 12  # are touched only to avoid an overflow
_SMALLEST_RESULT = 150  # tokens
_FULL, _ROOMY = 0.9, 0.6  # shares of the window at which compaction starts and stops


@dataclass(frozen=True)
class Conditions:
    tokens: int  # of the prompt as it would be forwarded
    window: int | None = None
    write_to_read: float | None = None  # the cache's price for writing, over that for reading
    idle: float = 0  # seconds since the previous request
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
    overflowing = now.window is not None and now.tokens > now.window * _FULL
    if trace.last_signed >= 0 or not (
        overflowing or (now.recallable and now.tokens > SMALLEST_BATCH)
    ):
        return None
    history = _History(trace, decisions, now, count, exempt)
    if now.window and overflowing:
        stubs = history.stubs(history.older_than(_LATEST_TURNS), now.tokens - now.window * _ROOMY)
        # A batch that frees little would be followed by another on every request.
        if _total(stubs) < min(now.window * 0.1, SMALLEST_BATCH):
            return None
        return Batch(stubs, "the prompt would overflow the window", history.after(stubs))
    old = history.older_than(_RECENT_TURNS)
    if now.idle > CACHE_LIFETIME:
        stubs = history.stubs(old)
        return Batch(stubs, "the cache has expired", 0) if _total(stubs) >= SMALLEST_BATCH else None
    latest = {step.call.signature: step for step in trace.steps if step.call}
    stubs = history.stubs([s for s in old if s.call and _supersedes(latest[s.call.signature], s)])
    if now.write_to_read is None or _total(stubs) < SMALLEST_BATCH:
        return None
    uncached = history.after(stubs)
    break_even = (now.write_to_read - 1) * uncached / _total(stubs)
    requests_to_come = len(trace.turns) / 4  # a low guess, since a wrong one costs money
    pays = requests_to_come > break_even
    return Batch(stubs, "later results supersede them", uncached) if pays else None


def _supersedes(later: Step, step: Step) -> bool:
    return later.turn > step.turn and not later.observation.failed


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
        limit = len(self.trace.turns) - turns
        return [s for s in self.trace.steps if s.turn < limit and not s.observation.peer]

    def stubs(self, steps: Sequence[Step], enough: float = float("inf")) -> dict[str, Stub]:
        """Stubs for the steps, oldest first, sparing any that a step still in view refers to."""
        stubs: dict[str, Stub] = {}
        for step in steps:
            size = self._size(step)
            if enough > 0 and size >= _SMALLEST_RESULT and not self.exempt(step.tool):
                outcome = "failed result" if step.observation.failed else "result"
                context = Context(ref=step.ref, recallable=self.now.recallable)
                text = context.cut(f"this old {outcome} of {step.label} was removed")
                stubs[step.key] = Stub(text, size - self.count(text))
                enough -= stubs[step.key].saved
        for step in reversed(self.trace.steps if stubs else ()):
            if step.key not in stubs:
                for key in self.decisions.get(step.key, UNTOUCHED).needs:
                    stubs.pop(key, None)
        return stubs

    def after(self, stubs: Mapping[str, Stub]) -> int:
        """The tokens from the first stub onwards, once the stubs are in place."""
        first = next(step for step in self.trace.steps if step.key in stubs)
        before = sum(self._size(s) for s in self.trace.steps if s.message < first.message)
        before += sum(self.count(r.words) for r in self.trace.readings[: first.message])
        return max(0, self.now.tokens - before - _total(stubs))

    def _size(self, step: Step) -> int:
        text = self.decisions.get(step.key, UNTOUCHED).text
        return self.count(step.observation.text if text is None else text)
