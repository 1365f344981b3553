"""Say so, once, when nothing new is coming in. The plainer the evidence, the sooner."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ..case import Case, Finding
from ..history.messages import clip
from ..history.trace import Step
from . import answers
from .progress import Progress, answering_the_same, rounds

_SAME_FAILURE = 2
_SAME_RESULT = 3
_SAME_WAIT = 6
_SAME_REBUFF, _REBUFFS_WITHIN = 3, 8
_STALE = 3
_FAILURES, _FAILURES_WITHIN = 4, 5
_QUOTED_WHOLE = 80  # characters
_APART = ", apart from times and ids"
_CHANGE = "Different arguments or another approach may help."
_GO_ON = "Going on from that result, or asking something else, may help."


class Sign(NamedTuple):
    evidence: Sequence[Step]
    note: str


def review(case: Case) -> Finding | None:
    progress = Progress(case)
    if progress.is_plainly_made or not progress.concerns_step:
        return None
    if not (progress.rut or answers.failed(case.step)):
        return None
    if progress.is_waiting:
        sign = _waiting(progress)
    else:
        sign = _repeated(progress) or _rebuffed(progress) or _stale(progress) or _failing(progress)
    if not sign or progress.was_noted((*sign.evidence, *progress.rut)):
        return None
    if case.cut_try and rounds(case.tries) == 1:
        return None  # the agent is asking for what was cut
    return Finding("error" if answers.failed(case.step) else "inefficiency", sign.note)


def _waiting(progress: Progress) -> Sign | None:
    step = progress.case.step
    checks = progress.repeats(step, within=len(progress.rut) + 1)
    if rounds(checks) < _SAME_WAIT:
        return None
    return Sign(
        checks,
        f"{step.label} has given the same answer {len(checks)} times{_apart(checks)}. "
        "If the job is slow, a longer pause between checks would cost less.",
    )


def _repeated(progress: Progress) -> Sign | None:
    """The same call and answer, with no gain between. A check after an edit is ordinary work."""
    steps, step = progress.steps, progress.case.step
    barren = progress.latest(lambda i: progress.is_stale(i) or answers.failed(steps[i]))
    same = progress.repeats(step, within=len(barren) + 1)
    if answers.failed(step) and rounds(same) >= _SAME_FAILURE:
        return Sign(
            same,
            f"{step.label} has now failed {len(same)} times with the same error: "
            f"{answers.quote(step)}. {_CHANGE}",
        )
    if rounds(same) < _SAME_RESULT:
        return None
    complains, is_short = answers.complains(step), len(step.observation.gist.text) <= _QUOTED_WHOLE
    quoted = f": {answers.quote(step)}" if complains or is_short else ""
    return Sign(
        same,
        f"{step.label} has returned the same result {len(same)} times {_span(progress, same)}"
        f"{_apart(same)}{quoted}. {_CHANGE if complains else _GO_ON}",
    )


def _rebuffed(progress: Progress) -> Sign | None:
    """One tool gives the same answer, whatever it is asked."""
    step = progress.case.step
    if answers.is_receipt(step):
        return None
    same = answering_the_same(step, (each for each in progress.steps if each.tool == step.tool))
    recent = [each for each in same if progress.age(each) < _REBUFFS_WITHIN]
    if rounds(recent) < _SAME_REBUFF or not step.call or not (varied := _varied(recent)):
        return None
    what = "failed with the same error" if answers.failed(step) else "given the same answer"
    return Sign(
        same,
        f"{step.tool} has {what} {len(recent)} times {_span(progress, recent)}"
        f"{_apart(recent)}: {answers.quote(step)}. "
        f"The changes to {varied} made no difference to it.",
    )


def _stale(progress: Progress) -> Sign | None:
    if rounds(rut := progress.rut) < _STALE:
        return None
    if not all(step.call for step in rut):
        seen = (
            f"The last {len(rut)} results held almost nothing that earlier ones had not. "
            f"The latest: {answers.quote(rut[0], 70)}."
        )
    elif all(len(progress.repeats(step, within=len(progress.steps))) > 1 for step in rut):
        seen = f"The last {len(rut)} calls were made before, with the same results: {_calls(rut)}."
    else:
        apart = _APART if any(step.observation.gist.has_stamps for step in rut) else ""
        seen = (
            f"The last {len(rut)} calls returned only lines that earlier results had{apart}: "
            f"{_calls(rut)}."
        )
    return Sign(rut, f"{seen} Working from what is known, or looking elsewhere, may help.")


def _failing(progress: Progress) -> Sign | None:
    recent = progress.steps[:_FAILURES_WITHIN]
    failures = list(filter(answers.failed, recent))
    if rounds(failures) < _FAILURES or failures[0] is not progress.case.step:
        return None
    errors = dict.fromkeys(answers.quote(step, 70) for step in reversed(failures))
    streak = progress.latest(lambda index: answers.failed(progress.steps[index]))
    return Sign(
        [*failures, *streak],
        f"{len(failures)} of the last {len(recent)} calls have failed: {'; '.join(errors)}. "
        "If these share a cause, a smaller step may show it.",
    )


def _calls(steps: Sequence[Step]) -> str:
    labels = list(dict.fromkeys(step.label for step in reversed(steps)))
    return "; ".join(labels[-_STALE:]) + (" and others" if len(labels) > _STALE else "")


def _span(progress: Progress, steps: Sequence[Step]) -> str:
    taken = next(n for n, step in enumerate(progress.case.episode(), 1) if step is steps[-1])
    return "in a row" if taken == len(steps) else f"in {taken} steps"


def _apart(steps: Sequence[Step]) -> str:
    identical = len({step.observation.gist.text for step in steps}) == 1
    return "" if identical else _APART


def _varied(steps: Sequence[Step]) -> str:
    """The names of the arguments that differ, or nothing if every call asked the same."""
    calls = [step.call for step in steps if step.call]
    if len({call.intent for call in calls}) < 2:
        return ""
    names = dict.fromkeys(name for call in calls for name in call.asked)
    first = calls[0].values
    varied = (n for n in names if any(call.values.get(n) != first.get(n) for call in calls))
    return clip(", ".join(f"`{name}`" for name in varied), 80)
