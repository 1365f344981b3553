"""Make markup safe to parse: an HTML parser takes quadratic time on deep or misnested elements."""

from __future__ import annotations

import re
from collections import Counter

DEEPEST = 100
SELECT = "x-select"  # a real one looks through all its options each time that it gains one
_MOST_TAGS = 100_000
_LONGEST_ATTRIBUTES = 3000

_OPENING = re.compile(r"<(?:(/?)([A-Za-z][^\s/<>]{0,60}+)|!--|[!?])")
_ATTRIBUTES = re.compile(r"""(?:[^>=]++|=\s{0,20}+(?:"[^"]*+"?|'[^']*+'?)?){0,500}+>?""")


def names(listed: str) -> frozenset[str]:
    return frozenset(listed.split())


_UNSEEN = names("script style svg template iframe noembed noframes")
_LITERAL = names("title textarea")
_END_OF = {name: re.compile(f"</{name}", re.I) for name in _UNSEEN | _LITERAL}
_VOID = names("area base br col embed hr img input link meta param source track wbr")
# A parser opens unclosed formatting elements again in every later block, which multiplies them.
_IGNORED = names(
    "b big em font i nobr small strong tt u html head body noscript frameset plaintext xmp"
)
_BARE = names("code s strike")
_ENDS_AN_OPEN = {
    "p": names("p"),
    "li": names("li p"),
    "dd": names("dd dt p"),
    "dt": names("dd dt p"),
    "td": names("td th p"),
    "th": names("td th p"),
    "tr": names("tr td th p"),
    "option": names("option"),
}


def bounded(html: str) -> str | None:
    """The same page, balanced, flattened below `DEEPEST`, and without scripts or comments."""
    if html.count("<") > _MOST_TAGS:
        return None
    page = _Balanced()
    position = 0
    while True:
        tag = _OPENING.search(html, position)
        page.pieces.append(html[position : tag.start() if tag else None].replace("<", "&lt;"))
        if not tag:
            return "".join(page.pieces)
        position = _take(html, tag, page)


def _take(html: str, tag: re.Match[str], page: _Balanced) -> int:
    """Add one tag to the page, and return where the text resumes."""
    if not tag[2]:
        ending = "-->" if tag[0] == "<!--" else ">"
        found = html.find(ending, tag.start() + 2)
        return found + len(ending) if found >= 0 else len(html)
    rest = _ATTRIBUTES.match(html, tag.end())
    assert rest  # the pattern matches the empty string
    name, attributes, end = tag[2].lower(), rest[0], rest.end()
    name = SELECT if name == "select" else name
    if tag[1]:
        page.close(name)
    elif name in _END_OF:
        if name == "svg" and attributes.endswith("/>"):
            return end
        closing = _END_OF[name].search(html, end)
        start, end = end, closing.start() if closing else len(html)
        if name in _LITERAL:
            page.open(name, attributes)
            page.pieces.append(html[start:end].replace("<", "&lt;"))
    elif name not in _IGNORED:
        page.open(name, attributes)
    return end


class _Balanced:
    def __init__(self) -> None:
        self.pieces: list[str] = []
        self._stack: list[str] = []
        self._open: Counter[str] = Counter()

    def open(self, name: str, attributes: str) -> None:
        while self._stack and self._stack[-1] in _ENDS_AN_OPEN.get(name, ()):
            self.close(self._stack[-1])
        if name in _BARE or len(attributes) > _LONGEST_ATTRIBUTES or not attributes.endswith(">"):
            attributes = ">"
        if name not in _VOID:
            if len(self._stack) >= DEEPEST:
                self.pieces.append(" ")
                return
            self._stack.append(name)
            self._open[name] += 1
        self.pieces.append(f"<{name}{attributes}")

    def close(self, name: str) -> None:
        while self._open[name]:
            innermost = self._stack.pop()
            self._open[innermost] -= 1
            self.pieces.append(f"</{innermost}>")
            if innermost == name:
                return
