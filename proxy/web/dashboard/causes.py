"""Give the one reason why some traffic saved no tokens, and say what to do about it."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field

from msgspec import Struct

from leadrope.policies.actions import EXEMPT, REPEATED

from ...store.records import Exchange

_UNAPPLIED = {
    "shadow": ("Shadow mode", "To save them, use --mode active and no X-Leadrope-Mode header."),
    "holdout": ("Held out", "Lower the holdout setting to supervise more runs."),
}
_LEFT_WHOLE = {
    "file": ("an agent edits files by exact match", "Have the agent read less of each file."),
    "text": ("nothing in the text was safe to remove", "Have the tool return less."),
    EXEMPT: (
        "the tool is named in exempt_tools",
        "Take it off that list to have it shortened.",
    ),
    REPEATED: ("the agent asked again after a cut", "Nothing: the agent needed them whole."),
    "a named speaker's words": (
        "Leadrope never cuts what a person or another agent said",
        "Have the speakers write less.",
    ),
    "too large to work on": ("they were too large to work on", "Have the tool return less."),
    "": ("a purifier failed", "Look for the error in the log."),
}
_TOOLS, _NOTES = "the tools that Leadrope adds", "Leadrope's notes"
_ROUNDS, _SUPERVISOR = "hidden rounds", "the supervisor"
_AGAINST_OVERHEAD = {
    _TOOLS: "If all your runs are like this, start Leadrope with --no-recall.",
    _NOTES: "Read the notes among the run's changes. Each says what the agent ran into.",
    _ROUNDS: "If the agent keeps recalling one tool's results, name that tool in exempt_tools.",
    _SUPERVISOR: "Unset supervisor_model. The rules work without it.",
}


class Cause(Struct, frozen=True):
    title: str
    detail: str
    advice: str


@dataclass
class _Seen:
    """Of the calls in one mode."""

    answered: int = 0
    observations: int = 0
    saved: int = 0  # net, whether or not the changes were applied
    overhead: Counter[str] = field(default_factory=Counter)
    left_whole: Counter[str] = field(default_factory=Counter)
    has_shortened: bool = False
    failed_to_carry: bool = False  # a call with a shortened result failed

    @property
    def dearest(self) -> str:
        return max(_AGAINST_OVERHEAD, key=self.overhead.__getitem__)


@dataclass
class Evidence:
    modes: dict[str, _Seen] = field(default_factory=dict)
    status: int = 0  # of the latest call

    def add(self, call: Exchange) -> None:
        self.status, seen = call.status, self.modes.setdefault(call.mode, _Seen())
        seen.answered += bool(call.received)
        seen.observations += call.observations
        seen.saved += call.saved + call.would_save
        seen.left_whole.update(call.left_whole)
        seen.overhead[_ROUNDS] += call.overhead - call.supervisor_tokens
        seen.overhead[_SUPERVISOR] += call.supervisor_tokens
        shortens = any(change.saved > 0 for change in call.changes)
        seen.failed_to_carry |= shortens and not call.received
        if call.received:
            sent_less = call.received - call.forwarded + call.would_save
            carried = max(0, sent_less) if call.carried is None else call.carried
            seen.has_shortened |= carried > 0 or shortens
            seen.overhead[_TOOLS] += carried - sent_less
            seen.overhead[_NOTES] += max(0, -carried)

    def why_nothing_was_saved(self) -> Cause | None:
        """None if there is a net saving, or no call to explain."""
        answered = {mode: seen for mode, seen in self.modes.items() if seen.answered}
        if not answered:
            detail = f"The latest got {f'status {self.status}' if self.status else 'no reply'}."
            advice = "Check the upstream's address, the key and the model's name."
            return Cause("No call succeeded", detail, advice) if self.modes else None
        mode = min(answered, key=lambda mode: (mode != "active", -answered[mode].answered))
        seen = answered[mode]
        if seen.saved <= 0:
            return _too_costly(seen, mode) if seen.has_shortened else _without_effect(seen)
        if mode not in _UNAPPLIED:
            return None
        title, advice = _UNAPPLIED[mode]
        detail = f"The calls went out unchanged. They would have saved {seen.saved:,} tokens."
        return Cause(title, detail, advice)


def _too_costly(seen: _Seen, mode: str) -> Cause:
    were, took = ("would have been", "would have taken") if mode in _UNAPPLIED else ("were", "took")
    detail = f"Results {were} shortened, but {seen.dearest} {took} more than that saved."
    return Cause("Overhead outweighed the savings", detail, _AGAINST_OVERHEAD[seen.dearest])


def _without_effect(seen: _Seen) -> Cause:
    """Overhead is then no reason, though it does explain a figure below zero."""
    loss = f" The figure is below zero because of {seen.dearest}." if seen.saved < 0 else ""
    if seen.failed_to_carry:
        detail = f"The only calls with a shortened result failed, and were not billed.{loss}"
        return Cause("The changes came too late", detail, "Look at why those calls failed.")
    if not seen.observations:
        detail = f"Leadrope shortens nothing else.{loss}"
        advice = "If they arrive as user messages, name their first words in the markers setting."
        return Cause("No tool results were seen", detail, advice)
    if not seen.left_whole:
        advice = _AGAINST_OVERHEAD[seen.dearest] if loss else "Nothing needs to change."
        return Cause("The results were small", f"None was worth shortening.{loss}", advice)
    [(kind, count)] = seen.left_whole.most_common(1)
    # Any other kind is a purifier's, whose version was no shorter.
    what, advice = _LEFT_WHOLE.get(kind, _LEFT_WHOLE["text"])
    share = "That is" if len(seen.left_whole) == 1 else f"For {count:,} of them, that is"
    detail = f"{share} because {what}.{loss}"
    return Cause("Large results were left whole", detail, advice)
