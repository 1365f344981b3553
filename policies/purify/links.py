"""Shorten addresses without changing where they lead."""

from __future__ import annotations

import re
from collections import Counter

_TRACKER = re.compile(
    r"(?:utm_\w{1,20}|[fg]b?clid|dclid|msclkid|yclid|igshid|srsltid|gbraid|wbraid|gad_source"
    r"|mc_[ce]id|_ga|_gl|_hsenc|_hsmi|mkt_tok|ref_src|msockid)="
)
_SIGNED = re.compile(r"(?i:sig(?:nature)?|hmac)=")
_SHARING = re.compile(r"(?:share|intent|pin/create|submit|send|^mailto:\?).{0,300}=https?(?::|%3A)")
_SAMPLE = 200_000
_FEWEST_LINKS = 8


def shares_the_page(address: str) -> bool:
    """Whether this is a button that posts another address to a social network."""
    return bool(_SHARING.search(address, 0, 1000))


def without_tracking(address: str) -> str:
    """The address without the parameters that only tell a site where its visitor came from."""
    if "?" not in address or not _TRACKER.search(address) or _SIGNED.search(address):
        return address
    address, mark, fragment = address.partition("#")
    path, _, query = address.partition("?")
    kept = "&".join(pair for pair in query.split("&") if not _TRACKER.match(pair))
    return path + (f"?{kept}" if kept else "") + mark + fragment


def commonest_origin(text: str, origins: re.Pattern[str]) -> str:
    """The site that is linked to often enough for its name to be worth stating once, if any."""
    counted = Counter(found[1] for found in origins.finditer(text, 0, _SAMPLE)).most_common(1)
    return counted[0][0] if counted and counted[0][1] >= _FEWEST_LINKS else ""


def relative(address: str, origin: str) -> str:
    inside = origin and address.startswith(f"{origin}/") and not address.startswith(f"{origin}//")
    return address[len(origin) :] if inside else address
