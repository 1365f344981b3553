"""Find the answers of other agents in what a conversation has just received."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..history.messages import Call, strings
from ..history.trace import Trace
from ..secrets import masked
from . import compare
from .compare import Comparison
from .outputs import SHORTEST
from .sources import Receipt, Statement, attribute
from .wording import Wording

_LIKELIEST = 4  # arrivals that are compared in full with one statement
_OPENING = 480  # characters by which a task is recognised, even if the rest was cut
_STUB, _STATUS = 200, 400  # the most characters of a placeholder, and of a status report
# A call that only starts a sub-agent is answered before the work is done.
_STARTED = r"background|async|spawn|launch|start|dispatch|queue|schedul|running|pending"
_ENDED = r"(?<!not )\b(?:finished|completed|done)\b"
_STATE = re.compile(rf"{_STARTED}|(?P<ended>{_ENDED})", re.I)
_COMES_ANOTHER_WAY = re.compile(r"notif|\b(?:saved|written|stored) (?:to|in|at|as)\b", re.I)
# A name for an id, and its value. "Invalid" ends in "id" too, but is followed by a plain word.
_HANDLE = re.compile(r"\W*\w*id(?! [a-z]+\W*\Z)\W+[\w-]+\W*", re.I)
_NO_ANSWER = re.compile(rf"\W*(?:none|null|{_ENDED})\W*", re.I)


class Arrival(NamedTuple):
    """One call's result, with all its blocks, or one message since the model's last reply."""

    text: Wording
    call: Call | None = None
    step: str = ""  # key of its last step, if it has one
    from_peer: bool = False


def received(
    trace: Trace, thread: str, answers: Sequence[Statement], possible: Sequence[Statement]
) -> list[Receipt]:
    """`possible` are sub-agents' earlier answers and last calls, which count only where quoted."""
    arrivals = list(_arrivals(trace))
    everything = compare.prompt(*(each.text.text for each in arrivals))
    by_text = _Index(arrivals, [each.text for each in arrivals])
    # Where many calls set the same task, the results that may be stubs are the ones to look at.
    shortest_first = sorted(arrivals, key=lambda each: len(each.text.text))
    by_call = _Index(shortest_first, [_task(each.call) for each in shortest_first])
    # Each statement is judged below, against single arrivals. This only rules out the lookalikes.
    sources = attribute([*possible, *answers], everything, lambda _: compare.WHOLE)
    quoted = {id(statement) for statement, _ in sources}
    found: dict[str, Receipt | None] = {}
    for answer in answers:
        is_child, wording = answer.parent == thread, answer.output.wording
        results = _results(answer.prompt, by_call) if is_child else []
        is_here = id(answer) in quoted or everything.holds(wording)
        nearest = by_text.nearest(wording) if is_here or (is_child and len(answers) == 1) else ()
        # Reports that follow one template resemble each other more than a cut one does its source.
        report = _report(answer, is_child, results)
        if not (report and report.comparison.lost) or everything.holds(wording):
            report = _report(answer, is_child, [*results, *nearest])
        arrived = is_here and report and (report.comparison.lost or report.comparison.kept > 0.1)
        found[answer.thread] = report if arrived else _never_arrived(answer, results) or report
    for statement in (each for each in possible if id(each) in quoted):
        report = found.get(statement.thread)
        # An answer that left no trace may only be the goodbye after a report.
        if not (report and report.comparison.kept):
            nearest = by_text.nearest(statement.output.wording)
            found[statement.thread] = _quoted(statement, nearest) or report
    return [report for report in found.values() if report]


class _Index:
    """Arrivals by their phrases, so that a hundred reports are not each compared with all."""

    def __init__(self, arrivals: Sequence[Arrival], texts: Sequence[Wording]) -> None:
        self._arrivals = arrivals
        self._holders: dict[int, list[int]] = defaultdict(list)
        for index, text in enumerate(texts if len(texts) > _LIKELIEST else ()):
            for phrase in text.phrases:
                self._holders[phrase].append(index)

    def nearest(self, text: Wording) -> Sequence[Arrival]:
        if len(self._arrivals) <= _LIKELIEST:
            return self._arrivals
        votes: Counter[int] = Counter()
        for holders in filter(None, map(self._holders.get, text.phrases)):
            for index in holders[:_LIKELIEST]:
                votes[index] += 1_000 // len(holders)  # the rarer the phrase, the more it says
        return [self._arrivals[index] for index, _ in votes.most_common(_LIKELIEST)]


def _quoted(statement: Statement, arrivals: Sequence[Arrival]) -> Receipt | None:
    quoting = [each for each in arrivals if any(map(each.text.holds, statement.output.edges))]
    return _likeliest(statement, [(each, _verbatim(statement, each)) for each in quoting])


def _arrivals(trace: Trace) -> Iterator[Arrival]:
    if not trace.turns:
        return
    turn = trace.turns[-1]
    results = defaultdict(list)
    for step in filter(trace.is_latest, trace.steps):
        results[id(step.call)].append(step)
    for call in turn.calls:
        own = results[id(call)]
        text = compare.prompt("\n".join(step.observation.text for step in own))
        if own or call.id:  # a call that is only written as text may never have been run
            yield Arrival(text, call, own[-1].key if own else "")
    for step in results[id(None)]:
        text, peer = compare.prompt(step.observation.text), step.observation.peer
        yield Arrival(text, None, step.key, bool(peer))
    for reading in trace.readings[turn.last + 1 :]:
        if reading.words and not any(seen.peer for seen in reading.observations):
            yield Arrival(compare.prompt(reading.words))


def _report(answer: Statement, is_child: bool, arrivals: Sequence[Arrival]) -> Receipt | None:
    compared: list[tuple[Arrival, Comparison | None]] = []
    for each in arrivals:
        if (is_child or not each.from_peer) and each.text.holds(answer.output.wording):
            return Receipt("report", answer, compare.WHOLE, each.step)
        if each.from_peer or (is_child and each.step):
            linked = compare.compare(answer.output, each.text, answer.prompt, linked=is_child)
            compared.append((each, linked))
        elif is_child or not each.step:
            compared.append((each, _verbatim(answer, each)))
        # Agents side by side read the same sources, so there a mere likeness means nothing.
    return _likeliest(answer, compared)


def _verbatim(statement: Statement, arrival: Arrival) -> Comparison | None:
    found = compare.compare(statement.output, arrival.text, statement.prompt)
    return found if found and found.verdict in ("whole", "cut") else None


def _likeliest(
    statement: Statement, compared: Sequence[tuple[Arrival, Comparison | None]]
) -> Receipt | None:
    found = [
        Receipt("report", statement, c, each.step)
        for each, c in compared
        if c and (c.kept or c.lost)
    ]
    return max(
        found, key=lambda r: (r.comparison.verdict != "summarised", r.comparison.kept), default=None
    )


def _never_arrived(answer: Statement, results: Sequence[Arrival]) -> Receipt | None:
    """The call that set the task has been answered, with nothing or with a stub."""
    said = answer.output.wording
    for result, call, step, _ in results:
        if call and _is_stub(result, said) and not _defers(call, result.text):
            dropped = Comparison("dropped", 0, result.lacks(said.text), said.text)
            return Receipt("report", answer, dropped, step)
    return None


def _is_stub(result: Wording, said: Wording) -> bool:
    text = result.text.strip()
    if len(text) > _STATUS:
        return False
    if result.vocabulary and said.holds(text) and not _NO_ANSWER.fullmatch(text):
        return False  # the answer's point was picked out of it
    if len(text) <= min(_STUB, len(said.text) // 2):
        return True
    # A summary is made of the answer's words, and a status is not.
    is_foreign = 3 * len(result.vocabulary & said.vocabulary) < len(result.vocabulary)
    return is_foreign and _has_ended(text) and bool(result.lacks(said.text))


def _task(call: Call | None) -> Wording:
    return Wording(max(strings(call.values), key=len, default="") if call else "")


def _results(prompt: Wording, by_call: _Index) -> list[Arrival]:
    """Those of the calls that set this task. Tasks that are made from one template open alike."""
    tasks = [(each, masked(_task(each.call).text)) for each in by_call.nearest(prompt)]
    tasks = [(each, task) for each, task in tasks if len(task) >= SHORTEST]
    whole = [each for each, task in tasks if prompt.holds(task) or task in prompt]
    return whole or [each for each, task in tasks if prompt.holds(task[:_OPENING])]


def _defers(call: Call, result: str) -> bool:
    """Whether the report was never meant to be this call's result."""
    if _COMES_ANOTHER_WAY.search(result) or _HANDLE.fullmatch(result):
        return True
    switched_on = (name for name, value in call.values.items() if value is True)
    if re.search(_STARTED, " ".join([call.name, *switched_on]), re.I):
        return True
    return bool(re.search(_STARTED, result, re.I)) and not _has_ended(result)


def _has_ended(result: str) -> bool:
    """The first word on it counts: "finished running", but "running until it is done"."""
    return bool((state := _STATE.search(result)) and state["ended"])
