"""One module for each format that `replay` takes."""

from collections.abc import Iterator
from typing import Any, Protocol

from ..recording import Recording
from ..source import Problem, Row
from . import claude_code, codex, gemini_cli, logs, opencode, qwen_code


class Reader(Protocol):
    def recognises(self, value: Any) -> bool:
        """Whether this row shows that its file is of the reader's format."""

    def read(self, rows: Iterator[Row]) -> Iterator[Recording | Problem]:
        """The file's requests, in the order in which they were sent."""


READERS: tuple[Reader, ...] = (claude_code, codex, opencode, gemini_cli, qwen_code, logs)
