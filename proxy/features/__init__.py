"""Optional behaviour. Each module joins requests through `seam.py`, and knows no other."""

from __future__ import annotations

from ..seam import Start
from . import (
    budget,
    caching,
    compaction,
    handoff,
    leaks,
    radio,
    recall,
    stuck,
    supervisor,
    unpriced,
    window,
)

# The order matters: recall's tool comes first, and the supervisor drops the notes before its own.
# Compaction must see the markers that caching adds.
FEATURES: tuple[Start, ...] = (
    recall.start,
    supervisor.start,
    handoff.start,
    budget.start,
    unpriced.start,
    stuck.start,
    radio.start,
    caching.start,
    compaction.start,
    window.start,
    leaks.start,
)
