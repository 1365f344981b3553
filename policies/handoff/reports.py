"""Find the answers of other agents in what a conversation has just received."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence, Set
from dataclasses import replace
from fractions import Fraction
from itertools import chain
from typing import NamedTuple

from ..history.messages import Call, strings
from ..history.trace import Trace
from ..secrets import masked
from .compare import Comparison, Pair
from .outputs import SHORTEST
from .sources import Candidates, Receipt, Statement, Stretches
from .wording import NOTHING, Wording, prompt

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
    trace: Trace,
    thread: str,
    answers: Sequence[Statement],
    possible: Sequence[Statement],
    first: Statement | None,
) -> list[Receipt]:
    """`possible` are sub-agents' earlier answers and last calls, which count only where quoted.

    `first` has the task and the instructions with which the conversation opened.
    """
    said, new = [*answers, *possible], set(answers)
    children = [each for each in said if each.parent == thread]
    receipts, unexplained = [], []
    arrivals = list(_arrivals(trace))
    for arrival, callees in zip(arrivals, _callees(arrivals, children), strict=True):
        sources = _sources(arrival, callees, thread, new, linked=True)
        sources = sources or _sources(arrival, said, thread, new, linked=False)
        receipts += [Receipt("report", each, arrival.step) for each in sources]
        if not sources:
            unexplained.append((arrival, callees))
    if not first or first.prompt.text != f"{trace.task}\n{trace.instructions}":
        opening = Arrival(prompt(trace.instructions, trace.task))
        # What it opened with is older than any of the answers, and so is no evidence of one.
        had = first.prompt.text if first else ""
        later = [replace(each, prompt=prompt(each.prompt.text, had)) for each in answers]
        sources = _sources(opening, later, thread, set(later), linked=False)
        receipts += [Receipt("report", each) for each in sources]
    # Ten results that could each be from any of ten agents account for all ten.
    arrived: defaultdict[str, Fraction] = defaultdict(Fraction)
    for receipt in receipts:
        for each in receipt.candidates:
            arrived[each.thread] += Fraction(1, len(receipt.candidates))
    for arrival, callees in unexplained:
        awaited = [each for each in callees if each in new and arrived[each.thread] < 1]
        if candidates := {s: found for s in awaited if (found := _in_place_of(s, arrival))}:
            receipts.append(Receipt("report", candidates, arrival.step))
    return _best_of_each_sender(receipts)


def _sources(
    arrival: Arrival, said: Sequence[Statement], thread: str, new: Set[Statement], *, linked: bool
) -> list[Candidates]:
    def may_be_retold(statement: Statement) -> bool:
        is_result = statement.parent == thread and bool(arrival.step)
        return statement in new and (arrival.from_peer or is_result)

    def counts(statement: Statement, found: Comparison) -> bool:
        return may_be_retold(statement) or found.verdict in ("whole", "cut", "not checked")

    likely = []
    for each in said:
        is_child = each.parent == thread
        if (is_child or not arrival.from_peer) and arrival.text.holds(each.output.wording):
            likely.append(replace(each, prompt=NOTHING))  # even if it only repeats its task
        # Agents side by side read the same sources, so in a result a mere likeness means nothing.
        elif (
            may_be_retold(each)
            or ((is_child or not arrival.step) and each.output.shows_in(arrival.text))
            or not (arrival.step or each.output.wording.phrases.isdisjoint(arrival.text.phrases))
        ):
            likely.append(each)
    return Stretches(arrival.text).trace(likely, counts, linked=linked) if likely else []


def _best_of_each_sender(receipts: Sequence[Receipt]) -> list[Receipt]:
    """A report that is cut in one place has lost nothing if it is whole in another."""
    places = defaultdict(list)
    for index, receipt in enumerate(receipts):
        threads = {each.thread for each in receipt.candidates}
        places[threads.pop() if len(threads) == 1 else str(index)].append(receipt)
    best = (
        max(each, key=lambda r: (r.comparison.verdict != "summarised", r.comparison.kept))
        for each in places.values()
    )
    return sorted(best, key=lambda receipt: min(each.at for each in receipt.candidates))


def _arrivals(trace: Trace) -> Iterator[Arrival]:
    if not trace.turns:
        return
    turn = trace.turns[-1]
    results = defaultdict(list)
    for step in filter(trace.is_latest, trace.steps):
        results[id(step.call)].append(step)
    for call in turn.calls:
        own = results[id(call)]
        text = prompt("\n".join(step.observation.text for step in own))
        if own or call.id:  # a call that is only written as text may never have been run
            yield Arrival(text, call, own[-1].key if own else "")
    for step in results[id(None)]:
        text, peer = prompt(step.observation.text), step.observation.peer
        yield Arrival(text, None, step.key, bool(peer))
    for reading in trace.readings[turn.last + 1 :]:
        if reading.words and not any(seen.peer for seen in reading.observations):
            yield Arrival(prompt(reading.words))


def _callees(arrivals: Sequence[Arrival], children: Sequence[Statement]) -> list[list[Statement]]:
    """For each arrival, those whose task its call set."""
    tasks = [max(strings(a.call.values), key=len, default="") if a.call else "" for a in arrivals]

    def given(task: str, agents: Sequence[Statement]) -> list[Statement]:
        text = Wording(masked(task) if len(task) >= SHORTEST and agents else "")
        return [a for a in agents if text.text and (a.prompt.holds(text) or text.text in a.prompt)]

    whole = [given(task, children) for task in tasks]
    # Tasks that are made from one template open alike, so an opening only decides among the rest.
    placed = set(chain.from_iterable(whole))
    rest = [each for each in children if each not in placed]
    return [found or given(task[:_OPENING], rest) for task, found in zip(tasks, whole, strict=True)]


def _in_place_of(answer: Statement, result: Arrival) -> Comparison | None:
    """The verdict on an answer of which the call that set its task brought nothing back."""
    said = answer.output.wording
    if not _is_stub(result.text, said):
        summary = Pair(answer.output, result.text, answer.prompt).summary()
        return summary if summary.kept else None
    if result.call and _defers(result.call, result.text.text):
        return None
    return Comparison("dropped", 0, result.text.lacks(said), said.text)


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
    return is_foreign and _has_ended(text) and bool(result.lacks(said))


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
