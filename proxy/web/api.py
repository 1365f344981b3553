"""The routes for programs: one caller's runs under `/_leadrope/runs/`, and `report`'s figures."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from aiohttp import web
from pydantic import BaseModel, StrictBool, ValidationError

from ..dialects import CHAT, rawjson
from ..ledger import GROUPINGS, books, periods, runs
from ..ledger.runs import RunSums
from ..settings import Settings
from ..state.board import Name, NewMessage, NewThread, Radio, RadioError, Wait, among, complaint
from ..store import keys
from ..store.cached import CachedStore
from ..store.records import Exchange, Handed
from ..support.errors import Refusal, StoreError
from ..values import SHARED_SCOPE
from .access import TOKEN_REQUIRED, Access
from .caller import Credentials, credentials_of, with_radio
from .gateway import error_response
from .intake import receive

_LARGEST_BODY = 1 << 20
_NO_CREDENTIALS = Credentials(frozenset(), frozenset(), "")
_UNKNOWN_RUN = 404, "unknown_run", "This credential has no run with that id."
_RADIO_OFF = (
    "The radio is off for {}. Start Leadrope with --radio, set radio for the run's team, or send "
    "X-Leadrope-Radio: on with each call. The last two count only once an agent has called a model."
)

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]


class _Wait(Wait):
    agent: Name


class _Outcome(BaseModel, extra="forbid"):
    solved: StrictBool


class _Asked(NamedTuple):
    """The run that a request names."""

    run: RunSums
    key: str  # of the asker's part of it
    sender: str
    is_own: bool  # all of its text is the asker's to read
    is_member: bool = False  # its radio is, since the asker's agents hear it anyway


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


def period_in(query: Mapping[str, str]) -> books.Period:
    try:
        return books.Period.parse(query.get("since", ""), query.get("until", ""))
    except ValueError as error:
        raise Refusal(400, "bad_request", str(error)) from None


@dataclass
class Api:
    settings: Settings
    store: CachedStore
    access: Access
    settled: Callable[[], Awaitable[None]]

    def routes(self) -> list[web.RouteDef]:
        run = "/_leadrope/runs/{run}"
        return [
            web.get("/_leadrope/api/report", as_json(self._report)),
            web.get(run, as_json(self._run)),
            web.post(f"{run}/outcome", as_json(self._outcome)),
            web.get(f"{run}/threads", as_json(self._threads)),
            web.post(f"{run}/threads", as_json(self._create)),
            web.post(f"{run}/threads/{{name}}/messages", as_json(self._send)),
            web.get(f"{run}/mentions", as_json(self._wait)),
        ]

    async def _report(self, request: web.Request) -> Any:
        self.access.check_figures(request)
        query = request.query
        if (by := query.get("by", "")) not in ("", *GROUPINGS):
            raise Refusal(400, "bad_request", f"by takes one of {', '.join(GROUPINGS)}")
        await self.settled()
        period, team, all_runs = period_in(query), query.get("team"), query.get("runs") == "all"
        return await periods.report(self.store, period, team, by, all_runs=all_runs)

    async def _run(self, request: web.Request) -> Any:
        sums, key, sender, is_own, _ = await self._asked(request)
        if self.access.is_admin(request):
            sums = await runs.sums_of(self.store, sums.name)
        run = await runs.load(self.store, sums, also=key)
        if not (sums.rows or run.board.threads):
            raise Refusal(*_UNKNOWN_RUN)
        if not (is_own or _made_all(sender, run.calls)):
            run = run.without_text(but_of=sender)
        return await asyncio.to_thread(run.shown)

    async def _outcome(self, request: web.Request) -> Any:
        run = (await self._asked(request)).run
        if not run.rows and self.access.is_admin(request):
            run = await runs.sums_of(self.store, run.name)
        solved = _Outcome.model_validate_json(await receive(request, _LARGEST_BODY)).solved
        if not run.rows:
            raise Refusal(*_UNKNOWN_RUN)
        books.enter_outcome(self.store.add, run.rows, solved=solved, at=time.time())
        if not await self.store.flush():
            raise StoreError("the outcome is waiting to be written")
        return {"run": run.name, "solved": solved}

    async def _threads(self, request: web.Request) -> Any:
        return {"threads": (await (await self._radio(request, reads=True)).board()).snapshot()}

    async def _create(self, request: web.Request) -> Any:
        radio = await self._radio(request, reads=False)
        thread = NewThread.model_validate_json(await receive(request, _LARGEST_BODY))
        return {"name": thread.name, "participants": await radio.create(thread)}

    async def _send(self, request: web.Request) -> Any:
        radio = await self._radio(request, reads=False)
        message = NewMessage.model_validate_json(await receive(request, _LARGEST_BODY))
        if deaf := [name for name in radio.off_for if among(name, message.mentions)]:
            raise Refusal(404, "radio_off", _RADIO_OFF.format(", ".join(deaf)))
        message.content = credentials_of(request).masked(message.content)
        return (await radio.send(request.match_info["name"], message)).shown()

    async def _wait(self, request: web.Request) -> Any:
        wait = _Wait.model_validate(dict(request.query))
        radio = await self._radio(request, reads=True)
        board, new = await radio.wait(wait.agent, wait.timeout)
        if new:
            await self.store.append_now(radio.log, Handed(wait.agent, tuple(m.id for m in new)))
        return {"mentions": [m.shown() for m in new], "threads": board.snapshot(wait.agent)}

    async def _radio(self, request: web.Request, *, reads: bool) -> Radio:
        _, key, sender, is_own, is_member = await self._asked(request)
        calls = await self.store.tail(keys.run_log("calls", key), 1_000, Exchange)
        switches = {call.agent: call.radio for call in calls}  # as at each agent's latest call
        team = request.headers.get("X-Leadrope-Team") or self.settings.team or ""
        asker = with_radio(self.settings.for_team(team), request.headers)
        if not (asker.radio or any(switches.values())):
            raise Refusal(404, "radio_off", _RADIO_OFF.format("this run, under this key"))
        if reads and not (is_own or is_member or _made_all(sender, calls)):
            raise Refusal(401, "admin_token_required", TOKEN_REQUIRED)
        return Radio(self.store, key, [name for name, on in switches.items() if on is False])

    async def _asked(self, request: web.Request) -> _Asked:
        name, access, store = request.match_info["run"], self.access, self.store
        credentials = _NO_CREDENTIALS if access.is_bearer(request) else credentials_of(request)
        scope = SHARED_SCOPE if self.settings.scope == "shared" else credentials.scope
        access.check_caller(request, scope)
        await self.settled()
        run, is_admin = await runs.sums_of(store, name, keys.owner(scope)), access.is_admin(request)
        if renewed := await store.one(keys.renewal(scope, name), str):
            earlier = await runs.sums_of(store, name, keys.owner(renewed))
            # A sub-agent may have begun under the new token before that was known for a renewal.
            run = RunSums(name, [*earlier.rows, *run.rows])
            key = keys.run(name, keys.owner(renewed))
            return _Asked(run, key, credentials.sender, is_admin, is_member=True)
        is_secret = bool(credentials.sender) and scope != SHARED_SCOPE
        key = keys.run(name, keys.owner(scope))
        return _Asked(run, key, credentials.sender, is_admin or is_secret)


def _made_all(sender: str, calls: Sequence[Exchange]) -> bool:
    """Whether one credential sent a whole run, in a scope that others can join."""
    return bool(sender and calls and calls[0].opens) and all(c.sender == sender for c in calls)
