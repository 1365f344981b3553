"""The dashboard at `/_leadrope/`: the files of this folder, and the data that they poll."""

from collections.abc import Awaitable, Callable
from functools import partial
from importlib.resources import files

from aiohttp import web

from ...settings import Settings
from ...store.cached import CachedStore
from ...support.errors import Refusal
from ..access import Access
from ..api import Handler, as_json
from . import listing, overview, run
from .visit import View, Visit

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

_VIEWS = {
    "overview": overview.view,
    "proof": overview.against_holdout,
    "runs": listing.view,
    "run": run.view,
    "diff": run.diff,
}


def routes(settings: Settings, store: CachedStore, access: Access) -> list[web.RouteDef]:
    async def data(view: Callable[[Visit], Awaitable[View]], request: web.Request) -> View:
        access.check_figures(request)
        visit = Visit(store, request.query, access.is_admin(request))
        return await view(visit) | {
            "is_admin": visit.is_admin,
            "can_log_in": bool(access.token),
            "keep_text": settings.keep_text,
            "named_upstreams": list(settings.upstreams),
        }

    handlers = {f"api/{name}": as_json(partial(data, view)) for name, view in _VIEWS.items()}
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
