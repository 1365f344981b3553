"""Shorten the links of a page that a tool has already turned into Markdown."""

from __future__ import annotations

import re

from .base import marker
from .links import commonest_origin, relative

_LINK = re.compile(
    r"\[(?P<label>[^\[\]\n]{0,300}+)\]"
    r'\((?P<url>[^\s()]{1,2000}+)(?P<title> "[^"\n]{0,300}+")?\)'
)
_TARGET = re.compile(r"\]\((https?://[\w.:-]{1,100}+)/")
_MOST_LINKS = 50_000


def with_short_links(text: str) -> str:
    """Without titles that repeat the label, and relative to the site most linked to."""
    if text.count("[") > _MOST_LINKS:
        return text
    origin = "" if "](/" in text else commonest_origin(text, _TARGET)

    def shortened(link: re.Match[str]) -> str:
        label, url, title = link.groups("")
        if title[2:-1].lower() == label.lower():
            title = ""
        return f"[{label}]({relative(url, origin)}{title})"

    short = _LINK.sub(shortened, text)
    return f"{marker(f'links that start with / are on {origin}')}\n{short}" if origin else short
