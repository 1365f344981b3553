"""Shorten a browser's accessibility snapshot. Whatever can be acted on keeps its handle."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain

from ..history.calls import by_own_code
from .base import MOST_LINES, Context, Purified, marker

_ELEMENT = re.compile(
    r"(?P<indent> {0,400}+)(?:- (?=[a-zA-Z/'])|(?P<uid>uid=\d[\w]{0,20}+) )"
    r'(?P<role>[\w/\']{1,40}+)(?: (?P<name>"(?:[^"\\]++|\\.){0,200}+"))?(?P<rest>[ :].{0,20000}|)'
)
_HANDLE = re.compile(r"^ *+(?:uid=\d\w*+ |- \w.{0,500}?ref=\w)", re.M)
# A snapshot that was saved as JSON comes back from grep or head as one unfinished string.
_ESCAPED = re.compile(r"^(?:.{0,1000}?\\n *+(?:uid=\d|- [a-zA-Z]))(?=.{500}).*+", re.M)
_ESCAPE = re.compile(r'\\([n"\\])')
_ONLY_REF = re.compile(r"\A \[(ref=\w{1,20})\]\Z")
_QUOTED_WORD = re.compile(r'(?<=\w=)"([^\s"\\]++)"(?!\S)')  # an attribute's value
_LEVEL = re.compile(r" \[level=\d{1,2}\]:?")

_TEXT_ROLES = ("StaticText", "InlineTextBox")
_WRAPPERS = ("generic", "none", "paragraph", "listitem", "LabelText", "MenuListPopup")
_NAMED_BY_CONTENT = ("link", "button", "heading", "cell", "rowheader", "columnheader")
_FEWEST_ELEMENTS = 3
_LOOKAHEAD = 4000
_DEEPEST = 100


@dataclass(slots=True)
class _Element:
    indent: int
    uid: str
    role: str
    name: str  # in its quotes
    rest: str
    children: list[_Element] = field(default_factory=list)


def purify(text: str, context: Context) -> Purified | None:
    head = text[:_LOOKAHEAD]
    if ("ref=" not in head and "uid=" not in head) or context.report or by_own_code(context.call):
        return None
    plain = text if text[0] in "[{" else _ESCAPED.sub(_unescaped, text)
    handles = len(_HANDLE.findall(plain, 0, _LOOKAHEAD))
    if handles < _FEWEST_ELEMENTS or plain.count("\n") > MOST_LINES:
        return None
    notes = [marker("the JSON escapes in this text are decoded")] if plain != text else []
    # Without recall, every later snapshot would count as a request for the whole.
    may_cut = context.oversized and context.recallable
    trees = (_written(root, root.indent // 2, may_cut) for root in _parsed(plain))
    short = "\n".join(chain.from_iterable(trees))
    if cut := plain.count("uid=") - short.count("uid="):
        notes.append(context.cut(f"{cut} text nodes omitted, which repeat their parent's label"))
    return Purified("\n".join([*notes, short]), "snapshot", lossy=bool(cut))


def _unescaped(run: re.Match[str]) -> str:
    return _ESCAPE.sub(lambda escape: escape[1].replace("n", "\n"), run[0])


def _parsed(text: str) -> list[_Element]:
    """Trees of elements. Any other line stands whole in the place of a role."""
    roots: list[_Element] = []
    path: list[_Element] = []
    for line in text.split("\n"):
        found = _ELEMENT.fullmatch(line)
        indent, uid, role, name, rest = found.groups("") if found else ("", "", line, "", "")
        if rest == ":" or (role == "listitem" and _LEVEL.fullmatch(rest)):
            rest = ""  # the indentation says as much
        element = _Element(len(indent), uid, role, name, rest)
        while path and path[-1].indent >= element.indent:
            path.pop()
        # Output that was filtered skips levels, and there a deeper line need not be a child.
        if path and element.indent == path[-1].indent + 2 and len(path) < _DEEPEST:
            path[-1].children.append(element)
        else:
            roots.append(element)
            path.clear()
        path += [element] if found else []
    return roots


def _written(element: _Element, depth: int, may_cut: bool) -> Iterator[str]:
    children = [c for c in element.children if (c.uid and not may_cut) or _tells(c, element)]
    is_anonymous = not (element.uid or element.name or element.rest)
    if is_anonymous and element.role in _WRAPPERS and len(children) == 1:
        yield from _written(children[0], depth, may_cut)
        return
    role = "" if element.role == "StaticText" and element.name else element.role
    line = " ".join(filter(None, (element.uid, role, element.name))) + _attributes(element)
    if children and children[0].role == "/url" and not children[0].children:
        line += f" url={_attributes(children.pop(0)).removeprefix(': ')}"
    yield " " * depth + line
    for child in children:
        yield from _written(child, depth + 1, may_cut)


def _tells(child: _Element, parent: _Element) -> bool:
    """Whether it is more than an empty wrapper, or a piece of its parent's name."""
    if child.rest or child.children:
        return True
    if child.role in _TEXT_ROLES and child.name:
        whole = parent.name[:_LOOKAHEAD] if parent.role in _NAMED_BY_CONTENT else ""
        return child.name != parent.name and not (whole and child.name[1:-1].strip() in whole)
    return bool(child.uid or child.name) or child.role not in ("generic", "list")


def _attributes(element: _Element) -> str:
    rest = element.rest.removesuffix(":") if element.children else element.rest
    for name in (element.name, f'"{element.name[1:].capitalize()}') if element.name else ():
        rest = rest.replace(f" description={name}", "")
    if element.role in ("link", "button"):
        rest = rest.replace(" [cursor=pointer]", "")
    return _QUOTED_WORD.sub(r"\1", rest) if element.uid else _ONLY_REF.sub(r" \1", rest)
