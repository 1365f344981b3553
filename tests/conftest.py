"""A real proxy between a real client and a scripted model, all on loopback."""

import json
import os
from contextlib import AsyncExitStack
from dataclasses import dataclass
from pathlib import Path

import aiohttp
import pytest

from leadrope.proxy.server import serving
from leadrope.proxy.settings import Settings
from tests.support.model import Model
from tests.support.ports import reserved_port


@dataclass
class Reply:
    status: int
    headers: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def actions(self):
        return self.headers.get("X-Leadrope-Actions", "")


class Rig:
    def __init__(self, model, session, settings):
        self.model, self.session, self.settings = model, session, settings
        self._stack = AsyncExitStack()

    async def restart(self, **changes):
        await self.stop()
        self.settings |= changes
        self.server = await self._stack.enter_async_context(serving(Settings(**self.settings)))
        self.url = self.server.url

    async def stop(self):
        await self._stack.aclose()

    @property
    def admin(self):
        return {"X-Leadrope-Admin": self.server.admin_token}

    @property
    def _knows_the_folders_token(self):
        return hasattr(self, "server") and "admin_token" not in self.settings

    async def request(self, method, path, body=None, headers=None):
        """Without any headers, Leadrope's own routes are asked as the operator."""
        if headers is None and path.startswith("/_leadrope/") and self._knows_the_folders_token:
            headers = self.admin
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        headers = {"Content-Type": "application/json"} | (headers or {})
        async with self.session.request(method, self.url + path, data=data, headers=headers) as r:
            return Reply(r.status, r.headers, await r.read())

    async def post(self, path, body, headers=None):
        return await self.request("POST", path, body, headers)

    async def get(self, path, headers=None):
        return await self.request("GET", path, None, headers)

    def metric(self, name, **labels):
        return (
            self.server.services.metrics.registry.get_sample_value(f"leadrope_{name}", labels) or 0
        )


@pytest.fixture(autouse=True)
def _no_settings_from_the_environment(monkeypatch):
    for name in [name for name in os.environ if name.startswith("LEADROPE_")]:
        monkeypatch.delenv(name)


@pytest.fixture
def idle_port():
    with reserved_port() as port:
        yield port


@pytest.fixture
def new_model(aiohttp_server):
    async def make():
        model = Model()
        server = await aiohttp_server(model.app())
        model.url = f"http://127.0.0.1:{server.port}"
        return model

    return make


@pytest.fixture
async def model(new_model):
    return await new_model()


@pytest.fixture
async def start(model, tmp_path):
    """Start a proxy with the given settings. Those of one test share a state folder."""
    async with AsyncExitStack() as stack:
        session = await stack.enter_async_context(
            aiohttp.ClientSession(cookie_jar=aiohttp.DummyCookieJar())
        )

        async def launch(**settings):
            defaults = {"upstream": model.url, "port": 0, "state": str(tmp_path / "state")}
            defaults["cut_above"] = 500  # so that a result can be oversized and still brief
            rig = Rig(model, session, defaults | settings)
            await rig.restart()
            stack.push_async_callback(rig.stop)
            return rig

        yield launch


@pytest.fixture
async def proxy(start):
    return await start()


@pytest.fixture(scope="session")
def shared():
    """Other people's recordings, which are not part of the project."""
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("the recordings in ../shared are not here")
    return folder
