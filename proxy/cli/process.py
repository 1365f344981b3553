"""What a process that serves a proxy needs: its event loop and its limits."""

import asyncio
import contextlib
import gc
import sys
from collections.abc import Coroutine
from typing import Any, TypeVar

T = TypeVar("T")
_ENOUGH_FILES = 1 << 16


def run_loop(main: Coroutine[Any, Any, T]) -> T:
    try:
        import uvloop
    except ImportError:
        return asyncio.run(main)
    return uvloop.run(main)


def tune() -> None:
    """Call once the proxy has started."""
    _raise_open_file_limit()
    # What start-up built lives for ever, and the collector need not walk it again.
    gc.freeze()
    gc.set_threshold(20_000, 20, 20)
    # Threads do the bulk work. A short turn for them keeps streams flowing meanwhile.
    sys.setswitchinterval(0.001)


def _raise_open_file_limit() -> None:
    """A stream takes two sockets, and the usual limit is 1,024."""
    with contextlib.suppress(ImportError, ValueError, OSError):  # Windows has no such limit
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        most = _ENOUGH_FILES if hard == resource.RLIM_INFINITY else hard
        if 0 <= soft < most:
            resource.setrlimit(resource.RLIMIT_NOFILE, (most, hard))
