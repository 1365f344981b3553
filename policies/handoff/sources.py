"""Among all that a run's agents have said, find the statements that a text draws on."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from typing import Literal, NamedTuple

from .compare import Comparison, is_retold
from .outputs import Output
from .wording import Wording, label_key


class Statement(NamedTuple):
    thread: str
    parent: str
    agent: str
    at: float
    output: Output
    prompt: Wording  # what the speaker was given, and others may share


class Receipt(NamedTuple):
    kind: Literal["pipeline", "delegation", "report", "compaction"]
    sender: Statement
    comparison: Comparison
    step: str = ""  # key of the step in which it arrived, if it did in one


def attribute(
    statements: Sequence[Statement],
    received: Wording,
    judge: Callable[[Statement], Comparison | None],
) -> list[tuple[Statement, Comparison]]:
    """The verdicts on the statements that explain something in `received`, oldest first.

    The members of a team write alike, so most statements resemble any prompt a little. Those with
    the most traces in it are judged first, and the rest only if they have a trace of their own.
    """
    traces = [_traces(each, received) for each in statements]
    words = [each.output.wording.vocabulary & received.vocabulary for each in statements]
    users = Counter(word for each in words for word in each)
    explained: set[Hashable] = {
        word for word, count in users.items() if count > max(3, len(statements) / 10)
    }

    def strength(index: int) -> tuple[int, ...]:
        # Among equal traces, the sender is the one with the most similar task, or else the latest.
        prompt = statements[index].prompt
        likeness = len(prompt.phrases & received.phrases)
        likeness += len(prompt.vocabulary & received.vocabulary)
        opens = received.holds(statements[index].output.edges[0])
        return opens, len(traces[index]), len(words[index]), likeness, index

    def is_new(edge: Wording) -> bool:
        judged = (each.output.wording for each, _ in verdicts.values())
        return received.holds(edge) and not any(each.holds(edge) for each in judged)

    verdicts: dict[int, tuple[Statement, Comparison]] = {}
    for index in sorted(range(len(statements)), key=strength, reverse=True):
        statement, own_words = statements[index], words[index] - explained
        retold = is_retold(statement.output, received, statement.prompt, own_words)
        has_trace = not traces[index] <= explained or any(map(is_new, statement.output.edges))
        found = judge(statement) if retold or has_trace else None
        if found and (retold or found.verdict != "summarised"):
            verdicts[index] = statement, found
            explained |= traces[index] | own_words
    return [verdicts[index] for index in sorted(verdicts)]


def _traces(statement: Statement, received: Wording) -> set[Hashable]:
    phrases = (statement.output.wording.phrases & received.phrases) - statement.prompt.phrases
    labels = received.empty_labels.intersection(map(label_key, statement.output.fields))
    return {*phrases, *(f"{label}:" for label in labels)}
