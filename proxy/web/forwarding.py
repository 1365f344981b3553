"""Send a client's request upstream, and pass a reply on without reading it."""

from dataclasses import dataclass

import aiohttp
from aiohttp import web
from multidict import CIMultiDict

from ..pipeline.way_back import may_be_our_fault
from ..upstream import Upstream, end_to_end
from ..values import Caller
from .addresses import reply_headers

BROKEN = (aiohttp.ClientError, TimeoutError)

_DECODABLE = ("gzip", "deflate", "zstd", "identity")
_IDEMPOTENCY = "Idempotency-Key"
_OF_THE_BYTES = ("Content-Encoding", "Content-MD5", "Content-Digest", "Repr-Digest", "Digest")


class Aborted(Exception):
    """The reply began, and cannot be finished."""


@dataclass(slots=True)
class Forwarding:
    client: web.Request
    caller: Caller
    upstream: Upstream
    sent: int = 0  # requests

    async def send(
        self, own: bytes | aiohttp.StreamReader, rewritten: bytes | None, *, decode: bool
    ) -> aiohttp.ClientResponse:
        """The rewritten body if there is one, or else the client's own."""
        headers = end_to_end(self.client.headers, keep_length=not rewritten)
        for name in _OF_THE_BYTES if rewritten else ():
            headers.popall(name, None)
        if decode and (accepted := headers.get("Accept-Encoding")):
            known = [each for each in accepted.split(",") if each.strip().startswith(_DECODABLE)]
            headers["Accept-Encoding"] = ",".join(known).strip() or "identity"
        if self.sent and _IDEMPOTENCY in headers:  # or the upstream would repeat its first answer
            headers[_IDEMPOTENCY] += f"-{self.sent}"
        self.sent += 1
        method, url = self.client.method, self.upstream.url(self.caller.path, self.caller.query)
        return await self.upstream.send(method, url, headers, rewritten or own, decode=decode)

    def headers_of(
        self, reply: aiohttp.ClientResponse, *, keep_length: bool = False
    ) -> CIMultiDict[str]:
        prefix = self.caller.prefix
        return reply_headers(self.client, prefix, self.upstream, reply, keep_length=keep_length)

    async def pass_through(
        self, own: bytes | aiohttp.StreamReader, rewritten: bytes | None = None
    ) -> web.StreamResponse:
        """Forward a request whose reply is not read."""
        reply = await self.send(own, rewritten, decode=False)
        if rewritten and may_be_our_fault(reply.status, reply.headers):
            reply.release()
            reply = await self.send(own, None, decode=False)
        return await self.pass_on(reply, self.headers_of(reply, keep_length=True))

    async def pass_on(
        self, reply: aiohttp.ClientResponse, headers: CIMultiDict[str], start: bytes = b""
    ) -> web.StreamResponse:
        """Relay a reply byte for byte, as it arrives. `start` is what has been read of it."""
        response = web.StreamResponse(status=reply.status, reason=reply.reason, headers=headers)
        async with reply:
            await response.prepare(self.client)
            await copy(start, reply, response)
        await response.write_eof()
        return response


async def copy(start: bytes, reply: aiohttp.ClientResponse, response: web.StreamResponse) -> None:
    data = start or await next_bytes(reply)
    while data:
        await response.write(data)
        data = await next_bytes(reply)


async def next_bytes(reply: aiohttp.ClientResponse) -> bytes:
    try:
        return await reply.content.readany()
    except BROKEN as error:
        raise Aborted from error
