"""The dashboard at `/_leadrope/`: the files of this folder, and the data that they poll."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from importlib.resources import files
from typing import Any

from aiohttp import web
from msgspec import to_builtins

from ...settings import Settings
from ...store.base import FOR_DISPLAY
from ...store.cached import CachedStore
from ...store.records import Diff
from ...support.errors import Refusal
from ..access import Access
from ..api import Handler, as_json

_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
_HEADERS = {
    # With no Trusted Types policy allowed, the browser refuses to parse any string as markup.
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'; trusted-types 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}

Query = Mapping[str, str]


def routes(settings: Settings, store: CachedStore, access: Access) -> list[web.RouteDef]:
    def data(read: Callable[[Query], Awaitable[Any]]) -> Handler:
        async def handle(request: web.Request) -> Any:
            access.check_figures(request)
            access.check_admin(request)
            return await read(request.query)

        return as_json(handle)

    handlers = {
        "api/diff": data(partial(_diff, store)),
    }
    for file in files(__name__).iterdir():
        if kind := _TYPES.get(file.name.rpartition(".")[2]):
            path = "" if file.name == "index.html" else file.name
            handlers[path] = partial(_file, access, file.read_bytes(), kind)
    return [
        web.get("/_leadrope", _add_slash),
        *(web.get(f"/_leadrope/{path}", partial(_send, each)) for path, each in handlers.items()),
    ]


async def _add_slash(_: web.Request) -> web.Response:
    raise web.HTTPFound("_leadrope/")


async def _send(handler: Handler, request: web.Request) -> web.StreamResponse:
    response = await handler(request)
    response.headers.update(_HEADERS)
    return response


async def _file(access: Access, body: bytes, kind: str, request: web.Request) -> web.Response:
    try:
        access.check_page(request)
    except Refusal as refusal:
        return web.Response(text=f"{refusal}\n", status=refusal.status)
    return web.Response(body=body, content_type=kind, charset="utf-8")


async def _diff(store: CachedStore, query: Query) -> Any:
    key = query.get("key", "")
    # The store also holds whole histories, which are not the dashboard's to show.
    if key.startswith(FOR_DISPLAY) and (diff := await store.one(key, Diff)):
        return to_builtins(diff)
    raise Refusal(404, "unknown_diff", "The text of this change is no longer stored.")
