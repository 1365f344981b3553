"""A port that stays a test's own while nothing listens on it."""

import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def reserved_port() -> Iterator[int]:
    """It refuses connections, and only a server that asks for it by number can have it.

    A port that was merely free a moment ago may be handed to a server in another worker.
    """
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        port = holder.getsockname()[1]
        if sys.platform != "linux":  # Other systems let no server bind beside the holder.
            holder.close()
        yield port
