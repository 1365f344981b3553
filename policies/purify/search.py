"""Shorten search results: a page that an earlier query found needs no second address."""

from __future__ import annotations

import re

from .base import Context, Purified

_HIT = re.compile(
    r"^(?P<number>\d{1,3}\. |[-*] )?"
    r"(?P<link>\[(?P<title>[^\n]{1,300}?)\]\(https?://\S{1,2000}\))$",
    re.M,
)
_FEWEST_HITS = 3
_MOST_HITS = 300
_SHORTEST_SNIPPET = 60
_SEARCHED = 200_000  # characters of earlier results


def purify(text: str, context: Context) -> Purified | None:
    if len(text) > _SEARCHED or "](http" not in text:
        return None
    hits = list(_HIT.finditer(text))
    if not _FEWEST_HITS <= len(hits) <= _MOST_HITS:
        return None
    shown = _Shown(context)
    pieces = [text[: hits[0].start()]]
    for hit, end in zip(hits, [*(hit.start() for hit in hits[1:]), len(text)], strict=True):
        pieces.append(shown.add(hit, text[hit.end() : end]))
    short = "".join(pieces)
    return Purified(short, "search results", needs=tuple(shown.needs)) if short != text else None


class _Shown:
    """The hits in the model's view, by title, since a title is all that a reference has."""

    def __init__(self, context: Context) -> None:
        self.needs: dict[str, None] = {}
        self._links: dict[str, dict[str, str]] = {}  # title -> link -> key of the text with it
        self._snippets: set[tuple[str, str]] = set()
        room = _SEARCHED
        for earlier in reversed(context.earlier):
            text = earlier.source.text
            if (room := room - len(text)) < 0:
                break
            if not earlier.written and "](http" in text:
                for hit in _HIT.finditer(text):
                    self._links.setdefault(hit["title"], {})[hit["link"]] = earlier.key

    def add(self, hit: re.Match[str], details: str) -> str:
        title, link = hit["title"], hit["link"]
        links = self._links.setdefault(title, {})
        lines = details.split("\n")
        snippet = max(lines, key=len)
        repeated = len(snippet) >= _SHORTEST_SNIPPET and (link, snippet) in self._snippets
        self._snippets.add((link, snippet))
        if link not in links or len(links) > 1:
            links.setdefault(link, "")
            return hit[0] + details
        if links[link]:
            self.needs[links[link]] = None
        if repeated:
            lines.remove(snippet)
            details = re.sub(r"\n{3,}", "\n\n", "\n".join(lines))
        what = "link and text" if repeated else "link"
        return f"{hit['number'] or ''}{title} ({what} as above){details}"
