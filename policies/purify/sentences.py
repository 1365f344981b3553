"""Thin out very long prose, keeping each name, number, date and id at least once."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import groupby

GAP = "[…]"
_BREAK = re.compile(r" (?<=[a-z)\"”][.!?] )(?=[A-Z\"“])")
_FACT = re.compile(r"(?<![\w@/])(?:[A-Z][\w'-]{1,40}+|[\w.:/@-]{0,60}?[\d_@/][\w.,:/@%-]{0,200}+)")
_WORD = re.compile(r"[^\W\d_]{4,40}+")
_CAUTION = re.compile(r"\b(?:must|never|warning|error|fail(?:s|ed|ure)?|deprecated)\b", re.I)
_NOT_PROSE = re.compile(r"[|\t{}=]|^\s|  ")

_OPENING = 6000  # characters that stay whole, since a text says first what it is about
_SHORTEST_LINE = 120
_LONGEST_SENTENCE = 1000
_FEWEST_SPACES = 6


def thinned(text: str, asked: str) -> tuple[str, int]:
    """The text without the sentences that add no fact, and how many those were."""
    judge = _Judge(asked)
    lines: list[str] = []
    dropped = position = 0
    fenced = False
    for line in text.split("\n"):
        fenced ^= line.startswith("```")
        if fenced or len(line) < _SHORTEST_LINE or _NOT_PROSE.search(line, 0, 1000):
            lines.append(line)
            position += len(line) + 1
            continue
        kept: list[str | None] = []
        for sentence in _sentences(line):
            stays = judge.adds_something(sentence) or position < _OPENING
            kept.append(sentence if stays else None)
            position += len(sentence) + 1
        dropped += kept.count(None)
        runs = groupby(kept, lambda sentence: sentence is None)
        lines.append(" ".join(GAP if gap else " ".join(filter(None, run)) for gap, run in runs))
    return "\n".join(lines), dropped


def _sentences(line: str) -> Iterator[str]:
    start = 0
    for space in _BREAK.finditer(line):
        yield line[start : space.start()]
        start = space.end()
    yield line[start:]


class _Judge:
    def __init__(self, asked: str) -> None:
        self._asked = set(_WORD.findall(asked.lower())) - {"http", "https", "html"}
        self._sentences: set[str] = set()
        self._names: set[str] = set()

    def adds_something(self, sentence: str) -> bool:
        if len(sentence) > _LONGEST_SENTENCE or sentence.count(" ") < _FEWEST_SPACES:
            return True
        if sentence in self._sentences:
            return False
        self._sentences.add(sentence)
        facts = set(_FACT.findall(sentence))
        # A figure means something new in each sentence; a name only needs introducing.
        new = not facts <= self._names
        self._names.update(fact for fact in facts if fact.replace("'", "").isalpha())
        return (
            new
            or not sentence[0].isascii()  # no telling the names in another script
            or bool(_CAUTION.search(sentence))
            or not self._asked.isdisjoint(_WORD.findall(sentence.lower()))
        )
