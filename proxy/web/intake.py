"""Take a body in, within a limit that holds once it is inflated too."""

from __future__ import annotations

import asyncio
import gzip
import io
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from aiohttp import web

from ..support.errors import Refusal, Unreadable
from .room import Share

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd


_WORKING_COPIES = 3  # of a body: its texts, their rewrites and what is forwarded
_LIGHT = 256 << 10  # bytes that are inflated on the event loop
_USUAL_RATIO = 8
# Threads of its own, so that a body never waits behind the shortening of another.
_THREADS = ThreadPoolExecutor(2, "leadrope-inflate")


async def receive(request: web.Request, limit: int, share: Share | None = None) -> bytes:
    """The body as it came. Room is taken as it arrives, so a slow client holds little."""
    if (request.content_length or 0) > limit:
        raise _too_large(limit)
    pieces, size = [], 0
    while piece := await request.content.readany():
        if (size := size + len(piece)) > limit:
            raise _too_large(limit)
        if share:
            await share.for_request(len(piece))
        pieces.append(piece)
    return b"".join(pieces)


async def decoded(body: bytes, encoding: str, limit: int, share: Share) -> bytes:
    """The body without its compression, and with room to work on it."""
    if encoding in ("", "identity"):
        await share.for_request(_WORKING_COPIES * len(body))
        return body
    most = 0
    while most <= limit:
        more = min(_USUAL_RATIO * max(most, len(body), 1024), limit + 1) - most
        await share.for_request(more)
        inflate = partial(_inflate, body, encoding, most := most + more)
        plain = inflate() if most <= _LIGHT else await asyncio.wrap_future(_THREADS.submit(inflate))
        if len(plain) < most:
            await share.for_request(max(0, (1 + _WORKING_COPIES) * len(plain) - most))
            return plain
        del plain
    raise _too_large(limit)


def _inflate(body: bytes, encoding: str, most: int) -> bytes:
    try:
        match encoding:
            case "gzip" | "x-gzip":
                return gzip.GzipFile(fileobj=io.BytesIO(body)).read(most)
            case "zstd":
                return zstd.ZstdFile(io.BytesIO(body)).read(most)
            case "deflate":
                return zlib.decompressobj().decompress(body, most)
    except (OSError, EOFError, zlib.error, zstd.ZstdError) as error:
        raise Unreadable from error
    raise Unreadable


def _too_large(limit: int) -> Refusal:
    message = f"The request is over Leadrope's limit of {limit >> 20} MiB (max_body_mb)."
    return Refusal(413, "request_too_large", message)
