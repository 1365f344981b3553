"""Turn a parsed page into lines of Markdown, each knowing whether it is the site's furniture."""

from __future__ import annotations

import re
from dataclasses import dataclass

from selectolax.lexbor import LexborNode

from ..links import relative, shares_the_page, without_tracking
from .bounds import names
from .fields import FIELDS, described

_BLOCKS = names(
    "address article aside blockquote br caption center dd details dialog div dl dt fieldset "
    "figcaption figure footer form h1 h2 h3 h4 h5 h6 header hr legend li main menu nav ol p "
    "section summary table tr ul"
)
_PREFIXES = {"li": "- ", "blockquote": "> "} | {f"h{n}": "#" * n + " " for n in range(1, 7)}
_AROUND = {"code": ("`", "`"), "sup": ("^", ""), "td": ("", " "), "th": ("", " ")}
_AROUND |= dict.fromkeys(("s", "strike", "del"), ("~~", "~~"))
_FURNITURE_TAGS = names("nav aside footer header menu")
_FURNITURE_NAMES = re.compile(
    r"(?<![a-z])(?:nav|menu|footer|sidebar|banner|contentinfo|complementary|breadcrumb|related"
    r"|recommend|popular|trending|share|sharing|social|widget|promo|masthead)"
)
_PAGING = re.compile(r"pagina|pager|paging")
_WIDEST_SPAN = 20


@dataclass(slots=True)
class Block:
    text: str
    labels: str  # the same text without the addresses of its links
    prose: int  # characters outside links
    region: int  # the piece of furniture that holds it, counted from 1; 0 in the content
    essential: bool  # a form field, a table or code


def blocks(root: LexborNode, origin: str) -> list[Block]:
    writer = _Writer(origin, len(root.text()))
    writer.children(root)
    writer.flush()
    return writer.blocks


class _Writer:
    def __init__(self, origin: str, page_size: int) -> None:
        self.blocks: list[Block] = []
        self._origin, self._page_size = origin, page_size
        self._pieces: list[str] = []
        self._labels: list[str] = []
        self._numbers: dict[int, int] = {}  # the next in each ordered list
        self._described: set[str] = set()
        self._prefix = ""
        self._prose = self._region = self._regions = 0
        self._essential = self._in_link = self._in_line = False

    def children(self, parent: LexborNode) -> None:
        node = parent.first_child
        while node is not None:
            if node.is_text_node:
                self._write(node.text_content or "")
            elif node.is_element_node:
                self._element(node, node.tag or "")
            node = node.next

    def flush(self) -> None:
        """End the line; inside a link or a cell, only the word."""
        if self._in_line:
            self._write(" ")
            return
        if (text := _squeezed(self._pieces)).strip("| "):
            text, labels = self._prefix + text, self._prefix + _squeezed(self._labels)
            self.blocks.append(Block(text, labels, self._prose, self._region, self._essential))
            self._prefix = ""
        self._pieces, self._labels, self._prose, self._essential = [], [], 0, False

    def _write(self, text: str) -> None:
        self._pieces.append(text)
        self._labels.append(text)
        if not self._in_link:
            self._prose += len(text.strip())

    def _element(self, node: LexborNode, tag: str) -> None:
        if tag == "a":
            self._link(node)
        elif tag in FIELDS:
            self._field(described(node, tag))
        elif tag == "img":
            self._image((node.attributes.get("alt") or "").strip())
        elif tag == "pre" and not self._in_line:
            self._verbatim(node)
        elif tag == "table" and not self._in_line and node.css_first("td table, td pre") is None:
            self._table(node)
        elif tag in _BLOCKS:
            self._block(node, tag)
        elif tag != "title":
            before, after = _AROUND.get(tag, ("", ""))
            self._write(before)
            self.children(node)
            self._write(after)

    def _block(self, node: LexborNode, tag: str) -> None:
        self.flush()
        outer, attributes = self._region, node.attributes
        named = " ".join(attributes.get(key) or "" for key in ("class", "id", "role")).lower()
        if tag == "main" or _PAGING.search(named):
            self._region = 0
        elif not outer and self._is_furniture(node, tag, named):
            self._region = self._regions = self._regions + 1
        if tag in _PREFIXES and not self._in_line:
            self._prefix = self._bullet(node) if tag == "li" else _PREFIXES[tag]
        if tag == "form":
            self._field(described(node, tag))
        self.children(node)
        self.flush()
        self._region = outer
        if tag in _PREFIXES and not self._in_line:
            self._prefix = ""

    def _bullet(self, item: LexborNode) -> str:
        holder = item.parent
        if holder is None or holder.tag != "ol":
            return "- "
        number = self._numbers.get(holder.mem_id) or _count(holder, "start")
        self._numbers[holder.mem_id] = number + 1
        return f"{number}. "

    def _is_furniture(self, node: LexborNode, tag: str, named: str) -> bool:
        if tag in ("header", "footer") and _is_in_content(node):
            return False
        if tag in _FURNITURE_TAGS:
            return True
        # A class such as "has-sidebar" names a wrapper of the whole page.
        return bool(_FURNITURE_NAMES.search(named)) and (
            node.css_first("h1, main") is None and len(node.text()) < self._page_size / 2
        )

    def _link(self, node: LexborNode) -> None:
        attributes = node.attributes
        address = self._address(attributes.get("href") or "")
        start, outer = len(self._pieces), (self._in_link, self._in_line)
        heading = None if self._in_line else node.css_first("h1, h2, h3, h4")
        if heading is not None:
            self.flush()
            start, self._prefix = 0, _PREFIXES[heading.tag or ""]
        self._in_link = self._in_line = True
        self.children(node)
        self._in_link, self._in_line = outer
        inside = "".join(self._pieces[start:])
        label = _squeezed([inside]) or attributes.get("aria-label") or attributes.get("title")
        if address and label:
            link = f"<{address}>" if label == address else f"[{label}]({address})"
            self._pieces[start:] = [" " * inside[:1].isspace(), link, " " * inside[-1:].isspace()]
            self._labels.append(" " * (not inside.strip()))
        if heading is not None:
            self.flush()

    def _address(self, href: str) -> str:
        href = href.strip()
        if href.startswith(("#", "javascript:", "data:")) or shares_the_page(href):
            return ""
        return relative(without_tracking(href), self._origin).replace(" ", "%20")

    def _image(self, alt: str) -> None:
        # In a cell, a repeated icon is a value.
        if alt and (self._essential or alt not in self._described):
            self._described.add(alt)
            self._write(f" (image: {alt}) ")

    def _field(self, description: str) -> None:
        if description:
            self._essential = self._essential or not description.startswith("[button")
            self._write(f" {description} ")

    def _verbatim(self, node: LexborNode) -> None:
        self.flush()
        for line_break in node.css("br"):
            line_break.replace_with("\n")
        if (code := node.text().strip("\n")).strip():
            fence = "~~~~" if "```" in code else "```"
            text = f"{fence}\n{code}\n{fence}"
            self.blocks.append(Block(text, text, len(text), self._region, True))

    def _table(self, node: LexborNode) -> None:
        rows = [[cell for cell in row.iter() if cell.tag in ("td", "th")] for row in node.css("tr")]
        if len(rows) < 2 or max(map(len, rows)) < 2:  # it only lays out the page
            self._block(node, "table")
            return
        if (caption := node.css_first("caption")) is not None:
            self._block(caption, "caption")
        self.flush()
        above: dict[int, int] = {}
        for number, cells in enumerate(rows):
            self._in_line = self._essential = True
            width = self._row(cells, above)
            self._in_line = False
            self.flush()
            if number == 0 and all(cell.tag == "th" for cell in cells):
                self._essential = True
                self._write("|" + "-|" * width)
                self.flush()

    def _row(self, cells: list[LexborNode], above: dict[int, int]) -> int:
        """Write a row. `above` counts, by column, the rows that an earlier cell still covers."""
        column = 0
        self._write("|")
        for cell in cells:
            while above.get(column) and column < _WIDEST_SPAN:
                above[column] -= 1
                column += 1
                self._write(" (as above) |")
            start = len(self._pieces)
            self.children(cell)
            self._pieces[start:] = [_squeezed(self._pieces[start:]).replace("|", r"\|")]
            width, height = min(_count(cell, "colspan"), _WIDEST_SPAN), _count(cell, "rowspan")
            above.update(
                dict.fromkeys(range(column, min(column + width, _WIDEST_SPAN)), height - 1)
            )
            column += width
            self._write("|" * width)
        for later in range(column, _WIDEST_SPAN if any(above.values()) else 0):
            above[later] = max(0, above.get(later, 0) - 1)
        return column


def _is_in_content(node: LexborNode) -> bool:
    """There a header or footer holds one item's title or author, not the site's."""
    while (parent := node.parent) is not None:
        if parent.tag in ("article", "li", "main", "blockquote"):
            return True
        node = parent
    return False


def _squeezed(pieces: list[str]) -> str:
    return " ".join("".join(pieces).split())


def _count(node: LexborNode, attribute: str) -> int:
    written = (node.attributes.get(attribute) or "")[:4]
    return max(1, int(written)) if written.isdecimal() else 1
