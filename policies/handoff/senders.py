"""Among all that a run's agents have said, find what a request has received, and from whom."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple, Protocol

from ..history import frameworks
from ..history.trace import Trace
from . import compare, outputs
from .compare import Comparison
from .outputs import Output
from .wording import Wording

_ASKS_FOR_SUMMARY = re.compile(r"\b(summari[sz]e|condense)", re.I)


class Statement(Protocol):
    @property
    def thread(self) -> str: ...
    @property
    def parent(self) -> str: ...
    @property
    def agent(self) -> str: ...
    @property
    def output(self) -> Output: ...
    @property
    def prompt(self) -> str: ...


class Receipt(NamedTuple):
    kind: Literal["pipeline", "delegation", "report", "compaction"]
    sender: str
    comparison: Comparison
    step: str = ""  # key of the step in which it arrived, if it did in one


def at_opening(
    trace: Trace, parent: str, answers: Sequence[Statement], requests: Sequence[Statement]
) -> list[Receipt]:
    """What a new conversation was given: another agent's call, and earlier stages' answers."""
    received = _everything(trace)
    receipts = []
    if offers := list(_offers(requests, received, parent)):
        request, comparison = max(offers, key=_strength)
        receipts.append(Receipt("delegation", request.agent, comparison))
        received = _without(received, list(request.output.fields.values()))
    return [*receipts, *_stages(answers, received)]


def after_compaction(trace: Trace, agent: str, task: str) -> list[Receipt]:
    """What is left of the first `task`, now that the client has changed how the history opens."""
    kept, original = _everything(trace), outputs.of(task)
    if frameworks.SUMMARY.search(trace.task, 0, 500):
        return [Receipt("compaction", agent, compare.summary(original, kept))]
    if not task or kept.holds(task):
        return []
    comparison = compare.compare(original, kept, linked=True)
    return [Receipt("compaction", agent, comparison)] if comparison else []


def _everything(trace: Trace) -> Wording:
    passages = (passage for each in trace.readings for passage in each.message.passages)
    return compare.prompt(*(passage.text for passage in passages))


def _without(received: Wording, quotations: Sequence[str]) -> Wording:
    text = received.text
    for quotation in quotations:
        text = text.replace(quotation.strip(), "\n", 1)
    return received if text == received.text else Wording(text)


def _offers(
    requests: Sequence[Statement], received: Wording, parent: str
) -> Iterator[tuple[Statement, Comparison]]:
    for request in requests:
        # An agent may well delegate its own task word for word.
        if all(map(received.holds, request.output.fields.values())):
            yield request, compare.WHOLE
        elif comparison := compare.compare(request.output, received, request.prompt):
            # Tool arguments share words with any prompt, so likeness alone is not a delegation.
            verbatim = comparison.kept and comparison.verdict != "summarised"
            if verbatim or request.thread == parent or request.output.is_task:
                yield request, comparison


def _strength(offer: tuple[Statement, Comparison]) -> tuple[bool, float]:
    request, comparison = offer
    return comparison.verdict == "whole", comparison.kept * len(request.output.text)


def _stages(answers: Sequence[Statement], received: Wording) -> Iterator[Receipt]:
    quoted = [
        answer
        for answer in answers
        if received.holds(answer.output.text)
        and not Wording(answer.prompt).holds(answer.output.text)
    ]
    # A later stage often repeats an earlier one, and that is not a handoff of its own.
    rest = _without(received, [answer.output.text for answer in quoted])
    for answer in answers:
        if answer in quoted:
            comparison: Comparison | None = compare.WHOLE
        elif any(_summarises(other, answer) for other in quoted):
            comparison = compare.summary(answer.output, received, answer.prompt)
        else:
            comparison = compare.compare(answer.output, rest, answer.prompt)
        if comparison:
            yield Receipt("pipeline", answer.agent, comparison)


def _summarises(later: Statement, earlier: Statement) -> bool:
    before, found, after = later.prompt.partition(earlier.output.text.strip())
    return bool(found and _ASKS_FOR_SUMMARY.search(f"{before} {after}"))


def already_has(trace: Trace, text: str) -> bool:
    """Whether a conversation holds a text anywhere, as far back as is compared."""
    passages = (passage for each in reversed(trace.readings) for passage in each.message.passages)
    return compare.prompt(*(passage.text for passage in passages)).holds(text)
