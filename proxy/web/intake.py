"""Take a body in, within a limit that holds once it is inflated too."""

import asyncio
import sys
import zlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from gzip import GzipFile
from io import BytesIO
from typing import TypeVar

from aiohttp import web

from ..support.errors import Refusal, Unreadable
from .room import Share

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

T = TypeVar("T")

_PIECE = 256 << 10  # bytes; a body that inflates to one piece is inflated on the event loop
# Threads of its own, so that a body never waits behind the shortening of another.
_THREADS = ThreadPoolExecutor(2, "leadrope-inflate")


async def receive(request: web.Request, limit: int, share: Share | None = None) -> bytes:
    """The body as it came. Room is taken as it arrives, so a slow client holds little."""
    if (declared := request.content_length or 0) > limit:
        raise _too_large(limit)
    pieces, size = [], 0
    while piece := await request.content.readany():
        if (size := size + len(piece)) > limit:
            raise _too_large(limit)
        if share:  # once it is under way, for all of it, so that no body waits half read
            await share.cover(max(size, declared if size > _PIECE else 0))
        pieces.append(piece)
    return b"".join(pieces)


async def decoded(body: bytes, encoding: str, limit: int, share: Share) -> bytes:
    """The body without its compression. It is measured first, so as to wait for room."""
    if encoding in ("", "identity"):
        return body
    first = next(_inflated(body, encoding), b"")
    if len(first) < _PIECE:
        await share.cover(len(first))
        return first
    await share.cover(await _in_thread(lambda: _size(body, encoding, limit)))
    return await _in_thread(lambda: b"".join(_inflated(body, encoding)))


def _size(body: bytes, encoding: str, limit: int) -> int:
    size = 0
    for piece in _inflated(body, encoding):
        if (size := size + len(piece)) > limit:
            raise _too_large(limit)
    return size


def _inflated(body: bytes, encoding: str) -> Iterator[bytes]:
    try:
        match encoding:
            case "gzip" | "x-gzip" | "zstd":
                source = BytesIO(body)
                file = zstd.ZstdFile(source) if encoding == "zstd" else GzipFile(fileobj=source)
                yield from iter(lambda: file.read(_PIECE), b"")
            case "deflate":
                stream = zlib.decompressobj()
                while piece := stream.decompress(body, _PIECE):
                    yield piece
                    body = stream.unconsumed_tail
            case _:
                raise Unreadable
    except (OSError, EOFError, zlib.error, zstd.ZstdError) as error:
        raise Unreadable from error


async def _in_thread(work: Callable[[], T]) -> T:
    return await asyncio.wrap_future(_THREADS.submit(work))


def _too_large(limit: int) -> Refusal:
    message = f"The request is over Leadrope's limit of {limit >> 20} MiB (max_body_mb)."
    return Refusal(413, "request_too_large", message)
