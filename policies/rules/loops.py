"""Work that goes nowhere. A loop needs the same call and the same original result."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ..case import Case, Finding
from ..history.trace import Step

_REPEATS = 3
_WAITS = 6  # an agent that waits for a job is given longer
_LONGEST_CYCLE = 5
_STALE_STRETCH = 10
_WAITING = re.compile(r"\b(running|pending|queued|waiting|in[ _]progress|processing)\b", re.I)


def review(case: Case) -> Finding | None:
    if case.step.observation.peer or not case.rut or case.rut_is_noted:
        return None
    if case.cut_try:
        return None  # the agent is asking for what was cut
    note = _cycle(case.episode) or _stretch(case.rut)
    return Finding("inefficiency", note) if note else None


def _cycle(steps: Sequence[Step]) -> str:
    last = steps[-1]
    waiting = not last.observation.failed and any(
        len(step.observation.text) < 500 and _WAITING.search(step.observation.text)
        for step in steps[-2:]
    )
    repeats = _WAITS if waiting else _REPEATS
    for length in range(1, _LONGEST_CYCLE + 1):
        window = steps[-length * repeats :]
        outcomes = [step.outcome for step in window]
        if outcomes != outcomes[:length] * repeats:
            continue
        if last.call and len({step.turn for step in window}) < repeats:
            continue  # parallel calls: the model has not seen these results yet
        if waiting:
            return (
                f"{last.label} has given the same answer {repeats} times. "
                "If the job is slow, a longer pause between checks would cost less."
            )
        if length == 1:
            return (
                f"{last.label} has returned the same result {repeats} times in a row. "
                "Different arguments or another tool may give something new."
            )
        names = ", ".join(step.tool or "a failed step" for step in window[:length])
        return (
            f"The same {length} steps ({names}) have run {repeats} times with the same results. "
            "Changing one of them may break the cycle."
        )
    return ""


def _stretch(stale: Sequence[Step]) -> str:
    if len(stale) < _STALE_STRETCH:
        return ""
    return (
        f"The last {len(stale)} calls each repeated an earlier call and got the same result. "
        "What they returned is already above."
    )
