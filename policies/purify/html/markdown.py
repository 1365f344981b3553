"""Write a parsed page as Markdown. Every word stays, with the marks that qualify it."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from selectolax.lexbor import LexborNode

from .bounds import INLINE, TooCostly, names
from .links import Links, embedded, menu_of
from .numbering import Numbering
from .states import FIELDS, distinctions, stated
from .styles import HIDDEN, Sheet, added, marks_of

BLOCKS = names(
    "address article aside blockquote br caption center dd details dialog div dl dt fieldset "
    "figcaption figure footer form h1 h2 h3 h4 h5 h6 header hr legend li main menu nav ol p pre "
    "section summary table tbody tfoot thead tr ul"
)
_EMBEDDED = names("img svg area iframe frame embed object video audio source")
_UNDRAWN = names("title defs symbol template datalist rp annotation annotation-xml")
_FORMULAS = names("msup msub msubsup mfrac msqrt mroot mover munder munderover mtable mtr")
_PREFIXES = {"li": "", "blockquote": "> ", "dd": ": "} | {f"h{n}": "#" * n + " " for n in range(7)}
# White space that must stay is spelled in characters that squeezing passes over.
_KEPT = str.maketrans(" \n", "\0\r")
_SPACE, _GAPS = re.compile(r"[^\S ]\s*"), re.compile("   *")
_LONGEST_ITEM = 400  # a longer element lays out the page


class _Within(NamedTuple):
    marks: tuple[str, ...] = ()
    verbatim: bool = False
    menu: bool | None = None  # undecided, until a menu or the main content opens
    cell: bool = False


class Writer:
    def __init__(self, root: LexborNode, sheet: Sheet, links: Links, size: int) -> None:
        self._sheet, self._links, self._effort = sheet, links, 10 * size
        self._distinctions, self._numbering = distinctions(root), Numbering()
        text = self._tidy("".join(self._children(root, _Within())))
        self.text = text.replace("\0", " ").replace("\r", "\n")

    def _children(self, parent: LexborNode, within: _Within) -> Iterator[str]:
        last, was_box = "", False
        nodes = list(parent.iter(include_text=True))
        if parent.tag == "table":
            nodes.sort(key=lambda node: node.tag == "tfoot")
        for node in nodes:
            if node.is_text_node:
                text, is_box = node.text_content or "", False
                text = text.translate(_KEPT) if within.verbatim else _SPACE.sub(" ", text)
            else:
                tag = (node.tag or "").removeprefix("x-")
                text, is_box = self._element(node, tag, within), tag not in INLINE
            if text:
                # Styles may set apart what the markup runs together, and 19 and 99 are not 1999.
                meeting = last + text[0] if last and not within.verbatim else ""
                yield " " * (meeting.isdigit() or (was_box and is_box and meeting.isalnum())) + text
                last, was_box = text[-1], is_box

    def _element(self, node: LexborNode, tag: str, outer: _Within) -> str:
        attributes = node.attributes
        if tag in _UNDRAWN and not attributes.keys() & {"shadowrootmode", "shadowroot"}:
            return ""
        style = self._sheet.enter(tag, attributes)
        marks = [mark for mark in marks_of(node, tag, style) if mark not in outer.marks]
        within = _Within(
            (*outer.marks, *[mark for mark in marks if "{" not in mark]),  # powers may nest
            outer.verbatim or style.get("white-space", "").startswith("pre"),
            HIDDEN in marks or menu_of(node, tag, attributes, outer.menu),
            outer.cell or tag == "td",
        )
        text = self._row(node, within) if tag == "tr" else self._content(node, tag, within)
        self._sheet.leave()
        if tag == "li" and within.menu and self._links.omits(text):
            return ""
        if outer.verbatim:
            text, marks = "\r" if tag == "br" else text, [] if tag == "code" else marks
        elif tag == "pre" and text.strip("\0\r\n"):
            fence = "~~~~" if "```" in text else "```"
            code = re.sub("\r?\n+\r?", "\r", text).strip("\r")
            text = f"{fence}\r{code}\r{fence}"
        else:
            text = self._annotated(node, tag, text.join(added(style)) if style else text, within)
        for mark in marks if text.strip() else ():
            text = _in_place_of(text, "\n".join(mark % s for s in self._tidy(text).split("\n")))
        if tag in _PREFIXES and not outer.verbatim:
            prefix = _PREFIXES[tag] or self._numbering.bullet(node)
            below = "\n> " if tag == "blockquote" else "\n\0\0"
            text = prefix + text.replace("\n", below) if (text := self._tidy(text)) else ""
        return f"\n{text}\n" if tag in BLOCKS and text != "\r" else text

    def _content(self, node: LexborNode, tag: str, within: _Within) -> str:
        pieces = self._children(node, within)
        if tag in _FORMULAS:
            return f"{tag[1:]}({', '.join(filter(None, map(str.strip, pieces)))})"
        if tag in ("select", "optgroup"):
            return " | ".join(filter(None, map(str.strip, pieces)))
        return "".join(pieces)

    def _annotated(self, node: LexborNode, tag: str, text: str, within: _Within) -> str:
        attributes = node.attributes
        if tag in _EMBEDDED:
            text = embedded(node, tag, text, within.cell)
        elif tag == "a":
            label = re.sub("(?m)^#+ ", "", self._tidy(text)).replace("\n", " ")
            text = _in_place_of(text, self._links.written(label, attributes, bool(within.menu)))
        notes, is_empty = stated(tag, attributes, text), not text.strip() and tag not in FIELDS
        notes += self._distinctions.get(node.mem_id, ()) if len(text) < _LONGEST_ITEM else ()
        if notes and within.menu and tag not in FIELDS and (is_empty or node.css_first("a")):
            notes = []  # how a menu's links are labelled says nothing of the page's subject
        if within.cell and is_empty and not notes:
            notes += (f".{name}" for name in (attributes.get("class") or "").split())  # an icon
        if tag in ("form", "fieldset") or (notes and tag in ("ul", "ol", "table") and not is_empty):
            return f"[{' '.join([tag, *notes])}]\n{text}"
        if tag in FIELDS and tag != "option" and (notes or text.strip()):
            inside = self._tidy(text).replace("\n", " ")
            return f" [{' '.join([tag, *notes])}{inside and f': {inside}'}] "
        if not notes or (is_empty and node.child and tag in BLOCKS and not within.cell):
            return text
        first, newline, rest = self._tidy(text).partition("\n")
        return _in_place_of(text, f"{first} {{{' '.join(notes)}}}{newline}{rest}")

    def _row(self, row: LexborNode, within: _Within) -> str:
        cells = []
        for cell in row.iter():
            text = self._tidy(self._element(cell, (cell.tag or "").removeprefix("x-"), within))
            if len(text) < _LONGEST_ITEM and "|\n" not in text:
                text = text.replace("|", r"\|").replace("\n", "<br>")
            if text or cell.tag in ("td", "th"):
                cells.append((cell, text))
        return self._numbering.row(row, cells)

    def _tidy(self, text: str) -> str:
        """Without blank lines and runs of spaces. Nested elements tidy the same text again."""
        self._effort -= len(text)
        if self._effort < 0:
            raise TooCostly
        lines = [line.strip(" ") for line in _GAPS.sub(" ", text).split("\n")]
        return "\n".join(filter(None, lines))


def _in_place_of(old: str, new: str) -> str:
    before, after = (edge if edge in " \n" else "" for edge in (old[:1], old[-1:]))
    return before + new + after
