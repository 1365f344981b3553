"""Compare what one agent produced with what the next one received. No model is asked."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Literal

from msgspec import Struct
from propcache import cached_property

from ..actions import signed
from . import slices
from .outputs import LONGEST, SHORTEST, Output
from .wording import Wording

Verdict = Literal["whole", "cut", "summarised", "partial", "dropped"]

LONGEST_PROMPT = 4 * LONGEST
MOST_RESTORED = 4_000  # characters of one handoff
MOST_PARTS = 300  # sentences of one text that are looked at
_SENTENCE = re.compile(rf"(?<=[.!?])\s+|(?<=[。！？])|\n|{slices.TAG}")
_NOTHING = r"""(?:""|''|\[\]|\{\}|None|null)"""
_NEXT_LABEL = r"\s{0,9}(?:\Z|\f|\n[#* ]{0,5}[A-Za-z][\w ]{1,30}:)"


class Comparison(Struct, frozen=True):
    verdict: str  # stored, and so read as any text
    kept: float  # share of the characters; for a summary, of the words
    missing: tuple[str, ...] = ()  # facts: numbers, ids, paths, and the labels of dropped fields
    lost: str = ""  # the text that was cut or dropped

    @classmethod
    def of(
        cls, verdict: Verdict, kept: float, missing: tuple[str, ...] = (), lost: str = ""
    ) -> Comparison:
        return cls(verdict, kept, missing, lost)

    @property
    def is_loss(self) -> bool:
        return bool(self.lost or (self.verdict == "summarised" and self.missing))


WHOLE = Comparison.of("whole", 1.0)


def prompt(*messages: str) -> Wording:
    """As much of a receiver's text as is compared. A form feed ends each message."""
    return Wording("\n\f\n".join(messages)[:LONGEST_PROMPT])


def compare(
    output: Output, received: Wording, shared: str = "", *, linked: bool = False
) -> Comparison | None:
    """None if nothing suggests a handoff, unless the two are known to be `linked`.

    `shared` is the sender's own prompt. The receiver may have that too, so it is no evidence.
    """
    pair = _Pair(output, received, Wording(shared))
    if pair.passed(output.text):
        return WHOLE
    cut = slices.find(output.text, received, pair.shared)
    if cut and cut.at_limit:
        return pair.cut(cut)
    if dropped := pair.dropped():
        return dropped
    if pair.passed_by_field():
        return WHOLE
    if cut := cut or pair.sliced_field():
        return pair.cut(cut)
    if partial := pair.partial(linked):
        return partial
    return summary(output, received, shared) if linked or pair.retold() else None


def summary(output: Output, received: Wording, shared: str = "") -> Comparison:
    """The verdict on a text that is known to have been retold."""
    if received.holds(output.text):
        return WHOLE
    novel = Wording(output.text).vocabulary - Wording(shared).vocabulary
    kept = _share(len(novel & received.vocabulary), len(novel))
    return Comparison.of("summarised", kept, received.lacks(output.text))


def restoration(sender: str, comparison: Comparison) -> str:
    lost = comparison.lost
    if len(lost) > MOST_RESTORED:
        lost = f"{lost[:MOST_RESTORED]}\n({len(lost) - MOST_RESTORED} more characters not shown)"
    return signed(
        f"This part of {sender}'s output was {comparison.verdict} on the way here:\n{lost}"
    )


@dataclass
class _Pair:
    output: Output
    received: Wording
    shared: Wording

    @cached_property
    def absent(self) -> dict[str, str]:
        fields = self.output.fields.items()
        return {label: text for label, text in fields if not self.received.holds(text)}

    def passed(self, text: str) -> bool:
        return self.received.holds(text) and not self.shared.holds(text)

    def passed_by_field(self) -> bool:
        """Whether every field arrived, and the fields are most of what was said."""
        values = self.output.fields.values()
        most = self.output.is_data or 2 * sum(map(len, values)) > len(self.output.text)
        return most and not self.absent and self.passed_any_field()

    def passed_any_field(self) -> bool:
        values = self.output.fields.values()
        return sum(len(text) for text in values if self.passed(text)) >= SHORTEST

    def dropped(self) -> Comparison | None:
        # An empty label alone proves little: prompts also end in forms for the model to fill in.
        if not (self.output.is_data or self.passed_any_field()):
            return None
        dropped = {
            label: text
            for label, text in self.absent.items()
            if _shown_empty(label, self.received) and not _shown_empty(label, self.shared)
        }
        if not dropped:
            return None
        lost = "\n".join(f"{label}: {text}" for label, text in dropped.items())
        size = sum(map(len, self.output.fields.values()))
        kept = _share(size - sum(map(len, self.absent.values())), size)
        facts = self.received.lacks("\n".join(dropped.values()))
        return Comparison.of("dropped", kept, (*dropped, *facts), lost)

    def sliced_field(self) -> slices.Slice | None:
        # A field may open with words that a whole sentence from elsewhere has brought along.
        whole = [each for each in _sentences(self.output.text) if self.received.holds(each)]
        for text in self.absent.values():
            elsewhere = [each for each in whole if each not in text and text[:SHORTEST] in each]
            shared = (
                Wording("\n".join([self.shared.text, *elsewhere])) if elsewhere else self.shared
            )
            if found := slices.find(text, self.received, shared):
                others = sum(map(len, filter(self.received.holds, self.output.fields.values())))
                return found._replace(kept=found.kept + others)
        return None

    def cut(self, found: slices.Slice) -> Comparison:
        size = max(len(self.output.text), found.kept + 1)
        kept = min(_share(found.kept, size), 0.99)
        return Comparison.of("cut", kept, self.received.lacks(found.lost), found.lost)

    def partial(self, linked: bool) -> Comparison | None:
        fields = list(self.output.fields.values())
        for parts in (fields, _sentences(self.output.text)):
            passed = [part for part in parts if len(part) >= SHORTEST and self.passed(part)]
            size = sum(map(len, passed))
            # Where a handoff is certain, a few sentences among other words are part of a summary.
            are_few = len(parts) > 2 * len(passed) and len(self.received.text) > 2 * size
            if passed and not (linked and parts is not fields and are_few):
                kept = _share(size, sum(map(len, parts)))
                missing = self.received.lacks("\n".join(parts))
                return Comparison.of("partial", kept, missing)
        return None

    def retold(self) -> bool:
        """Whether some sentence of the prompt is made mostly of words that the sender brought."""
        novel = Wording(self.output.text).vocabulary - self.shared.vocabulary
        for sentence in _sentences(self.received.text):
            own = Wording(sentence).vocabulary - self.shared.vocabulary
            if len(own & novel) >= max(4, 0.6 * len(own)):
                return True
        return False


def _sentences(text: str) -> list[str]:
    return _SENTENCE.split(text, MOST_PARTS)[:MOST_PARTS]


def _share(part: int, whole: int) -> float:
    return round(part / max(whole, 1), 2)


def _shown_empty(label: str, prompt: Wording) -> bool:
    if not prompt.holds(label) and not prompt.holds(label.replace("_", " ")):
        return False
    name = r"[ _-]".join(map(re.escape, re.split(r"[ _-]", label)))
    forms = (
        rf"^[#*\- ]{{0,5}}{name}\**:\**[ \t]{{0,9}}(?:{_NOTHING}[ \t]{{0,9}}$|(?={_NEXT_LABEL}))",
        rf"""["']{name}["']: ?{_NOTHING}""",
        rf"<{name}>\s{{0,9}}</",
    )
    return bool(re.search("|".join(forms), prompt.text, re.I | re.M))
