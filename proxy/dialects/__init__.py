"""How each wire format is read and written. Leadrope never translates between them."""

from __future__ import annotations

from .anthropic import Anthropic
from .base import Answer, Dialect, Outgoing
from .chat import Chat
from .gemini import Gemini
from .ollama import Ollama
from .responses import Responses

__all__ = [
    "ANTHROPIC",
    "CHAT",
    "DIALECTS",
    "RESPONSES",
    "Answer",
    "Dialect",
    "Outgoing",
    "dialect_of",
    "dialect_previewed_by",
]

CHAT, RESPONSES, ANTHROPIC = Chat(), Responses(), Anthropic()
DIALECTS: tuple[Dialect, ...] = (CHAT, RESPONSES, ANTHROPIC, Ollama(), Gemini())


def dialect_of(path: str) -> Dialect | None:
    path = path.rstrip("/")
    return next((dialect for dialect in DIALECTS if dialect.matches(path)), None)


def dialect_previewed_by(path: str) -> Dialect | None:
    """The dialect whose history a route counts or compacts."""
    path = path.rstrip("/")
    return next((dialect for dialect in DIALECTS if path.endswith(dialect.previews)), None)
