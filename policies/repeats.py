"""Say in one sentence that a result is identical to one which the model can still see."""

import re
from collections.abc import Callable
from itertools import groupby

from .actions import COMPACTED
from .case import Case
from .history import frameworks
from .history.additions import split_record
from .history.calls import may_read_json, may_share_a_file
from .history.trace import Step
from .purify.base import SMALLEST, Context, Purified, marker, sendable
from .purify.json.tree import quoted

_START = 100  # characters, by which most earlier results are ruled out at once
_LONGEST_CALL = 300  # characters; a longer call is too hard to find again by its arguments
_TURNS_AFTER_AN_EDIT = 6
_EDIT = re.compile(r"edit|replace|patch", re.I)
_SHELL_EDIT = re.compile(r"\b(sed -i|git apply|patch -|apply_patch|str_replace)")


def reference(case: Case, context: Context) -> Purified | None:
    if context.failed or not (context.call and context.oversized) or "repeat" in context.off:
        return None
    head, text, tail = frameworks.unwrap(case.step.observation.text)
    # The other fields of a client's record, such as its ids and clocks, stay in view.
    before, output, after = split_record(text)
    if before and may_read_json(context.call):
        before, output, after = "", text, ""
    start, skipped = output[:_START], len(output) - _START

    def has_the_output(step: Step) -> bool:
        result = step.observation.text
        if result.find(start, 0, max(0, len(result) - skipped)) < 0:
            return False
        payload = frameworks.unwrap(result)[1]
        return (split_record(payload)[1] if before else payload) == output

    if len(text) < SMALLEST or not any(map(has_the_output, case.earlier)) or not _may_refer(case):
        return None
    if not (found := _target(case, has_the_output)):
        return None
    key, name = found
    said = f"this output is identical to the previous output of {name}, shown above"
    note = context.cut(said) if context.recallable else marker(said)
    note = quoted(note)[1:-1] if before else note + "\n" * text.endswith("\n")
    shown = sendable(head + before + note + after + tail)
    return Purified(shown, "repeat", needs=(key,)) if len(note) < len(output) else None


def _target(case: Case, is_identical: Callable[[Step], bool]) -> tuple[str, str] | None:
    """The key of the latest identical result that is in view, and how to name its call."""
    # The sentence names the previous result of a call, so an older one that differed hides it.
    changed: set[str] = set()
    for result, blocks in groupby(reversed(case.earlier), _result_of):
        step = max(blocks, key=lambda block: len(block.observation.text))
        if not (call := step.call) or result == _result_of(case.step):
            continue
        decision = case.decision(step)
        if not is_identical(step):
            changed.add(call.intent)
        elif not (decision.needs or decision.kind == COMPACTED or call.intent in changed):
            is_same = case.step.call and call.intent == case.step.call.intent
            name = "the same call" if is_same else f"the call {call.name}({call.arguments})"
            if len(name) <= _LONGEST_CALL:
                return step.key, name
    return None


def _result_of(step: Step) -> tuple[int, int]:
    """Equal for the blocks of one result, of which the longest stands for the whole."""
    return step.message, id(step.observation.result)


def _may_refer(case: Case) -> bool:
    """Whether a pointer to an identical result would serve the model as well as the result."""
    asks_again = any(
        case.decision(step).needs and step.turn == case.step.turn - 1 for step in case.tries[:1]
    )
    return case.can_look_back and not (asks_again or _follows_failed_edit(case))


def _follows_failed_edit(case: Case) -> bool:
    """An agent whose exact match failed needs to see the file itself, not a pointer to it."""
    edits = [
        step
        for step in case.earlier
        if step.turn >= case.step.turn - _TURNS_AFTER_AN_EDIT
        and (call := step.call)
        and (_EDIT.search(call.name) or _SHELL_EDIT.search(call.arguments))
    ]
    return any(
        step.observation.failed and may_share_a_file(step.call, case.step.call)
        for step in edits
        if step.turn == edits[-1].turn
    )
