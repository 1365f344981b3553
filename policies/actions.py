"""What can be decided about an observation. These values are stored: only add to them."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

Trigger = Literal[
    "report",
    "error",
    "inefficiency",
    "memory",
    "excessive_observation",
    "history",
    "radio",
    "handoff",
    "budget",
]
Action = Literal[
    "approve",
    "provide_guidance",
    "correct_observation",
    "run_verification",
    "compact",
    "deliver",
    "restore",
    "warn",
]


class Intervention(Struct, frozen=True):
    # Read as any text, since a later release may have stored a value that this one lacks.
    trigger: str
    action: str
    reason: str

    @classmethod
    def of(cls, trigger: Trigger, action: Action, reason: str) -> Intervention:
        return cls(trigger, action, reason)


class Stub(Struct, frozen=True):
    text: str
    saved: int


class Decision(Struct, frozen=True, omit_defaults=True):
    """The form in which the model sees one observation, for ever."""

    text: str | None = None  # None keeps the original
    notes: tuple[str, ...] = ()
    saved: int = 0  # tokens, net of the notes
    lossy: bool = False
    kind: str = ""  # of content; for a result left whole on purpose, the reason
    needs: tuple[str, ...] = ()  # keys of the earlier texts that `text` refers to
    interventions: tuple[Intervention, ...] = ()
    retires: dict[str, Stub] = {}  # earlier steps that are compacted from this step on
    uncached: int = 0  # tokens that their compaction took out of the provider's cache
    thread: str = ""  # the conversation that the notes are true of, where the step has no call id
    delivered: tuple[str, ...] = ()  # ids of the radio messages among the notes
    saved_by_supervisor: int = 0  # the part of `saved` that its choice of lines added

    def shown(self, original: str) -> str:
        text = original if self.text is None else self.text
        return "\n\n".join((text, *self.notes)) if self.notes else text

    def having(self, intervention: Intervention) -> Decision:
        return replace(self, interventions=(*self.interventions, intervention))

    def replaced_by(self, stub: Stub) -> Decision:
        saved = self.saved + stub.saved
        return replace(self, text=stub.text, saved=saved, lossy=True, needs=(), kind=COMPACTED)

    def with_note(self, note: str, tokens: int, why: Intervention) -> Decision:
        noted = replace(self, notes=(*self.notes, note), saved=self.saved - tokens)
        return noted.having(why)


UNTOUCHED = Decision()
COMPACTED = "compacted"
EXEMPT, REPEATED = "exempt tool", "repeated after a cut"  # reasons to leave a result whole
PERSONAL = "a person's answer"


def signed(note: str) -> str:
    return f"[leadrope] {note}"
