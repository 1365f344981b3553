"""Show a web page as Markdown: its text, headings, links, tables and form fields."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from itertools import groupby

from selectolax.lexbor import LexborHTMLParser

from ...history.messages import Call
from ..base import Context, Purified, marker
from ..files import command_of
from ..printed import by_own_code
from .blocks import Block, blocks
from .bounds import bounded

_DOCUMENT = re.compile(
    r"^[ \t\ufeff]{0,40}+<(?:!doctype html|html[\s>]|head>|body[\s>])", re.I | re.M
)
_FRAGMENT = re.compile(r"\s{0,200}+<[a-zA-Z!]")
_TAG = re.compile(r"</?([a-zA-Z][\w:-]{0,30}+)[\s/>]")
_COMMON_TAG = re.compile(
    r"a|b|i|p|br|em|h[1-6]|[uod]l|li|t[dhr]|div|span|img|table|tbody|thead|form|input|label|option"
    r"|select|button|strong|section|article|header|footer|nav|main|meta|script|style|svg|path|code"
)
_SOURCE_CODE = re.compile(r"\{%|<\?php|<%|className=")
_QUOTING = re.compile("```|\"\"\"|'''|<<")  # the page is part of some code or document
_TRUNCATION = re.compile(r"^[^<>\n]{0,200}?(?i:truncated)[^\n]{0,200}$", re.M)
_FETCHES = re.compile(r"curl|wget|https?://")
_ORIGIN = re.compile(r"https?://[\w.:-]{1,100}")
_LINK = re.compile(r"\[([^\[\]]{1,300}+)\]\(((?:https?:)?/[^\s()]{0,2000}+)\)")
_PICTURE = re.compile(r"\.(?:jpe?g|png|gif|webp)(?:\?|$)")

_SHORTEST = 1000  # a smaller page is as likely to be read for its markup
_SHORTEST_FROM_CODE = 10_000
_LOOKAHEAD = 2000
_SENTENCE = 100  # characters outside links that make a line content wherever it stands
_LONG_LINE = 120
_LINKED_FURNITURE = 600  # characters of menus shown with their addresses,
_NAMED_FURNITURE = 600  # and then by their labels alone


def purify(text: str, context: Context) -> Purified | None:
    if len(text) < _SHORTEST or context.report or (span := _markup(text, context)) is None:
        return None
    start, end = span
    if (safe := bounded(text[start:end])) is None:
        return None
    page = LexborHTMLParser(safe.encode(errors="replace"))
    origin = _origin(page, context)
    lines = _linked_once(_lines(blocks(page.body, origin) if page.body else []))
    if not lines:
        return None  # a page that its scripts draw: they are all there is to read
    if title := page.css_first("title"):
        lines.insert(0, f"Title: {' '.join(title.text().split())}")
    lines[:0] = _facts(page)
    lines += [notice for notice in _notices(text, start, end) if notice not in lines[-1]]
    site = f"; links are relative to {origin}" if origin else ""
    note = context.cut(f"HTML shown as Markdown, without scripts, styles and attributes{site}")
    short = text[:start] + "\n".join([note, *lines]) + text[end:]
    return Purified(short, "html", lossy=True) if len(short) < 0.9 * len(text) else None


def _markup(text: str, context: Context) -> tuple[int, int] | None:
    """Where the HTML is. Response headers may come before it, and a status after."""
    head = text[:_LOOKAHEAD]
    if "<" not in head:
        return None
    if document := _DOCUMENT.search(head):
        start, closing = document.start(), text.rfind("</html>")
        if _QUOTING.search(head, 0, start) or _wants_markup(context.call, len(text)):
            return None
        return start, closing + len("</html>") if closing > start else len(text)
    if not _FRAGMENT.match(head) or _SOURCE_CODE.search(head):
        return None
    if by_own_code(context.call) or _shell_command(context.call):
        return None  # the agent picked out this piece to see how it is written
    tags = _TAG.findall(text, 0, 4 * _LOOKAHEAD)
    common = sum(bool(_COMMON_TAG.fullmatch(tag.lower())) for tag in tags)
    return (0, len(text)) if common >= max(8, 0.8 * len(tags)) else None


def _wants_markup(call: Call | None, size: int) -> bool:
    """Whether the agent is checking a page that it built, rather than reading one."""
    command = _shell_command(call)
    if command and not _FETCHES.search(command):
        return True
    return size < _SHORTEST_FROM_CODE and by_own_code(call)


def _shell_command(call: Call | None) -> str:
    return command_of(call) if call and call.values.keys() & {"command", "cmd"} else ""


def _notices(text: str, start: int, end: int) -> list[str]:
    """A tool's word that it cut the page short, which may have landed inside a tag or a script."""
    found = _TRUNCATION.findall(text, max(start, end - _LOOKAHEAD // 4), end)
    return (
        [] if text.endswith("</html>", start, end) else [" ".join(line.split()) for line in found]
    )


def _origin(page: LexborHTMLParser, context: Context) -> str:
    """The page's site, unless its links are relative to some other place."""
    node = page.css_first('link[rel="canonical"], meta[property="og:url"]')
    if node is None or page.css_first("base[href]"):
        return ""
    own = _ORIGIN.match(node.attributes.get("href") or node.attributes.get("content") or "")
    asked = _ORIGIN.search(context.call.arguments, 0, _LOOKAHEAD) if context.call else None
    return own[0] if own and (not asked or asked[0] == own[0]) else ""


def _facts(page: LexborHTMLParser) -> Iterator[str]:
    """What a page often says of itself only in its head."""
    for label, selector in (
        ("Base of links", "base[href]"),
        ("Author", 'meta[name="author"]'),
        ("Published", 'meta[property="article:published_time"]'),
    ):
        attributes = node.attributes if (node := page.css_first(selector)) else {}
        if value := attributes.get("content") or attributes.get("href"):
            yield f"{label}: {' '.join(value.split())}"


def _lines(found: list[Block]) -> Iterator[str]:
    """All the content, and the furniture while there is room for it."""
    content = sum(len(block.labels) for block in found if not _is_furniture(block))
    if content < _SHORTEST // 2:  # a portal, whose menus are its content
        yield from (block.text for block in found)
        return
    seen: set[str] = set()
    spent = 0
    for furniture, run in groupby(found, _is_furniture):
        if not furniture:
            yield from _content(run, seen)
            continue
        linked, labels, omitted = [], [], 0
        for block in run:
            if block.text in seen and block.text != block.labels:
                continue
            seen.add(block.text)
            if spent < _LINKED_FURNITURE:
                linked.append(block.text)
                spent += len(block.text)
            elif spent < _LINKED_FURNITURE + _NAMED_FURNITURE or block.text == block.labels:
                labels.append(block.labels.lstrip("#").removeprefix("- ").strip())
                spent += len(block.labels)
            else:
                omitted += 1
        yield from linked
        if labels:
            yield " · ".join(labels)
        if omitted:
            yield marker(f"{omitted} menu links omitted")


def _content(run: Iterable[Block], seen: set[str]) -> Iterator[str]:
    """Pages hold a copy for each size of screen. A short line may recur as data, and stays."""
    for block in run:
        if block.essential or len(block.text) < _LONG_LINE or block.text not in seen:
            seen.add(block.text)
            yield block.text
        else:
            yield f"{block.labels[:40]}… (as above)"


def _linked_once(lines: Iterable[str]) -> list[str]:
    """A link that the page repeats, or that only enlarges a picture, is shown as its label."""
    given: set[str] = set()

    def once(link: re.Match[str]) -> str:
        needless = link[0] in given or (link[1].startswith("(image: ") and _PICTURE.search(link[2]))
        given.add(link[0])
        return link[1] if needless else link[0]

    return [line if "\n" in line else _LINK.sub(once, line) for line in lines]  # code stays


def _is_furniture(block: Block) -> bool:
    return bool(block.region) and not block.essential and block.prose < _SENTENCE
