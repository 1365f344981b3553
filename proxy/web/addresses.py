"""Keep the addresses in a reply's headers on the route that the request took.

A client sends its key, and often its prompt, to the address in a redirect or at the start of an
upload. Without the `/to/NAME` of its base URL, that would lead to the default upstream.
"""

import re

import aiohttp
from aiohttp import web
from multidict import CIMultiDict
from yarl import URL

from ..upstream import Upstream, end_to_end

_NAMES_AN_ADDRESS = ("location", "-url", "-uri")
_LINKED = re.compile(r"(?<=<)[^<>]*(?=>)")
# Google's SDKs put the host of their base URL in this address, whichever host it names.
_UPLOAD = "x-goog-upload-url"


def reply_headers(
    request: web.Request,
    prefix: str,
    upstream: Upstream,
    reply: aiohttp.ClientResponse,
    *,
    keep_length: bool = False,
) -> CIMultiDict[str]:
    """The headers for the client, whose path to Leadrope began with `prefix`."""
    prefix = f"{request.get('prefix', '')}{prefix}"  # `wrap` has taken its own off the path

    def rerouted(address: str, header: str) -> str:
        if not (address.startswith(("/", ".")) or "://" in address):
            return address  # the client joins it to its own path, prefix and all
        try:
            target = reply.url.join(URL(address, encoded=True))
            is_own = target.origin() == reply.url.origin()
        except ValueError:
            return address
        if not (is_own or (header == _UPLOAD and prefix)):
            return address
        path = upstream.path_to(target)
        if path is None and header != _UPLOAD:
            return str(target)  # Leadrope cannot reach it, so the client goes there directly
        path = prefix + (path or target.raw_path_qs)
        # A path alone stays right behind a load balancer, but only redirects are sure to take one.
        is_enough = header == "location" or address.startswith("/")
        return path if is_enough and not path.startswith("//") else _origin(request) + path

    headers: CIMultiDict[str] = CIMultiDict()
    for name, value in end_to_end(reply.headers, keep_length=keep_length).items():
        header = name.lower()
        if header == "link":
            value = _LINKED.sub(lambda found: rerouted(found[0], "link"), value)
        elif value.startswith(upstream.root) or _is_address(header, value):
            value = rerouted(value, header)
        headers.add(name, value)
    return headers


def _is_address(header: str, value: str) -> bool:
    """Neither sign is enough alone: a location can be a region, and an id can start with a /."""
    if header in ("location", "content-location"):
        return bool(value)
    return header.endswith(_NAMES_AN_ADDRESS) and value.startswith(("/", "http://", "https://"))


def _origin(request: web.Request) -> str:
    """Leadrope's address, as the client knows it."""
    is_secure = request.headers.get("X-Forwarded-Proto", "").startswith("https")
    return f"{'https' if is_secure else request.scheme}://{request.host}"
