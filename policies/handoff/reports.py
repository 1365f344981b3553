"""Find the answers of other agents in what a conversation has just received."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..history.messages import Call, strings
from ..history.trace import Trace
from . import compare
from .compare import Comparison
from .outputs import SHORTEST
from .senders import Receipt, Statement
from .wording import Wording

_MOST_RESULTS = 24  # of one turn, that are looked at
_OPENING = 48  # characters by which a text is recognised
_STUB, _STATUS = 200, 400  # characters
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
    found = {each.thread: _report(each, each.parent == thread, arrivals) for each in answers}
    for statement in possible:
        # An answer that left no trace may only be the goodbye after a report.
        if not ((report := found.get(statement.thread)) and report.comparison.kept):
            found[statement.thread] = _quoted(statement, arrivals) or report
    return [report for report in found.values() if report]


def _quoted(statement: Statement, arrivals: Sequence[Arrival]) -> Receipt | None:
    opening = statement.output.text.strip()[:_OPENING]
    words = opening.rpartition(" ")[0] or opening  # some scripts have no spaces
    quoting = [each for each in arrivals if each.text.holds(words)]
    return _likeliest(statement, [(each, _verbatim(statement, each)) for each in quoting])


def _arrivals(trace: Trace) -> Iterator[Arrival]:
    if not trace.turns:
        return
    turn = trace.turns[-1]
    steps = [step for step in trace.steps[-compare.MOST_PARTS :] if trace.is_latest(step)]
    for call in turn.calls[:_MOST_RESULTS]:
        own = [step for step in steps if step.call is call]
        text = compare.prompt("\n".join(step.observation.text for step in own))
        if own or call.id:  # a call that is only written as text may never have been run
            yield Arrival(text, call, own[-1].key if own else "")
    for step in [step for step in steps if not step.call][-_MOST_RESULTS:]:
        text, peer = compare.prompt(step.observation.text), step.observation.peer
        yield Arrival(text, None, step.key, bool(peer))
    for reading in trace.readings[turn.last + 1 :][-_MOST_RESULTS:]:
        if reading.words and not any(seen.peer for seen in reading.observations):
            yield Arrival(compare.prompt(reading.words))


def _report(answer: Statement, is_child: bool, arrivals: Sequence[Arrival]) -> Receipt | None:
    compared: list[tuple[Arrival, Comparison | None]] = []
    for each in arrivals:
        if (is_child or not each.from_peer) and each.text.holds(answer.output.text):
            return Receipt("report", answer.agent, compare.WHOLE, each.step)
        if each.from_peer or (is_child and each.step):
            linked = compare.compare(answer.output, each.text, answer.prompt, linked=is_child)
            compared.append((each, linked))
        elif is_child or not each.step:
            compared.append((each, _verbatim(answer, each)))
        # Agents side by side read the same sources, so there a mere likeness means nothing.
    best = _likeliest(answer, compared)
    if is_child and not (best and (best.comparison.lost or best.comparison.kept > 0.1)):
        return _never_arrived(answer, arrivals) or best
    return best


def _verbatim(statement: Statement, arrival: Arrival) -> Comparison | None:
    found = compare.compare(statement.output, arrival.text, statement.prompt)
    return found if found and found.verdict in ("whole", "cut") else None


def _likeliest(
    statement: Statement, compared: Sequence[tuple[Arrival, Comparison | None]]
) -> Receipt | None:
    found = [
        Receipt("report", statement.agent, c, each.step)
        for each, c in compared
        if c and (c.kept or c.lost)
    ]
    return max(
        found, key=lambda r: (r.comparison.verdict != "summarised", r.comparison.kept), default=None
    )


def _never_arrived(answer: Statement, arrivals: Sequence[Arrival]) -> Receipt | None:
    """The call that set the task has been answered, with nothing or with a stub."""
    said, task = Wording(answer.output.text), Wording(answer.prompt)
    for result, call, step, _ in arrivals:
        if call and _is_stub(result, said) and _sets(call, task) and not _defers(call, result.text):
            dropped = Comparison.of("dropped", 0, result.lacks(said.text), said.text)
            return Receipt("report", answer.agent, dropped, step)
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


def _sets(call: Call, task: Wording) -> bool:
    longest = max(strings(call.values), key=len, default="")[: 10 * _OPENING]
    return len(longest) >= SHORTEST and (task.holds(longest) or longest in task.text)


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
