"""Say so, once, when nothing new is coming in. The plainer the evidence, the sooner."""

from collections.abc import Sequence
from typing import NamedTuple

from ..case import Case, Finding
from ..history.trace import Step
from . import answers
from .progress import Progress, answering_the_same, rounds

_SAME_FAILURE = 2
_SAME_RESULT = 3
_SAME_WAIT = 6
_SAME_REBUFF, _OF_CALLS, _WITHIN_STEPS = 3, 4, 8  # of the tool's latest calls, within these steps
_STALE = 3
_CHANGE = "Different arguments or another approach may help."
_PAUSE = "If the job is slow, a longer pause between checks would cost less."
_GO_ON = "Going on from that result, or asking something else, may help."


class Sign(NamedTuple):
    evidence: Sequence[Step]
    note: str


def review(case: Case) -> Finding | None:
    progress = Progress(case)
    if not progress.rut:
        return None
    if progress.is_waiting:
        sign = _waiting(progress)
    elif answers.acts_silently(case.step):
        return None
    else:
        sign = _repeated(progress) or _rebuffed(progress) or _circling(progress)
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
    return Sign(checks, f"{step.label} {_recurrence(progress, checks)}. {_PAUSE}")


def _repeated(progress: Progress) -> Sign | None:
    """The same call and answer, with no gain between. A check after an edit is ordinary work."""
    steps, step = progress.steps, progress.case.step
    barren = progress.latest(lambda i: progress.is_stale(i) or answers.failed(steps[i]))
    same = progress.repeats(step, within=len(barren) + 1)
    if rounds(same) < (_SAME_FAILURE if answers.failed(step) else _SAME_RESULT):
        return None
    advice = _CHANGE if answers.complains(step) else _GO_ON
    return Sign(same, f"{step.label} {_recurrence(progress, same)}. {advice}")


def _rebuffed(progress: Progress) -> Sign | None:
    """One tool gives the same answer, whatever it is asked."""
    step = progress.case.step
    if answers.is_receipt(step):
        return None
    calls = [each for each in progress.steps if each.tool == step.tool]
    same = answering_the_same(step, calls[:_OF_CALLS])
    recent = [each for each in same if progress.age(each) < _WITHIN_STEPS]
    asked = {each.call.intent for each in recent if each.call}
    if rounds(recent) < _SAME_REBUFF or len(asked) < 2:
        return None
    note = f"{step.tool} {_recurrence(progress, recent)}. The calls had different arguments."
    return Sign(answering_the_same(step, calls), note)


def _circling(progress: Progress) -> Sign | None:
    """The agent goes round several calls, or an agent that acts for it keeps telling the same."""
    if rounds(rut := progress.rut) < _STALE:
        return None
    if not any(step.call for step in rut):
        seen = f"The last {len(rut)} results held almost nothing that earlier ones had not."
    elif all(len(progress.repeats(step, within=len(progress.steps))) > 1 for step in rut[:_STALE]):
        calls = "; ".join(dict.fromkeys(step.label for step in reversed(rut[:_STALE])))
        seen = f"The last {_STALE} calls were made before, with the same results: {calls}."
    else:
        return None
    return Sign(rut, f"{seen} Working from what is known, or looking elsewhere, may help.")


def _recurrence(progress: Progress, same: Sequence[Step]) -> str:
    """What came how often. An exit code is reported as such, since it may be an answer."""
    step = same[0]
    if not answers.failed(step):
        what = "returned the same result"
    elif code := step.observation.gist.exit_code:
        what = f"ended with exit code {code} and the same output"
    else:
        what = "failed with the same error"
    taken = next(n for n, each in enumerate(progress.case.episode(), 1) if each is same[-1])
    span = "in a row" if taken == len(same) else f"in {taken} steps"
    if any(each.observation.gist.text != step.observation.gist.text for each in same):
        span += ", apart from times and ids"
    return f"has {what} {len(same)} times {span}{answers.quote(step)}"
