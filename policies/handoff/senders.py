"""Find what a conversation was given when it opened, and from whom."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence

from ..history import frameworks
from ..history.trace import Trace
from . import compare, outputs, slices
from .compare import WHOLE, Comparison
from .sources import Receipt, Statement, attribute
from .wording import Wording

_CHANCE = 8  # characters for which a template may happen to go on as an answer does
_ASKS_FOR_SUMMARY = re.compile(r"\b(summari[sz]e|condense)", re.I)


def at_opening(
    trace: Trace, parent: str, answers: Sequence[Statement], requests: Sequence[Statement]
) -> list[Receipt]:
    """What a new conversation was given: another agent's call, and earlier stages' answers."""
    received = everything(trace)
    receipts = []
    if offers := _offers(requests, received, parent):
        request, comparison = max(offers, key=_strength)
        receipts.append(Receipt("delegation", request, comparison))
        received = _without(received, request.output.fields.values())
    return [*receipts, *_stages(answers, received)]


def after_compaction(trace: Trace, first: Statement) -> list[Receipt]:
    """What is left of the `first` task, now that the client has changed how the history opens."""
    kept, original = everything(trace), outputs.of(first.output.text)
    if frameworks.SUMMARY.search(trace.task, 0, 500):
        return [Receipt("compaction", first, compare.summary(original, kept))]
    if not original.text or kept.holds(original.wording):
        return []
    comparison = compare.compare(original, kept, linked=True)
    return [Receipt("compaction", first, comparison)] if comparison else []


def everything(trace: Trace) -> Wording:
    passages = (passage for each in trace.readings for passage in each.message.passages)
    return compare.prompt(*(passage.text for passage in passages))


def _without(received: Wording, quotations: Iterable[str]) -> Wording:
    spans = sorted((received.find(each), len(each)) for each in map(str.strip, quotations))
    pieces, end = [], 0
    for start, length in spans:
        if start >= 0:
            pieces.append(received.text[end:start])
            end = max(end, start + length)
    return Wording("\n".join([*pieces, received.text[end:]])) if pieces else received


def _offers(
    requests: Sequence[Statement], received: Wording, parent: str
) -> list[tuple[Statement, Comparison]]:
    latest = {each.thread: each.at for each in requests}

    def judge(request: Statement) -> Comparison | None:
        # An agent may well delegate its own task word for word.
        if all(map(received.holds, request.output.fields.values())):
            return WHOLE
        found = compare.compare(request.output, received, request.prompt)
        # Tool arguments share words with any prompt, so likeness alone is not a delegation.
        is_verbatim = found and found.kept and found.verdict != "summarised"
        is_likely = request.thread == parent or request.output.is_task
        return (
            found if is_verbatim or (is_likely and request.at == latest[request.thread]) else None
        )

    # A task can wait in a queue while its author goes on, but other calls are over by then.
    waiting = [each for each in requests if each.at == latest[each.thread] or each.output.is_task]
    return attribute(waiting, received, judge)


def _strength(offer: tuple[Statement, Comparison]) -> tuple[bool, float]:
    request, comparison = offer
    return comparison.verdict == "whole", comparison.kept * len(request.output.text)


def _stages(answers: Sequence[Statement], received: Wording) -> Iterator[Receipt]:
    quoted = {
        id(each): each
        for each in answers
        if received.holds(each.output.wording) and not each.prompt.holds(each.output.wording)
    }
    summaries = [each for each in quoted.values() if _asks_for_summary(each.prompt, answers)]
    # A later stage often repeats an earlier one, and that is not a handoff of its own.
    rest = _without(received, (each.output.text for each in quoted.values()))
    quotations = compare.prompt(*(each.output.text for each in quoted.values()))

    def judge(answer: Statement) -> Comparison | None:
        if id(answer) in quoted:
            return WHOLE
        # It can also be the other way round: the quoted answer repeats a part of this one.
        text = answer.output.text.lstrip()
        arrived = text[: slices.head_length(text, received)][:-_CHANCE]
        return compare.compare(
            answer.output, rest if arrived in quotations else received, answer.prompt
        )

    found = {id(answer): comparison for answer, comparison in attribute(answers, rest, judge)}
    for answer in answers:
        comparison = found.get(id(answer))
        if id(answer) in quoted:
            comparison = WHOLE
        elif any(answer.output.text.strip() in later.prompt for later in summaries):
            comparison = compare.summary(answer.output, received, answer.prompt)
        if comparison:
            yield Receipt("pipeline", answer, comparison)


def _asks_for_summary(prompt: Wording, answers: Sequence[Statement]) -> bool:
    """Whether it does so in its own words, and not in an answer that it quotes."""
    asks = _ASKS_FOR_SUMMARY.search
    quotations = (each.output.text for each in answers)
    return bool(asks(prompt.text) and asks(_without(prompt, quotations).text))
