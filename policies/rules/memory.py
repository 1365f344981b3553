"""Reads from memory or retrieval, whose entries may be older than what the run has since seen."""

from __future__ import annotations

import re

from ..case import Case, Finding

_MEMORY = re.compile(r"memor(y|ies)|retriev|recall|knowledge|archival|vector|(\b|_)(rag|kb)(\b|_)")
_WRITE = re.compile(r"(\b|_)(save|add|store|write|insert|create|update|delete|append|replace)")


def review(case: Case) -> Finding | None:
    name = case.step.tool.lower()
    return Finding("memory") if _MEMORY.search(name) and not _WRITE.search(name) else None
