"""A sub-agent's report, where the framework marks it as one."""

from __future__ import annotations

from ..case import Case, Finding
from ..history import frameworks


def review(case: Case) -> Finding | None:
    step = case.step
    delegated = frameworks.DELEGATION.fullmatch(step.tool) and not step.observation.failed
    marked = frameworks.REPORT.search(step.observation.text, 0, 500)
    return Finding("report") if delegated or marked else None
