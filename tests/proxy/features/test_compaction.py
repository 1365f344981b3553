"""Old results become stubs only when the provider shows that its window is full."""

import json
import re

import pytest
from aiohttp import web

from leadrope.proxy.support import tokens
from tests.support.agent import Agent
from tests.support.claude import MODEL
from tests.support.claude import noise as data
from tests.support.clients import Anthropic
from tests.support.model import Say, calling

GONE = "was removed"


class Counted(Agent):
    """Its provider reports `scale` tokens for each of Leadrope's, and refuses over `most`."""

    scale, most, answered_by = 1, float("inf"), None

    async def ask(self, *script):
        script = list(script)

        def answer(request, body):
            size = round(tokens.exact(json.dumps(body["messages"])) * self.scale)
            if size > self.most:
                error = {"message": "Too long.", "code": "context_length_exceeded"}
                return web.json_response({"error": error}, status=400)
            say = script.pop(0) if script else Say("Done.")
            reply = self.proxy.model.render(Say(say.text, say.calls, size), request.path, body)
            name = self.answered_by or body["model"]
            return web.json_response(json.loads(reply.body) | {"model": name})

        self.proxy.model.default = answer
        return await super().ask()


async def walk(agent, steps, url=str):
    """Take the steps; return the indexes of the requests that compacted."""
    compacted = []
    for n in range(steps):
        await agent.step("fetch", data(n), url=url(n))
        compacted += [n] * ("compact" in agent.reply.actions)
    return compacted


def with_history(agent, thousands):
    """So many tokens of results that the proxy has not seen."""
    for n in range(thousands * 1_000 // 1_520):
        call = {"id": f"c{n}", "function": {"name": "fetch", "arguments": f'{{"url": {n}}}'}}
        agent.messages.append({"role": "assistant", "tool_calls": [call]})
        agent.observe(data(f"old {n}"))
    return agent


def local(proxy, window=12_000):
    proxy.model.loaded = [{"name": "local:latest", "context_length": window}]
    return Counted(proxy, model="local")


async def test_results_stay_however_old_or_often_repeated(proxy, pause):
    agent = Counted(proxy)
    assert await walk(agent, 50, url=lambda _: "status") == []
    pause(2 * 24 * 60)
    assert GONE not in "".join(await agent.shown())


async def test_nothing_goes_on_leadropes_own_count(proxy):
    agent = with_history(Counted(proxy, model="gpt-4o"), 150)
    agent.scale = 0.5
    assert await walk(agent, 3) == []


@pytest.mark.parametrize(
    ("fields", "thousands", "compacts"),
    [
        ({"model": "gpt-5.4-mini"}, 230, False),
        ({"model": "gpt-5.4-mini"}, 260, True),
        ({"model": "gpt-5-chat-latest"}, 120, True),
        ({"model": "gpt-4o"}, 105, False),
        ({"model": "gpt-4o", "max_tokens": 16_000}, 105, True),
        ({"model": MODEL, "max_tokens": 64_000}, 150, False),
    ],
)
async def test_the_count_is_held_against_what_the_input_may_take(
    proxy, fields, thousands, compacts
):
    agent = with_history(Counted(proxy, **fields), 80)
    await agent.ask(calling("fetch"))
    agent.scale = thousands * 1_000 / agent.reply.json["usage"]["prompt_tokens"]
    agent.observe("Nothing.")
    assert await walk(agent, 2) == [1] * compacts


async def test_the_window_is_that_of_the_model_that_answers(proxy):
    agent = with_history(Counted(proxy, model="gpt-3.5-turbo"), 20)
    agent.answered_by = "gpt-4.1"
    assert await walk(agent, 3) == []


async def test_the_passes_of_a_hosted_tool_do_not_add_up_to_a_full_window(proxy):
    client = Anthropic(proxy, model="claude-haiku-4-5")
    for n in range(8):
        await client.step("fetch", data(n, 400), url=n)
    search = {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {}}
    call = {"type": "tool_use", "id": "toolu_9", "name": "fetch", "input": {}}
    reply = {"role": "assistant", "model": "claude-haiku-4-5", "content": [search, call]}
    usage = {"usage": {"input_tokens": 195_000}, "stop_reason": "tool_use"}
    await client.ask(web.json_response(reply | usage))
    client.observe("More.")
    assert "compact" not in (await client.ask()).actions


@pytest.mark.parametrize("is_new", [True, False], ids=["a new step", "a new question"])
async def test_a_request_that_is_refused_as_too_long_is_compacted_and_sent_again(proxy, is_new):
    agent = Counted(proxy, model="unlisted")
    await walk(agent, 10)
    if not is_new:
        await agent.ask()
        agent.messages.append({"role": "user", "content": "And then?"})
    agent.most = 12_000
    texts = await agent.shown()
    assert agent.reply.status == 200
    assert [GONE in text for text in texts] == [True] * 5 + [False] * 5


async def test_a_refused_limit_on_output_removes_nothing(proxy, model):
    agent = Agent(proxy, model="unlisted")
    await walk(agent, 6)
    error = {"error": {"message": "max_tokens is too large. At most 16384 completion tokens."}}
    model.default = lambda *_: web.json_response(error, status=400)
    assert (await agent.ask()).status == 400
    assert not any(GONE.encode() in seen.body for seen in model.requests)


async def test_stubs_outlast_a_restart_and_can_be_recalled(proxy, model):
    agent = Counted(proxy, model="unlisted")
    await walk(agent, 10)
    agent.most = 14_000
    texts = await agent.shown()
    await proxy.restart()
    agent.messages.append({"role": "user", "content": "What was first?"})
    await agent.ask(calling("leadrope_recall", ref=re.search(r"ref=(\w+)", texts[0])[1], lines="1"))
    *history, recalled = [m["content"] for m in model.last["messages"] if m["role"] == "tool"]
    assert history == texts
    assert data(0).split()[0] in recalled


async def test_it_can_be_switched_off(start):
    assert await walk(local(await start(off=["compaction"])), 14) == []


@pytest.mark.parametrize("scale", [1, 2])
async def test_ollamas_window_is_kept_from_overflowing(proxy, scale):
    agent = local(proxy, 12_000 * scale)
    agent.scale, agent.most = scale, 12_000 * scale
    assert 1 <= len(await walk(agent, 14)) <= 3
    assert (await agent.shown())[-2:] == [data(12), data(13)]
    assert len(proxy.model.requests) == 15
    assert proxy.metric("window_overflows_total") == 0


async def test_other_results_go_before_a_file_in_use(proxy):
    agent = local(proxy, 48_000)
    await agent.step("read_file", data("file"), path="cart.py")
    await walk(agent, 16)
    for n in range(25):
        await agent.step("bash", f"{n} passed", command=f"pytest cart.py -k case{n}")
    await agent.step("fetch", data("large", 600))
    file, first, *_ = await agent.shown()
    assert file == data("file")
    assert GONE in first


async def test_the_target_of_a_reference_is_not_removed(proxy):
    agent = local(proxy)
    await agent.step("fetch", data("shared"), url="first")
    await agent.step("fetch", data("shared"), url="second")
    await walk(agent, 10)
    first, second, third, *_ = await agent.shown()
    assert "identical to" in second
    assert first == data("shared")
    assert GONE in third


@pytest.mark.parametrize(("signature", "compacts"), [("", True), ("signed", False)])
async def test_nothing_is_compacted_under_signed_thinking(proxy, model, signature, compacts):
    model.loaded = [{"name": "scripted", "context_length": 12_000}]
    client = Anthropic(proxy)
    for n in range(10):
        await client.ask(Say("", [("fetch", {"url": n})], 1_500 * n, signature=signature))
        client.observe(data(n))
    assert (GONE in client.shown()[0]) == compacts
