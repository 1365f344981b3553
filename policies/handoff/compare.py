"""Compare what one agent produced with what the next one received. No model is asked."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import dataclass
from itertools import chain, groupby
from typing import Literal, NamedTuple

from msgspec import Struct
from propcache import cached_property

from ..actions import signed
from ..secrets import MASK
from . import slices
from .outputs import SHORTEST, Output
from .wording import NOTHING, Wording, label_key

Verdict = Literal["whole", "cut", "summarised", "partial", "dropped", "not checked"]

MOST_RESTORED = 4_000  # characters of one handoff
_RICHEST = 2_000  # different words; any sentence could be made from a text that has more


class Comparison(Struct, frozen=True):
    verdict: str  # a `Verdict`, or one that a later release has stored
    kept: float  # share of the characters; for a summary, of the words
    missing: tuple[str, ...] = ()  # facts: numbers, ids, paths, and the labels of dropped fields
    lost: str = ""  # the text that was cut or dropped, if it is known

    @classmethod
    def not_checked(cls, reason: str) -> Comparison:
        return cls("not checked", 0, (reason,))

    @property
    def is_loss(self) -> bool:
        omits_facts = self.verdict == "summarised" and bool(self.missing)
        return omits_facts or self.verdict in ("cut", "dropped")


WHOLE = Comparison("whole", 1.0)


class Match(NamedTuple):
    comparison: Comparison
    evidence: Sequence[str]  # the passages of the prompt that the verdict rests on


@dataclass
class Pair:
    """An output, and a prompt that it may have been handed on to."""

    output: Output
    received: Wording
    shared: Wording = NOTHING  # the sender's prompt is no evidence, as the receiver may have it too
    linked: bool = False  # it is known that the one was meant for the other

    def match(self) -> Match | None:
        """None if nothing suggests a handoff."""
        return self.quotation() or self.reshaped() or self.partial() or self.retelling()

    def quotation(self) -> Match | None:
        """The output is there word for word, though perhaps sliced or with a field emptied."""
        if self._passed(self.output.wording):
            return Match(WHOLE, [self.output.text])
        cut = slices.find(self.output.text, self.received, self.shared)
        if cut and cut.at_limit:
            return self._cut(cut)
        if by_field := self._dropped() or self._whole_by_field():
            return by_field
        cut = cut or self._sliced_field()
        return self._cut(cut) if cut else None

    def reshaped(self) -> Match | None:
        """It was unwrapped, or parsed and written again, and then sliced."""
        if self._shares_no_phrase:
            return None
        output, prompts = self.output, (self.received, self.shared)
        cuts = chain(
            (slices.find(text, *prompts) for text in output.serialised),
            (slices.find_within(text, *prompts) for text in (output.text, *output.serialised)),
        )
        return next(map(self._cut, filter(None, cuts)), None)

    def partial(self) -> Match | None:
        """Some of its fields or sentences were chosen."""
        if self._shares_no_phrase:
            return None
        sentences = self.output.wording.sentences
        for parts in (list(self.output.values.values()), sentences):
            passed = [p.text for p in parts if len(p.text) >= SHORTEST and self._passed(p)]
            # Where a handoff is certain, a few sentences among other words are part of a summary.
            are_few = len(parts) > 2 * len(passed) and len(self.received.text) > 2 * _size(passed)
            if passed and not (self.linked and parts is sentences and are_few):
                kept = _share(_size(passed), _size(part.text for part in parts))
                found = Comparison("partial", kept, self.received.lacks(self.output.wording))
                is_by_field = self.output.is_data and parts is not sentences
                return Match(found, passed if is_by_field else [*passed, *self._passages()])
        return None

    def retelling(self, common: Set[str] = frozenset()) -> Match | None:
        """Some sentences of the prompt are made mostly of its words, other than `common` ones."""
        vocabulary, known = self.output.wording.vocabulary, self.shared.vocabulary
        if len(vocabulary) > _RICHEST:
            return None
        novel = (vocabulary & self.received.vocabulary) - known - common
        counts = Counter(each for word in novel for each in self.received.sentences_with[word])
        retold = [
            sentence.text
            for sentence, count in counts.items()
            if count >= 4 and count >= 0.6 * len(sentence.vocabulary - known)
        ]
        return Match(self.summary(), sorted(retold)) if retold else None

    def summary(self) -> Comparison:
        """The verdict on a text that is known to have been retold."""
        if self.received.holds(self.output.wording):
            return WHOLE
        novel = self.output.wording.vocabulary - self.shared.vocabulary
        kept = _share(len(novel & self.received.vocabulary), len(novel))
        return Comparison("summarised", kept, self.received.lacks(self.output.wording))

    def _passed(self, text: Wording) -> bool:
        return self.received.holds(text) and not self.shared.holds(text)

    def _passages(self) -> Iterator[str]:
        """Sentences that arrived in a row count as one, so the short ones among them count too."""
        for arrived, row in groupby(self.output.wording.sentences, self.received.holds):
            texts = [sentence.text for sentence in row] if arrived else []
            joined = " ".join(texts)
            yield from (
                t
                for t in ([joined] if self.received.holds(joined) else texts)
                if len(t) >= SHORTEST
            )

    @cached_property
    def _shares_no_phrase(self) -> bool:
        return self.output.wording.phrases.isdisjoint(self.received.phrases)

    @cached_property
    def _absent(self) -> dict[str, str]:
        values = self.output.values.items()
        return {label: value.text for label, value in values if not self.received.holds(value)}

    @cached_property
    def _passed_fields(self) -> list[str]:
        """None, if they are so short that they could be there by chance."""
        passed = [value.text for value in self.output.values.values() if self._passed(value)]
        return passed if _size(passed) >= SHORTEST else []

    def _whole_by_field(self) -> Match | None:
        are_most = self.output.is_data or 2 * _size(self._passed_fields) > len(self.output.text)
        has_all_text = are_most and self._passed_fields and not self._absent
        is_whole = has_all_text and all(map(self.received.holds, self.output.scalars))
        return Match(WHOLE, self._passed_fields) if is_whole else None

    def _dropped(self) -> Match | None:
        # An empty label alone proves little: prompts also end in forms for the model to fill in.
        if not (self.output.is_data or self._passed_fields):
            return None
        emptied = self.received.empty_labels - self.shared.empty_labels
        emptied -= self.output.wording.empty_labels
        dropped = {name: text for name, text in self._absent.items() if label_key(name) in emptied}
        if not dropped:
            return None
        lost = "\n".join(f"{label}: {text}" for label, text in dropped.items())
        size = _size(self.output.fields.values())
        kept = _share(size - _size(self._absent.values()), size)
        facts = self.received.lacks(Wording("\n".join(dropped.values())))
        return Match(Comparison("dropped", kept, (*dropped, *facts), lost), self._passed_fields)

    def _sliced_field(self) -> slices.Slice | None:
        for text in self._absent.values():
            if not slices.find(text, self.received, self.shared):
                continue
            # A field may open with words that a whole sentence from elsewhere has brought along.
            alike = (each.text for each in self.output.wording.sentences if text[:SHORTEST] in each)
            elsewhere = [each for each in alike if each not in text and self.received.holds(each)]
            shared = Wording("\n".join([self.shared.text, *elsewhere]))
            if found := slices.find(text, self.received, shared):
                others = self._passed_fields
                return found._replace(
                    arrived=[*found.arrived, *others], kept=found.kept + _size(others)
                )
        return None

    def _cut(self, found: slices.Slice) -> Match:
        if found.may_be_chosen:
            doubt = "it stops at a round length and between sentences, by a slice or by choice"
            return Match(Comparison.not_checked(doubt), found.arrived)
        kept = min(_share(found.kept, len(self.output.text)), 0.99)
        missing = self.received.lacks(Wording(found.lost))
        return Match(Comparison("cut", kept, missing, found.lost), found.arrived)


def restoration(sender: str, comparison: Comparison) -> str:
    lost = comparison.lost
    if len(lost) > MOST_RESTORED:
        lost = f"{lost[:MOST_RESTORED]}\n({len(lost) - MOST_RESTORED} more characters not shown)"
    if MASK in lost:
        lost += f"\n({MASK} stands for text that looked like a secret, and was not kept)"
    return signed(
        f"This part of {sender}'s output was {comparison.verdict} on the way here:\n{lost}"
    )


def _size(texts: Iterable[str]) -> int:
    return sum(map(len, texts))


def _share(part: int, whole: int) -> float:
    return round(part / max(whole, 1), 2)
