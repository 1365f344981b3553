"""The rules that pick out risky steps. The first one with a note to add is heard."""

from __future__ import annotations

from ..case import Policy
from . import errors, leaks, loops, memory, reports

POLICIES: tuple[Policy, ...] = (
    reports.review,
    leaks.review,
    errors.review,
    loops.review,
    memory.review,
)
