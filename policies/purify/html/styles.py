"""Apply the part of CSS that changes what a text means: hidden, struck, raised or added."""

import re
from collections import defaultdict, deque

from selectolax.lexbor import LexborNode

Attributes = dict[str, str | None]
Style = dict[str, str]
# A rule's weight; the names that an element must have, must lack, and must be inside; its style.
_Rule = tuple[tuple[int, ...], set[str], str | None, list[str], Style]

HIDDEN = "(hidden: %s)"
_MARKS = {"code": "`%s`", "q": "“%s”", "mark": "==%s==", "rt": "(%s)", "ins": "(inserted: %s)"}
_MARKS |= {"tfoot": "(footer: %s)", "noscript": "(shown if JavaScript is off: %s)"}
_MARKS |= {"display none": HIDDEN, "visibility hidden": HIDDEN, "visibility collapse": HIDDEN}
_MARKS |= {"vertical-align super": "^{%s}", "vertical-align sub": "_{%s}"}
_MARKS |= {"text-decoration line-through": "~~%s~~"}
_ADDED = re.compile(r"""["']([^\\"']*?[\w✓✔✗✘★☆$€£%][^\\"']*)["']""")
# What browsers do, and the classes that common frameworks define in a file of their own.
_DEFAULTS = """
dialog:not([open]), .hidden, .d-none, .is-hidden {display: none}
s, strike, del, .line-through, .text-decoration-line-through {text-decoration: line-through}
sup {vertical-align: super} sub {vertical-align: sub} pre, xmp, textarea {white-space: pre}
"""
_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)", re.S)
_DECLARATION = re.compile(
    r"(?<![\w-])(display|visibility|text-decoration|vertical-align|white-space|content)(?:-line)?"
    r"\s*+:\s*+([^;!]{1,100}+)",
    re.I,
)
_NAME = re.compile(r"[.#]?[\w-]++|\[[\w=-]++\]")
_SELECTOR = re.compile(
    rf"(?P<above>(?:(?:{_NAME.pattern})++[\s>]++)*)(?P<own>(?:{_NAME.pattern})++)"
    rf"(?::not\((?P<unless>{_NAME.pattern})\))?(?:::?(?P<side>before|after))?"
)
_AT_SOME_WIDTH = re.compile(r"(?:sm|md|lg|xl)[:-](?:block|flex|grid|inline|table)")
_LONGEST_SELECTOR = 200
_MOST_RULES = 16  # for one name


class Sheet:
    """The parser's own selectors take exponential time, so ancestors match here in any order."""

    def __init__(self, css: str) -> None:
        self._path: list[set[str]] = []
        self._above: dict[str, int] = {}  # how many of the ancestors have each name in a rule
        self._rules: dict[str, deque[_Rule]] = defaultdict(lambda: deque(maxlen=_MOST_RULES))
        heads: list[str] = []
        conditions = 0
        pieces = re.split("([{}])", _DEFAULTS + _COMMENT.sub("", css))
        for order, (text, brace) in enumerate(zip(pieces[::2], pieces[1::2], strict=False)):
            if brace == "{":
                heads.append(text.rpartition(";")[2].strip())
                conditions += heads[-1].startswith("@media")
            elif heads:
                conditions -= (head := heads.pop()).startswith("@media")
                for selector in head.split(",") if (style := _declared(text)) else ():
                    self._add(selector.strip(), style, order, conditional=conditions > 0)

    def _add(self, selector: str, style: Style, order: int, conditional: bool) -> None:
        selector = re.sub("[\"']", "", selector) if len(selector) < _LONGEST_SELECTOR else ""
        if conditional or not (found := _SELECTOR.fullmatch(selector)):
            # A rule that may apply can cast doubt on a text being hidden, and do nothing else.
            found = _SELECTOR.match(selector.split(" ")[-1]) if ":hover" not in selector else None
            if not found or found["own"].isalnum() or style.get("display", "none") == "none":
                return
            style = {"display": style["display"]}
        if found["side"]:
            style = {found["side"]: style["content"]} if "content" in style else {}
        own, above = set(_NAME.findall(found["own"])), _NAME.findall(found["above"])
        weight = (selector.count("#"), selector.count(".") + selector.count("["), order)
        self._above |= dict.fromkeys(above, 0)
        self._rules[min(own)].append((weight, own, found["unless"], above, style))

    def enter(self, tag: str, attributes: Attributes) -> Style:
        """The style of an element inside those that were entered and not yet left."""
        classes = attributes.get("class") or ""
        names = {tag, *(f".{name}" for name in classes.split())}
        for key, value in attributes.items():
            names.update((f"#{value}",) if key == "id" else (f"[{key}]", f"[{key}={value}]"))
        rules = [rule for name in sorted(self._rules.keys() & names) for rule in self._rules[name]]
        style: Style = {}
        for _, own, unless, above, declared in sorted(rules, key=lambda rule: rule[0]):
            if own <= names and unless not in names and all(self._above[name] for name in above):
                style |= declared
        if _AT_SOME_WIDTH.search(classes):
            style.pop("display", None)
        self._path.append(self._above.keys() & names)
        for name in self._path[-1]:
            self._above[name] += 1
        style |= _declared(attributes["style"] or "") if "style" in attributes else {}
        return style | {"display": "none"} if "hidden" in attributes else style

    def leave(self) -> None:
        for name in self._path.pop():
            self._above[name] -= 1


def marks_of(node: LexborNode, tag: str, style: Style) -> list[str]:
    """Patterns that each line of the element's text is put into, innermost first."""
    if not style and tag not in _MARKS and tag not in ("b", "strong"):
        return []
    causes = {tag, *(f"{key} {word}" for key, value in style.items() for word in value.split())}
    marks = sorted({_MARKS[cause] for cause in causes if cause in _MARKS}, reverse=True)
    is_whole = tag in ("b", "strong") and not (node.prev or node.next)
    # Bold that fills a cell or an item sets it apart from its neighbours.
    return ["**%s**", *marks] if is_whole and (node.parent or node).tag in ("td", "li") else marks


def added(style: Style) -> list[str]:
    """The text that a style sheet puts before an element's own, and after it."""
    sides = (_ADDED.fullmatch(style.get(side, "")) for side in ("before", "after"))
    return [f" {found[1]} " if found else "" for found in sides]


def _declared(text: str) -> Style:
    found = ((key.lower(), value.strip()) for key, value in _DECLARATION.findall(text))
    return {key: value if key == "content" else value.lower() for key, value in found}
