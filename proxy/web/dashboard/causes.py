"""Say why some traffic saved nothing."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec import Struct

from leadrope.policies.actions import EXEMPT, REPEATED

from ...store.records import Exchange

_UNSUPERVISED = {
    "shadow": ("Shadow mode", "Start Leadrope with --mode active to apply its changes."),
    "holdout": ("Held out", "The holdout setting keeps a share of the runs for comparison."),
}
_LEFT_WHOLE = {
    "file": "a file or diff, which the agent may edit by exact match",
    "text": "text with nothing that is safe to remove",
    EXEMPT: "from a tool named in exempt_tools",
    REPEATED: "asked for again after a cut",
    "": "a purifier failed",
}


class Cause(Struct, frozen=True):
    title: str
    detail: str


def why_nothing_was_saved(calls: Sequence[Exchange]) -> list[Cause]:
    """Empty if there is a net saving, or no call to explain."""
    if not calls or sum(call.saved for call in calls) > 0:
        return []
    causes = list(_unsupervised(calls))
    active = [call for call in calls if call.mode == "active"]
    if active or sum(call.would_save for call in calls) <= 0:
        causes += _without_effect(active or calls)
    return causes


def _unsupervised(calls: Sequence[Exchange]) -> Iterator[Cause]:
    for mode, (title, advice) in _UNSUPERVISED.items():
        if count := sum(call.mode == mode for call in calls):
            yield Cause(title, f"{count:,} of {len(calls):,} calls went out unchanged. {advice}")


def _without_effect(calls: Sequence[Exchange]) -> Iterator[Cause]:
    whole = Counter(kind for call in calls for kind in call.left_whole)
    shortened = any(change.saved > 0 for call in calls for change in call.changes)
    if not any(call.received for call in calls):
        status = calls[-1].status or "no reply"
        yield Cause("No call succeeded", f"A failed call is not billed. The latest got {status}.")
    elif not any(call.observations for call in calls):
        yield Cause(
            "No observations were recognised",
            "Only tool results are shortened. If your framework sends them as user messages, "
            "name their opening words in the markers setting.",
        )
    elif whole:
        kinds = (f"{n:,} × {_LEFT_WHOLE.get(kind, kind)}" for kind, n in whole.most_common())
        yield Cause("Large results were left whole", f"{'; '.join(kinds)}.")
    elif not shortened:
        yield Cause("The results were small", "No new tool result was large enough to shorten.")
    yield from _overhead(calls)


def _overhead(calls: Sequence[Exchange]) -> Iterator[Cause]:
    supervisor = sum(call.supervisor_tokens for call in calls)
    spent = {
        "notes and added tools": sum(max(0, call.forwarded - call.received) for call in calls),
        "hidden rounds": sum(call.overhead for call in calls) - supervisor,
        "the supervisor": supervisor,
    }
    if parts := [f"{tokens:,} tokens for {name}" for name, tokens in spent.items() if tokens]:
        removed = sum(max(0, call.received - call.forwarded) for call in calls)
        yield Cause("Overhead outweighed savings", f"{', '.join(parts)}; {removed:,} removed.")
