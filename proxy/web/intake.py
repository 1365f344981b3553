"""Read a request's body, within a limit that holds after decompression too."""

from __future__ import annotations

import asyncio
import gzip
import io
import sys
import zlib

from aiohttp import web

from ..values import Refusal

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd


class Unreadable(Exception):
    """The body is not a request in its dialect, or its compression cannot be undone."""


async def receive(request: web.Request, limit: int) -> bytes:
    """The body as it came."""
    if (request.content_length or 0) > limit:
        raise _too_large(limit)
    try:
        return await request.read()
    except web.HTTPRequestEntityTooLarge:
        raise _too_large(limit) from None


async def decoded(body: bytes, encoding: str, limit: int) -> bytes:
    """The body without its compression."""
    if encoding in ("", "identity"):
        return body
    plain = await asyncio.to_thread(_inflate, body, encoding, limit + 1)
    if len(plain) > limit:
        raise _too_large(limit)
    return plain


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
