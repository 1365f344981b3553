"""One line for each event, readable or JSON. Values are escaped, since clients choose some."""

from __future__ import annotations

import contextlib
import json
import logging
import re
import sys
import time

_PLAIN = re.compile(r"[\w./:,@+-]+", re.ASCII)


class _Lines(logging.Handler):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def emit(self, record: logging.LogRecord) -> None:
        stamp = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(record.created))
        level, fields = record.levelname.lower(), getattr(record, "fields", {})
        # A library's exception may quote a header or a prompt, so only its type is shown.
        if record.exc_info and record.exc_info[0]:
            fields = fields | {"error": record.exc_info[0].__name__}
        if self._as_json:
            line = json.dumps(
                {"time": stamp, "level": level, "message": record.getMessage()} | fields
            )
        else:
            message = json.dumps(record.getMessage())[1:-1]
            line = " ".join(
                [stamp, level, message, *(f"{k}={_shown(v)}" for k, v in fields.items())]
            )
        with contextlib.suppress(OSError):  # a full disk or a closed pipe must not fail requests
            sys.stderr.write(line + "\n")


def _shown(value: object) -> object:
    return json.dumps(value) if isinstance(value, str) and not _PLAIN.fullmatch(value) else value


def configure(log_format: str, level: int = logging.INFO) -> None:
    logging.basicConfig(handlers=[_Lines(log_format == "json")], level=logging.WARNING, force=True)
    logging.getLogger("leadrope").setLevel(level)
