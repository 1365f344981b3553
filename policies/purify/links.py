"""Shorten addresses without changing where they lead."""

import re
from collections import Counter

from ..history.calls import by_own_code
from .base import Context, Purified, marker

_LINK_OR_CODE = re.compile(
    r"\[(?P<label>[^\[\]\n]{0,300}+)\]"
    r'\((?P<url>[^\s()]{1,2000}+)(?P<title> "[^"\n]{0,300}+")?\)|```(?s:.*?)(?:```|\Z)|`[^`\n]*+`'
)
_TARGET = re.compile(r"\]\((https?://[\w.:-]{1,100}+)/")
_SAMPLE = 200_000
_FEWEST_LINKS, _MOST_LINKS = 8, 50_000


def purify(text: str, context: Context) -> Purified | None:
    """A page that a tool has already turned into Markdown. Its words all stay."""
    if "](http" not in text or context.report or context.failed or by_own_code(context.call):
        return None
    if text.count("[") > _MOST_LINKS or (text[0] in "{[" and text.rstrip()[-1] in "]}"):
        return None
    origin = "" if "](/" in text else commonest_origin(text, _TARGET)

    def shortened(link: re.Match[str]) -> str:
        label, url, title = link.groups("")
        title = "" if title[2:-1].lower() == label.lower() else title
        return f"[{label}]({relative(url, origin)}{title})" if url else link[0]

    short = _LINK_OR_CODE.sub(shortened, text)
    if origin:
        short = f"{marker(f'links that start with / are on {origin}')}\n{short}"
    return Purified(short, "prose") if len(short) < len(text) else None


def commonest_origin(text: str, origins: re.Pattern[str]) -> str:
    """The site that is linked to often enough for its name to be worth stating once, if any."""
    counted = Counter(found[1] for found in origins.finditer(text, 0, _SAMPLE)).most_common(1)
    return counted[0][0] if counted and counted[0][1] >= _FEWEST_LINKS else ""


def relative(address: str, origin: str) -> str:
    inside = origin and address.startswith(f"{origin}/") and not address.startswith(f"{origin}//")
    return address[len(origin) :] if inside else address
