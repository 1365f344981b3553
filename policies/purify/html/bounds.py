"""Make markup safe to parse: an HTML parser takes quadratic time on deep or misnested elements."""

import re
from collections import Counter

DEEPEST = 150
_MOST_TAGS = 60_000
_MOST_ATTRIBUTES = 200

_OPENING = re.compile(r"<(?:(/?)([A-Za-z][^\s/<>]{0,60}+)|!--|[!?])")
_VALUE = r"""=\s*+(?:"[^"]*+"?|'[^']*+'?|[^\s>]*+)"""
_ATTRIBUTES = re.compile(rf"(?:[\s/]*+(?:[^\s/>=]++|{_VALUE})){{0,{_MOST_ATTRIBUTES}}}+[\s/]*+>?")


def names(listed: str) -> frozenset[str]:
    return frozenset(listed.split())


_END_OF = {
    name: re.compile(f"</{name}", re.I) for name in names("script style title textarea iframe xmp")
}
_VOID = names("area base br col embed hr img input link meta param source track wbr")
_IMPLIED = names("html head body")
INLINE = names("b big code em font i nobr s small strike strong tt u")
# A parser opens unclosed inline elements again in every later block, which multiplies them, and
# treats the others in ways of their own. Under the name `x-name` each is an ordinary element.
_RENAMED = INLINE | names("select template noscript noembed noframes frameset plaintext iframe xmp")
_ENDS_AN_OPEN = {
    **dict.fromkeys(("dd", "dt"), names("dd dt p")),
    **dict.fromkeys(("td", "th"), names("td th p")),
    **{name: names(f"{name} p") for name in ("p", "li", "option")},
    "a": names("a"),
    "tr": names("tr td th p"),
}


class TooCostly(Exception):
    """The page cannot be shown faithfully in time proportional to its size."""


class Bounded:
    """A page with its tags balanced, its comments gone, and its scripts and styles set aside."""

    def __init__(self, html: str) -> None:
        self.scripts: list[tuple[str, str]] = []  # the attributes and the text of each
        self.styles: list[tuple[str, str]] = []
        self._pieces: list[str] = []
        self._stack: list[str] = []
        self._open: Counter[str] = Counter()
        if html.count("<") > _MOST_TAGS:
            raise TooCostly
        position = 0
        while tag := _OPENING.search(html, position):
            self._write(html[position : tag.start()])
            position = self._take(html, tag)
        self._write(html[position:])
        self.markup = "".join(self._pieces)

    def _write(self, text: str) -> None:
        self._pieces.append(text.replace("<", "&lt;"))

    def _take(self, html: str, tag: re.Match[str]) -> int:
        """Add one tag to the page, and return where the text resumes."""
        if not tag[2]:
            ending = "-->" if tag[0] == "<!--" else ">"
            found = html.find(ending, tag.start() + 2)
            return found + len(ending) if found >= 0 else len(html)
        rest = _ATTRIBUTES.match(html, tag.end())
        assert rest  # the pattern matches the empty string
        name, attributes, end = tag[2].lower(), rest[0], rest.end()
        if end < len(html) and not attributes.endswith(">"):
            raise TooCostly
        if tag[1]:
            self._close(name)
        elif attributes.endswith("/>") and (name == "svg" or self._open["svg"]):
            self._start(name, attributes[:-2] + " >")
            self._close(name)
        elif name in _END_OF:
            closing = _END_OF[name].search(html, end)
            text = html[end : closing.start() if closing else None]
            if name in ("script", "style"):
                (self.scripts if name == "script" else self.styles).append((attributes, text))
            else:
                self._start(name, attributes)
                self._write(text * (name != "iframe"))
            end += len(text)
        elif name not in _IMPLIED:
            self._start(name, attributes)
        return end

    def _start(self, name: str, attributes: str) -> None:
        for innermost in reversed(self._stack[-8:]) if name in _ENDS_AN_OPEN else ():
            if innermost in _ENDS_AN_OPEN[name]:
                self._close(innermost)
            elif innermost not in INLINE:
                break
        if name not in _VOID:
            self._stack.append(name)
            self._open[name] += 1
        if len(self._stack) > DEEPEST:
            raise TooCostly
        self._pieces.append(f"<{'x-' * (name in _RENAMED)}{name}{attributes}")

    def _close(self, name: str) -> None:
        while self._open[name]:
            innermost = self._stack.pop()
            self._open[innermost] -= 1
            self._pieces.append(f"</{'x-' * (innermost in _RENAMED)}{innermost}>")
            if innermost == name:
                return
