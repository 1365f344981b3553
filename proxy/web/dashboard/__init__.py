"""The dashboard at `/_leadrope/`: the files of this folder, and the data that they poll."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from importlib.resources import files
from typing import Any

from aiohttp import web
from msgspec import to_builtins

from ...settings import Settings
from ...state.board import Radio
from ...store.cached import CachedStore
from ...store.keys import ALL_EXCHANGES, DIFFS, run_log
from ...store.records import Diff, Exchange, RunEvent
from ...support.errors import Refusal
from ..access import check_admin, check_page
from ..api import Handler, as_json
from . import views

# Records are decoded on the event loop, and every open page asks again each two seconds.
MOST_CALLS = 5_000
MOST_RUN_EVENTS = 1_000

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


def routes(settings: Settings, store: CachedStore) -> list[web.RouteDef]:
    def data(read: Callable[[CachedStore, Query], Awaitable[Any]]) -> Handler:
        async def handle(request: web.Request) -> Any:
            check_admin(request, settings)
            return await read(store, request.query)

        return as_json(handle)

    handlers = {
        "api/overview": data(_overview),
        "api/run": data(_run),
        "api/diff": data(_diff),
    }
    for file in files(__name__).iterdir():
        if kind := _TYPES.get(file.name.rpartition(".")[2]):
            path = "" if file.name == "index.html" else file.name
            handlers[path] = partial(_file, settings, file.read_bytes(), kind)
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


async def _file(settings: Settings, body: bytes, kind: str, request: web.Request) -> web.Response:
    try:
        check_page(request, settings)
    except Refusal as refusal:
        return web.Response(text=f"{refusal}\n", status=refusal.status)
    return web.Response(body=body, content_type=kind, charset="utf-8")


async def _overview(store: CachedStore, _: Query) -> Any:
    calls = await store.tail(ALL_EXCHANGES, MOST_CALLS + 1, Exchange)
    return await asyncio.to_thread(views.overview, calls[-MOST_CALLS:], len(calls) > MOST_CALLS)


async def _run(store: CachedStore, query: Query) -> Any:
    run, scope = query.get("run", ""), query.get("scope", "")
    events = await store.tail(run_log("run", run, scope), MOST_RUN_EVENTS + 1, RunEvent)
    board = await Radio(store, run, scope).board()
    if not events and not board.threads:
        raise Refusal(404, "unknown_run", "No such run is stored. It may have expired.")
    clipped = len(events) > MOST_RUN_EVENTS
    return await asyncio.to_thread(views.run, events[-MOST_RUN_EVENTS:], board, clipped)


async def _diff(store: CachedStore, query: Query) -> Any:
    key = query.get("key", "")
    # The store also holds whole histories, which are not the dashboard's to show.
    if key.startswith(DIFFS) and (diff := await store.one(key, Diff)):
        return to_builtins(diff)
    raise Refusal(404, "unknown_diff", "The text of this change is no longer stored.")
