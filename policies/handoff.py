"""Compare what one agent produced with what the next one received. No model is asked."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

from .actions import signed
from .outputs import SHORTEST, Output

Verdict = Literal["whole", "cut", "summarised", "partial", "dropped"]

_SHORTEST_CUT = 24  # characters that must have arrived for the rest to count as cut off
_MOST_RESTORED = 4_000
_WORD = re.compile(r"\w+")
_SENTENCE = re.compile(r"(?<=[.!?])\s+|\n")
_FACT = re.compile(r"(?<![\w.,/:-])\w[\w.,/:-]{0,80}\w|\d")
_DISTINCTIVE = re.compile(r"\d|[a-z][A-Z]|\w[_/]\w|\w\.\w{2}")
_ELLIPSIS = re.compile(r"\s{0,2}(\.\.|…|[\[(<.]{1,3}\s?(\w+ ){0,6}(truncated|omitted|cut))", re.I)
_END_OF_VALUE = re.compile(r"[ \t]*(\n|\Z|[\"'`]|</)")


class Comparison(Struct, frozen=True):
    verdict: Verdict
    kept: float  # share of the characters; for a summary, of the words
    missing: tuple[str, ...] = ()  # facts: numbers, ids, paths, and the labels of dropped fields
    lost: str = ""  # the text that was cut or dropped

    @property
    def is_loss(self) -> bool:
        return self.verdict in ("cut", "dropped") or (
            self.verdict == "summarised" and bool(self.missing)
        )


def compare(
    output: Output, received: str, shared: str = "", *, linked: bool = False
) -> Comparison | None:
    """None if nothing suggests a handoff, unless the two are known to be `linked`.

    `shared` is text that the receiver has from elsewhere, and so is no evidence.
    """
    if arrived_whole(output, received):
        return Comparison("whole", 1.0)
    words = _words(received)
    absent = {k: text for k, text in output.fields.items() if _words(text) not in words}
    missing = _missing_facts(
        output.text if not absent else "\n".join([output.text, *absent.values()]), received
    )
    # An empty label alone proves little: prompts also end in forms for the model to fill in.
    related = len(absent) < len(output.fields) or output.text.endswith(("}", "```"))
    dropped = {
        label: text
        for label, text in absent.items()
        if related and _shown_empty(label, received) and not _shown_empty(label, shared)
    }
    if dropped:
        lost = "\n".join(f"{label}: {text}" for label, text in dropped.items())
        kept = 1 - sum(map(len, absent.values())) / sum(map(len, output.fields.values()))
        return Comparison(
            "dropped", round(kept, 2), (*dropped, *_missing_facts(lost, received)), lost
        )
    own = without(received, shared.splitlines())
    for text in (output.text, *absent.values()):
        if lost := _cut_off(text, own, words):
            kept = 1 - len(lost) / max(len(output.text), len(text))
            return Comparison("cut", round(kept, 2), _missing_facts(lost, received), lost)
    own_words = _words(own)
    parts = list(output.fields.values()) or _SENTENCE.split(output.text)
    passed = [part for part in parts if len(part) >= SHORTEST and _words(part) in own_words]
    if passed and not (linked and len(parts) > 2 * len(passed) and not output.fields):
        return Comparison(
            "partial", round(sum(map(len, passed)) / sum(map(len, parts)), 2), missing
        )
    novel = _vocabulary(output.text) - _vocabulary(shared)
    common = novel & _vocabulary(own)
    if linked or len(common) >= max(4, 0.4 * min(len(novel), len(_vocabulary(own)))):
        return Comparison("summarised", round(len(common) / max(len(novel), 1), 2), missing)
    return None


def arrived_whole(output: Output, received: str) -> bool:
    words = _words(received)
    if (said := _words(output.text)).strip() and said in words and len(output.fields) < 2:
        return True
    parts = output.fields.values()
    covered = 2 * sum(map(len, parts)) > len(output.text) or said in words
    return bool(parts) and covered and all(_words(part) in words for part in parts)


def without(text: str, known: Iterable[str]) -> str:
    for piece in known:
        if len(piece := piece.strip()) >= SHORTEST:
            text = text.replace(piece, "\n", 1)
    return text


def restoration(sender: str, comparison: Comparison) -> str:
    lost = comparison.lost
    if len(lost) > _MOST_RESTORED:
        lost = f"{lost[:_MOST_RESTORED]}\n({len(lost) - _MOST_RESTORED} more characters not shown)"
    return signed(
        f"This part of {sender}'s output was {comparison.verdict} on the way here:\n{lost}"
    )


def _words(text: str) -> str:
    """Text without its layout, case and escapes, which frameworks change freely."""
    plain = re.sub(r"\\u([0-9a-f]{4})|\\[nrt]", lambda m: chr(int(m[1] or "20", 16)), text)
    return f" {' '.join(_WORD.findall(plain.lower()))} "


def _vocabulary(text: str) -> set[str]:
    return {word for word in _words(text).split() if len(word) > 3 or word.isdigit()}


def _missing_facts(text: str, received: str) -> tuple[str, ...]:
    have = received.replace(",", "").lower()
    facts = dict.fromkeys(f for f in _FACT.findall(text) if len(f) > 1 and _DISTINCTIVE.search(f))
    return tuple(fact for fact in list(facts)[:500] if fact.replace(",", "").lower() not in have)[
        :20
    ]


def _shown_empty(label: str, received: str) -> bool:
    name = r"[ _-]".join(map(re.escape, re.split(r"[ _-]", label)))
    nothing = r"""(?:""|''|\[\]|\{\}|None|null)"""
    next_label = r"\s{0,9}(?:\Z|\n[#* ]{0,5}[A-Za-z][\w ]{1,30}:)"
    on_a_line = rf"^[#*\- ]{{0,5}}{name}\**:\**[ \t]*(?:{nothing}[ \t]*$|(?={next_label}))"
    in_data = rf"""["']{name}["']: ?{nothing}|<{name}>\s{{0,9}}</"""
    return bool(re.search(f"{on_a_line}|{in_data}", received, re.I | re.M))


def _cut_off(text: str, received: str, words: str) -> str:
    """The part of `text` that a slice removed, if one did."""
    for spelling in (text, json.dumps(text)[1:-1]):
        head = _longest(spelling, received)
        tail = _longest(spelling[head:][::-1], received[::-1])
        lost = spelling[head : len(spelling) - tail]
        if _words(lost) in words or not _WORD.search(lost):
            continue
        after = received.find(spelling[:head]) + head
        if (head and _ends_abruptly(spelling, head, received[after : after + 80])) or (
            tail and not head and _is_round(tail)
        ):
            return text[_word_start(text, head) : len(text) - tail] if spelling is text else lost
    return ""


def _longest(text: str, received: str) -> int:
    """How long a start of `text` stands in `received`; zero if it is too short to tell."""
    low, high = 0, len(text)
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if text[:middle] in received else (low, middle - 1)
    return low if low >= _SHORTEST_CUT else 0


def _ends_abruptly(text: str, head: int, after: str) -> bool:
    """Passing on whole sentences is a choice; stopping inside one, or at a round length, is not."""
    kept = text[:head].rstrip()
    if _ELLIPSIS.match(after):
        return True
    round_length = any(_is_round(length) for length in range(len(kept), head + 1))
    if _END_OF_VALUE.match(after) or "\n" in text[len(kept) : head]:
        rest = text[len(kept) :].lstrip(" ")
        return round_length or not (kept[-1] in '.!?"' or rest.startswith(("\n", '"', ".")))
    return round_length and text[head - 1 : head + 1].isalnum() and not after[:1].isalnum()


def _is_round(length: int) -> bool:
    return length % (10 if length <= 200 else 50) == 0 or length.bit_count() == 1


def _word_start(text: str, index: int) -> int:
    while index and text[index - 1].isalnum() and text[index].isalnum():
        index -= 1
    return index
