"""Results that are second-hand. They draw no note, but a supervisor model may look at them."""

import re

from ..case import Case, Finding
from ..history import frameworks

_MEMORY = re.compile(r"memor(y|ies)|retriev|recall|knowledge|archival|vector|(\b|_)(rag|kb)(\b|_)")
_WRITE = re.compile(r"(\b|_)(save|add|store|write|insert|create|update|delete|append|replace)")


def report(case: Case) -> Finding | None:
    """A sub-agent's report, where the framework marks it as one."""
    step = case.step
    delegated = frameworks.DELEGATION.fullmatch(step.tool) and not step.observation.failed
    marked = any(each.search(step.observation.text, 0, 500) for each in frameworks.REPORTS)
    return Finding("report") if delegated or marked else None


def memory(case: Case) -> Finding | None:
    """A read from memory or retrieval, which may be older than what the run has since seen."""
    name = case.step.tool.lower()
    return Finding("memory") if _MEMORY.search(name) and not _WRITE.search(name) else None
