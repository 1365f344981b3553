"""A text without its layout, case and escapes, which frameworks change freely."""

from __future__ import annotations

import re
from dataclasses import dataclass
from itertools import filterfalse, islice

from propcache import cached_property

_WORD = re.compile(r"\w+")
_ESCAPE = re.compile(r"""\\u([0-9a-fA-F]{4})|\\([nrt"'\\])""")
_ANY_ESCAPE = re.compile(r"\\{1,4}(?:u([0-9a-fA-F]{4})|([nrt]))")  # JSON is often nested
_ENTITY = re.compile(r"&(?:amp;){0,3}(?:amp|lt|gt|quot|apos|#x2[27]|#0?3[49]);")
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t"}
_TERM = re.compile(r"(?<![\w.,/:-])\w[\w.,/:-]{0,80}\w")
_DISTINCTIVE = re.compile(r"\d|[a-z][A-Z]|\w[_/]\w|\w\.\w{2}")
_UNMISTAKABLE = 24  # characters
_MOST_CHECKED = 500  # facts of one text
_MOST_MISSING = 20


@dataclass(frozen=True)
class Wording:
    text: str

    @cached_property
    def words(self) -> str:
        plain = _ENTITY.sub(" ", _ANY_ESCAPE.sub(_character, self.text))
        return f" {' '.join(_WORD.findall(plain.lower()))} "

    @cached_property
    def _letters(self) -> str:
        return self.words.replace(" ", "")

    @cached_property
    def vocabulary(self) -> frozenset[str]:
        return frozenset(word for word in self.words.split() if len(word) > 3 or word.isdigit())

    @cached_property
    def unescaped(self) -> str:
        """The text as it was before it was written as a JSON or Python string."""
        return _ESCAPE.sub(_character, self.text)

    def holds(self, text: str) -> bool:
        if len(text) >= _UNMISTAKABLE and text in self.text:
            return True  # even where a template runs on from it without a space
        other = Wording(text)
        if len(other._letters) >= _UNMISTAKABLE:
            return other._letters in self._letters  # a block or a line can end inside a word
        return bool(other._letters) and other.words in self.words

    def lacks(self, text: str) -> tuple[str, ...]:
        """The facts of `text` that are not here: its numbers, ids and paths."""
        terms = dict.fromkeys(filter(_DISTINCTIVE.search, _TERM.findall(text)))
        facts = list(terms)[:_MOST_CHECKED]
        return tuple(islice(filterfalse(self._states, facts), _MOST_MISSING))

    def _states(self, fact: str) -> bool:
        return self.holds(fact) or self._without_commas.holds(fact.replace(",", ""))

    @cached_property
    def _without_commas(self) -> Wording:
        """48,200 is 48200."""
        return Wording(self.text.replace(",", ""))


def _character(escape: re.Match[str]) -> str:
    code, letter = escape.groups()
    return chr(int(code, 16)) if code else _CONTROLS.get(letter, letter)
