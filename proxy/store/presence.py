"""Tell whether another process has a folder open."""

import os
import sys
import time
from contextlib import suppress
from pathlib import Path

if sys.platform != "win32":
    import fcntl

_TRUSTED = 0.02  # seconds; far less than a process takes from its announcement to its first request


class Presence:
    """Every process holds a shared lock. Only one that is alone can make it exclusive."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._file: int | None = None
        self._alone_until = 0.0

    def announce(self) -> None:
        self.withdraw()
        if sys.platform != "win32":
            with suppress(OSError):
                self._file = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o600)
                fcntl.lockf(self._file, fcntl.LOCK_SH)

    @property
    def is_alone(self) -> bool:
        """False where that cannot be told."""
        if time.monotonic() < self._alone_until:
            return True
        if sys.platform != "win32" and self._file is not None:
            with suppress(OSError):
                fcntl.lockf(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                fcntl.lockf(self._file, fcntl.LOCK_SH)
                self._alone_until = time.monotonic() + _TRUSTED
                return True
        return False

    def withdraw(self) -> None:
        if (file := self._file) is not None:
            self._file = None
            os.close(file)
