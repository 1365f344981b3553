"""What works directly works through Leadrope, and a provider that is busy gets no more load."""

import json
import sqlite3
from contextlib import closing
from random import Random

import pytest
from aiohttp import web

from tests.proxy.pipeline.test_random_conversations import (
    SETTINGS,
    Conversation,
    StoredResponses,
    run_each,
)
from tests.support.agent import Agent, page
from tests.support.clients import Chat, recalling
from tests.support.model import Say, calling
from tests.support.provider import RECALL
from tests.support.upstreams import sse, streaming


def refusal(status=400, message="no", **options):
    return web.json_response({"error": {"message": message}}, status=status, **options)


def refusing(word, status=400):
    """An upstream that refuses every request with a word in it."""
    return lambda _, body: (
        refusal(status) if word in json.dumps(body) else calling("fetch", url=str(len(str(body))))
    )


@pytest.mark.parametrize("status", [400, 403, 404, 422])
async def test_a_server_that_refuses_our_tool_still_gets_shorter_results(proxy, model, status):
    model.default, agent = refusing(RECALL, status), Agent(proxy)
    assert (await agent.ask()).status == 200
    for _ in range(1 + (status in (403, 404))):  # these may pass by themselves, once
        agent.observe(page())
        await proxy.restart()
        before = len(model.requests)
        assert (await agent.ask()).status == 200
    assert len(model.requests) == before + 1
    assert "48,200 EUR" in (shown := model.last["messages"][2]["content"])
    assert "kumquat" not in shown


@pytest.mark.parametrize("status", [400, 401, 500, 502])
async def test_at_last_the_clients_own_bytes_are_sent_and_that_is_remembered(
    proxy, model, status, caplog
):
    agent = Agent(proxy)
    await agent.step("fetch", page(), url="a")
    model.default = refusing("[leadrope", status)
    tries = 1 + (status != 400)  # any other trouble could end by chance once
    for _ in range(tries + 1):
        own, before = agent.body, len(model.requests)
        assert (await agent.ask()).status == 200
        assert model.requests[-1].body == own
        agent.observe(page("quay"))
    assert len(model.requests) == before + 1
    await proxy.server.settled()
    assert proxy.metric("resent_requests_total", remedy="own") == tries
    assert {r.fields["after_status"] for r in caplog.records if "sent again" in r.msg} == {status}


@pytest.mark.parametrize("statuses", [(502, 502), (401,), (403,), (404, 404), (409,)])
async def test_trouble_that_ends_by_itself_costs_the_conversation_nothing(proxy, model, statuses):
    agent = Agent(proxy)
    await agent.step("fetch", page(), url="a")
    await agent.ask(*map(refusal, statuses), calling("bash"))
    agent.observe("ok")
    assert "ref=" in (await agent.shown())[0]


@pytest.mark.parametrize(
    ("status", "message"),
    [(401, "The token expired at 2027-01-02"), (400, "Invalid 'metadata.note': string too long")],
)
async def test_stubs_that_did_not_help_are_taken_back(start, model, status, message):
    agent = Agent(await start(cut_above=10_000))
    for number in range(9):
        await agent.step("bash", f"{number} was here. " * 300, command=str(number))
    model.default = lambda *_: refusal(status, message)
    assert (await agent.ask()).status == status
    model.default = Say("Done.")
    assert "leadrope" not in "".join(await agent.shown())


async def test_one_server_error_changes_no_history(proxy, model):
    agent = Agent(proxy)
    await agent.step("fetch", page(), url="a")
    assert (await agent.ask(refusal(500))).status == 200
    assert model.requests[-1].body == model.requests[-2].body


@pytest.mark.parametrize(
    ("status", "headers"), [(429, {}), (503, {}), (529, {}), (400, {"Retry-After": "1"})]
)
async def test_a_busy_provider_gets_each_request_once(proxy, model, status, headers):
    model.default = lambda *_: refusal(status, headers=headers)
    assert [(await Agent(proxy).ask()).status for _ in range(3)] == [status] * 3
    assert len(model.requests) == 3


async def test_a_provider_that_is_down_gets_few_more_requests(proxy, model):
    model.default = lambda *_: refusal(500)
    assert {(await Agent(proxy).ask()).status for _ in range(50)} == {500}
    assert len(model.requests) == 56


@pytest.mark.parametrize("status", [401, 403])
async def test_a_revoked_key_makes_few_more_requests(proxy, model, status):
    model.default = lambda *_: refusal(status)
    assert {(await Agent(proxy).ask()).status for _ in range(50)} == {status}
    assert len(model.requests) == 54


async def test_a_refusal_that_opens_a_stream_has_a_way_back_too(proxy, model):
    client, error = Chat(proxy), sse({"error": {"code": 400, "message": "no such tool"}})
    client.stream = True
    assert (
        await client.ask(streaming(client, b": working\n\n", error), Say("Done."))
    ).status == 200
    assert client.text == "Done."
    assert RECALL.encode() not in model.requests[-1].body

    model.default = lambda *request: streaming(client, error)(*request)
    assert (await proxy.post(client.path, client.body)).body == error


async def test_the_clients_own_mistake_gets_the_answer_that_it_would_get_directly(proxy, model):
    agent = Agent(proxy)
    await agent.step("fetch", page(), url="a")
    model.default = lambda request, _: refusal(message=f"bad body of {request.content_length}")
    assert (await agent.ask()).json["error"]["message"] == f"bad body of {len(agent.body)}"
    model.default = Say("Done.")
    assert "ref=" in (await agent.shown())[0], "nothing was learned from it"


async def test_a_refused_hidden_round_is_asked_again_without_our_tool(client, proxy):
    await client.step("fetch", page(), url="a")
    reply = await client.ask(recalling(), refusal(), Say("Done."))
    assert (reply.status, client.text, client.called) == (200, "Done.", [])
    assert RECALL.encode() not in proxy.model.requests[-1].body


async def test_that_holds_although_a_stream_has_shown_the_first_attempt(client, proxy):
    await client.step("fetch", page(), url="a")
    await client.ask(
        recalling("Let me look at the page."), refusal(), Say("Let me look at the page. Done.")
    )
    client.say("Thanks.")
    await client.ask()
    before, after = (seen.json for seen in proxy.model.requests[-2:])
    assert after["tools"] == before["tools"]
    assert after[client.field][: len(before[client.field])] == before[client.field]


async def test_a_model_that_never_stops_recalling_is_asked_without_the_tool(client, proxy):
    await client.step("fetch", page(), url="a")
    proxy.model.default = lambda request, body: (
        recalling()(request, body) if RECALL in json.dumps(body) else Say("Done.")
    )
    assert ((await client.ask()).status, client.text) == (200, "Done.")


async def test_two_callers_who_get_the_same_reply_each_keep_their_own_history(proxy, model):
    """As from a gateway's cache. It must not pass for a renewed token."""
    model.default, runs = Say(calls=[("fetch", {}, "call_9fK2x7QmLp3Z")]), []
    for key in ("one", "other"):
        agent = Agent(proxy, headers={"x-api-key": key})
        runs.append((await agent.ask()).headers["X-Leadrope-Run"])
        agent.observe("ok")
        assert (await agent.ask()).headers["X-Leadrope-Run"] == runs[-1]
    assert len(set(runs)) == 2


class Ordeal(Conversation):
    """Its provider refuses at random whatever is not the client's own, and records go missing."""

    def __init__(self, proxy, setting, seed):
        super().__init__(proxy, setting, seed)
        self.refuses = Random(f"refusals {seed}")
        self.share = self.refuses.choice([0, 0.1, 0.3])
        proxy.model.default = self.upstream

    async def upstream(self, request, body):
        # Thinking aside, since the client's own would be refused once its history is lost.
        is_changed = "leadrope" in json.dumps(body) or (
            "cache_control" in json.dumps(body) and "cache_control" not in str(self.client.body)
        )
        if is_changed and self.refuses.random() < self.share:
            return refusal(self.refuses.choice([400, 400, 401, 403, 404, 413, 422]))
        return await self.provider(request, body)

    async def restart(self):
        await self.proxy.stop()
        with closing(sqlite3.connect(f"{self.proxy.settings['state']}/state.db")) as db, db:
            rows = db.execute("SELECT rowid FROM sealed ORDER BY rowid").fetchall()
            # A history that the upstream keeps cannot go on without the answers that it awaits.
            rows = [] if isinstance(self.client, StoredResponses) else rows
            lost = self.refuses.sample(rows, int(len(rows) * self.refuses.choice([0.2, 0.6, 1])))
            db.executemany("DELETE FROM sealed WHERE rowid = ?", lost)
        await self.proxy.restart()

    async def branch(self):
        await self.restart()

    async def count(self):
        pass

    async def ask(self):
        client = self.client
        client.stream = self.random.random() < 0.6
        attempt = self.attempt(breaks_in=None)
        status, data = await self.receive(None)
        assert status == 200, (data, self.provider.refusals[-1:])
        assert RECALL.encode() not in data
        client.whole = client.assemble(data) if client.stream else json.loads(data)
        client.said = client.items(client.whole)
        assert client.called == [name for name, *_ in attempt.said[-1].calls if name != RECALL]
        return True


@pytest.mark.parametrize("setting", SETTINGS)
async def test_every_conversation_that_would_finish_directly_finishes(proxy, setting):
    await run_each(Ordeal, proxy, setting)
