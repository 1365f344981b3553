"""Recognise files and diffs. Agents edit by exact match, so only a gutter's padding goes."""

import re

from ..history.calls import asked_for_file
from .base import ESCAPE, Context, Purified

_DIFF = re.compile(
    rf"\n(?:{ESCAPE.pattern})?"
    r"(?:diff --git |@@ -\d{1,9}(?:,\d{1,9})? \+\d|\*\*\* (?:Update|Add) File: )"
)
_GUTTER = re.compile(r"\n {0,8}(\d{1,7})(?:\t|→|:(?!\d\d\b)|[|│]| [|│])")
_SAMPLE = 4000  # characters by which a text's looks are judged
# Exactly the six columns of `cat -n`. Anything looser could be the file's own indentation.
_PADDING = re.compile(r"\n(?=[ \d]{5}\d[\t→]) +(?=\d+[\t→])")
_PRINTS_AS_IS = re.compile(r"\b(?:cat|head|tail|sed|curl|wget)\s")
_ADDS_NUMBERS = re.compile(r"\b(?:nl|awk|bat|pr)\b|\bcat\s{1,4}(?:-[a-zA-Z]{0,4}[nb]|--number)")
_EXCERPT = 50  # lines; agents paste back short excerpts that they numbered, gutter and all


def is_file_view(text: str, context: Context) -> bool:
    """Whether any of the text is a file's content or a diff, by the call or by its looks."""
    return asked_for_file(context.call, text) or looks_like_a_file(text)


def looks_like_a_file(text: str) -> bool:
    return _has_gutter(text) or bool(split_at_diff(text)[1])


def split_at_diff(text: str) -> tuple[str, str]:
    start = found.start() if (found := _DIFF.search("\n" + text)) else len(text)
    return text[:start], text[start:]


def unpad(text: str, context: Context) -> Purified | None:
    command = context.call.command if context.call else ""
    if _ADDS_NUMBERS.search(command):
        stays = text.count("\n") <= _EXCERPT
    else:
        stays = bool(_PRINTS_AS_IS.search(command))  # then any numbers are part of the file
    if stays or not _has_gutter(text):
        return None
    return Purified(_PADDING.sub("\n", "\n" + text)[1:], "file")


def _has_gutter(text: str) -> bool:
    """Whether three lines running are numbered one after the other."""
    numbers = [int(number) for number in _GUTTER.findall("\n" + ESCAPE.sub("", text[:_SAMPLE]))]
    return any(numbers[at : at + 3] == [n, n + 1, n + 2] for at, n in enumerate(numbers))
