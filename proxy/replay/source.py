"""The JSON values in a file, read a block at a time, so that a large file takes little memory."""

import io
import json
import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TextIO, cast

from xopen import xopen

_BLOCK = 1 << 20  # characters
_START = re.compile(r"[^\s,\ufeff]")
# After a broken record, the indented lines and closing brackets still belong to it.
_NEXT_RECORD = re.compile(r"\n(?=[^\s\]}])")
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_UNDECODED = re.compile("[\udc80-\udcff]")


class FileError(Exception):
    """A file cannot be read to its end. The message names it."""


class Row(NamedTuple):
    line: int
    value: Any


class Problem(NamedTuple):
    line: int
    cause: str
    is_last: bool = False  # a broken line at the end, which may still be being written


@dataclass
class Source:
    """JSON or JSON Lines, compressed or not."""

    path: Path
    position: int = 0  # bytes read from the disk

    def rows(self) -> Iterator[Row | Problem]:
        """May raise `FileError`."""
        with ExitStack() as stack:
            with self._explaining_errors():
                # By descriptor, since xopen would trust a file's name over its content.
                file = stack.enter_context(open(os.open(self.path, os.O_RDONLY), "rb"))
                data = stack.enter_context(cast(io.BufferedReader, xopen(file, "rb", threads=0)))
                text = io.TextIOWrapper(data, json.detect_encoding(data.peek(4)), "surrogateescape")
            for row in self._values(text):
                self.position = file.tell() if file.seekable() else 0
                yield row

    def _values(self, file: TextIO) -> Iterator[Row | Problem]:
        """One value after another, which covers both JSON and JSON Lines."""
        text, start, line = self._lines(file, _BLOCK), 0, 1
        while True:
            found = _START.search(text, start)
            begin = found.start() if found else len(text)
            line, start = line + text.count("\n", start, begin), begin
            value, end = _decode(text, start)
            ran_out = len(text) in (end, getattr(value, "pos", None))
            if ran_out and (more := self._lines(file, max(_BLOCK, len(text) - start))):
                text, start = text[start:] + more, 0
                continue
            if not found:
                return
            if isinstance(value, Exception):
                cause = _cause(value, start, end, line)
                yield Problem(line, cause, is_last=end == len(text))
            elif _UNDECODED.search(text, start, end):
                yield Problem(line, "is not UTF-8 text")
            else:
                yield Row(line, _whole(value) if _SURROGATE.search(text, start, end) else value)
            line, start = line + text.count("\n", start, end), end

    def _lines(self, file: TextIO, size: int) -> str:
        with self._explaining_errors():
            return file.read(size) + file.readline()

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except UnicodeError:
            raise FileError(f"{self.path} is damaged UTF-16 text") from None
        except Exception as error:  # each decompressor has errors of its own
            if cause := getattr(error, "strerror", None):
                raise FileError(f"cannot read {self.path}: {cause}") from None
            raise FileError(f"{self.path} is a damaged or unfinished compressed file") from None


def _decode(text: str, start: int) -> tuple[Any, int]:
    """The value at `start`, or the error, and where its record ends."""
    try:
        return json.JSONDecoder().raw_decode(text, start)
    except (ValueError, RecursionError) as error:
        following = _NEXT_RECORD.search(text, start)
        return error, following.end() if following else len(text)


def _whole(value: Any) -> Any:
    """Agents that slice strings write half a surrogate pair, which cannot be encoded again."""
    return json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))


def _cause(error: Exception, start: int, end: int, line: int) -> str:
    if not isinstance(error, json.JSONDecodeError):
        return "is nested too deeply, or holds too long a number"
    if error.pos >= end - 1 or error.msg.startswith("Unterminated"):
        return "is not valid JSON: it breaks off"
    below = error.doc.count("\n", start, error.pos)
    place = f"line {line + below}, " if below else ""
    return f"is not valid JSON: {error.msg.removesuffix(' at')} at {place}column {error.colno}"
