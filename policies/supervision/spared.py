"""The supervisor is offered only reading matter: reports, pages and prose. All else is spared."""

import re

from ..actions import PERSONAL, REPEATED, Decision
from ..case import Case
from ..history import calls, frameworks
from ..purify import Context
from ..purify.files import is_file_view
from ..rules import answers

_SMALLEST, _LARGEST = 3_000, 200_000  # characters
# A folded log's markers speak of the lines that are left, and search hits are pieces of files.
_KINDS = (PERSONAL, REPEATED, "file", "log", "search_hits")
_PAGES = ("html", "snapshot", "search_results")
# Punctuation that code is full of and prose seldom has, or a hit's place in a file.
_CODE = re.compile(r"\w\(|;\s*$| [=!<>:+-]?= |->|::|^\S{1,300}:\d+:")
_SENTENCE_END = re.compile(r"\S(?:[.!?।؟…](?:\s|$)|[。！？])")
_MOST_CODE, _LEAST_PROSE = 0.2, 0.6  # of the lines, and of the characters


def is_spared(case: Case, decision: Decision, is_report: bool) -> bool:
    step, seen = case.step, case.step.observation
    shown = decision.text or seen.text
    if not _SMALLEST < len(shown) <= _LARGEST or decision.kind in _KINDS:
        return True
    payload = frameworks.unwrap(shown)[1]
    if seen.failed or answers.complains(step) or is_file_view(payload, Context(step.call)):
        return True
    if is_report:
        return False
    if seen.peer or calls.by_own_code(step.call):
        return True
    if decision.kind in _PAGES:
        return False
    # A program's failures can take any form, and a pipe or a client may hide its exit code.
    if calls.runs_a_program(step.call) or calls.is_search(step.call) or _is_code(payload):
        return True
    return not (calls.reads_the_web(step.call) or _is_prose(payload))


def _is_code(text: str) -> bool:
    lines = [line[:500] for line in text.split("\n") if line.strip()]
    return sum(bool(_CODE.search(line)) for line in lines) >= _MOST_CODE * len(lines)


def _is_prose(text: str) -> bool:
    """Sentences may be wrapped, so a paragraph is judged whole."""
    paragraphs = re.split(r"\n\s*\n", text)
    prose = (p for p in paragraphs if 3 * len(_SENTENCE_END.findall(p)) > p.count("\n"))
    return sum(map(len, prose)) >= _LEAST_PROSE * len(text)
