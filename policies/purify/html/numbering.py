"""Give each item of a list its number, and each cell of a table its column."""

import re
from collections import Counter

from selectolax.lexbor import LexborNode

_WIDEST = 50  # columns that spans may cover


class Numbering:
    def __init__(self) -> None:
        self._latest: dict[int, int] = {}  # the number reached in each list
        self._spans: dict[int, Counter[int]] = {}  # in each group of rows, those still covered

    def bullet(self, item: LexborNode) -> str:
        if (holder := item.parent) is None or holder.tag != "ol":
            return "- "
        step, key = -1 if "reversed" in holder.attrs else 1, holder.mem_id
        if key not in self._latest:
            count = sum(child.tag == "li" for child in holder.iter())
            self._latest[key] = _number(holder, "start", count if step < 0 else 1) - step
        number = self._latest[key] = _number(item, "value", self._latest[key] + step)
        if (kind := holder.attrs.get("type") or "") in ("a", "A") and 0 < number <= 26:
            return f"{chr(ord(kind) + number - 1)}. "
        return f"{number}. "

    def row(self, row: LexborNode, cells: list[tuple[LexborNode, str]]) -> str:
        group = (row.parent or row).mem_id
        is_heading = group not in self._spans and all(cell.tag == "th" for cell, _ in cells)
        above = self._spans.get(group, Counter())
        spans, columns = above.copy(), list[str]()
        for cell, text in cells:
            while above[len(columns)]:
                columns.append("(as above)")
            width = min(max(_number(cell, "colspan", 1), 1), _WIDEST)
            for column in range(len(columns), min(len(columns) + width, _WIDEST)):
                spans[column] = _number(cell, "rowspan", 1)
            columns += [text + f" ({width} columns)" * (width > 1 and text != "")]
            columns += [""] * (width - 1)
        columns += ("(as above)" * (n in above) for n in range(len(columns), max([-1, *above]) + 1))
        self._spans[group] = spans - Counter(spans.keys())
        if len(columns) < 2 or not any(columns):
            return "".join(columns)
        return f"|{'|'.join(columns)}|" + f"\n|{'-|' * len(columns)}" * is_heading


def _number(node: LexborNode, attribute: str, default: int) -> int:
    found = re.match(r"\s*(-?\d{1,9})", node.attrs.get(attribute) or "")
    return int(found[1]) if found else default
