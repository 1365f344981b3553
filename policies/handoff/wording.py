"""A text without its layout, case and escapes, which frameworks change freely."""

from __future__ import annotations

import re
from dataclasses import dataclass
from itertools import filterfalse, islice

from propcache import cached_property

from ..secrets import MASK
from .search import Searchable

TAG = r"</?[\w:|]{1,30}>|\[/?[A-Z]{3,20}\]"  # such as those around reasoning, or an answer

# One call of a pattern stops every other thread, so a long text is read a page at a time.
_PAGE = re.compile(r".{1,50000}[^\n]{0,2000}\S*", re.S)
_SENTENCE = re.compile(rf"(?<=[.!?])\s+|(?<=[。！？])|\n|{TAG}")
_WORD = re.compile(r"\w+")
_ESCAPE = re.compile(r"""\\u([0-9a-fA-F]{4})|\\([nrt"'\\])""")
_ANY_ESCAPE = re.compile(r"\\{1,4}(?:u([0-9a-fA-F]{4})|([nrt]))")  # JSON is often nested
_ENTITY = re.compile(r"&(?:amp;){0,3}(?:amp|lt|gt|quot|apos|#x2[27]|#0?3[49]);")
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t"}
_TERM = re.compile(r"(?<![\w.,/:-])\w[\w.,/:-]{0,80}\w")
_DISTINCTIVE = re.compile(r"\d|[a-z][A-Z]|\w[_/]\w|\w\.\w{2}")
_NOTHING = r"""(?:""|''|\[\]|\{\}|None|null)"""
_NEXT_LABEL = r"\s{0,9}(?:\Z|\f|\n[#* ]{0,5}[A-Za-z][\w ]{1,30}:)"
_EMPTY_FIELDS = (
    rf"^([^\n:]++):\**[ \t]{{0,9}}(?:{_NOTHING}[ \t]{{0,9}}$|(?={_NEXT_LABEL}))",
    rf"""["']([^"'\n]++)["']: ?{_NOTHING}""",
    r"<([^<>]++)>\s{0,9}</",
)
_UNMISTAKABLE = 24  # characters
_MOST_SHOWN = 20  # missing facts


@dataclass(frozen=True)
class Wording(Searchable):
    @cached_property
    def words(self) -> str:
        plain = (_ENTITY.sub(" ", _ANY_ESCAPE.sub(_character, page)) for page in self._pages)
        pages = (" ".join(_WORD.findall(page.lower())) for page in plain)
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
    def sentences(self) -> list[Wording]:
        return [Wording(each) for page in self._pages for each in _SENTENCE.split(page)]

    @cached_property
    def sentences_with(self) -> dict[str, list[frozenset[str]]]:
        """For each word, the vocabularies of the sentences that have it."""
        found: dict[str, list[frozenset[str]]] = {}
        for vocabulary in {each.vocabulary for each in self.sentences}:
            for word in vocabulary:
                found.setdefault(word, []).append(vocabulary)
        return found

    @cached_property
    def unescaped(self) -> Searchable:
        """The text as it was before it was written as a JSON or Python string."""
        return Searchable(_ESCAPE.sub(_character, self.text)) if "\\" in self.text else self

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
            return self._holds_in_order(other._between_masks)
        if len(other._letters.text) >= _UNMISTAKABLE:
            return other._letters.text in self._letters  # a block or a line can end inside a word
        if not (other._letters.text and other.vocabulary <= self.vocabulary):
            return False
        if other.words in self._short_passages:
            return True
        return other.phrases <= self.phrases and other.words in self._words

    def lacks(self, text: str) -> tuple[str, ...]:
        """The first facts of `text` that are not here: its numbers, ids and paths."""
        return tuple(islice(filterfalse(self._states, Wording(text)._facts), _MOST_SHOWN))

    def _states(self, fact: str) -> bool:
        return self.holds(fact) or self._without_commas.holds(fact.replace(",", ""))

    def _holds_in_order(self, parts: list[str]) -> bool:
        end = 0
        for part in parts:
            if (start := self._letters.find(part, end)) < 0:
                return False
            end = start + len(part)
        return True

    @cached_property
    def _pages(self) -> list[str]:
        return _PAGE.findall(self.text)

    @cached_property
    def _words(self) -> Searchable:
        return Searchable(self.words)

    @cached_property
    def _letters(self) -> Searchable:
        return Searchable(self.words.replace(" ", ""))

    @cached_property
    def _between_masks(self) -> list[str]:
        return [Wording(part)._letters.text for part in self.text.split(MASK)]

    @cached_property
    def _facts(self) -> list[str]:
        terms = dict.fromkeys(term for page in self._pages for term in _TERM.findall(page))
        return [term for term in terms if _DISTINCTIVE.search(term)]

    @cached_property
    def _short_passages(self) -> frozenset[str]:
        """Those that are usually asked for, since they are too short for `find` to look up."""
        passages = (*self._facts, *(each.text for each in self.sentences))
        return frozenset(Wording(each).words for each in passages if len(each) < 2 * _UNMISTAKABLE)

    @cached_property
    def _without_commas(self) -> Wording:
        """48,200 is 48200."""
        return Wording(self.text.replace(",", "")) if "," in self.text else self


def label_key(label: str) -> str:
    return re.sub("[_-]", " ", label.strip("#*- ").lower())


def _character(escape: re.Match[str]) -> str:
    code, letter = escape.groups()
    return chr(int(code, 16)) if code else _CONTROLS.get(letter, letter)
