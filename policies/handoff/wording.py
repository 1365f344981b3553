"""A text without its layout, case and escapes, which frameworks change freely."""

from __future__ import annotations

import html
import json
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice

from propcache import cached_property

from ..secrets import MASK
from .search import Searchable

TAG = r"</?[\w:|]{1,30}>|\[/?[A-Z]{3,20}\]"  # such as those around reasoning, or an answer
# Other scripts need no space after a full stop, and Thai and Lao end a sentence with a space alone.
STOPS = "。！？।؟۔።։။។"
AFTER_STOP = rf"(?<=[{STOPS}])|(?<=[\u0e00-\u0eff])\s"

# One call of a pattern stops every other thread, so a long text is read a page at a time.
_PAGE = re.compile(r".{1,50000}[^\n]{0,2000}\S*", re.S)
_SENTENCE = re.compile(rf"(?<=[.!?}}])\s+|{AFTER_STOP}|\n|{TAG}")
# Thai, Chinese, Korean and the like put no space between their words and a number or a name.
_UNSPACED = re.compile(r"[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u2e80-\ud7ff]+")
_WORD = re.compile(r"\w+")
_CODE = r"u[dD][89abAB][0-9a-fA-F]{2}\\u[0-9a-fA-F]{4}|u[0-9a-fA-F]{4}"  # an emoji takes two
_ESCAPE = re.compile(rf"""\\(?:({_CODE})|([nrt"'\\]))""")
_ANY_ESCAPE = re.compile(rf"\\{{1,4}}(?:({_CODE})|([nrt]))")  # JSON is often nested
_ENTITY = re.compile(r"&(?:amp;){0,3}(?:amp|lt|gt|quot|apos|#x2[27]|#0?3[49]);")
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t"}
_TERM = re.compile(r"(?<![\w.,/:-])\w[\w.,/:-]{0,80}\w")
_DISTINCTIVE = re.compile(r"\d|[a-z][A-Z]|\w[_/]\w|\w\.\w{2}")
_NO_VALUE = r"""(?:""|''|\[\]|\{\}|None|null)"""
_NEXT_LABEL = r"\s{0,9}(?:\Z|\f|\n[#* ]{0,5}[A-Za-z][\w ]{1,30}:)"
_EMPTY_FIELDS = (
    rf"^([^\n:]++):\**[ \t]{{0,9}}(?:{_NO_VALUE}[ \t]{{0,9}}$|(?={_NEXT_LABEL}))",
    rf"""["']([^"'\n]++)["']: ?{_NO_VALUE}""",
    r"<([^<>]++)>\s{0,9}</",
)
_UNMISTAKABLE = 24  # characters
_REMOVED = "\N{OBJECT REPLACEMENT CHARACTER}"  # leaves no label empty, and ends no line
_MOST_SHOWN = 20  # missing facts


@dataclass(frozen=True)
class Wording(Searchable):
    @cached_property
    def words(self) -> str:
        plain = (_ENTITY.sub(" ", _ANY_ESCAPE.sub(_character, page)) for page in self._pages)
        spaced = (_UNSPACED.sub(r" \g<0> ", page) for page in plain)
        pages = (" ".join(_WORD.findall(page.casefold())) for page in spaced)
        return f" {' '.join(filter(None, pages))} "

    @cached_property
    def vocabulary(self) -> frozenset[str]:
        return frozenset(word for word in self.words.split() if len(word) > 3 or word.isdigit())

    @cached_property
    def phrases(self) -> frozenset[int]:
        """A hash of every three words in a row, and of every word that is as long as a phrase."""
        words = self.words.split()
        threes = (hash(three) for three in zip(words, words[1:], words[2:], strict=False))
        return frozenset(threes).union(hash(word) for word in words if len(word) >= 16)

    @cached_property
    def letters(self) -> Searchable:
        return Searchable(self.words.replace(" ", ""))

    @cached_property
    def between_masks(self) -> list[str]:
        return [Wording(part).letters.text for part in self.text.split(MASK)]

    @cached_property
    def sentences(self) -> list[Wording]:
        pieces = (Wording(each) for page in self._pages for each in _SENTENCE.split(page))
        return [each for each in pieces if each.letters.text]

    @cached_property
    def sentences_with(self) -> defaultdict[str, list[Wording]]:
        found = defaultdict(list)
        for sentence in set(self.sentences):
            for word in sentence.vocabulary:
                found[word].append(sentence)
        return found

    @cached_property
    def unescaped(self) -> Wording:
        """The text as it was before it was written into JSON, Python or XML."""
        text = _ENTITY.sub(lambda m: html.unescape(m[0]), _ESCAPE.sub(_character, self.text))
        return self if text == self.text else Wording(text)

    @cached_property
    def squeezed(self) -> Searchable:
        """Without what indenting, wrapping or quoting its lines would change."""
        return Searchable("".join(self.text.replace(">", "").split()))

    def unsqueezed(self, length: int) -> int:
        """Where the first `length` characters of `squeezed` end in the text."""
        match = re.match(rf"(?:[\s>]*+.){{{length}}}+", self.text, re.S)
        return match.end() if match else len(self.text)

    @cached_property
    def empty_labels(self) -> frozenset[str]:
        """The labels that have no value after them, each as `label_key` gives it."""
        found = (re.findall(form, self.text, re.I | re.M) for form in _EMPTY_FIELDS)
        return frozenset(label_key(label) for labels in found for label in labels)

    def holds(self, passage: Wording | str) -> bool:
        """Whether every word of it is here, in order. A mask in it stands for any text."""
        other = Wording(passage) if isinstance(passage, str) else passage
        if len(other.text) >= _UNMISTAKABLE and other.text in self:
            return True  # even where a template runs on from it without a space
        if MASK in other.text:
            return self._holds_in_order(other.between_masks)
        if len(other.letters.text) >= _UNMISTAKABLE:
            return other.letters.text in self.letters  # a block or a line can end inside a word
        if not (rarest := min(other._word_places, key=lambda w: len(self._at(w)), default="")):
            return False
        starts = (place - other._at(rarest)[0] for place in self._at(rarest))
        return any(self.words.startswith(other.words, start) for start in starts)

    def lacks(self, other: Wording) -> tuple[str, ...]:
        """The first facts of another text that are not here: its numbers, ids and paths."""
        lacking = (fact.text for fact in other._facts if not self._states(fact))
        return tuple(islice(lacking, _MOST_SHOWN))

    def without(self, quotations: Iterable[str]) -> Wording:
        spans = sorted((self.find(each), len(each)) for each in map(str.strip, quotations))
        pieces, end = [], 0
        for start, length in spans:
            if start >= 0:
                pieces.append(self.text[end:start])
                end = max(end, start + length)
        return Wording(_REMOVED.join([*pieces, self.text[end:]]))

    def _states(self, fact: Wording) -> bool:
        return self.holds(fact) or self._without_commas.holds(fact._without_commas)

    def _holds_in_order(self, parts: list[str]) -> bool:
        end = 0
        for part in parts:
            if (start := self.letters.find(part, end)) < 0:
                return False
            end = start + len(part)
        return True

    @cached_property
    def _pages(self) -> list[str]:
        return _PAGE.findall(self.text)

    @cached_property
    def _word_places(self) -> dict[str, list[int]]:
        """Passages that are too short for `find` to look up are found by their rarest word."""
        places = defaultdict(list)
        for word in _WORD.finditer(self.words):
            places[word[0]].append(word.start())
        return places

    def _at(self, word: str) -> list[int]:
        return self._word_places.get(word, [])

    @cached_property
    def _facts(self) -> list[Wording]:
        pages = (_UNSPACED.sub(" ", page) for page in self._pages)
        terms = dict.fromkeys(term for page in pages for term in _TERM.findall(page))
        return [Wording(term) for term in terms if _DISTINCTIVE.search(term)]

    @cached_property
    def _without_commas(self) -> Wording:
        """48,200 is 48200."""
        return Wording(self.text.replace(",", "")) if "," in self.text else self


NOTHING = Wording("")


def prompt(*messages: str) -> Wording:
    """A form feed ends each message."""
    return Wording("\n\f\n".join(messages))


def label_key(label: str) -> str:
    return re.sub("[_-]", " ", label.strip("#*- ").lower())


def _character(escape: re.Match[str]) -> str:
    code, letter = escape.groups()
    return str(json.loads(f'"\\{code}"')) if code else _CONTROLS.get(letter, letter)
