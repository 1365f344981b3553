"""Savings are net, and count only what really went out."""

import json
import re

import pytest
from aiohttp import web

from leadrope.proxy.support import tokens
from tests.support.agent import Agent, page
from tests.support.model import Say, calling


def size(request):
    texts = [message["content"] or "" for message in request["messages"]]
    return sum(map(tokens.exact, [*texts, json.dumps(request.get("tools"), separators=",:")]))


async def test_the_saving_is_the_clients_body_less_the_wires(proxy, model):
    agent, sent = Agent(proxy), []
    for turn in range(6):
        sent.append(json.loads(agent.body))
        await agent.step("fetch", page() if turn == 0 else f"ok {turn}", url=str(turn))
    real = sum(map(size, sent)) - sum(size(seen.json) for seen in model.requests)
    assert proxy.metric("tokens_saved") == pytest.approx(real, rel=0.05)
    received, forwarded = (proxy.metric(f"tokens_{k}_total") for k in ("received", "forwarded"))
    assert proxy.metric("tokens_saved") == received - forwarded


async def test_the_added_tool_alone_makes_the_saving_negative(proxy):
    reply = await Agent(proxy).ask()
    assert int(reply.headers["X-Leadrope-Tokens-Saved"]) == proxy.metric("tokens_saved") < -30
    assert proxy.metric("dollars_saved") < 0


async def test_a_hidden_round_is_subtracted_at_the_providers_count(proxy):
    agent = Agent(proxy)
    await agent.step("fetch", page(), url="a")

    def recall(_, body):
        ref = re.search(r"ref=(\w+)", body["messages"][-1]["content"])[1]
        return calling("leadrope_recall", ref=ref, query="secret")

    await agent.ask(recall, Say("Found.", input_tokens=90_000))
    assert proxy.metric("overhead_tokens_total") == 90_010
    assert proxy.metric("tokens_saved") < -80_000


async def test_a_refused_request_saves_nothing(proxy):
    agent = Agent(proxy)
    await agent.step("fetch", page(), url="a")
    before = proxy.metric("tokens_saved"), proxy.metric("tokens_received_total")
    reply = await agent.ask(web.json_response({"error": "slow down"}, status=429))
    assert reply.status == 429
    assert (proxy.metric("tokens_saved"), proxy.metric("tokens_received_total")) == before


async def test_the_providers_usage_is_counted_and_priced(proxy):
    await Agent(proxy, tools=None).ask(Say("Hello.", input_tokens=1000, cached_tokens=900))
    counts = [proxy.metric("provider_tokens_total", kind=k) for k in ("input", "cached", "output")]
    assert counts == [1000, 900, 10]
    assert proxy.metric("cost_dollars_total") == pytest.approx(
        (100 * 1.25 + 900 * 0.125 + 100) / 1e6
    )


@pytest.mark.parametrize(
    ("settings", "headers"),
    [({"mode": "shadow"}, {}), ({}, {"X-Leadrope-Mode": "shadow"}), ({"holdout": 1}, {})],
)
async def test_an_untouched_run_reports_what_it_would_have_saved(start, model, settings, headers):
    proxy = await start(**settings)
    agent = Agent(proxy, headers=headers)
    await agent.step("fetch", page(), url="a")
    body = agent.body
    reply = await agent.ask()
    assert model.requests[-1].body == body
    assert (reply.headers["X-Leadrope-Tokens-Saved"], reply.actions) == ("0", "")
    assert proxy.metric("tokens_saved") == 0
    assert proxy.metric("shadow_tokens_saved") > 3000


async def test_a_request_that_opts_out_is_passed_on_and_counted(proxy, model):
    agent = Agent(proxy, headers={"X-Leadrope-Mode": "off"})
    await agent.step("fetch", page(), url="a")
    assert await agent.shown() == [page()]
    assert "X-Leadrope-Mode" not in model.requests[-1].headers
    assert proxy.metric("bypasses_total", reason="opted_out") == 2


async def test_a_share_of_runs_is_held_out_each_from_start_to_end(start, model):
    proxy = await start(holdout=0.5)
    held_out = 0
    for run in range(30):
        agent = Agent(proxy, headers={"X-Leadrope-Run": f"run-{run}"})
        await agent.step("fetch", page(), url="a")
        untouched = await agent.shown() == [page()]
        assert untouched == (len(model.requests[-2].json["tools"]) == 3)
        mode = (await proxy.get(f"/_leadrope/runs/run-{run}")).json["mode"]
        assert mode == ("holdout" if untouched else "active")
        held_out += untouched
    assert 8 <= held_out <= 22


async def test_models_and_paths_add_no_series(proxy):
    async def series():
        text = (await proxy.get("/metrics")).body.decode()
        return {line.rpartition(" ")[0] for line in text.splitlines() if line[0] != "#"}

    before = await series()
    for n in range(200):
        await proxy.post(f"/p{n}/chat/completions", {"model": f"m{n}\ud83d", "messages": []})
        await proxy.get(f"/other/{n}")
    assert await series() == before


@pytest.mark.parametrize("cap", [{"run_token_budget": 1000}, {"run_cost_budget": 0.0015}])
async def test_a_budget_first_warns_and_then_refuses(start, model, cap):
    proxy = await start(**cap)
    agent, log = Agent(proxy), []
    while (
        await agent.ask(Say(calls=[("search", {"q": str(len(log))})], input_tokens=140))
    ).status == 200:
        log.append(agent.reply.actions)
        agent.observe(f"result {len(log)}")
        assert len(log) < 10
    assert log[-1] == "warn"
    assert log.count("warn") == 1
    assert "of its budget" in model.last["messages"][-1]["content"]
    assert (agent.reply.status, agent.reply.json["error"]["code"]) == (403, "budget_exceeded")
    assert (await Agent(proxy, "Another run.").ask()).status == 200


async def test_a_run_that_leaps_past_its_budget_is_still_warned_once(start):
    proxy = await start(run_token_budget=1000)
    agent = Agent(proxy)
    await agent.ask(Say(calls=[("search", {})], input_tokens=5000))
    agent.observe("one")
    await agent.step("search", "two", q="b")
    assert agent.reply.actions == "warn"
    assert (await agent.ask()).status == 403


async def test_the_retry_of_a_warning_is_not_refused(start, model):
    agent = Agent(await start(run_token_budget=1000))
    await agent.ask(Say(calls=[("search", {})], input_tokens=5000))
    agent.observe("one")
    await agent.ask(web.json_response({"error": "slow down"}, status=429))
    assert "of its budget" in (await agent.shown())[0]
    assert agent.reply.status == 200


async def test_a_held_out_run_is_capped_too(start):
    agent = Agent(await start(run_token_budget=1000, holdout=1))
    await agent.ask(Say(calls=[("search", {})], input_tokens=5000))
    agent.observe("one")
    assert (await agent.ask()).status == 403


async def test_joining_midway_is_charged_for_the_cache_that_it_voids(proxy):
    agent = Agent(proxy, "A long brief. " * 10_000, headers={"X-Leadrope-Mode": "off"})
    await agent.step("fetch", page(), url="a")
    await agent.step("search", "none", q="b")
    agent.headers = {}
    await agent.ask()
    assert proxy.metric("dollars_saved") < 0 < proxy.metric("tokens_saved")
