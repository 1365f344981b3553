"""Find the reason why some calls saved no tokens. `causes.js` puts it into words."""

from collections import Counter
from collections.abc import Iterable, Sequence

from ...ledger import books
from ...store.records import Exchange, Form
from .credit import added_tokens
from .visit import View


def why_nothing_was_saved(rows: Iterable[books.Row], calls: Sequence[Exchange]) -> View | None:
    """The sums say whether anything was saved, and the calls say why not. None if neither does."""
    modes = books.grouped(rows, "mode")
    answered = {mode: sums["calls"] - sums["failed"] for mode, sums in modes.items()}
    if not any(answered.values()):
        return {"reason": "all_failed", "status": calls[-1].status} if calls else None
    mode = "active" if answered.get("active") else max(answered, key=answered.__getitem__)
    net = modes[mode]["saved" if mode == "active" else "would_save"]
    if net > 0:
        return None if mode == "active" else {"reason": mode, "net": net}
    if not (calls := [call for call in calls if call.mode == mode]):
        return None
    return {
        "reason": _reason(calls),
        "mode": mode,
        "net": net,
        "left_whole": Counter(kind for call in calls for kind in call.left_whole).most_common(),
        "dearest": _dearest(calls),
        "added_tools": sorted({tool for call in calls for tool in call.added_tools}),
    }


def _reason(calls: Sequence[Exchange]) -> str:
    shortened = [c for c in calls if (c.carried or 0) > 0 or any(e.saved > 0 for e in c.changes)]
    holds = {
        "refused": any(call.form == Form.OWN for call in calls),
        "outweighed": any(call.received for call in shortened),
        "too_late": bool(shortened),
        "no_results": not any(call.observations for call in calls),
        "left_whole": any(call.left_whole for call in calls),
    }
    return next((reason for reason in holds if holds[reason]), "small")


def _dearest(calls: Sequence[Exchange]) -> str:
    """The largest of the things that Leadrope spent tokens on."""
    spent = Counter[str]()
    for call in calls:
        spent["tools"] += added_tokens(call)
        spent["hidden_rounds"] += call.overhead - call.supervisor_tokens
        spent["supervisor"] += call.supervisor_tokens
        spent["notes"] += max(0, -(call.carried or 0)) if call.received else 0
    return spent.most_common(1)[0][0]
