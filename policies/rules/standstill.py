"""Is a conversation still stuck after its note? This alarms or stops a run, so it asks more."""

from collections.abc import Mapping
from itertools import takewhile

from ..actions import UNTOUCHED, Decision
from ..case import Case
from ..history import frameworks, headings
from ..history.reading import Reading
from ..history.trace import Step, Trace
from . import answers, waiting
from .progress import Progress, answering_the_same, rounds

MARK_AT, STOP_AT = 5, 10  # wasted rounds in a row
_TO_HEED = 2  # steps
_NOTE_WITHIN = 60  # steps


def was_told(trace: Trace, decisions: Mapping[str, Decision]) -> bool:
    """Whether the agent had a note not long ago, and has had time to heed it."""
    made = (decisions.get(step.key, UNTOUCHED) for step in trace.steps[-_NOTE_WITHIN:-_TO_HEED])
    return any(i.action == "provide_guidance" for each in made for i in each.interventions)


def wasted_rounds(trace: Trace) -> int:
    """The latest rounds that only repeated a call or met a known error. A wait wastes none."""
    if not trace.steps:
        return 0
    case = Case(trace, len(trace.steps) - 1, {})
    if any(map(case.is_a_persons, range(case.step.message + 1, len(trace.readings)))):
        return 0
    progress = Progress(case)
    if any(waiting.may_be_waiting(step, _words(trace, step)) for step in progress.rut):
        return 0

    def is_wasted(step: Step) -> bool:
        if _is_interrupted(trace.readings[step.message]):
            return False
        if answers.complains(step):  # a batch may well get one answer, but not one error
            return len(answering_the_same(step, progress.steps)) > 1
        return len(progress.repeats(step, within=len(progress.steps))) > 1

    return rounds(takewhile(is_wasted, progress.rut))


def _words(trace: Trace, step: Step) -> str:
    return trace.turns[step.turn].output if step.turn >= 0 else ""


def _is_interrupted(reading: Reading) -> bool:
    """Some clients put what a person says next into the message that holds the results."""
    if reading.observations[0].headed:
        return bool(headings.QUOTES_A_PERSON.search(reading.words))
    first, last = reading.message.passages[0], reading.message.passages[-1]
    return bool(first.result) and not (last.result or frameworks.is_notice(last.text))
