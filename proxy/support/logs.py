"""One line for each event, readable or JSON. Values are escaped, since clients choose some."""

from __future__ import annotations

import contextlib
import json
import logging
import re
import sys
import time

log = logging.getLogger("leadrope")

_PLAIN = re.compile(r"[\w./:,@+-]+", re.ASCII)


class _Lines(logging.Handler):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def emit(self, record: logging.LogRecord) -> None:
        stamp = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(record.created))
        level = record.levelname.lower()
        message, fields = _content(record)
        if self._as_json:
            head = {"time": stamp, "level": level, "message": message}
            line = json.dumps(head | fields, default=str)
        else:
            pairs = (f"{name}={_shown(value)}" for name, value in fields.items())
            line = " ".join([stamp, level, json.dumps(message)[1:-1], *pairs])
        with contextlib.suppress(OSError):  # a full disk or a closed pipe must not fail requests
            sys.stderr.write(line + "\n")


def _content(record: logging.LogRecord) -> tuple[str, dict[str, object]]:
    """A library's message, or any exception's, may quote a header or a prompt, and is left out."""
    if record.name.partition(".")[0] == log.name:
        message, fields = record.getMessage(), getattr(record, "fields", {})
    else:
        message = "a library reported a problem"
        fields = {"logger": record.name, "at": f"{record.filename}:{record.lineno}"}
    if record.exc_info and record.exc_info[0]:
        fields = fields | {"error": record.exc_info[0].__name__}
    return message, fields


def _shown(value: object) -> object:
    return json.dumps(value) if isinstance(value, str) and not _PLAIN.fullmatch(value) else value


def configure(log_format: str) -> None:
    """Show warnings. Setting `log` to INFO adds a line for each request."""
    # The switches that logging documents for speed; no line shows these.
    logging.logThreads = logging.logProcesses = logging.logMultiprocessing = False
    logging.basicConfig(handlers=[_Lines(log_format == "json")], level=logging.WARNING, force=True)
