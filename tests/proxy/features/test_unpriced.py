import pytest
from aiohttp import web

from tests.support.agent import TOOLS, Agent
from tests.support.model import Say


async def test_a_cost_budget_says_that_it_cannot_limit_a_model_without_a_price(start, caplog):
    proxy = await start(run_cost_budget=1)
    agent = Agent(proxy, model="nouveau-modèle\n", headers={"X-Leadrope-Run": "r"})
    await agent.step("search", "none", q="a")
    warning = (await agent.ask()).headers["X-Leadrope-Warning"]
    assert r"run_cost_budget cannot limit 'nouveau-mod\xe8le\n'" in warning
    assert caplog.messages.count(warning) == 1
    assert (await proxy.get("/_leadrope/runs/r")).json["totals"]["unbudgeted"] == 2
    assert proxy.metric("unbudgeted_requests_total") == 2


async def test_with_a_price_of_its_own_the_budget_holds(start):
    proxy = await start(run_cost_budget=1, prices={"new": {"input": 1000, "output": 0}})
    agent = Agent(proxy, model="new")
    await agent.ask(Say(calls=[("search", {})], input_tokens=5000))
    assert "X-Leadrope-Warning" not in agent.reply.headers
    agent.observe("one")
    await agent.step("search", "two", q="b")
    assert (await agent.ask()).status == 403


@pytest.mark.parametrize("tools", [TOOLS, None])
async def test_an_alias_whose_replies_name_a_listed_model_gets_no_warning(start, tools):
    agent = Agent(await start(run_cost_budget=1), model="our-deployment", tools=tools)
    choice = {"message": {"role": "assistant", "content": "Done."}}
    reply = await agent.ask(web.json_response({"model": "gpt-5", "choices": [choice]}))
    assert "X-Leadrope-Warning" not in reply.headers
