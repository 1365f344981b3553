"""Find the secrets in a text, and mask them in the copy that is kept for people to read.

Nothing here touches what the model sees. A mask too many costs a reader little, so the rules
lean that way.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

MASK = "[masked]"

_SHORTEST = 6  # characters; a shorter value is masked where it is named, and not elsewhere
_MOST_KNOWN = 200  # values of one text that are also looked for in others
_WORDS = ("pass", "pwd", "secret", "token", "key", "credential", "auth", "cookie", "bearer")
# From the end of one of those words: the rest of the name, a sign of assignment, and the value.
# A name that goes on in other ways, such as `author` or `key_findings`, is about something else.
_ASSIGNED = re.compile(
    r"""(?:w(?:or)?d|phrase|code|orization)?s?(?:[_.-]?(?:id|base|value|hash|prod|live|\d+))?
    (?:\\?["'])?[ \t]*+(?:=>|[:=]+|(?<=bearer[ ]))[ \t]*+
    (?:(?:bearer|basic|token)[ ])?
    (?:\\?"(?P<double>[^"\n]*?)\\?"|'(?P<single>[^'\n]*)'|(?P<bare>(?:(?!\\n)[^\s"'])+))""",
    re.I | re.X,
)
_IN_URL = re.compile(r"://[^\s/:@]{0,200}+:([^\s/]{1,200})@")
_PRIVATE_KEY = re.compile(r"PRIVATE KEY-----(.+?)(?:-----END|\Z)", re.S)
# A line of a .env file or of `env`, whose name may be anything.
_VARIABLE = re.compile(r"=(?<=[A-Z0-9_]{2}=)(?!=)((?:(?!\\n)[^\n])+)")
_LONG_WORD = re.compile(r"(?<![\w+-])[\w+-]{20,}+", re.ASCII)
_IS_RANDOM = re.compile(
    r"(?=.*[a-z])(?=.*[A-Z])(?:\D*+\d){3}|[a-z]{2,4}[-_].*?(?=[a-z]*\d)[a-z\d]{16}|A[KS]IA"
).match
_IS_NO_WORD = re.compile(r"(?=.*[A-Za-z])(?=.*\d)\S+").fullmatch


def found_in(text: str) -> frozenset[str]:
    """The values that a text names as secrets, and that an agent may go on to use elsewhere."""
    named = (text[start:end].rstrip(".,;") for start, end in _named(text))
    variables = (value.strip("\r \"'") for value in _VARIABLE.findall(text))
    values = (*named, *filter(_IS_NO_WORD, variables))
    return frozenset([value for value in values if len(value) >= _SHORTEST][:_MOST_KNOWN])


def masked(text: str, known: Iterable[str] = ()) -> str:
    """The text without its own secrets, or those that are `known` from elsewhere."""
    known = [value for value in known if len(value) >= _SHORTEST]  # not a dummy key such as x
    spans = [
        *_named(text),
        *(found.span(1) for found in _VARIABLE.finditer(text)),
        *(found.span() for found in _LONG_WORD.finditer(text) if _IS_RANDOM(found[0])),
        *((start, start + len(value)) for value in known for start in _places(value, text)),
    ]
    pieces: list[str] = []
    done = 0
    for start, end in sorted(spans):
        if start >= done and end > start:
            pieces += text[done:start], MASK
        done = max(done, end) if end > start else done
    return "".join([*pieces, text[done:]])


def _named(text: str) -> Iterator[tuple[int, int]]:
    # Searching for each word alone is many times faster than one pattern for all of them.
    lower = text.encode("ascii", "replace").lower().decode()
    for word in _WORDS:
        for start in _places(word, lower):
            if found := _ASSIGNED.match(text, start + len(word)):
                yield found.span(found.lastgroup or 0)
    for pattern in (_IN_URL, _PRIVATE_KEY):
        yield from (found.span(1) for found in pattern.finditer(text))


def _places(part: str, text: str) -> Iterator[int]:
    start = text.find(part)
    while start >= 0:
        yield start
        start = text.find(part, start + len(part))
