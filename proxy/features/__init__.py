"""Optional behaviour. Each module joins requests through `seam.py`, and knows no other."""

from ..seam import Start
from . import (
    budget,
    caching,
    compaction,
    handoff,
    leaks,
    radio,
    recall,
    spans,
    stuck,
    supervisor,
    tool_order,
    unpriced,
    window,
)

# The order matters: recall's tool comes first, and the supervisor drops the notes before its own.
# Markers go on the tools in their final order, and the bill must see the markers.
FEATURES: tuple[Start, ...] = (
    recall.start,
    supervisor.start,
    handoff.start,
    budget.start,
    unpriced.start,
    stuck.start,
    radio.start,
    tool_order.start,
    caching.start,
    compaction.start,
    window.start,
    leaks.start,
    spans.start,
)
