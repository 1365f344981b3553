"""Show a web page as Markdown: its text, headings, links, tables and form fields."""

import re

from selectolax.lexbor import LexborHTMLParser

from ...history.calls import by_own_code
from ..base import Context, Purified
from .bounds import INLINE, Bounded, TooCostly, names
from .links import ADDRESSED, Links
from .markdown import BLOCKS, Writer
from .scripts import data_in
from .states import FIELDS
from .styles import Sheet

_DOCUMENT = re.compile(
    r"^[ \t\ufeff]{0,40}+<(?:!doctype html|html[\s>]|head>|body[\s>])", re.I | re.M
)
_FRAGMENT = re.compile(r"\s{0,200}+<[a-zA-Z!]")
_TAG = re.compile(r"</?([a-zA-Z][\w:-]{0,30}+)[\s/>]")
_COMMON_TAGS = BLOCKS | INLINE | FIELDS | names("a td th span img label meta script style svg path")
_SOURCE_CODE = re.compile(r"\{%|<\?php|<%|className=")
_QUOTING = re.compile("```|\"\"\"|'''|<<")  # the page is part of some code or document
_TRUNCATION = re.compile(r"^[^<>\n]{0,200}?(?i:truncated)[^\n]{0,200}$", re.M)
_FETCHES = re.compile(r"curl|wget|https?://")
_FACTS = {
    "Title": "title:not(svg title)",
    "Description": 'meta[name="description"]',
    "Author": 'meta[name="author"]',
    "Published": 'meta[property="article:published_time"]',
    "Refresh": 'meta[http-equiv="refresh" i]',
    "Base of links": "base[href]",
}

_SHORTEST = 1000  # letters; a page with fewer is mostly its menus or its scripts
_LOOKAHEAD = 2000
_ROOM = 6000  # characters up to which a page's text is filled with data from its scripts


def purify(text: str, context: Context) -> Purified | None:
    if context.report or (span := _markup(text, context)) is None:
        return None
    start, end = span
    try:
        page = _shown(text[start:end], context)
    except TooCostly:
        return None
    # A tool's word that it cut the page short may have landed inside a tag or a script.
    notices = _TRUNCATION.findall(text, max(start, end - 500)) if end == len(text) else []
    notices = [notice for notice in notices if notice.strip() not in page]
    short = text[:start] + "\n".join([page, *notices]) + text[end:]
    return Purified(short, "html", lossy=True) if page and len(short) < 0.9 * len(text) else None


def _shown(html: str, context: Context) -> str:
    safe = Bounded(html)
    page = LexborHTMLParser(safe.markup.encode(errors="replace"))
    assert page.body  # the parser supplies one
    letters = len("".join(page.body.text().split()))
    linked = sum(len("".join(link.text().split())) for link in page.css("a:not(a a)"))
    links = Links(is_portal=letters - linked < _SHORTEST // 2)
    css = "".join(text for attributes, text in safe.styles if "print" not in attributes)
    if not (body := Writer(page.body, Sheet(css), links, len(html)).text):
        return ""  # a page that its scripts draw: they are all there is to read
    room = max(_ROOM - len(body), _ROOM // 10) if letters > _SHORTEST else len(html)
    data, unshown = data_in(safe.scripts, page.body, room)
    counts = {
        "characters of data in scripts": unshown,
        "addresses of menu links": links.in_menus - links.omitted - ADDRESSED,
        "menu links": links.omitted,
    }
    missing = "".join(f", {count} {what}" for what, count in counts.items() if count > 0)
    note = context.cut(f"HTML as Markdown; omitted: styles, most scripts and attributes{missing}")
    heads = ((label, page.css_first(selector)) for label, selector in _FACTS.items())
    facts = {k: n.attrs.get("content") or n.attrs.get("href") or n.text() for k, n in heads if n}
    lines = [f"{label}: {' '.join(fact.split())}" for label, fact in facts.items() if fact.strip()]
    return "\n".join([note, *lines, body, *data])


def _markup(text: str, context: Context) -> tuple[int, int] | None:
    """Where the HTML is. Response headers may come before it, and a status after."""
    head = text[:_LOOKAHEAD]
    if "<" not in head:
        return None
    call = context.call
    command = call.command if call and call.values.keys() & {"command", "cmd"} else ""
    if document := _DOCUMENT.search(head):
        start, closing = document.start(), text.rfind("</html>")
        # An agent that checks a page which it built wants the markup.
        if (command and not _FETCHES.search(command)) or _QUOTING.search(head, 0, start):
            return None
        return start, closing + len("</html>") if closing > start else len(text)
    if command or by_own_code(call) or not _FRAGMENT.match(head) or _SOURCE_CODE.search(head):
        return None  # the agent picked out this piece to see how it is written
    tags = [tag.lower() in _COMMON_TAGS for tag in _TAG.findall(text, 0, 4 * _LOOKAHEAD)]
    return (0, len(text)) if sum(tags) >= max(8, 0.8 * len(tags)) else None
