"""Recognise a text that was sliced on its way into a prompt."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator
from itertools import islice
from string import ascii_letters
from typing import NamedTuple

from ..history.messages import parse_json
from ..secrets import MASK
from .outputs import EDGE
from .search import Searchable
from .wording import AFTER_STOP, STOPS, TAG, Wording

_NEARBY = 160  # characters
CHANCE = 8  # characters for which a template may happen to go on as a text does
_MOST_STARTS = 200  # A heading or a tag stands near the beginning.
_LONGEST_SECRET = 8_000  # characters

_DOTS = r"(?:\.\.|…)"
_ELLIPSIS = re.compile(
    rf"\s{{0,2}}([\[(<]?{_DOTS}|[\[(<][.…]{{0,3}}\s?(\w+ ){{0,6}}(truncated|omitted|cut))", re.I
)
_AFTER_ELLIPSIS = re.compile(rf"(?<![\w.]){_DOTS}\.?[\])>]?\s*\Z")
# A slice of JSON or of bytes can end in a piece of an escape, or of a character.
_END_OF_VALUE = re.compile(r"""(\\(u\w{0,3})?|\ufffd)?[ \t]*(\n|\Z)|["'`](?!\w)|</""")
_START = re.compile(rf'\A|(?:[.!?:]\s|["\n{STOPS}]|{TAG})\s*')  # of a sentence, line or value
_END_OF_LINE = re.compile(r"[ \t]*(\n|\Z)")
_NEXT_SENTENCE = re.compile(rf"[.!?] +[^a-z ]|[\n{STOPS}].")
_NEXT_PARAGRAPH = re.compile(r"[ \t\r]*\n[ \t\r]*\n")
_END_OF_SENTENCE = re.compile(rf"""[.!?{STOPS}]["')*]{{0,2}}\s*\Z|\n[ \t]*\Z""")
# Just before or after a full stop, though not that of a list's number.
_BETWEEN_SENTENCES = re.compile(
    rf"(?<![\n ]\d\.)(?<=[.!?])\s|(?<!\s\d)\.\s|{AFTER_STOP}"
    r"""|(?<=[.!?]["')*])\s|(?<=[.!?]\*\*)\s"""
)
_CLOSED = re.compile(r"(</\w+>|\n```)\Z")
_END_OF_LABEL = re.compile(rf"""(:[\s"'*]*|\n[-*\d.) ]*|(?:{TAG})\s*)\Z""")
# By chance, a template can go on as the text does: for some of a word or a line, or for a stop.
_CHANCE_OVERLAP = re.compile(r'(?=(?:\s[^\s"]{0,8}|\n[^\n]{0,16}|[.,] ?\w{0,8} ?)\Z)')
_CLOSING_QUOTE = re.compile(r"""(?=["'][^\n]{0,8}\Z)""")
_SHORT_LIMITS = (60, 80, 120)  # besides multiples of fifty, and powers of two from 64


class Slice(NamedTuple):
    lost: str  # from the start of the word in which the cut fell
    arrived: list[str]  # its start and its end, of which one may be empty
    kept: int  # characters
    at_limit: bool  # it has a length that a programmer would choose
    may_be_chosen: bool = False  # it ends between sentences, so that length could be chance
    is_evident: bool = False  # nobody would choose to stop there, wherever they had begun


class _Piece(NamedTuple):
    """The start of a text as it stands in a prompt, and what comes after it there."""

    text: str
    after: str
    quoted: bool


def find(text: str, received: Wording, shared: Wording) -> Slice | None:
    """How `text` was sliced, if it was. `shared` is what the receiver may have from elsewhere."""
    prompt = _in_own_layout(text, received)
    unmasked = _unmasked(text, prompt)
    found = _head_kept(unmasked, prompt, shared) or _tail_kept(text, prompt, shared)
    if not found:
        return None
    lost = found.lost
    while lost not in text:  # it starts inside a secret, which must stay masked
        lost = lost[1:]
    # A text that is laid out in two places has lost nothing.
    is_elsewhere = len(lost) >= EDGE and received.holds(lost) and not shared.holds(lost)
    return None if is_elsewhere else found._replace(lost=lost)


def find_within(text: str, received: Wording, shared: Wording) -> Slice | None:
    """A slice that was made after a heading, a tag or the like had been taken off."""
    for start in islice(_START.finditer(text), _MOST_STARTS):
        opening = Wording(text[start.end() : start.end() + 2 * EDGE]).squeezed.text
        arrived = opening in received.squeezed or opening in received.unescaped.squeezed
        if arrived and len(opening) >= EDGE and opening not in shared.squeezed:
            found = find(text[start.end() :], received, shared)
            return found if found and found.is_evident else None
    return None


def _in_own_layout(text: str, received: Wording) -> Searchable:
    """The prompt, without the escapes and line breaks that the text may have gained on its way."""
    # Where neither fits better, the escapes are taken for the text's own if it has any.
    layouts = [received, received.unescaped]
    prompts = dict.fromkeys(layouts if "\\" in text else reversed(layouts))
    prompt = max(
        prompts, key=lambda each: _head_length(text.lstrip(), each) + _tail_length(text, each)
    )
    if Wording(text[:_NEARBY]).squeezed.text[:EDGE] not in prompt.squeezed:
        return prompt
    own = Wording(text)
    length = _head_length(own.squeezed.text, prompt.squeezed)
    head = text[: own.unsqueezed(length)]
    if head[:-CHANCE].lstrip() in prompt:
        return prompt
    end = prompt.unsqueezed(prompt.squeezed.find(own.squeezed.text[:length]) + length)
    return Searchable(head + prompt.text[end : end + _NEARBY])


def _unmasked(text: str, prompt: Searchable) -> str:
    """The text with the secrets that the prompt shows put back, so that its lengths are true."""
    if MASK not in text:
        return text
    first, *parts = text.split(MASK)
    anchor = first.lstrip()
    if (start := prompt.find(anchor)) < 0:
        return text
    restored, end = [first], start + len(anchor)
    for index, part in enumerate(parts):
        # The part after the mask has arrived whole, or the slice fell inside it.
        sequels = (prompt.text.find(each, end, end + _LONGEST_SECRET) for each in (part, part[:8]))
        start = next((each for each in sequels if each > end), 0)
        if not start:
            arrived = prompt.text[end : end + _LONGEST_SECRET].partition("\n")[0] if anchor else ""
            return "".join(restored) + MASK.join([arrived, *parts[index:]])
        restored += prompt.text[end:start], part
        if not prompt.text.startswith(part, start):
            return MASK.join(["".join(restored), *parts[index + 1 :]])
        end = start + len(part)
    return "".join(restored)


def _head_kept(text: str, prompt: Searchable, shared: Wording) -> Slice | None:
    body = text.lstrip()
    if not (piece := _longest_piece(body, prompt, shared)):
        return None
    rest = body[len(piece.text) :]
    if not any(map(str.isalnum, rest)) or _is_whole_value(piece):
        return None
    tail = _tail_length(rest, prompt)
    joint = _joint(piece, rest[-tail:]) if 0 < tail <= len(rest) - _NEARBY else ""
    is_spliced = bool(joint) and not _NEXT_SENTENCE.search(joint)
    limit = 0 if is_spliced else _limit(text, len(text) - len(body), piece)
    is_sure = is_spliced or _is_very_round(limit)
    may_be_chosen = not is_sure and bool(joint or _ends_by_choice(piece, rest))
    if may_be_chosen and not _may_be_sliced(limit, piece, rest):
        return None
    if limit and _reworded(piece, rest, shared):
        return None
    if not (limit or is_spliced or _stops_abruptly(piece, rest)):
        return None
    head = limit or len(text) - len(rest)
    tail = tail if tail < len(rest) and (is_spliced or _ELLIPSIS.match(piece.after)) else 0
    arrived, kept = [text[:head], text[len(text) - tail :]], len(text) - len(rest) + tail
    return Slice(
        text[_word_start(text, head) : len(text) - tail].strip(),
        arrived,
        kept,
        bool(limit),
        may_be_chosen,
        not joint and _is_evident(piece, rest, limit),
    )


def _is_whole_value(piece: _Piece) -> bool:
    """JSON that is closed was not sliced, though members or a remark may have been left off."""
    is_closed = piece.after.lstrip().startswith(("}", "]")) or parse_json(piece.text) is not None
    return is_closed and piece.text.startswith(("{", "["))


def _is_evident(piece: _Piece, rest: str, limit: int) -> bool:
    """A part that is chosen ends at a mark of some kind, though a short one may be a title."""
    seam, kept = piece.text[-2:] + rest[:2], piece.text.rstrip()
    if kept[:_NEARBY] in rest or rest.startswith("\\"):
        return False  # it may be a later copy of the passage, or go on without the escape
    if len(kept) < _NEARBY and not _END_OF_LINE.match(piece.after):
        return bool(_ELLIPSIS.match(piece.after))  # two texts can share a path or a phrase
    if _ELLIPSIS.match(piece.after) or seam[1:3].isalnum():
        return True
    if _ends_by_choice(piece, rest) or _END_OF_VALUE.match(piece.text[len(kept) :] + rest):
        return _is_very_round(len(kept))
    return bool(limit or (len(kept) >= _NEARBY and re.search(r"\w \w", seam)))


def _joint(piece: _Piece, ending: str) -> str:
    """The words in which a text's start meets its ending, if nothing stands between the two."""
    overlap = ending.find(piece.after[:EDGE], 0, _NEARBY)  # characters that fit either of them
    is_joined = overlap >= 0 and len(piece.after) >= EDGE
    return piece.text[-overlap - 2 :] + piece.after[:3] if is_joined else ""


def _tail_kept(text: str, prompt: Searchable, shared: Wording) -> Slice | None:
    """An end is often passed on by choice, so it takes an ellipsis or a broken sentence."""
    tail = _tail_length(text, prompt)
    lost, kept = text[: len(text) - tail], text[len(text) - tail :]
    if not tail or not lost.strip() or kept.strip() in shared:
        return None
    start = prompt.find(kept.lstrip())
    lead = prompt.text[max(0, start - _NEARBY) : start].rstrip(" ")
    starts_value = not lead or lead.endswith(("\n", ":", ">", '"', "..", "…"))
    before = text[: len(text) - len(kept.lstrip())][-_NEARBY:]
    is_chosen = _END_OF_SENTENCE.search(before) or _END_OF_LABEL.search(before)
    is_odd = (lost[-1] + kept[0]).isalnum() or any(map(_is_round, (tail, len(kept.lstrip()))))
    is_sliced = _AFTER_ELLIPSIS.search(lead) or (starts_value and is_odd and not is_chosen)
    return Slice(lost.strip(), ["", kept], tail, False) if is_sliced else None


def _longest_piece(text: str, prompt: Searchable, shared: Wording) -> _Piece | None:
    """An answer that opens by echoing its task is also found in the receiver's copy of the task."""
    if not (length := _head_length(text, prompt)):
        return None
    if not (copies := shared.text.count(text[:EDGE])):
        return next(_pieces(text, length, prompt))
    pieces = sorted(_pieces(text, EDGE, prompt), key=lambda each: -len(each.text))
    return next((p for n, p in enumerate(pieces) if n >= copies or not _is_copy(p, shared)), None)


def _pieces(text: str, shortest: int, prompt: Searchable) -> Iterator[_Piece]:
    whole, end = prompt.text, 0
    while (start := prompt.find(text[:shortest], end)) >= 0:
        end = start + _longest(len(text), lambda length: whole.startswith(text[:length], start))
        quoted = whole[max(0, start - 16) : start].rstrip().endswith(('"', "'"))
        yield _Piece(whole[start:end], whole[end : end + _NEARBY], quoted)


def _is_copy(piece: _Piece, shared: Wording) -> bool:
    """Whether the prompt goes on after the piece as the shared text does."""
    echo = piece.text.rstrip(" \n.")
    after = piece.text[len(echo) :] + piece.after
    if (start := shared.find(echo)) < 0:
        return False
    sequel = shared.text[start + len(echo) : start + len(echo) + 12].partition("\n")[0].rstrip()
    return after.startswith(sequel)


def _limit(text: str, indent: int, piece: _Piece) -> int:
    """The round length at which the piece may have been sliced off; zero if there is none."""
    lengths = (length for seam in _seams(piece) for length in _blank_around(text, indent + seam))
    return min(filter(_is_round, lengths), default=0)


def _seams(piece: _Piece) -> Iterator[int]:
    """The places at which the text may have stopped and the template gone on."""
    if not piece.after[:1].isalnum():
        yield len(piece.text)
    nearby = len(piece.text) - EDGE
    if not _END_OF_LINE.match(piece.after):
        yield from (overlap.start() for overlap in _CHANCE_OVERLAP.finditer(piece.text, nearby))
    if piece.quoted:
        yield from (quote.start() for quote in _CLOSING_QUOTE.finditer(piece.text, nearby))


def _blank_around(text: str, index: int) -> range:
    """A slice may have been stripped, so it can have ended anywhere in this white space."""
    first = len(text[:index].rstrip())
    last = len(text) - len(text[first:].lstrip())
    return range(first, min(last, first + 16) + 1)


def _ends_by_choice(piece: _Piece, rest: str) -> bool:
    """Whole sentences or blocks, or a first line, are far more often chosen than sliced."""
    if _ELLIPSIS.match(piece.after) or (piece.text.endswith("..") and not rest.startswith(".")):
        return False
    kept = piece.text
    if piece.after[:1].isalnum():  # the template's next word opens as the text's does
        kept = kept.rstrip(ascii_letters)
    following = piece.text[len(kept := kept.rstrip()) :] + rest
    if following.startswith(("\n", "\r")) and "\n" not in kept:
        return True
    if _CLOSED.search(kept[-40:]) or following.lstrip().startswith("</"):
        return True
    return bool(_BETWEEN_SENTENCES.match(kept[-8:] + following[:4], len(kept[-8:])))


def _may_be_sliced(limit: int, piece: _Piece, rest: str) -> bool:
    # A first sentence or paragraph is a common choice, and any other start is a rare one.
    kept = piece.text.rstrip()
    ends_paragraph = _NEXT_PARAGRAPH.match(piece.text[len(kept) :] + rest[:8])
    is_first = not (_NEXT_PARAGRAPH if ends_paragraph else _NEXT_SENTENCE).search(kept)
    is_exact = limit <= len(piece.text)  # and not only once some white space is added
    return limit >= 200 and (limit % 100 == 0 or limit == 256) and is_exact and not is_first


def _stops_abruptly(piece: _Piece, rest: str) -> bool:
    """Passing on whole sentences or lines is a choice; stopping inside one is not."""
    if _ELLIPSIS.match(piece.after) or (piece.text.endswith("..") and not rest[0].isspace()):
        return True
    if _END_OF_SENTENCE.search(piece.text[-_NEARBY:]):
        return False
    line_is_over = rest.lstrip(" ").startswith(("\n", "\r", ". ", ".\n"))
    return bool(_END_OF_VALUE.match(piece.after)) and not line_is_over


def _reworded(piece: _Piece, rest: str, shared: Wording) -> bool:
    """A paraphrase can open like its source, and then go on in the same line with its words."""
    if "\n" in piece.text[-16:] or _END_OF_VALUE.match(piece.after):
        return False
    if (piece.text[-1] + rest[0]).isalnum():
        return False  # no paraphrase stops inside a word
    sequel = Wording(piece.after.partition("\n")[0]).vocabulary - shared.vocabulary
    return len(sequel & Wording(rest).vocabulary) >= max(2, len(sequel) / 2)


def _is_round(length: int) -> bool:
    return length % 50 == 0 or length in _SHORT_LIMITS or (length >= 64 and length.bit_count() == 1)


def _is_very_round(length: int) -> bool:
    """Whole sentences seldom happen to fill a length as round as 2,000 or 4,096."""
    return length >= 500 and (length % 500 == 0 or length.bit_count() == 1)


def _head_length(text: str, prompt: Searchable) -> int:
    """How long a start of `text` stands in the prompt."""
    return _longest(len(text), lambda length: text[:length] in prompt)


def _tail_length(text: str, prompt: Searchable) -> int:
    return _longest(len(text), lambda length: text[-length:] in prompt)


def _longest(most: int, arrived: Callable[[int], bool]) -> int:
    """The greatest length that has arrived; zero if that is too short to tell."""
    if most < EDGE or not arrived(EDGE):
        return 0
    return bisect_left(range(most + 1), True, EDGE, key=lambda length: not arrived(length)) - 1


def _word_start(text: str, index: int) -> int:
    """So that a number or a path that was cut in two is given back whole."""
    start = index
    while start > max(0, index - 80) and not text[start - 1].isspace():
        start -= 1
    return index if text[index : index + 1].isspace() else start
