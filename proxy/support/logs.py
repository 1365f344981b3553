"""One line for each event, readable or JSON. Values are escaped, since clients choose some."""

import contextlib
import json
import logging
import os
import re
import threading
import time
from collections import deque
from collections.abc import Iterator

log = logging.getLogger("leadrope")

_MOST_WAITING = 5_000  # lines
_MOST_HELD = 20
_PAUSE = 0.02  # seconds in which lines gather
_PATIENCE = 1
_PLAIN = re.compile(r"[\w./:,@+-]+", re.ASCII)


class _Lines(logging.Handler):
    """A thread does the writing, so that a full disk or an unread pipe holds no request up."""

    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json
        self._waiting: deque[logging.LogRecord] = deque()
        self._dropped = 0
        self._writing = threading.Lock()
        self._work = threading.Event()
        threading.Thread(target=self._write_for_ever, name="leadrope-log", daemon=True).start()

    def emit(self, record: logging.LogRecord) -> None:
        if len(self._waiting) >= _MOST_WAITING:
            self._dropped += 1
            return
        self._waiting.append(record)
        if not self._work.is_set():
            self._work.set()

    def flush(self) -> None:
        """At exit: give the reader a moment to take what is left."""
        deadline = time.monotonic() + _PATIENCE
        while (self._waiting or self._writing.locked()) and time.monotonic() < deadline:
            time.sleep(_PAUSE / 4)

    def _write_for_ever(self) -> None:
        while self._work.wait():
            self._write()
            time.sleep(_PAUSE)
            if not self._waiting:  # under steady traffic, no request pays for waking this thread
                self._work.clear()
                if self._waiting:
                    self._work.set()

    def _write(self) -> None:
        with self._writing:
            records = [self._waiting.popleft() for _ in range(len(self._waiting))]
            if dropped := self._dropped:
                self._dropped -= dropped
                said = "%d lines were dropped while nothing read the log"
                records.append(
                    log.makeRecord(log.name, logging.WARNING, "", 0, said, (dropped,), None)
                )
            data = "".join(f"{self.format(record)}\n" for record in records).encode()
            # Not through sys.stderr, whose lock a blocked write would hold at exit.
            with contextlib.suppress(OSError):
                while data:
                    data = data[os.write(2, data) :]

    def format(self, record: logging.LogRecord) -> str:
        stamp = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(record.created))
        level = record.levelname.lower()
        message, fields = _content(record)
        if self._as_json:
            return json.dumps(
                {"time": stamp, "level": level, "message": message} | fields, default=str
            )
        pairs = (f"{name}={_shown(value)}" for name, value in fields.items())
        return " ".join([stamp, level, json.dumps(message)[1:-1], *pairs])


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


@contextlib.contextmanager
def held() -> Iterator[None]:
    """Keep the first lines back until the end, while another program has the terminal."""
    handlers, records = logging.root.handlers, _Held()
    logging.root.handlers = [records]
    try:
        yield
    finally:
        logging.root.handlers = handlers
        for record in records.first.values():
            logging.root.handle(record)
        for handler in handlers:
            handler.flush()  # so that they come before whatever is printed next


class _Held(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.first: dict[str, logging.LogRecord] = {}  # of each message

    def emit(self, record: logging.LogRecord) -> None:
        if len(self.first) < _MOST_HELD:
            self.first.setdefault(record.getMessage(), record)


def configure(log_format: str) -> None:
    """Show warnings. Setting `log` to INFO adds a line for each request."""
    # The switches that logging documents for speed; no line shows these.
    logging.logThreads = logging.logProcesses = logging.logMultiprocessing = False
    logging.basicConfig(handlers=[_Lines(log_format == "json")], level=logging.WARNING, force=True)
