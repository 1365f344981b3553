"""Fixtures for a client of each dialect, for a team, and for an outage of the store."""

import time
from contextlib import contextmanager

import pytest

from leadrope.proxy.support.errors import StoreError
from tests.support.agent import Agent
from tests.support.clients import CLIENTS
from tests.support.model import Say


@pytest.fixture(params=CLIENTS, ids=lambda kind: kind.name)
def dialect(request):
    return request.param


@pytest.fixture(params=[False, True], ids=["whole", "streamed"])
def stream(request):
    return request.param


@pytest.fixture
def client(proxy, dialect, stream):
    return dialect(proxy, stream)


@pytest.fixture
def streamer(proxy, dialect):
    return dialect(proxy, stream=True)


class Team:
    """The agents of one run, and its routes, under one credential."""

    def __init__(self, proxy, run="r1", key="sk-ours"):
        self.proxy, self.run = proxy, run
        self.credential = {"Authorization": f"Bearer {key}"}

    def agent(self, name, task="Find out why checkout is slow.", **fields):
        named = {"X-Leadrope-Run": self.run, "X-Leadrope-Agent": name} if self.run else {}
        headers = self.credential | named
        return Agent(self.proxy, task, system=f"You are the {name}.", headers=headers, **fields)

    async def stage(self, name, task, answer="Done."):
        """An agent that answers in one call."""
        agent = self.agent(name, task, tools=None)
        await agent.ask(Say(answer))
        return agent

    async def get(self, path="", run=None):
        return await self.proxy.get(f"/_leadrope/runs/{run or self.run}{path}", self.credential)

    async def post(self, path, **body):
        return await self.proxy.post(f"/_leadrope/runs/{self.run}{path}", body, self.credential)

    async def tell(self, name, content, thread="ops", sender="ana"):
        path = f"/threads/{thread}/messages"
        return await self.post(path, sender=sender, content=content, mentions=[name] * bool(name))

    async def messages(self):
        threads = (await self.get("/threads")).json["threads"]
        return [(m["sender"], m["content"]) for thread in threads for m in thread["messages"]]

    async def handoffs(self, run=None):
        return (await self.get(run=run)).json["handoffs"]

    async def verdicts(self, run=None):
        return [(h["kind"], h["from"], h["to"], h["verdict"]) for h in await self.handoffs(run)]


@pytest.fixture
def new_team():
    return Team


@pytest.fixture
async def team(start):
    """A run with the radio on, and a thread `ops` for ana and ben."""
    team = Team(await start(radio=True))
    await team.post("/threads", name="ops", participants=["ana", "ben"])
    return team


@pytest.fixture
def outage(monkeypatch):
    """Make some operations of a proxy's store fail for the length of a `with` block."""

    async def down(*_):
        raise StoreError("the store is down")

    @contextmanager
    def during(proxy, operations=("get", "write", "tail")):
        with monkeypatch.context() as patch:
            for operation in operations:
                patch.setattr(proxy.server.services.store.backend, operation, down)
            yield

    return during


@pytest.fixture
def pause(monkeypatch):
    """Move the wall clock on by some minutes."""

    def move_on(minutes):
        now = time.time
        monkeypatch.setattr(time, "time", lambda: now() + minutes * 60)

    return move_on
