"""What a result says, apart from the times and ids that differ on every call."""

from __future__ import annotations

import re
from array import array
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from propcache import cached_property

from .messages import ends

_END = 20_000  # characters at each end of a result that are read closely
OPENING = 240  # characters in which a tool says how it went
_BRIEF = 100  # characters
_FEW_STAMPS = 3
_MASK = "\0"
_HEX = "[0-9a-f]"
# Names of values that describe the call, not what it found.
_IDS = "chunk|request|trace|correlation|call|span"
_MEASURES = "pid|pgid|seed|timestamp|duration|elapsed|latency|took|wall"
_SEPARATOR = r"""\\?["']?[:= ] ?\\?["']?"""
_STAMP = re.compile(
    rf"(?i)\b(?:(?:{_IDS})[_ -]?id{_SEPARATOR}[\w-]{{1,80}}"
    rf"|(?:{_MEASURES})(?:_\w{{1,16}})?{_SEPARATOR}\d[\w.:+-]{{0,60}}"
    rf"|{_HEX}{{8}}-(?:{_HEX}{{4}}-){{3}}{_HEX}{{12}}\b|0x{_HEX}{{6,16}}\b"
    r"|(?:\d{4}-\d\d-\d\d[T ])?\d\d?:\d\d(?::\d\d(?:[.,]\d{1,9})?)?Z?\b"
    r"|\d{1,9}+(?:m\d{1,2})?+(?:\.\d{1,12})?+ ?(?:[mnµu]?s|sec(?:ond)?s?)\b)"
)
# A long word of letters and digits, a port, a temporary folder, or an aside on the last line.
# A bare number may count the progress that each try makes.
_MAYBE_ID = re.compile(
    r"(?<![\w-])(?=[\w-]{0,80}?\d)(?=[\w-]{0,80}?[^\W\d])[\w-]{5,}+|(?:(?<=\w:)|(?<=port ))\d{4,}"
    r"|/tmp/[\w.-]+|\n[\[(].{0,300}[\])]\s*\Z"
)
_COMPLAINT = re.compile(
    r"\b(?:[A-Z]\w{0,40})?(?:Error|Exception)\b(?!(?: count)?\W{1,3}(?:0|null|None)\b)"
    r"|\b(?:Failure|FAILED|error:|fatal:)|\b[1-9]\d{0,5} fail(?:ed|ing|ures?)\b"
)
_RECEIPT = re.compile(
    r"(?i)\b(?:success\w{0,5}|succeeded|ok|done|passed|sent|saved|created|updated|deleted"
    r"|ha(?:s|ve) been \w{1,20}ed)\b"
)
_CLEARED = re.compile("cleared|removed|omitted|pruned|elided|masked|compacted|truncated|redacted")
_PLACEHOLDER = re.compile(r"[\[<(].*[\]>)]|.*\b(?:result|output|observation).*")
_TWO_WORDS = re.compile(r"[^\W\d]{2}\w{0,40}+\W[\W\d]{0,200}+[^\W\d]{2}")
_BORDER = re.compile(r"\n|\\n|\},|\. ")  # where a line ends, in JSON and in prose too


@dataclass(frozen=True)
class Gist:
    """It outlives requests, so all work on it is kept. The hashes are never stored."""

    text: str  # the tool's own words
    tail: str  # of their envelope, which may hold a last value
    attachments: str
    failed: bool
    exit_code: int | None

    @cached_property
    def complains(self) -> bool:
        """Whether it opens with the words of an error. Many tools report one in no other way."""
        return bool(_COMPLAINT.search(self.text, 0, OPENING))

    @cached_property
    def confirms(self) -> bool:
        """Whether it opens with the words of a success, or is too brief to hold more."""
        return len(self.text) < _BRIEF or bool(_RECEIPT.search(self.text, 0, OPENING))

    @cached_property
    def is_placeholder(self) -> bool:
        """Whether it reads as a client's word that it has removed the result."""
        lower = self.text.strip().lower() if len(self.text) <= OPENING else ""
        return bool(_CLEARED.search(lower) and _PLACEHOLDER.fullmatch(lower))

    @property
    def is_error(self) -> bool:
        return self.failed or self.complains

    def matches(self, other: Gist, *, same_call: bool) -> bool:
        """Whether two results say the same. The likelier a repeat is, the more may differ."""
        if self._outcome != other._outcome:
            return False
        if (self.text, self.tail) == (other.text, other.tail):
            return True
        if self.is_error and same_call:
            return self._without_possible_ids == other._without_possible_ids
        # Where other arguments give other times or ids, those may be what was asked for.
        comparable = self.is_error or same_call or self.text == other.text
        return comparable and self._without_stamps == other._without_stamps

    def unseen_share(self, earlier: Iterable[Gist]) -> float:
        """The share of this result's lines that none of the earlier results had."""
        if self.attachments or len(self.text) > 2 * _END:
            return 1  # its lines are not all there is
        unseen = set(self._lines).difference(*(each._lines for each in earlier))
        return len(unseen) / max(1, len(self._lines))

    @property
    def _outcome(self) -> tuple[object, ...]:
        return self.failed, self.complains, self.exit_code, self.attachments

    @property
    def _ends(self) -> str:
        return ends(self.text, _END).strip() + self.tail

    @cached_property
    def _lines(self) -> Sequence[int]:
        return array(
            "q", {hash(line.strip()) for line in _BORDER.split(self._ends) if line.strip()}
        )

    @cached_property
    def _without_stamps(self) -> int:
        steady, stamps = _STAMP.subn(_MASK, self._ends)
        # Times and ids are the answer where there are many of them, or there is little else.
        are_answer = stamps > _FEW_STAMPS or not _TWO_WORDS.search(steady)
        kept = self._ends if are_answer and not self.is_error else steady
        return hash((kept, self.text[_END:-_END]))

    @cached_property
    def _without_possible_ids(self) -> int:
        steady = _MAYBE_ID.sub(_MASK, _STAMP.sub(_MASK, self._ends))
        return hash((steady, self.text[_END:-_END]))
