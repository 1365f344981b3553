"""The rules that pick out risky steps. The first one with a note to add is heard."""

from ..case import Policy
from . import errors, leaks, stuck, unverified

POLICIES: tuple[Policy, ...] = (
    unverified.report,
    leaks.review,
    errors.review,
    stuck.review,
    unverified.memory,
)
