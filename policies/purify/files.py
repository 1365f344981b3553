"""Recognise file reads and diffs. Agents edit by exact match, so only a gutter's padding goes."""

import re

from ..history.calls import command_of, does_work, files_named, reads_file
from ..history.lines import is_diff
from ..history.messages import Call
from .base import Context, Purified

# Formats that a purifier would rewrite: how a file of each is named, and what it looks like.
_JSON_NAME = re.compile(r"(?:json\w?|ipynb|\.lock|\.har|\.tfstate|\.map)$")
_FORMATS = (
    (_JSON_NAME, re.compile(r'^[ \t]{0,80}[\[{"]', re.M)),
    (re.compile(r"\.(?:\w?html?|xml|svg|vue|j2|tmpl)$"), re.compile(r"^[ \t]{0,80}<", re.M)),
    (re.compile(r"\.(?:mdx?|rst)$"), re.compile(r"^[#|]|\]\(", re.M)),
)
_GUTTER = re.compile(r"\n {0,8}(\d{1,7})(?:\t|→|[:|│]| [|│])")
_SAMPLE = 4000  # characters by which a text's looks are judged
# Exactly the six columns of `cat -n`. Anything looser could be the file's own indentation.
_PADDING = re.compile(r"\n(?=[ \d]{5}\d[\t→]) +(?=\d+[\t→])")
_PRINTS_AS_IS = re.compile(r"\b(?:cat|head|tail|sed)\s")
_ADDS_NUMBERS = re.compile(r"\b(?:nl|awk|bat|pr)\b|\bcat\s{1,4}(?:-[a-zA-Z]{0,4}[nb]|--number)")
_EXCERPT = 50  # lines; agents paste back short excerpts that they numbered, gutter and all


def is_file_view(text: str, context: Context) -> bool:
    """Whether the text shows a file's content or a diff, judged by the call and by its looks."""
    if (context.call and reads_file(context.call)) or is_diff(text):
        return True
    if has_gutter(text):  # of which a build or a test run may quote a few lines
        return not does_work(context.call) or 2 * len(_GUTTER.findall(text)) > text.count("\n")
    named = files_named(context.call)
    return any(
        any(map(name.search, named)) and looks.search(text, 0, _SAMPLE) for name, looks in _FORMATS
    )


def reads_json_file(call: Call | None) -> bool:
    """Such a file can look like a tool's wrapping, which must then be left on."""
    return bool(call and any(map(_JSON_NAME.search, files_named(call))) and reads_file(call))


def has_gutter(text: str) -> bool:
    """Whether three lines running are numbered one after the other, and are no table's rows."""
    sample = "\n" + re.split(r"\n-++\+-", text[:_SAMPLE])[0]
    numbers = [int(number) for number in _GUTTER.findall(sample)]
    return any(numbers[at : at + 3] == [n, n + 1, n + 2] for at, n in enumerate(numbers))


def unpad(text: str, context: Context) -> Purified:
    command = command_of(context.call) if context.call else ""
    if _ADDS_NUMBERS.search(command):
        stays = text.count("\n") <= _EXCERPT
    else:
        stays = bool(_PRINTS_AS_IS.search(command))  # then any numbers are part of the file
    short = text if stays or not has_gutter(text) else _PADDING.sub("\n", "\n" + text)[1:]
    return Purified(short, "file")
