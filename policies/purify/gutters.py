"""Drop the spaces that right-align line numbers: they cost two tokens on every line."""

from __future__ import annotations

import re

from .base import Context
from .files import command_of, has_gutter

# Exactly the six columns of `cat -n`. Anything looser could be the file's own indentation.
_PADDING = re.compile(r"\n(?=[ \d]{5}\d[\t→]) +(?=\d+[\t→])")
_PRINTS_AS_IS = re.compile(r"\b(?:cat|head|tail|sed)\s")
_ADDS_NUMBERS = re.compile(r"\b(?:nl|awk|bat|pr)\b|\bcat\s{1,4}(?:-[a-zA-Z]{0,4}[nb]|--number)")
_EXCERPT = 50  # lines; agents paste back short excerpts that they numbered, gutter and all


def unpad(text: str, context: Context) -> str:
    command = command_of(context.call) if context.call else ""
    if _ADDS_NUMBERS.search(command):
        stays = text.count("\n") <= _EXCERPT
    else:
        stays = bool(_PRINTS_AS_IS.search(command))  # then any numbers are part of the file
    return text if stays or not has_gutter(text) else _PADDING.sub("\n", "\n" + text)[1:]
