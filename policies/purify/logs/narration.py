"""Tell lines that narrate work, and may be counted, from lines that may each be an answer.

`Compiling a` and `modified: a` have the same shape, so this takes a sign, such as a time or a log
level. A missed sign costs only some saving.
"""

import re
from collections.abc import Iterator

from .shapes import Shape
from .times import CLOCK

# A line of a file, as compilers, linters and stack traces name one.
PLACE = re.compile(r'\w\.[A-Za-z]{1,6}(?::\[?|\(|"?,? line )\d{1,7}|^ {1,8}\d{1,7}:\d{1,4}\s')
# Failures, totals and exit codes. These words only ever keep what could have gone.
VERDICT = re.compile(
    r"\b(?:(?i:err(?:ors?)?|fail(?:s|ed|ing|ures?)?|fatal|panic(?:ked)?|critical|exception|traceback"
    r"|denied|refused|killed|abort(?:ed)?|timed out|segmentation fault|not ok|cannot|unable"
    r"|\d{1,9} (?:passed|passing|skipped|tests?|warnings?)|exit(?:ed with)? (?:code|status)"
    r"|returncode|total))\b|[a-z](?:Error|Exception)\b|^E {2}|[✗✘✕✖❌]|^(?:OK|PASS)\s{0,9}$"
)
_ZONE = r"(?: (?!GET|POST)(?:UTC|GMT|[A-Z]{1,3}[SDE]T)\b|Z\b)?"
_TIME = re.compile(rf"(?:{CLOCK.pattern}){_ZONE}|^\W?1\d{{9}}|^\[ *\d+\.\d{{6}}\]")
_LEVEL = re.compile(r"\b(?:INFO|DEBUG|TRACE)\b|(?:^|[\[=])(?:info|debug|trace)\b| HTTP/\d")
# Other words that end like these, as "Missing" and "Pending" do, open the lines of a list.
_IN_PROGRESS = (
    "Build|Check|Collect|Compil|Configur|Copy|Download|Extract|Fetch|Generat|Install|Link|Load"
    "|Prepar|Process|Pull|Read|Resolv|Runn|Select|Sett|Unpack|Upload|Us|Verify|Wait|Writ"
)
# A duration, a gauge, a row of dots, a verb in progress, a status in capitals, or "already".
_WORK = re.compile(
    r"\b\d++(?:[hm.]\d++)*+ ?[mµ]?s\b|^\W*+\d++(?:%|/\d)|\.\.\."
    rf"|^\s*+(?:{_IN_PROGRESS})ing | [A-Z-]{{2,}}\s*$| already "
)
_EVENT = re.compile(r'"(?:level|severity|msg|Action)":')  # JSON Lines without these are records
# Lines that a diff, an assertion or a compiler quotes, code, a table's rows and a tree's branches.
_VERBATIM = re.compile(
    r"\n(?:[+E] |[^\S\n]*+(?:- |[|│])|[ >]{0,8}+\d{1,7}+ ?(?:[|│→\t]|:(?!\d\d\b|[A-Z] \d))).*"
)
_CSV = re.compile(r"(?:[^,\[{]*+,(?! )){2}")
_BRANCH = re.compile(r".{0,60}(?:[+\\]- |[├└]─)")
_ENDS_OF_CODE = (";", ",", "{", '")', "')")
_THREE_BYTES = 0xE0  # in UTF-8, this and above opens the letters of Chinese, Japanese and Thai
_HEADING = re.compile(r"\n([^0-9:=/\n]{3,400}+)(?=\n.*+\n(.*))")  # with its second row
_SEPARATORS = [re.compile(each) for each in (",(?! )", "\t", "[|│]", r"  (?<=\S  ) *+(?=\S)")]


def without_verbatim(text: str) -> list[str]:
    """The lines, with blanks for those that stay whatever their shape."""
    lines = _VERBATIM.sub("\n", "".join(_without_tables("\n" + text))).split("\n")[1:]
    lines = ["" if line.rstrip().endswith(_ENDS_OF_CODE) else line for line in lines]
    for sign, pattern in ((",", _CSV), ("- ", _BRANCH), ("─", _BRANCH)):
        if sign in text:
            lines = ["" if sign in line and pattern.match(line) else line for line in lines]
    return lines


def _without_tables(text: str) -> Iterator[str]:
    """A table runs from its heading to the next empty line. Only its line breaks are left."""
    position = 0
    for heading in _HEADING.finditer(text):
        if heading.start() >= position and _heads(*heading.groups()):
            yield text[position : heading.start()]
            position = (text.find("\n\n", heading.end()) + 1) or len(text)
            yield "\n" * text.count("\n", heading.start(), position)
    yield text[position:]


def _heads(words: str, row: str) -> bool:
    """Whether the words stand in columns that the row has too."""
    for separator in _SEPARATORS:
        above = len(separator.findall(words))
        if above and (below := len(separator.findall(row))) and (above == below or above > 1):
            return True
    return False


def narrates(shape: Shape, line: str) -> bool:
    """Whether the lines of a shape report on work, judged by one of them."""
    time, place = _TIME.search(line), PLACE.search(line)
    words = [word for word in shape.words if any(map(str.isalpha, word))]
    if (
        (place and not any(map(place[0].endswith, shape.words)))  # a logger's place never varies
        or (VERDICT.search(f". {' '.join(words)}") and (shape.names or not time))
        or len(shape.names) > len(shape.words) + 1
        # In a script without spaces, what looks like a name may be a whole sentence.
        or any(max(b"".join(column)) >= _THREE_BYTES for column in shape.names)
    ):
        return False
    if line.lstrip().startswith("{"):
        return bool(_EVENT.search(line))
    if time:  # a listing has times too, but says nothing after them
        are_ids = all(len(word) > 5 and b"." not in word for each in shape.numbers for word in each)
        return any(word in line[time.end() :] for word in words) or (are_ids and not shape.names)
    if _LEVEL.search(line):
        return len(words) > 1 or not shape.names
    return bool(words and _WORK.search(line))
