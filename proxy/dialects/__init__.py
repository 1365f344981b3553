"""How each wire format is read and written. Leadrope never translates between them."""

from __future__ import annotations

from .anthropic import Anthropic
from .base import Answer, Dialect, Usage
from .chat import Chat
from .ollama import Ollama
from .responses import Responses

__all__ = ["CHAT", "DIALECTS", "Answer", "Dialect", "Usage", "dialect_of"]

CHAT = Chat()
DIALECTS: tuple[Dialect, ...] = (CHAT, Responses(), Anthropic(), Ollama())


def dialect_of(path: str) -> Dialect | None:
    """Match by suffix, since every provider has its own prefix."""
    path = path.rstrip("/")
    return next((dialect for dialect in DIALECTS if path.endswith(dialect.suffix)), None)
