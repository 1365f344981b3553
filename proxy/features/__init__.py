"""Optional behaviour. Each module joins requests through `seam.py`, and knows no other."""

from __future__ import annotations

from ..seam import Start
from . import bill, budget, compaction, handoff, leaks, radio, recall, stuck, supervisor, window

# The order matters: recall's tool comes first, and the supervisor drops the notes before its own.
FEATURES: tuple[Start, ...] = (
    recall.start,
    supervisor.start,
    handoff.start,
    budget.start,
    stuck.start,
    radio.start,
    compaction.start,
    window.start,
    leaks.start,
    bill.start,
)
