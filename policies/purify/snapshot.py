"""Shorten a browser's accessibility snapshot. Whatever can be acted on keeps its handle."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from .base import Context, Purified, marker
from .links import commonest_origin, relative
from .printed import by_own_code

_HANDLE = re.compile(r"ref=\w|uid=\d")
_ELEMENT = re.compile(
    r"(?P<indent> {0,400}+)(?:- (?=[a-zA-Z/'])|(?P<uid>uid=\d[\w]{0,20}+) )"
    r'(?P<role>[\w/\']{1,40}+)(?: (?P<name>"(?:[^"\\]++|\\.){0,200}+"))?(?P<rest>[ :].*|)'
)
_URL = re.compile(r'(?<= url=")[^"\s]{1,2000}+(?=")|(?<=^: )\S{1,2000}+$')
_ORIGIN = re.compile(r'(?: url="|/url: )(https?://[\w.:-]{1,100}+)/')
_ESCAPED_ELEMENT = re.compile(r"\\n {0,400}+(?:uid=\d|- [a-zA-Z])")
_ESCAPED_RUN = re.compile(r"^.{500,200000}+$", re.M)
_ESCAPE = re.compile(r'\\([n"\\])')
_ONLY_REF = re.compile(r"\A \[(ref=\w{1,20})\]\Z")
_LEVEL = re.compile(r" \[level=\d{1,2}\]:?")
_LABEL_UIDS = re.compile(r" \(text(?: uid=\w{1,21}+)++\)$", re.M)

_TEXT_ROLES = frozenset(("StaticText", "InlineTextBox"))
_WRAPPERS = frozenset(("generic", "none", "paragraph", "listitem", "LabelText", "MenuListPopup"))
_NAMED_BY_CONTENT = frozenset(("link", "button", "heading", "cell", "rowheader", "columnheader"))
_POINTING = frozenset(("link", "button"))
_FEWEST_ELEMENTS = 3
_FEWEST_LABELS = 4
_LOOKAHEAD = 4000
_MOST_LINES = 50_000
_LONGEST_LINE = 20_000
_DEEPEST = 100
_LEAST_GAIN = 0.05  # for decoding, after which the agent's own patterns may not match the file
_LONGEST_NAME = 2000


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
        return self.rest in ("", ":")


def purify(text: str, context: Context) -> Purified | None:
    head = text[:_LOOKAHEAD]
    if ("ref=" not in head and "uid=" not in head) or context.report or by_own_code(context.call):
        return None
    if text.count("\n") + text.count("\\n") > _MOST_LINES:
        return None
    escaped = text[0] not in "[{" and _ESCAPED_ELEMENT.search(head)
    decoded = _ESCAPED_RUN.sub(_unescaped, text) if escaped else text
    notes = ["JSON escapes are decoded"] * (decoded != text)
    if not _is_snapshot(decoded):
        return None
    clean = _shortened(decoded, notes, context)
    return clean if len(clean.text) < len(text) * (1 - _LEAST_GAIN if notes else 1) else None


def _unescaped(run: re.Match[str]) -> str:
    """A snapshot that was saved as JSON comes back from grep or head as one unfinished string."""
    if len(_ESCAPED_ELEMENT.findall(run[0], 0, _LOOKAHEAD)) < _FEWEST_ELEMENTS:
        return run[0]
    return _ESCAPE.sub(lambda escape: escape[1].replace("n", "\n"), run[0])


def _is_snapshot(text: str) -> bool:
    lines = text[:_LOOKAHEAD].split("\n")
    handles = sum(bool(_HANDLE.search(line) and _ELEMENT.match(line)) for line in lines)
    return handles >= _FEWEST_ELEMENTS


def _shortened(text: str, notes: list[str], context: Context) -> Purified:
    # Addresses that are already relative are so to the page, which may be on another site.
    origin = "" if "/url: /" in text or ' url="/' in text else commonest_origin(text, _ORIGIN)
    if origin:
        notes = [*notes, f"a url that starts with / is on {origin}"]
    lines: list[str] = []
    for item in _parsed(text):
        lines += [item] if isinstance(item, str) else _written(item, item.indent // 2, origin)
    short = "\n".join(lines)
    # Without recall, a cut would make every later snapshot a plea for the whole.
    if context.recallable and short.count(" (text uid=") >= _FEWEST_LABELS:
        note = context.cut("; ".join([*notes, "the uids of elements' own labels are left out"]))
        return Purified(f"{note}\n{_LABEL_UIDS.sub('', short)}", "snapshot", lossy=True)
    return Purified(f"{marker('; '.join(notes))}\n{short}" if notes else short, "snapshot")


def _parsed(text: str) -> list[_Element | str]:
    """Trees of elements, and the other lines between them."""
    items: list[_Element | str] = []
    path: list[_Element] = []
    for line in text.split("\n"):
        if len(line) > _LONGEST_LINE or not (found := _ELEMENT.fullmatch(line)):
            items.append(line)
            path.clear()
            continue
        indent, uid, role, name, rest = found.groups("")
        if role == "listitem" and _LEVEL.fullmatch(rest):
            rest = ""  # the indentation says as much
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
    children = [child for child in element.children if not _is_empty(child)]
    if _is_anonymous(element) and element.role in _WRAPPERS and len(children) == 1:
        yield from _written(children[0], depth, origin)
        return
    line, others = _line(element, origin), []
    if _spell_out(children, element) and all(child.uid for child in children):
        line, children = f"{line} (text {' '.join(child.uid for child in children)})", []
    for child in children:
        if child.role == "/url" and not child.children:
            line += f" url={_attributes(child, origin).removeprefix(': ')}"
        elif child.uid or not _is_text(child) or not _is_within(child.name, element):
            others.append(child)
    yield " " * depth + line
    for child in others:
        yield from _written(child, depth + 1, origin)


def _is_anonymous(element: _Element) -> bool:
    return element.is_bare and not (element.uid or element.name)


def _is_empty(element: _Element) -> bool:
    return _is_anonymous(element) and element.role in ("generic", "list") and not element.children


def _is_text(element: _Element) -> bool:
    return element.role in _TEXT_ROLES and element.is_bare and not element.children


def _spell_out(children: list[_Element], parent: _Element) -> bool:
    """Whether these are only the pieces of text that make up their parent's name."""
    spelled = "".join(child.name[1:-1] for child in children)
    return bool(spelled) and all(map(_is_text, children)) and spelled == parent.name[1:-1]


def _is_within(part: str, parent: _Element) -> bool:
    whole = parent.name if parent.role in _NAMED_BY_CONTENT else ""
    return 0 < len(part) <= len(whole) < _LONGEST_NAME and part[1:-1].strip() in whole


def _line(element: _Element, origin: str) -> str:
    role = "" if element.role == "StaticText" and element.name else element.role
    return " ".join(filter(None, (element.uid, role, element.name))) + _attributes(element, origin)


def _attributes(element: _Element, origin: str) -> str:
    rest = element.rest.removesuffix(":") if element.children else element.rest
    if element.name:
        for name in (element.name, f'"{element.name[1:].capitalize()}'):
            rest = rest.replace(f" description={name}", "")
    if element.role in _POINTING:
        rest = rest.replace(" [cursor=pointer]", "")
    rest = _ONLY_REF.sub(r" \1", rest)
    if element.role == "RootWebArea" or (rest.startswith(":") and element.role != "/url"):
        return rest
    return _URL.sub(lambda url: relative(url[0], origin), rest)
