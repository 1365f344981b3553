"""Shorten a browser's accessibility snapshot. Every element keeps its name and its ref or uid."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from .base import Context, Purified, marker
from .links import without_tracking
from .printed import by_own_code

_HANDLE = re.compile(r"ref=\w|uid=\d")
_ELEMENT = re.compile(
    r"(?P<indent> {0,400}+)(?:- (?=[a-zA-Z/'])|(?P<uid>uid=\d[\w]{0,20}+) )"
    r'(?P<role>[\w/\']{1,40}+)(?: (?P<name>"(?:[^"\\]++|\\.){0,200}+"))?(?P<rest>[ :].*|)'
)
_URL = re.compile(r'(?<= url=")[^"\s]{1,2000}+(?=")|(?<=^: )https?://\S{1,2000}+$')
_ORIGIN = re.compile(r'(?: url="|/url: )(https?://[\w.:-]{1,100}+)/')

_TEXT_ROLES = frozenset(("StaticText", "InlineTextBox"))
_WRAPPERS = frozenset(("generic", "none", "paragraph", "listitem", "LabelText", "MenuListPopup"))
_POINTING = frozenset(("link", "button"))
_FEWEST_ELEMENTS = 4
_FEWEST_LINKS = 6  # to one site, before its name is worth stating once
_LOOKAHEAD = 4000
_MOST_LINES = 50_000
_DEEPEST = 100


@dataclass(slots=True)
class _Element:
    indent: int
    uid: str
    role: str
    name: str  # in its quotes
    rest: str
    children: list[_Element] = field(default_factory=list)

    @property
    def is_bare(self) -> bool:
        return self.rest in ("", ":") or (self.role, self.rest) == ("listitem", " [level=1]")


def purify(text: str, context: Context) -> Purified | None:
    head = text[:_LOOKAHEAD]
    if ("ref=" not in head and "uid=" not in head) or context.report:
        return None
    handles = sum(bool(_ELEMENT.match(line) and _HANDLE.search(line)) for line in head.split("\n"))
    if handles < _FEWEST_ELEMENTS or text.count("\n") > _MOST_LINES or by_own_code(context.call):
        return None
    origin = _commonest_origin(text)
    lines = [marker(f"a url that starts with / is on {origin}")] if origin else []
    for item in _parsed(text):
        lines += [item] if isinstance(item, str) else _written(item, item.indent // 2, origin)
    short = "\n".join(lines)
    return Purified(short, "snapshot") if len(short) < len(text) else None


def _commonest_origin(text: str) -> str:
    if "/url: /" in text or ' url="/' in text:
        return ""  # these are relative to the page, which may be elsewhere
    counted = Counter(found[1] for found in _ORIGIN.finditer(text)).most_common(1)
    return counted[0][0] if counted and counted[0][1] >= _FEWEST_LINKS else ""


def _parsed(text: str) -> list[_Element | str]:
    """Trees of elements, and the other lines between them."""
    items: list[_Element | str] = []
    path: list[_Element] = []
    for line in text.split("\n"):
        if not (found := _ELEMENT.fullmatch(line)):
            items.append(line)
            path.clear()
            continue
        indent, uid, role, name, rest = found.groups("")
        element = _Element(len(indent), uid, role, name, rest)
        while path and path[-1].indent >= element.indent:
            path.pop()
        # Output that was filtered skips levels, and there a deeper line need not be a child.
        if path and element.indent == path[-1].indent + 2 and len(path) < _DEEPEST:
            path[-1].children.append(element)
        else:
            items.append(element)
            path.clear()
        path.append(element)
    return items


def _written(element: _Element, depth: int, origin: str) -> Iterator[str]:
    children = element.children
    anonymous = element.is_bare and not (element.uid or element.name)
    if anonymous and element.role in _WRAPPERS and len(children) == 1:
        yield from _written(children[0], depth, origin)
        return
    line, others = _line(element, origin), []
    for child in children:
        if child.role == "/url" and not child.children:
            line += f" url={_attributes(child, origin).removeprefix(': ')}"
        elif not _echoes(child, element):
            others.append(child)
        elif child.uid:
            line += f" (text {child.uid})"
    yield " " * depth + line
    for child in others:
        yield from _written(child, depth + 1, origin)


def _echoes(child: _Element, parent: _Element) -> bool:
    """Whether a piece of text only spells out its parent's name."""
    return (
        child.role in _TEXT_ROLES
        and child.is_bare
        and not child.children
        and child.name == parent.name != ""
    )


def _line(element: _Element, origin: str) -> str:
    role = "" if element.role == "StaticText" and element.name else element.role
    return " ".join(filter(None, (element.uid, role, element.name))) + _attributes(element, origin)


def _attributes(element: _Element, origin: str) -> str:
    rest = element.rest.removesuffix(":") if element.children else element.rest
    if element.name:
        rest = rest.replace(f" description={element.name}", "")
    if element.role in _POINTING:
        rest = rest.replace(" [cursor=pointer]", "")
    if element.role == "RootWebArea" or (rest.startswith(":") and element.role != "/url"):
        return rest
    return _URL.sub(lambda url: _relative(without_tracking(url[0]), origin), rest)


def _relative(url: str, origin: str) -> str:
    return url[len(origin) :] if origin and url.startswith(f"{origin}/") else url
