"""One host that requests are forwarded to, and the context windows that it reports."""

from __future__ import annotations

import io
import os
import re
import socket
import ssl
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from ipaddress import ip_address
from typing import Any
from urllib.request import getproxies, proxy_bypass

import aiohttp
from aiohttp_socks import ProxyConnectionError, ProxyConnector, ProxyError, ProxyTimeoutError
from multidict import CIMultiDict
from yarl import URL

from .support import aws_signing
from .support.errors import Refusal
from .support.windows import Windows

Body = bytes | aiohttp.StreamReader

LONGEST_HEADER = 1 << 17
_SOCKS_FAILURES = ProxyError, ProxyConnectionError, ProxyTimeoutError
_FAILURES = aiohttp.ClientError, TimeoutError, *_SOCKS_FAILURES
# Probe after a minute of silence, and give up after two more. macOS has its own name for the first.
_KEEP_ALIVE = {"TCP_KEEPIDLE": 60, "TCP_KEEPALIVE": 60, "TCP_KEEPINTVL": 30, "TCP_KEEPCNT": 4}
_LITELLM = ("x-litellm-call-id", "x-litellm-version")
_HOP_BY_HOP = frozenset(
    {"connection", "keep-alive", "proxy-authenticate", "proxy-authorization", "proxy-connection"}
    | {"te", "trailer", "transfer-encoding", "upgrade", "host", "expect"}
)
_NOT_UTF8 = re.compile("[\udc80-\udcff]")
# A base such as Gemini's /v1beta/openai already holds its version, so a client's /v1 is dropped.
_VERSIONED = re.compile(r"/(v\d[^/]*|deployments)(/|$)")
# Google's clients name a version of their own, which takes the place of the base's.
_PRERELEASE = re.compile(r"/v\d+(alpha|beta)\d*/")
_LAST_VERSION = re.compile(r"/v\d[^/]*(/openai)?$")


def end_to_end(headers: Mapping[str, str], *, keep_length: bool = False) -> CIMultiDict[str]:
    """The headers that belong to the message, and not to one connection or to Leadrope."""
    kept = CIMultiDict(
        [
            (name, value if value.isascii() else _legible(value))
            for name, value in headers.items()
            if _is_end_to_end(name)
        ]
    )
    for name in headers.get("Connection", "").replace(",", " ").split():
        kept.popall(name, None)
    if not keep_length:
        kept.popall("Content-Length", None)
    return kept


@lru_cache(256)
def _is_end_to_end(name: str) -> bool:
    return name.lower() not in _HOP_BY_HOP and not name.lower().startswith("x-leadrope-")


def _legible(value: str) -> str:
    """aiohttp writes only UTF-8, and would drop other bytes. HTTP's older encoding is Latin-1."""
    return _NOT_UTF8.sub(lambda byte: chr(ord(byte[0]) - 0xDC00), value)


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ip_address(host or "").is_loopback
    except ValueError:
        return False


def _proxy_for(url: URL) -> URL | None:
    """Looked up once: aiohttp's `trust_env` would do it in a thread for every request."""
    proxies = getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    is_here = url.host in ("localhost", "127.0.0.1", "::1")
    if not proxy or is_here or proxy_bypass(url.host_port_subcomponent or ""):
        return None
    return URL(proxy if "://" in proxy else f"http://{proxy}")


class _KeptAlive(aiohttp.TCPConnector):
    """A model can think in silence for longer than a NAT remembers an idle connection."""

    async def connect(self, *args: Any, **options: Any) -> aiohttp.connector.Connection:
        connection = await super().connect(*args, **options)
        tcp = connection.transport and connection.transport.get_extra_info("socket")
        with suppress(OSError):  # it has closed already, which the request will find out
            if tcp and not tcp.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE):
                tcp.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
                for name in _KEEP_ALIVE.keys() & vars(socket):
                    tcp.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), _KEEP_ALIVE[name])
        return connection


class _KeptAliveOverSocks(_KeptAlive, ProxyConnector):
    pass


class _NoSocket(Exception):
    """The upstream has answered a WebSocket handshake with an ordinary reply."""


class Upstream:
    def __init__(self, base: str) -> None:
        url = URL(base)
        self.address = str(url.with_user(None).with_query(None))  # without credentials
        self.host = url.host or ""
        self.is_litellm = False  # It becomes true once a reply has LiteLLM's headers.
        self._origin = str(url.origin())
        self.root = f"{self._origin}/"  # Each of its addresses begins with this.
        self._base = url.raw_path.rstrip("/")
        self._query = url.raw_query_string.split("&")
        self.windows = Windows(
            lambda: self.send("GET", self.url("/api/ps"), CIMultiDict(), b"", decode=True)
        )
        self.signer: aws_signing.Signer | None = None  # only if this is Bedrock
        self._login = aiohttp.BasicAuth.from_url(url)
        proxy = _proxy_for(url)
        pool: dict[str, Any] = {"limit": 0, "keepalive_timeout": 4}
        if os.environ.keys() & {"SSL_CERT_FILE", "SSL_CERT_DIR"}:
            pool["ssl"] = ssl.create_default_context()  # aiohttp reads these only once, at import
        if proxy and proxy.scheme.startswith("socks"):
            # Names are resolved by the proxy, whether or not its scheme says so with an a or an h.
            socks = str(proxy.with_scheme(proxy.scheme.rstrip("ah")))
            connector: aiohttp.TCPConnector = _KeptAliveOverSocks.from_url(socks, rdns=True, **pool)
            proxy = None
        else:
            connector = _KeptAlive(**pool)
        self._new_session = partial(
            aiohttp.ClientSession,
            connector=connector,
            timeout=aiohttp.ClientTimeout(total=None, sock_connect=10),
            cookie_jar=aiohttp.DummyCookieJar(),
            skip_auto_headers=("User-Agent", "Accept", "Accept-Encoding", "Content-Type"),
            max_field_size=LONGEST_HEADER,
            max_line_size=LONGEST_HEADER,
            proxy=proxy,
        )
        self._session = self._new_session()

    def url(self, path: str, query: str = "") -> URL:
        """Join a client's path to the base, which may or may not end in `/v1`."""
        base, root = self._base, self._base.removesuffix("/v1")
        if base and path.startswith((f"{base}/", f"{root or base}/")):
            base = ""
        elif path.startswith("/v1/") and base == root and _VERSIONED.search(base):
            path = path if path.startswith("/v1/messages") else path.removeprefix("/v1")
        elif path.startswith(("/v1/", "/api/")):
            base = root
        elif _PRERELEASE.match(path):
            base = _LAST_VERSION.sub("", base)
        given = {pair.partition("=")[0] for pair in query.split("&")}
        defaults = [pair for pair in self._query if pair.partition("=")[0] not in given]
        query = "&".join(filter(None, (*defaults, query)))
        return URL(f"{self._origin}{base}{path}{'?' if query else ''}{query}", encoded=True)

    def path_to(self, target: URL) -> str | None:
        """The path and query for which `url` gives the target. None if it lies outside the base."""
        # The base's own query can hold the operator's key, and `url` adds it again anyway.
        pairs = [pair for pair in target.raw_query_string.split("&") if pair not in self._query]
        query, whole = "&".join(pairs), target.raw_path
        for start in (self._base.removesuffix("/v1"), self._base, ""):
            path = whole.removeprefix(start)
            if path.startswith("/") and self.url(path).raw_path == whole:
                return f"{path}?{query}" if query else path
        return None

    async def send(
        self,
        method: str,
        url: URL,
        headers: CIMultiDict[str],
        body: Body,
        *,
        decode: bool,
    ) -> aiohttp.ClientResponse:
        headers, body = await self._authorized(method, url, headers, body)
        try:
            reply = await self._session.request(
                method,
                url,
                headers=headers,
                data=_payload(body),
                allow_redirects=False,
                auto_decompress=decode,
            )
        except _FAILURES as error:
            raise self.unreachable(error) from error
        self.is_litellm = self.is_litellm or any(map(reply.headers.get, _LITELLM))
        return reply

    async def open_socket(
        self, url: URL, headers: CIMultiDict[str], protocols: Sequence[str], limit: int
    ) -> tuple[aiohttp.ClientResponse, aiohttp.ClientWebSocketResponse | None]:
        """The reply to a WebSocket handshake and, if the upstream agreed, the socket."""
        replies = []

        async def once(
            request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
        ) -> aiohttp.ClientResponse:
            # Left alone, aiohttp would follow a redirect with the key, and drop a refusal's body.
            replies.append(reply := await send(request))
            if reply.status != 101:
                raise _NoSocket
            return reply

        headers, _ = await self._authorized("GET", url, headers, b"")
        async with self._new_session(middlewares=[once], connector_owner=False) as session:
            try:
                opened = await session.ws_connect(
                    url, headers=headers, protocols=protocols, max_msg_size=limit
                )
            except _NoSocket:
                opened = None
            except _FAILURES as error:
                raise self.unreachable(error) from error
        return replies[-1], opened

    async def _authorized(
        self, method: str, url: URL, headers: CIMultiDict[str], body: Body
    ) -> tuple[CIMultiDict[str], Body]:
        """The last change to a request, since a signature covers all of it."""
        if self._login:
            headers.setdefault("Authorization", self._login.encode())
        if self.signer and aws_signing.needs_signature(url, headers):
            return await self.signer.signed(method, url, headers, body)
        if aws_signing.is_signed(headers):
            message = (
                "An AWS signature cannot pass through a proxy. Use a Bedrock API key, or switch on "
                "Leadrope's setting aws_signing. It then signs for Bedrock's own hosts, and for an "
                "upstream that is named bedrock."
            )
            raise Refusal(400, "aws_signing_off", message)
        return headers, body

    def unreachable(self, error: Exception) -> Refusal:
        if isinstance(error, aiohttp.ClientSSLError):
            fix = "Its TLS handshake failed; check the scheme and the certificate."
        elif isinstance(error, (aiohttp.ClientProxyConnectionError, *_SOCKS_FAILURES)):
            fix = "The proxy in HTTPS_PROXY, HTTP_PROXY or ALL_PROXY did not connect to it."
        elif not isinstance(error, aiohttp.ClientConnectorError | TimeoutError):
            fix = "It broke off the reply; check its log."
        elif self._origin.endswith(":11434"):
            fix = "Start Ollama with `ollama serve`, or name another server with --upstream."
        else:
            fix = "Check that it is running, and that this is the right address."
        message = f"Leadrope got no answer from the upstream at {self.address}. {fix}"
        return Refusal(502, "upstream_unreachable", message)

    async def __aenter__(self) -> Upstream:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()


def _payload(body: Body) -> object:
    # aiohttp writes bytes in one piece, which would stall other streams on a very large body.
    return io.BytesIO(body) if isinstance(body, bytes) and len(body) > 1 << 20 else body or None
