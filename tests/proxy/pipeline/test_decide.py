"""An observation is decided once, and every later request carries the same text for it."""

import json
from itertools import pairwise

from leadrope.proxy.support import tokens
from tests.support.agent import Agent, page, passing_log
from tests.support.model import Say


def extends(before, after):
    return after["messages"][: len(before["messages"])] == before["messages"]


def bill(requests):
    """Price each request as a provider does: the shared prefix costs a tenth."""
    total, previous = 0, []
    for request in requests:
        parts = [json.dumps(request.get("tools")), *map(json.dumps, request["messages"])]
        for index, part in enumerate(parts):
            cached = parts[: index + 1] == previous[: index + 1]
            total += tokens.exact(part) * (0.1 if cached else 1)
        previous = parts
    return total


async def test_an_untouched_request_goes_out_as_its_own_bytes(proxy, model):
    body = b'{"model": "m",  "messages": [{"role":"user" , "content":"\\u00e9"}], "future": 1.50}'
    await proxy.post("/v1/chat/completions", body)
    assert [seen.body for seen in model.requests] == [body]


async def test_each_request_extends_the_last_and_the_bill_falls(proxy, model):
    agent, direct = Agent(proxy), []
    for turn in range(10):
        direct.append(json.loads(agent.body))
        await agent.step(
            "fetch", page(f"t{turn}") if turn % 3 == 0 else f"ok {turn}", url=str(turn)
        )
    forwarded = [seen.json for seen in model.requests]
    assert all(extends(before, after) for before, after in pairwise(forwarded))
    assert bill(forwarded) < bill(direct) / 2


async def test_the_first_form_outlives_new_questions_a_restart_and_new_settings(proxy, model):
    agent = Agent(proxy)
    await agent.step("fetch", page(), url="a")
    [first] = await agent.shown()
    assert len(first) < len(page()) / 10
    for turn in range(5):
        if turn == 2:
            await proxy.restart(exempt_tools=["fetch"], recall=False)
        agent.messages.append({"role": "user", "content": f"And the secret, question {turn}?"})
        assert await agent.shown() == [first]
        assert agent.reply.actions == ""
    assert len({json.dumps(seen.json["tools"]) for seen in model.requests}) == 1


async def test_a_lost_record_is_made_again_identically(proxy, model, tmp_path):
    agent = Agent(proxy)
    for name, result in [("fetch", page()), ("bash", passing_log()), *[("search", "none")] * 3]:
        await agent.step(name, result, q="x")
    await agent.ask()
    before = model.last
    agent.messages.pop()
    await proxy.restart(state=str(tmp_path / "empty"))
    await agent.ask()
    assert model.last == before


async def test_the_tools_are_the_same_from_the_first_request_on(proxy, model):
    agent = Agent(proxy)
    for turn in range(7):
        await agent.step("fetch", page() if turn == 3 else f"ok {turn}", url=str(turn))
    offered = [seen.json["tools"] for seen in model.requests]
    assert offered == [offered[0]] * 7
    assert offered[0][-1]["function"]["name"] == "leadrope_recall"


async def test_decisions_outlive_a_summary_that_replaces_the_task(proxy):
    agent = Agent(proxy)
    await agent.step("search", "nothing", q="a")
    await agent.step("fetch", page(), url="a")
    shortened = (await agent.shown())[-1]
    run = agent.reply.headers["X-Leadrope-Run"]
    await proxy.restart(exempt_tools=["fetch"])
    agent.messages = [{"role": "user", "content": "Summary: searched."}, *agent.messages[3:5]]
    assert await agent.shown() == [shortened]
    assert agent.reply.headers["X-Leadrope-Run"] == run


async def test_a_reference_is_undone_when_the_client_removes_its_target(proxy):
    source = "\n".join(f"    total_{i} = compute(ledger, {i}) + offset" for i in range(80))
    agent = Agent(proxy)
    await agent.step("bash", source, command="cat a.py")
    await agent.step("bash", source, command="cat ./a.py")
    assert "total_40" not in (await agent.shown())[1]
    agent.messages.pop()
    agent.messages[2]["content"] = "[cleared]"
    assert await agent.shown() == ["[cleared]", source]


async def test_one_call_id_used_twice_keeps_each_result_apart(proxy):
    agent = Agent(proxy)
    for topic in ("north", "south"):
        await agent.ask(Say(calls=[("fetch", {"url": topic}, "call_1")]))
        agent.observe(page(topic))
    north, south = await agent.shown()
    assert "Report on north" in north
    assert "Report on south" in south


async def test_half_a_surrogate_pair_neither_stops_supervision_nor_changes(proxy, model):
    agent = Agent(proxy, "A cut emoji: \ud83d")
    await agent.step("fetch", page(), url="a")
    [shown] = await agent.shown()
    assert len(shown) < 1000
    assert model.last["messages"][0]["content"] == "A cut emoji: \ud83d"


async def test_two_runs_that_end_alike_keep_their_own_hidden_rounds(proxy, model):
    recalling, other = Agent(proxy), Agent(proxy)
    for agent in (recalling, other):
        await agent.step("fetch", page(), url="a")
    await recalling.ask(Say(calls=[("leadrope_recall", {"ref": "unknown"})]), Say("Done."))
    await other.ask(Say("Done."))
    for agent, results in ((recalling, 2), (other, 1)):
        agent.messages.append({"role": "user", "content": "Thanks."})
        assert len(await agent.shown()) == results
