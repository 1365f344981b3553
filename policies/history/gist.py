"""What a result says, apart from the times and ids that differ on every call."""

from __future__ import annotations

import re
from array import array
from collections.abc import Iterable, Sequence

from propcache import cached_property

_END = 20_000  # characters at each end of a result that are read closely
_SAMPLE = 400  # characters
_MASK = "\0"
_HEX = "[0-9a-f]"
_UUID = re.compile(rf"\b{_HEX}{{8}}-(?:{_HEX}{{4}}-){{3}}{_HEX}{{12}}\b")
_UUID_MIDDLE = re.compile(rf"-{_HEX}{{4}}-{_HEX}{{4}}-")
_TIME_OR_ADDRESS = re.compile(
    r"\d(?<![\w.]\d)(?:"  # the digit comes first, which lets the search skip all else
    r"\d{0,8}+(?:m\d{1,2})?+(?:\.\d{1,12})?+ ?(?:[mnµu]?s|sec(?:ond)?s?)\b"
    r"|\d{3}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:[.,]\d{1,9})?"
    r"|\d?:\d\d:\d\d(?:[.,]\d{1,9})?"
    rf"|x{_HEX}{{6,16}}\b)"
)
# Names of values that describe the call, not what it found.
_IDS = ("chunk", "request", "trace", "correlation")
_MEASURES = ("pid", "pgid", "seed", "timestamp", "duration", "elapsed", "latency", "took", "wall")
_SEPARATOR = r"""\\?["']?[:= ] ?\\?["']?"""
_STAMP = re.compile(
    rf"(?i)\b(?:(?:{'|'.join(_IDS)})[_ -]?id{_SEPARATOR}[\w-]{{1,80}}"
    rf"|(?:{'|'.join(_MEASURES)})(?:_\w{{1,16}})?{_SEPARATOR}\d[\w.:+-]{{0,60}})"
)
_TWO_WORDS = re.compile(r"[^\W\d]{2}\w{0,40}+\W[\W\d]{0,200}+[^\W\d]{2}")
_BORDERS = ("\\n", "},", ". ")  # these end a line too, in JSON and in prose


class Gist:
    """It outlives requests, so all work on it is kept. The hashes are never stored."""

    def __init__(self, text: str, tail: str, attachments: str) -> None:
        self.text = text  # the tool's own words
        self.tail = tail  # of their envelope, which may hold a last value
        self.attachments = attachments

    @cached_property
    def fingerprint(self) -> int:
        return hash((self._steady_ends().strip(), self.text[_END:-_END], self.attachments))

    @cached_property
    def lines(self) -> Sequence[int]:
        return array("q", map(hash, set(_lines(self._steady_ends())) - {""}))

    @cached_property
    def is_ticket(self) -> bool:
        """Whether it is short and holds a time or an id, as the answer to a creation does."""
        return len(self.text) < _SAMPLE and self.has_stamps

    @property
    def has_stamps(self) -> bool:
        return _MASK in _masked(self.text[:_END] + self.text[_END:][-_END:])

    def unseen_share(self, earlier: Sequence[Gist]) -> float:
        """The share of this result's lines that none of the earlier results had."""
        if self.attachments or len(self.text) > 2 * _END:  # its lines are not all there is
            return float(all(each.fingerprint != self.fingerprint for each in earlier))
        unseen = set(self.lines)
        for each in earlier:
            unseen.difference_update(each.lines)
        return len(unseen) / max(1, len(self.lines))

    def is_plainly_new(self, earlier: Iterable[Gist]) -> bool:
        """Whether one phrase proves it. That settles most results, and spares reading them."""
        if len(self.text) > 2 * _SAMPLE:
            middle = min(len(self.text), _END) // 2
            whole_lines = _lines(self.text[middle : middle + _SAMPLE])[1:-1]
        else:
            whole_lines = _lines(self.text)
        phrases = _masked("\n".join(whole_lines)).replace("\n", _MASK).split(_MASK)
        phrase = max(phrases, key=len).strip()
        return bool(phrase) and all(each.text.find(phrase, 0, 2 * _END) < 0 for each in earlier)

    def _steady_ends(self) -> str:
        text = self.text
        ends = text if len(text) <= 2 * _END else f"{text[:_END]}\n{text[-_END:]}"
        ends += self.tail
        steady = _masked(ends)
        # With so little beside it, the time or the id is the answer.
        return steady if len(steady) > _SAMPLE or _TWO_WORDS.search(steady) else ends


def _lines(text: str) -> list[str]:
    for border in _BORDERS:
        text = text.replace(border, "\n")
    return [line.strip() for line in text.split("\n")]


def _masked(text: str) -> str:
    # A plain search is many times quicker than a pattern, and most texts have nothing to find.
    lower = text.lower()
    if any(name in lower for name in _IDS + _MEASURES):
        text = _STAMP.sub(_MASK, text)
    if _UUID_MIDDLE.search(text):
        text = _UUID.sub(_MASK, text)
    return _TIME_OR_ADDRESS.sub(_MASK, text)
