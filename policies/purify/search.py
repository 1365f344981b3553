"""Shorten search results: a page that an earlier query found needs no second address."""

from __future__ import annotations

import re

from .base import Context, Purified

_HIT = re.compile(
    r"^(?P<number>\d{1,3}\. |)\[(?P<title>(?!!\[)[^\n]{1,300}?)\]"
    r"\((?P<url>https?://(?P<host>[^\s/)]{1,100}+)[^\s\]]{0,2000})\)(?P<date> \([^\n]{1,30}\))?$",
    re.M,
)
# The same as the model is shown it: link syntax costs three tokens, and says nothing.
_SHOWN_HIT = re.compile(
    r"^(?:\d{1,3}\. )?(?P<title>[^\n]{1,300}?) (?P<url>https?://\S{1,2100}+)(?: \([^\n]{1,30}\))?$",
    re.M,
)
_DATE = re.compile(r"\A\n(?:Date published|Published|Date): ([^\n]{1,30})$", re.M)
_SOURCE = re.compile(r"\A\nSource: ([^\n]{1,60})$", re.M)
_SITE = re.compile(r" [-|–—] ([^-|–—]{3,40})\Z")
_PLAIN_NAME = re.compile(r"[A-Z][a-z]{2,}(?: [A-Z][a-z]+)*")
_PASSAGE_BREAK = re.compile(r"(?<=[a-z.]\.) ")
_FEWEST_HITS = 3
_MOST_HITS = 300
_SHORTEST_PASSAGE = 50
_LONGEST_DETAILS = 2000
_SEARCHED = 200_000  # characters of earlier results


def purify(text: str, context: Context) -> Purified | None:
    hits = [] if context.report or len(text) > _SEARCHED else _hits(text)
    described = sum(len(details) >= _SHORTEST_PASSAGE for _, details in hits)
    if described < max(_FEWEST_HITS, 0.8 * len(hits)) or len(hits) > _MOST_HITS:
        return None  # a page with links in it
    shown = _Shown(context)
    short = text[: hits[0][0].start()] + "".join(shown.add(*hit) for hit in hits)
    return Purified(short, "search results", needs=tuple(shown.needs)) if short != text else None


def _hits(text: str, pattern: re.Pattern[str] = _HIT) -> list[tuple[re.Match[str], str]]:
    """Each link that has a line to itself, with the text up to the next."""
    hits = list(pattern.finditer(text)) if "://" in text else []
    ends = [hit.start() for hit in hits[1:]] + [len(text)]
    return [(hit, text[hit.end() : end]) for hit, end in zip(hits, ends, strict=False)]


class _Shown:
    """The hits in the model's view, by title, since a title is all that a reference has."""

    def __init__(self, context: Context) -> None:
        self.needs: dict[str, None] = {}
        self._urls: dict[str, set[str]] = {}
        self._details: dict[str, list[tuple[str, str]]] = {}  # by url, with the key of their text
        room = _SEARCHED
        for earlier in reversed(context.earlier):
            if (room := room - len(earlier.source.text)) < 0:
                break
            for hit, details in [] if earlier.written else _hits(earlier.source.text, _SHOWN_HIT):
                self._note(hit["title"], hit["url"], details, earlier.key)

    def add(self, hit: re.Match[str], details: str) -> str:
        title, url, date = hit["title"], hit["url"], hit["date"] or ""
        if (site := _SITE.search(title)) and _names(site[1], hit["host"]):
            title = title[: site.start()]
        if dated := _DATE.match(details):
            date, details = f"{date} ({dated[1]})", details[dated.end() :]
        if (source := _SOURCE.match(details)) and _names(source[1], hit["host"]):
            details = details[source.end() :]
        if self._urls.get(title) == {url}:
            head, details = f"{title} (link above)", self._new_in(details, url)
        else:
            head = f"{title} {url}{date}"
        self._note(title, url, details, "")
        return hit["number"] + head + details.replace("\n\n", "\n", details.startswith("\n\n"))

    def _note(self, title: str, url: str, details: str, key: str) -> None:
        self._urls.setdefault(title, set()).add(url)
        self._details.setdefault(url, []).append((key, details[:_LONGEST_DETAILS]))

    def _new_in(self, details: str, url: str) -> str:
        """The snippet without the passages that were already quoted from this page."""
        before = self._details[url][:5]
        self.needs |= {key: None for key, _ in before if key}
        quoted = "\n".join(text for _, text in before)
        snippet = details.strip().partition("\n")[0][:_LONGEST_DETAILS]
        passages = _PASSAGE_BREAK.split(snippet)
        new = [p for p in passages if len(p) < _SHORTEST_PASSAGE or p.rstrip(". ") not in quoted]
        if new == passages:
            return details
        return details.replace(snippet, " ".join(["(text as above)", *new]), 1)


def _names(label: str, host: str) -> bool:
    """Whether a label only spells out the site that the address already names."""
    # A name with its own capitals, digits or dots cannot be told from the host.
    plain = _PLAIN_NAME.fullmatch(label)
    return bool(plain) and label.replace(" ", "").lower() in host.replace("-", "").lower()
