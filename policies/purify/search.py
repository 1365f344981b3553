"""Shorten search results: a page that several queries found needs its address only once."""

import re

from .base import Context, Purified

_HIT = re.compile(
    r"^(?P<number>\d{1,3}\. |)\[(?P<title>(?!!\[)[^\n]{1,300}?)\]"
    r"\((?P<url>https?://[^\s\]]{1,2000})\)(?P<aside> \([^\n]{1,30}\))?$"
    r"(?:\n(?:Date published|Published|Date): (?P<date>[^\n]{1,30})$)?"
    r"(?P<source>\nSource: [^\n]*+)?(?:\n\n?(?!(?:\d{1,3}\. )?\[)(?P<snippet>[^\n]{50,}+))?",
    re.M,
)
_FEWEST_HITS = 3
_LONGEST = 200_000


def purify(text: str, context: Context) -> Purified | None:
    if context.report or len(text) > _LONGEST or "](http" not in text:
        return None
    described = [bool(hit["snippet"]) for hit in _HIT.finditer(text)]
    if sum(described) < max(_FEWEST_HITS, 0.7 * len(described)):
        return None  # a page with links in it
    shown: dict[str, dict[str, tuple[str, str]]] = {}  # by title, which is all that a reference has

    def shortened(hit: re.Match[str]) -> str:
        number, title, url, aside, date, source, snippet = hit.groups("")
        address, pages = f"{url}{aside}{date and f' {date}'}", shown.setdefault(title, {})
        before, pages[url] = pages.get(url) if len(pages) == 1 else None, (address, snippet)
        if before == (address, snippet) and snippet:
            address, snippet = "(link and text given earlier)", ""
        elif before and before[0] == address:
            address = "(link given earlier)"
        return f"{number}{title} {address}{source}" + (snippet and f"\n{snippet}")

    return Purified(_HIT.sub(shortened, text), "search_results")
