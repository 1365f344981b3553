"""Find the data in a page's scripts, from which a browser may draw what the markup lacks."""

import re
from collections.abc import Iterator

from selectolax.lexbor import LexborNode

_STRING = r""""(?:[^"\\\n]++|\\.)*+"?|'(?:[^'\\\n]++|\\.)*+'?|`[^`]*+`?"""
_ITEM = rf"{_STRING}|[\w$]++\s*+:|-?\d[\w.+-]*+|true|false|null|![01]|[\s,:\[\]{{}}]"
# A value that is assigned or passed to a call, as far as it is written out.
_LITERAL = re.compile(
    r"(?<![\w$.])((?:(?:var|let|const) )?[\w$.]{1,60}+ ?[=(])\s*+(?=[\[{\"'`\dtf])"
    rf"((?:{_ITEM})++)(?=([^;)\w]?))|{_STRING}"
)
_TELLING = re.compile(r"""\w[,.:]? \w|["'\w]: ?["'\d\[{tf]|^\[.*,|^["'][$€£]?\d""")
_VARIABLE = re.compile(r"(?:var |let |const |window\.)[A-Za-z_]{4,} ?=")  # not a minifier's
_PADDING = re.compile(rf"({_STRING})|\s++")


def data_in(scripts: list[tuple[str, str]], root: LexborNode, room: int) -> tuple[list[str], int]:
    """A line for each piece of data that fits, and the number of characters in the others."""
    lines, unshown = [], 0
    for data in dict.fromkeys(_pieces(scripts, root)):
        if len(data) <= room:
            room -= len(data)
            lines.append(f"Script excerpt: {data}")
        else:
            unshown += len(data)
    return lines, unshown


def _pieces(scripts: list[tuple[str, str]], root: LexborNode) -> Iterator[str]:
    """JSON first, wherever the page keeps it, and then the values that its code spells out."""
    yield from (_unpadded(text) for kind, text in scripts if "json" in kind and text.strip())
    for node in root.traverse():
        yield from (v for v in node.attributes.values() if v and v.startswith(('{"', '[{"')))
    code = "\n".join(text for kind, text in scripts if "json" not in kind)
    for name, written, follows in _LITERAL.findall(code):
        if _TELLING.search(written) or _VARIABLE.fullmatch(name):
            value = _unpadded(written).rstrip(",")
            goes_on = follows or value.count("{") > value.count("}")
            yield name + value + ("…" if goes_on else ")" if name[-1] == "(" else "")


def _unpadded(text: str) -> str:
    return _PADDING.sub(lambda found: found[1] or "", text)
