"""Among all that a run's agents have said, find the statements that a prompt draws on.

The members of a team write alike, so many statements match any prompt a little. But each stretch
of a prompt has only one source, so it goes to the match that explains the most. Statements that
explain it equally well are all its candidates, and only what holds for each of them is reported.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from heapq import nlargest
from itertools import chain, filterfalse
from typing import Literal, NamedTuple

from .compare import WHOLE, Comparison, Match, Pair
from .outputs import Output
from .slices import CHANCE
from .wording import Wording

Kind = Literal["pipeline", "delegation", "report", "compaction"]

_MOST_NAMED = 3  # candidates
_MOST_PASSAGES = 1_000  # of one match that are looked for, the longest first
_DOUBT = "it may come from several outputs, and only some of them would have lost something"


@dataclass(frozen=True, eq=False)
class Statement:
    thread: str
    parent: str
    agent: str
    at: float
    output: Output
    prompt: Wording  # what the speaker was given, and others may share


# The statements that one stretch may come from, each with the verdict that it would have.
Candidates = dict[Statement, Comparison]
Matches = dict[Statement, Match | None]
Filter = Callable[[Statement, Comparison], bool]


class Receipt(NamedTuple):
    kind: Kind
    candidates: Candidates
    step: str = ""  # key of the step in which it arrived, if it did in one

    @property
    def sender(self) -> str:
        names = sorted({each.agent for each in self.candidates})
        return " or ".join(names) if len(names) <= _MOST_NAMED else f"one of {len(names)} agents"

    @property
    def comparison(self) -> Comparison:
        """What is true whichever candidate was the source."""
        first, *others = found = list(self.candidates.values())
        if any(each.is_loss != first.is_loss for each in others):
            return Comparison.not_checked(_DOUBT)
        if unchecked := [each for each in found if each.verdict == "not checked"]:
            return unchecked[0]
        if not first.is_loss and any(each.output.mostly_masked for each in self.candidates):
            return Comparison.not_checked("most of the text is masked as a secret")
        lost = first.lost if all(each.lost == first.lost for each in others) else ""
        missing = tuple(fact for fact in first.missing if all(fact in o.missing for o in others))
        if first.is_loss and not (lost or missing):
            missing = (f"a part of one of {len(found)} outputs that are alike",)
        return Comparison(first.verdict, max(each.kept for each in found), missing, lost)


class Stretches:
    """A prompt, and how much of it has been traced to a source."""

    def __init__(self, received: Wording) -> None:
        self._received = received
        self._taken = bytearray(len(received.letters.text))
        self._sources: set[Statement] = set()
        self._quoted: list[str] = []

    def trace(
        self,
        statements: Sequence[Statement],
        counts: Filter = lambda *_: True,
        *,
        linked: bool = False,
    ) -> list[Candidates]:
        """The sources among these statements, the best first. `counts` may rule out a verdict."""
        found = list(self._share_out(self._first_look(statements, linked), counts))
        if not self._sources.issuperset(statements):
            found += self._share_out(self._second_look(statements, linked), counts)
        return found

    def _first_look(self, statements: Sequence[Statement], linked: bool) -> Matches:
        """For quotations, and for what could explain their losses away."""
        pairs = {s: Pair(s.output, self._received, s.prompt, linked) for s in statements}
        matches = {statement: pair.quotation() for statement, pair in pairs.items()}
        losses = (each for each in matches.values() if each and each.comparison.is_loss)
        contested = {Wording(max(each.evidence, key=len, default="")) for each in losses}
        for statement, pair in pairs.items():
            if not matches[statement] and any(map(pair.output.wording.holds, contested)):
                matches[statement] = pair.partial()
        return matches

    def _second_look(self, statements: Sequence[Statement], linked: bool) -> Matches:
        """For any likeness, in what the quotations have left of the prompt."""
        layouts = dict.fromkeys([self._received, self._received.unescaped])
        rest = min((each.without(self._quoted) for each in layouts), key=lambda r: len(r.text))
        words = (each.output.wording.vocabulary & rest.vocabulary for each in statements)
        users = Counter(chain.from_iterable(words))
        common = {word for word, count in users.items() if count > max(3, len(statements) / 10)}
        matches: Matches = dict.fromkeys(statements)
        for each in filterfalse(self._sources.__contains__, statements):
            pair = Pair(each.output, rest, each.prompt, linked)
            # A longer copy of its opening, from another source, hides that it was sliced.
            hidden = pair.quotation() if self._quoted and each.output.shows_in(rest) else None
            matches[each] = hidden or pair.reshaped() or pair.partial() or pair.retelling(common)
        return matches

    def _share_out(self, matches: Matches, counts: Filter) -> Iterator[Candidates]:
        groups: dict[tuple[str, ...], dict[Statement, Match]] = {}
        for statement, match in matches.items():
            if match and counts(statement, match.comparison):
                groups.setdefault(_passages(match), {})[statement] = match
        for passages, alike in sorted(groups.items(), key=_strength, reverse=True):
            copies = 0  # the prompt may have one from each of them
            while copies < len(alike) and self._take(passages, alike.values()):
                self._sources.update(alike)
                self._quoted += next(iter(alike.values())).evidence
                copies += 1
            if copies:
                yield from [_candidates(alike, matches)] * copies

    def _take(self, passages: Sequence[str], matches: Iterable[Match]) -> bool:
        """Marks these passages as traced, unless most of their text already is."""
        if not passages:  # there is only an empty label, which a known source may account for
            labels = {label for comparison, _ in matches for label in comparison.missing[:1]}
            return not any(s.output.wording.holds(each) for s in self._sources for each in labels)
        spans = [span for span in map(self._free, passages) if span]
        if 2 * sum(map(len, spans)) <= sum(map(len, passages)):
            return False
        for span in spans:
            self._taken[span.start : span.stop] = b"\1" * len(span)
        return True

    def _free(self, letters: str) -> range | None:
        """The first copy of a passage that has mostly not been traced."""
        end = 0
        while letters and (start := self._received.letters.find(letters, end)) >= 0:
            end = start + len(letters)
            if 2 * self._taken.count(1, start, end) < len(letters):
                return range(start, end)
        return None


def _passages(match: Match) -> tuple[str, ...]:
    """The letters of its evidence, which are the same in any layout. No stretch counts twice."""
    letters = (part for text in match.evidence for part in Wording(text).between_masks)
    passages: list[str] = []
    for each in nlargest(_MOST_PASSAGES, letters, key=len):
        if each and not any(each in longer for longer in passages):
            passages.append(each)
    return tuple(passages)


def _strength(group: tuple[tuple[str, ...], dict[Statement, Match]]) -> tuple[bool, int]:
    passages, alike = group
    is_verbatim = any(found.verdict != "summarised" for found, _ in alike.values())
    return is_verbatim, sum(map(len, passages))


def _candidates(alike: dict[Statement, Match], matches: Matches) -> Candidates:
    """Those with the same evidence, and for a slice all others that open as it does."""
    found = {statement: match.comparison for statement, match in alike.items()}
    if WHOLE in found.values():  # a slice would hardly stop just where another statement ends
        return {statement: WHOLE for statement in found if found[statement] == WHOLE}
    best = next(iter(alike.values()))
    if not (head := _head(best)):
        return found
    start, end = head[:-CHANCE], best.evidence[1]
    for each, match in matches.items():
        text = each.output.text.lstrip()
        if each in found or not (text.startswith(start) and text.endswith(end)):
            continue
        if match and _head(match) and head.startswith(_head(match)):
            found[each] = match.comparison  # the few characters more may be the template's
        elif text.startswith(head):  # but in this one, the place may be the end of a sentence
            alone = Pair(each.output, Wording(head)).quotation()
            found[each] = alone.comparison if alone else Comparison("partial", 0)
    return found


def _head(match: Match) -> str:
    return match.evidence[0].strip() if match.comparison.verdict == "cut" else ""
