"""The adaptive filter: decide a new step by rules alone, from the history before it."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import partial

from msgspec.structs import replace

from . import repeats
from .actions import EXEMPT, PERSONAL, REPEATED, UNTOUCHED, Decision, Intervention, signed
from .case import Case, Finding, Policy
from .history import calls
from .purify import PURIFIERS, Context, Purified, Purifier, purify
from .rules import POLICIES

LARGEST = 2_000_000  # characters; the work on anything larger could not be bounded
_LATELY = 20  # results, within which the model need not be told a thing again


@dataclass(frozen=True)
class Filter:
    count: Callable[[str], int]  # of tokens
    saving: Callable[[str, str], int]  # finer than subtracting two counts
    policies: Sequence[Policy] = POLICIES
    purifiers: Sequence[Purifier] = PURIFIERS
    exempt_tools: Sequence[str] = ()
    # Entered around each policy, so that the caller can contain and count its failure.
    guard: Callable[[str], AbstractContextManager[object]] = lambda _: nullcontext()
    cut_above: int = 10_000  # characters
    off: Sequence[str] = ()  # names from `BEHAVIOURS`

    def decide(self, case: Case) -> tuple[Decision, list[Finding]]:
        """The rules' decision, and every reason that they found to look at the step."""
        if self.exempts(case.step.tool):
            return Decision(kind=EXEMPT), []
        findings: list[Finding] = []
        for policy in self.policies:
            with self.guard("policy"):
                findings += filter(None, [policy(case)])
        decision = UNTOUCHED
        with self.guard("purifier"):
            decision = self._shorten(case, findings)
        noted = next((finding for finding in findings if finding.note), None)
        if noted and "notes" not in self.off:
            note = signed(noted.note)
            why = Intervention.of(noted.trigger, "provide_guidance", noted.note)
            decision = decision.with_note(note, self.count(note), why)
        return decision, findings

    def exempts(self, tool: str) -> bool:
        return any(fnmatchcase(tool, pattern) for pattern in self.exempt_tools)

    def standing_alone(self, case: Case, decision: Decision) -> Decision:
        """Remake a decision whose references have lost their target. Its notes stay."""
        alone = UNTOUCHED
        with self.guard("purifier"):
            alone = self._shorten(case, (), refer=False)
        saved = alone.saved - sum(map(self.count, decision.notes))
        return replace(
            decision,
            text=alone.text,
            saved=saved,
            saved_by_supervisor=0,
            lossy=alone.lossy,
            kind=alone.kind,
            needs=(),
        )

    def _guarded(self, purifier: Purifier, text: str, context: Context) -> Purified | None:
        with self.guard("purifier"):
            return purifier(text, context)
        return None

    def _shorten(self, case: Case, findings: Sequence[Finding], refer: bool = True) -> Decision:
        step, text = case.step, case.step.observation.text
        if step.observation.peer:
            return Decision(kind="a named speaker's words")
        if calls.asks_a_person(step.call):
            return Decision(kind=PERSONAL)
        if len(text) > LARGEST:
            return Decision(kind="too large to work on")
        if _asks_for_more(case):
            return Decision(kind=REPEATED)
        context = Context(
            call=step.call,
            failed=step.observation.failed,
            report=any(finding.trigger == "report" for finding in findings),
            ref=step.ref,
            recallable=case.recallable,
            oversized=len(text) > self.cut_above,
            off=self.off,
            latest_rewrites=_latest_rewrites(case) if refer and case.can_look_back else (),
        )
        clean = repeats.reference(case, context) if refer else None
        clean = clean or purify(text, context, [partial(self._guarded, p) for p in self.purifiers])
        if clean.text == text or (saved := self.saving(text, clean.text)) <= 0:
            return Decision(kind=clean.kind)
        why = Intervention.of("excessive_observation", "correct_observation", clean.kind)
        return Decision(clean.text, (), saved, clean.lossy, clean.kind, clean.needs, (why,))


def _latest_rewrites(case: Case) -> list[str]:
    return [text for step in case.earlier[-_LATELY:] if (text := case.decision(step).text)]


def _asks_for_more(case: Case) -> bool:
    """Whether this repeats a call whose result was cut."""
    if (previous := case.cut_try) is None:
        return False
    # With recall at hand, a later rerun that gives a new result is ordinary work.
    unchanged = previous.outcome == case.step.outcome or previous.turn == case.step.turn - 1
    return unchanged or not case.recallable
