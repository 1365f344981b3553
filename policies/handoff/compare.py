"""Compare what one agent produced with what the next one received. No model is asked."""

from __future__ import annotations

from collections import Counter
from collections.abc import Set
from dataclasses import dataclass
from typing import Literal

from msgspec import Struct
from propcache import cached_property

from ..actions import signed
from ..secrets import MASK
from . import slices
from .outputs import SHORTEST, Output
from .wording import Wording, label_key

Verdict = Literal["whole", "cut", "summarised", "partial", "dropped", "not checked"]

MOST_RESTORED = 4_000  # characters of one handoff
_RICHEST = 2_000  # different words; any sentence could be made from a text that has more
_NOTHING_SHARED = Wording("")


class Comparison(Struct, frozen=True):
    verdict: str  # a `Verdict`, or one that a later release has stored
    kept: float  # share of the characters; for a summary, of the words
    missing: tuple[str, ...] = ()  # facts: numbers, ids, paths, and the labels of dropped fields
    lost: str = ""  # the text that was cut or dropped

    @classmethod
    def not_checked(cls, reason: str) -> Comparison:
        return cls("not checked", 0, (reason,))

    @property
    def is_loss(self) -> bool:
        return bool(self.lost or (self.verdict == "summarised" and self.missing))


WHOLE = Comparison("whole", 1.0)


def prompt(*messages: str) -> Wording:
    """A form feed ends each message."""
    return Wording("\n\f\n".join(messages))


def compare(
    output: Output, received: Wording, shared: Wording = _NOTHING_SHARED, *, linked: bool = False
) -> Comparison | None:
    """None if nothing suggests a handoff, unless the two are known to be `linked`.

    `shared` is the sender's own prompt. The receiver may have that too, so it is no evidence.
    """
    pair = _Pair(output, received, shared)
    if pair.passed(output.wording):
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
    retold = linked or is_retold(output, received, shared, output.wording.vocabulary)
    return summary(output, received, shared) if retold else None


def summary(output: Output, received: Wording, shared: Wording = _NOTHING_SHARED) -> Comparison:
    """The verdict on a text that is known to have been retold."""
    if received.holds(output.wording):
        return WHOLE
    novel = output.wording.vocabulary - shared.vocabulary
    kept = _share(len(novel & received.vocabulary), len(novel))
    return Comparison("summarised", kept, received.lacks(output.text))


def is_retold(output: Output, received: Wording, shared: Wording, words: Set[str]) -> bool:
    """Whether some sentence of the prompt is made mostly of these `words` of the output."""
    novel = words - shared.vocabulary
    if len(novel) < 4 or len(output.wording.vocabulary) > _RICHEST:
        return False
    counts = Counter(each for word in novel for each in received.sentences_with.get(word, ()))
    alike = ((each, count) for each, count in counts.items() if count >= 4)
    return any(count >= 0.6 * len(each - shared.vocabulary) for each, count in alike)


def restoration(sender: str, comparison: Comparison) -> str:
    lost = comparison.lost
    if len(lost) > MOST_RESTORED:
        lost = f"{lost[:MOST_RESTORED]}\n({len(lost) - MOST_RESTORED} more characters not shown)"
    if MASK in lost:
        lost += f"\n({MASK} stands for text that looked like a secret, and was not kept)"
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

    def passed(self, text: Wording | str) -> bool:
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
        emptied = self.received.empty_labels - self.shared.empty_labels
        dropped = {
            label: text for label, text in self.absent.items() if label_key(label) in emptied
        }
        if not dropped:
            return None
        lost = "\n".join(f"{label}: {text}" for label, text in dropped.items())
        size = sum(map(len, self.output.fields.values()))
        kept = _share(size - sum(map(len, self.absent.values())), size)
        facts = self.received.lacks("\n".join(dropped.values()))
        return Comparison("dropped", kept, (*dropped, *facts), lost)

    def sliced_field(self) -> slices.Slice | None:
        for text in self.absent.values():
            if not slices.find(text, self.received, self.shared):
                continue
            # A field may open with words that a whole sentence from elsewhere has brought along.
            alike = (each.text for each in self.output.wording.sentences if text[:SHORTEST] in each)
            elsewhere = [each for each in alike if each not in text and self.received.holds(each)]
            shared = Wording("\n".join([self.shared.text, *elsewhere]))
            if found := slices.find(text, self.received, shared):
                others = sum(map(len, filter(self.received.holds, self.output.fields.values())))
                return found._replace(kept=found.kept + others)
        return None

    def cut(self, found: slices.Slice) -> Comparison:
        size = max(len(self.output.text), found.kept + 1)
        kept = min(_share(found.kept, size), 0.99)
        return Comparison("cut", kept, self.received.lacks(found.lost), found.lost)

    def partial(self, linked: bool) -> Comparison | None:
        fields = list(self.output.fields.values())
        for parts in (fields, [each.text for each in self.output.wording.sentences]):
            passed = [part for part in parts if len(part) >= SHORTEST and self.passed(part)]
            size = sum(map(len, passed))
            # Where a handoff is certain, a few sentences among other words are part of a summary.
            are_few = len(parts) > 2 * len(passed) and len(self.received.text) > 2 * size
            if passed and not (linked and parts is not fields and are_few):
                kept = _share(size, sum(map(len, parts)))
                missing = self.received.lacks("\n".join(parts))
                return Comparison("partial", kept, missing)
        return None


def _share(part: int, whole: int) -> float:
    return round(part / max(whole, 1), 2)
