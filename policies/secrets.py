"""Find the secrets in a text, and mask them in the copy that is kept for people to read.

Nothing here touches what the model sees. A mask too many costs a reader little, so the rules
lean that way. Every request passes through here, and a pattern that is tried at each character
would be slow. So plain searches find the few places where a pattern is worth trying.
"""

import re
import string
from collections.abc import Iterable, Iterator
from os.path import commonprefix

MASK = "[masked]"

_SHORTEST = 6  # characters; a shorter value is masked where it is named, and not elsewhere
_PIECE = 8  # characters from the start or the end of a known value, where a quotation has cut it
_MOST_KNOWN = 2_000  # values of one text that are also looked for in others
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
# Files spell an assignment in too many ways. So after the surest of those words, every word with
# both letters and digits is taken for the value, up to the end of the next line.
_ANNOUNCES = re.compile(r"(?:passw(?:or)?d|pwd|secret|token(?!s|iz)|key(?<=api.key)|cookie)", re.I)
_TWO_LINES = re.compile(r"[^\n]{0,200}(?:\n[^\n]{0,200})?")
_VALUE = re.compile(r"""(?<![^\s"'<>=:,;()])[^\s"'<>=:,;()\\]{8,}+""")
_IN_URL = re.compile(r"://(?=[^\s/@]{0,400}+@)(?:[^\s/:@]{0,200}+:)?([^\s/]{1,200})@")
_PRIVATE_KEY = re.compile(r"PRIVATE KEY-----(.+?)(?:-----END|\Z)", re.S)
# A line of a .env file or of `env`, whose name may be anything.
_VARIABLE = re.compile(r"=(?<=[A-Z0-9_]{2}=)(?!=)((?:(?!\\n)[^\n])+)")
# Such a line with a name in lower case, where the value is one word. Code looks much the same.
_ONE_WORD = re.compile(r"""= ?["']?([^\s"'()\[\]{}]{8,}+)["']?\r?$""", re.M)
_NAME_ALONE = re.compile(r"[\s\d|→]*+(?:export )?[\w.-]+ ?").fullmatch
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
        is_dummy = len(value) < _SHORTEST  # such as the key x
        if not is_dummy and (value[:_PIECE] in text or value[-_PIECE:] in text):
            spans += _quotations(value, text)
    return "".join(_without(text, spans)) if spans else text


def _ascii(text: str) -> bytes:
    """One byte for each character, so that both have the same places."""
    return text.encode("ascii", "replace")


def _named(text: str, plain: bytes) -> list[Span]:
    spans, lower = [], plain.lower()
    for word in filter(lower.__contains__, _WORDS):
        start = 0
        while (start := lower.find(word, start) + 1) > 0:
            if found := _ASSIGNED.match(text, start - 1 + len(word)):
                spans.append(found.span(found.lastgroup or 0))
            if (sure := _ANNOUNCES.match(text, start - 1)) and (
                lines := _TWO_LINES.match(text, sure.end())
            ):
                values = _VALUE.finditer(text, *lines.span())
                spans += (value.span() for value in values if _IS_NO_WORD(value[0]))
    for found in _ONE_WORD.finditer(text) if "=" in text else ():
        line = text.rfind("\n", max(0, found.start() - 200), found.start()) + 1
        if (
            found.start() - line < 200
            and _NAME_ALONE(text, line, found.start())
            and _IS_NO_WORD(found[1])
        ):
            spans.append(found.span(1))
    if "@" in text:
        spans += (found.span(1) for found in _IN_URL.finditer(text))
    if "PRIVATE KEY" in text:
        spans += (found.span(1) for found in _PRIVATE_KEY.finditer(text))
    return spans


def _quotations(value: str, text: str) -> Iterator[Span]:
    """Where the text has the value or, for one that is no word, its start or its end."""
    if not _IS_NO_WORD(value):
        yield from (found.span() for found in re.finditer(re.escape(value), text))
        return
    for found in re.finditer(re.escape(value[:_PIECE]), text):
        start = found.start()
        yield start, start + _alike(value, text[start : start + len(value)])
    for found in re.finditer(re.escape(value[-_PIECE:]), text):
        before = text[max(0, found.end() - len(value)) : found.end()]
        yield found.end() - _alike(value[::-1], before[::-1]), found.end()


def _alike(one: str, other: str) -> int:
    """How many characters the two begin with in common."""
    return len(commonprefix([one, other]))  # noqa: RUF071


def _without(text: str, spans: list[Span]) -> Iterator[str]:
    done = 0
    for start, end in sorted(span for span in spans if span[0] < span[1]):
        if start >= done:
            yield text[done:start] + MASK
        done = max(done, end)
    yield text[done:]
