"""The routes for programs under `/_leadrope/runs/`. Each credential sees only its own runs."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from aiohttp import web
from pydantic import ValidationError

from ..dialects import CHAT, rawjson
from ..settings import Settings
from ..state import runs
from ..state.board import Name, NewMessage, NewThread, Radio, RadioError, Wait, complaint
from ..store.cached import CachedStore
from ..store.records import Handed
from ..support.errors import Refusal, StoreError
from .access import check_caller
from .caller import scope_of
from .gateway import error_response
from .intake import receive

_LARGEST_BODY = 1 << 20
Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]


class _Wait(Wait):
    agent: Name


def as_json(handler: Callable[[web.Request], Awaitable[Any]]) -> Handler:
    """Serve what the handler returns, and its failures in OpenAI's error shape."""

    async def handle(request: web.Request) -> web.StreamResponse:
        try:
            status = 201 if request.method == "POST" else 200
            body = rawjson.encode(await handler(request))
            return web.Response(body=body, status=status, content_type="application/json")
        except ValidationError as error:
            refusal = Refusal(400, "bad_request", complaint(error))
        except RadioError as error:
            code = "unknown_thread" if error.status == 404 else "unknown_name"
            refusal = Refusal(error.status, code, str(error))
        except StoreError as error:
            refusal = Refusal(503, "store_unavailable", f"The store is unavailable: {error}")
        except Refusal as error:
            refusal = error
        return error_response(CHAT, refusal)

    return handle


@dataclass
class Api:
    settings: Settings
    store: CachedStore
    settled: Callable[[], Awaitable[None]]

    def routes(self) -> list[web.RouteDef]:
        run = "/_leadrope/runs/{run}"
        return [
            web.get(run, as_json(self._run)),
            web.get(f"{run}/threads", as_json(self._threads)),
            web.post(f"{run}/threads", as_json(self._create)),
            web.post(f"{run}/threads/{{name}}/messages", as_json(self._send)),
            web.get(f"{run}/mentions", as_json(self._wait)),
        ]

    async def _run(self, request: web.Request) -> Any:
        scope = self._scope(request)
        await self.settled()
        if run := await runs.describe(self.store, request.match_info["run"], scope):
            return run
        raise Refusal(404, "unknown_run", "This credential has no run with that id.")

    async def _threads(self, request: web.Request) -> Any:
        return {"threads": (await self._radio(request).board()).snapshot()}

    async def _create(self, request: web.Request) -> Any:
        radio = self._radio(request)
        thread = NewThread.model_validate_json(await receive(request, _LARGEST_BODY))
        return {"name": thread.name, "participants": await radio.create(thread)}

    async def _send(self, request: web.Request) -> Any:
        radio = self._radio(request)
        message = NewMessage.model_validate_json(await receive(request, _LARGEST_BODY))
        return (await radio.send(request.match_info["name"], message)).shown()

    async def _wait(self, request: web.Request) -> Any:
        radio, wait = self._radio(request), _Wait.model_validate(dict(request.query))
        board, new = await radio.wait(wait.agent, wait.timeout)
        if new:
            await self.store.append_now(radio.log, Handed(wait.agent, tuple(m.id for m in new)))
        return {"mentions": [m.shown() for m in new], "threads": board.snapshot(wait.agent)}

    def _radio(self, request: web.Request) -> Radio:
        scope = self._scope(request)
        if not self.settings.radio:
            raise Refusal(404, "radio_off", "The radio is off. Start Leadrope with --radio.")
        return Radio(self.store, request.match_info["run"], scope)

    def _scope(self, request: web.Request) -> str:
        scope = scope_of(request, self.settings.scope == "shared")
        check_caller(request, self.settings, scope)
        return scope
