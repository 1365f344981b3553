"""How each wire format is read and written. Leadrope never translates between them."""

import re

from .anthropic import Anthropic
from .base import Answer, Dialect, Outgoing
from .chat import Chat
from .converse import Converse
from .envelopes import Invoke, Vertex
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
    "error_dialect",
    "looks_like_a_model_call",
]

CHAT, RESPONSES, ANTHROPIC = Chat(), Responses(), Anthropic()
INVOKE, CONVERSE = Invoke(), Converse()
DIALECTS = CHAT, RESPONSES, ANTHROPIC, Ollama(), Gemini(), Vertex(), INVOKE, CONVERSE

_GENERATES = re.compile(
    r"[/:](completions?|complete|compact|chat|generate\w*|interactions|runs|batches"
    r"|realtime|invocations|invoke[\w-]*|\w*predict|\w*generatecontent)$|\.bidigeneratecontent"
)
_WRITES_NO_TEXT = re.compile(r"embed|rerank|image|guardrail|count-?tokens")
_AT_BEDROCK = re.compile(r"/(model|guardrail|async-invoke|inference-profiles|foundation-models)\b")


def dialect_of(path: str) -> Dialect | None:
    path = path.rstrip("/")
    return next((dialect for dialect in DIALECTS if dialect.matches(path)), None)


def dialect_previewed_by(path: str, body: bytes = b"") -> Dialect | None:
    """The dialect whose history a route counts or compacts. At Bedrock, the body tells which."""
    path = path.rstrip("/")
    found = next((dialect for dialect in DIALECTS if path.endswith(dialect.previews)), None)
    return CONVERSE if found is INVOKE and b'"converse"' in body else found


def error_dialect(path: str) -> Dialect:
    """The dialect in which the client of a route, supervised or not, can read an error."""
    known = dialect_of(path) or dialect_previewed_by(path)
    return known or (CONVERSE if _AT_BEDROCK.search(path) else CHAT)


def looks_like_a_model_call(path: str) -> bool:
    """Whether a route seems to have a model write, and so to cost money."""
    end = path.rstrip("/")[-300:].lower()
    return bool(dialect_of(path) or (_GENERATES.search(end) and not _WRITES_NO_TEXT.search(end)))
