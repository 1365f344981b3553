"""Write a page's links and media. Only its menus are ever cut short."""

import re
from dataclasses import dataclass

from selectolax.lexbor import LexborNode

from .styles import Attributes

_MENU = re.compile(r"(?<![a-z])(?:nav|menu|sidebar|related|shar[ei]|social|widget)")
_EDGE = re.compile(r"(?<![\w-])(?:(?:site-)?(?:header|footer)|aside|banner|contentinfo)(?!\S)")
_LONGEST_BADGE = 20  # characters in the name of a picture that has no label
ADDRESSED, _NAMED = 12, 50  # links of menus that keep their addresses, and at least their words


def menu_of(node: LexborNode, tag: str, attributes: Attributes, outer: bool | None) -> bool | None:
    """Whether an element is in a menu. None is outside both the menus and the main content."""
    named = " ".join([tag, *filter(None, map(attributes.get, ("role", "class", "id")))]).lower()
    if tag == "main" or "pagina" in named or "pager" in named:
        return False
    if not outer and (_MENU.search(named) or (outer is None and _EDGE.search(named))):
        return node.css_first("h1, main") is None or outer  # "has-sidebar" wraps the whole page
    return bool(outer) if tag in ("article", "li", "td") else outer


@dataclass
class Links:
    is_portal: bool  # its menus are its content
    in_menus: int = 0
    omitted: int = 0
    _latest: str = ""

    def written(self, label: str, attributes: Attributes, in_menu: bool) -> str:
        href = "%20".join((attributes.get("href") or "").split())
        label = label or attributes.get("aria-label") or attributes.get("title") or ""
        if not (href and label) or href.startswith(("#", "javascript:", "data:")):
            return label
        if in_menu and not self.is_portal and attributes.get("rel") not in ("next", "prev"):
            self.in_menus, self._latest = self.in_menus + 1, label
            if self.in_menus > ADDRESSED:
                return label
        return f"<{href}>" if label == href else f"[{label}]({href})"

    def omits(self, item: str) -> bool:
        """Whether a menu's item is only one more link, after many."""
        is_omitted = self.in_menus > _NAMED and item.strip() == self._latest
        self.omitted += is_omitted
        return is_omitted


def embedded(node: LexborNode, tag: str, text: str, is_value: bool) -> str:
    """A picture by its label or else its name, and other media by their address."""
    attributes, kind = node.attributes, "image" if tag in ("img", "svg") else tag
    source = attributes.get("src") or attributes.get("data") or attributes.get("href") or ""
    label = attributes.get("alt") or attributes.get("aria-label") or attributes.get("srcdoc") or ""
    for part in node.iter() if tag == "svg" else ():
        label = label or (part.text() if part.tag == "title" else "")
        source = source or part.attributes.get("href") or part.attributes.get("xlink:href") or ""
    if kind == "image":
        name = source.rpartition("/")[2]
        is_badge = "alt" not in attributes and tag == "img" and len(name) <= _LONGEST_BADGE
        source = name if (is_value or is_badge) and not label and source[:5] != "data:" else ""
    label = " ".join(f"{label} {source} {text}".split())
    return f" ({kind}: {label}) " if label else ""
