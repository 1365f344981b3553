"""What any client may put around a result, or send in a person's place: tags, ids and reminders.

These are known by their form, since each client has names of its own for them.
"""

import re
from collections.abc import Iterable

_EDGE = 4_000  # characters at each end of a text in which additions are looked for
# The name has several words, as in <system-reminder>, which sets it apart from HTML's tags.
_NAME = r"[A-Za-z]{1,40}+[-_:][\w:-]{1,80}+"
_BLOCK = rf"<(?P<name>{_NAME})(?: [^<>\n]{{0,200}})?(?:/>|>(?s:.*?)</(?P=name)>)"
_ASIDE = r"[\[(][^\W\d][^\n]{0,500}[\])]"

_REMARK_BEFORE = re.compile(rf"(?>{_BLOCK})\n++(?!<|\Z)")
_REMARK_AFTER = re.compile(rf"\n(?:\n?(?>{_BLOCK})|(?:\n|(?<=\}}\n)){_ASIDE})\s*\Z")
_MOST_REMARKS = 4
WRAPPERS = tuple(
    (re.compile(opening), re.compile(rf"\n{closing}\s*\Z"))
    for opening, closing in (
        (
            rf"<(?!\w{{0,40}}error){_NAME}(?: [^<>\n]{{0,200}})?>\n",
            rf"</{_NAME}(?: [^<>\n]{{0,200}})?>",
        ),
        (r"(?:.{0,500}+\n){0,20}?<<<\w.{0,200}>>>\n", r"<<<.{1,200}>>>"),
        (r"\W{1,10}(?:BEGIN|START)[ _].{0,200}\n", r"\W{1,10}END[ _].{0,200}"),
    )
)
_RECORD = re.compile(
    r'(\s*+\{.{0,400}?"(?:output|stdout)": ?")((?:[^"\\]++|\\.)++)(".{0,400})', re.S
)
# A person's words come in tags too, so a notice must also be named as one.
_ABOUT = r"(?=.[\w :-]{0,40}?(?i:context|reminder|environment|system|time|date|stat|budget|info))"
_NOTICE = re.compile(rf"(?:(?>{_ABOUT}(?:{_BLOCK}|\[.*\])|Current (?:date|time): .*)\s*+)++")


def split_remarks(text: str) -> tuple[str, str, str]:
    """The remarks before a result, the result, and the remarks after it."""
    before = _REMARK_BEFORE.match(text, 0, _EDGE)
    start, end = before.end() if before else 0, len(text)
    for _ in range(_MOST_REMARKS if text[-_EDGE:].rstrip().endswith((">", "]", ")")) else 0):
        after = _REMARK_AFTER.search(text, max(start + 1, end - _EDGE), end)
        # In a result that is itself made of tags, only a blank line sets a remark apart.
        if not after or (text.startswith("<", start) and not after[0].startswith("\n\n")):
            break
        end = after.start()
    return text[:start], text[start:end], text[end:]


def split(
    text: str, borders: Iterable[tuple[re.Pattern[str], re.Pattern[str]]]
) -> tuple[str, str, str]:
    """The opening, the inside and the closing, by the first pair of borders that the text has."""
    for opening, closing in borders:
        first = opening.match(text)
        if first and (last := closing.search(text, max(first.end(), len(text) - 300))):
            return first[0], text[first.end() : last.start()], last[0]
    return "", text, ""


def split_record(text: str) -> tuple[str, str, str]:
    """A JSON record of a command: up to its output, the output still escaped, and the rest."""
    return (found[1], found[2], found[3]) if (found := _RECORD.fullmatch(text)) else ("", text, "")


def is_notice(text: str) -> bool:
    """Whether a user's message holds nothing but a client's blocks, such as the time of day."""
    return bool(_NOTICE.fullmatch(text.strip()))
