"""Find the secrets in a text, and mask them in the copy that is kept for people to read.

Nothing here touches what the model sees. A mask too many costs a reader little, so the rules
lean that way. Every request passes through here, and a pattern that is tried at each character
would be slow. So plain searches find the few places where a pattern is worth trying.
"""

from __future__ import annotations

import re
import string
from collections.abc import Iterable, Iterator

MASK = "[masked]"

_SHORTEST = 6  # characters; a shorter value is masked where it is named, and not elsewhere
_MOST_KNOWN = 200  # values of one text that are also looked for in others
_WORDS = (
    b"pass",
    b"pwd",
    b"secret",
    b"token",
    b"key",
    b"credential",
    b"auth",
    b"cookie",
    b"bearer",
)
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
_IS_NO_WORD = re.compile(r"(?=.*[A-Za-z])(?=.*\d)\S+").fullmatch
# Writes an x for each character that a key can hold, so that a long run of them is a plain search.
_KEY_CHARACTERS = f"{string.ascii_letters}{string.digits}_+-".encode()
_AS_SHAPE = bytes.maketrans(_KEY_CHARACTERS, b"x" * len(_KEY_CHARACTERS))
_LONG_WORD = re.compile(b"x" * 20 + b"x*")
_IS_RANDOM = re.compile(
    r"(?=.*[a-z])(?=.*[A-Z])(?:\D*+\d){3}|[a-z]{2,4}[-_].{0,40}?(?=[a-z]*\d)[a-z\d]{16}|A[KS]IA"
).match

Span = tuple[int, int]


def found_in(text: str) -> frozenset[str]:
    """The values that a text names as secrets, and that an agent may go on to use elsewhere."""
    values = [text[start:end].rstrip(".,;") for start, end in _named(text, _ascii(text))]
    values += filter(_IS_NO_WORD, (value.strip("\r \"'") for value in _VARIABLE.findall(text)))
    return frozenset([value for value in values if len(value) >= _SHORTEST][:_MOST_KNOWN])


def masked(text: str, known: Iterable[str] = ()) -> str:
    """The text without its own secrets, or those that are `known` from elsewhere."""
    plain = _ascii(text)
    spans = _named(text, plain)
    for found in _VARIABLE.finditer(text):
        spans.append(found.span(1))
    for word in _LONG_WORD.finditer(plain.translate(_AS_SHAPE)):
        if _IS_RANDOM(text, *word.span()):
            spans.append(word.span())
    for value in known:
        if len(value) >= _SHORTEST and value in text:  # not a dummy key such as x
            spans += (found.span() for found in re.finditer(re.escape(value), text))
    return "".join(_without(text, spans)) if spans else text


def _ascii(text: str) -> bytes:
    """One byte for each character, so that both have the same places."""
    return text.encode("ascii", "replace")


def _named(text: str, plain: bytes) -> list[Span]:
    spans, lower = [], plain.lower()
    for word in _WORDS:
        start = 0
        while (start := lower.find(word, start) + 1) > 0:
            if found := _ASSIGNED.match(text, start - 1 + len(word)):
                spans.append(found.span(found.lastgroup or 0))
    for pattern in (_IN_URL, _PRIVATE_KEY):
        for found in pattern.finditer(text):
            spans.append(found.span(1))
    return spans


def _without(text: str, spans: list[Span]) -> Iterator[str]:
    done = 0
    for start, end in sorted(span for span in spans if span[0] < span[1]):
        if start >= done:
            yield text[done:start] + MASK
        done = max(done, end)
    yield text[done:]
