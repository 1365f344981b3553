"""Find what a conversation was given when it opened, and from whom."""

import re
from collections.abc import Sequence
from dataclasses import replace

from ..history import frameworks
from ..history.trace import Trace
from . import outputs
from .compare import Comparison, Pair
from .sources import Candidates, Receipt, Statement, Stretches
from .wording import NOTHING, Wording, prompt

_ASKS_FOR_SUMMARY = re.compile(r"\b(summari[sz]e|condense)", re.I)


def at_opening(
    trace: Trace, parent: str, answers: Sequence[Statement], requests: Sequence[Statement]
) -> list[Receipt]:
    """What a new conversation was given: another agent's call, and earlier stages' answers."""
    received = everything(trace)
    latest = {each.thread: each.at for each in requests}

    def is_delegation(request: Statement, found: Comparison) -> bool:
        # Tool arguments share words with any prompt, so likeness alone is not a delegation.
        is_verbatim = found.verdict != "summarised" and (found.kept > 0 or not found.is_loss)
        is_likely = request.thread == parent or request.output.is_task
        return is_verbatim or (is_likely and request.at == latest[request.thread])

    waiting = [
        # An agent may well delegate its own task word for word.
        replace(each, prompt=NOTHING)
        if all(map(received.holds, each.output.values.values()))
        else each
        for each in requests
        # A task can wait in a queue while its author goes on, but other calls are over by then.
        if each.at == latest[each.thread] or each.output.is_task
    ]
    stretches = Stretches(received)
    delegations = stretches.trace(waiting, is_delegation)[:1]
    stages = stretches.trace(answers)
    stages += _summarised(answers, stages, received)
    stages.sort(key=lambda candidates: min(each.at for each in candidates))
    return [
        *(Receipt("delegation", each) for each in delegations),
        *(Receipt("pipeline", each) for each in stages),
    ]


def after_compaction(trace: Trace, first: Statement) -> list[Receipt]:
    """What is left of the `first` task, now that the client has changed how the history opens."""
    pair = Pair(outputs.of(first.output.text), everything(trace), linked=True)
    if frameworks.SUMMARY.search(trace.task, 0, 500):
        return [Receipt("compaction", {first: pair.summary()})]
    if not pair.output.text or pair.received.holds(pair.output.wording):
        return []
    match = pair.match()
    return [Receipt("compaction", {first: match.comparison if match else pair.summary()})]


def everything(trace: Trace) -> Wording:
    return prompt(*(passage.text for each in trace.readings for passage in each.message.passages))


def _summarised(
    answers: Sequence[Statement], stages: Sequence[Candidates], received: Wording
) -> list[Candidates]:
    """The answers that came by way of a stage that was asked to summarise them."""
    traced = {source: found for stage in stages for source, found in stage.items()}
    asks = _ASKS_FOR_SUMMARY.search
    prompts = [
        stage.prompt
        for stage, found in traced.items()
        if found.verdict == "whole" and asks(stage.prompt.text)
        # It must be asked in the prompt's own words, and not in an answer that is quoted there.
        if asks(stage.prompt.without(each.output.text for each in answers).text)
    ]
    return [
        {each: Pair(each.output, received, each.prompt).summary()}
        for each in answers
        if each not in traced and any(each.output.text.strip() in text for text in prompts)
    ]
