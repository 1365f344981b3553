import time

import pytest

from leadrope.proxy.support.prices import price_of
from tests.support.agent import TOOLS, Agent, passing_log, tool
from tests.support.model import Say, calling

RULES = "".join(f"Rule {n}: answer with care.\n" for n in range(100))
GPT = price_of("gpt-5")
UNUSED = tool("book_flight", **{f"field_{n}": "string" for n in range(60)})


def agent_of(proxy, **fields):
    return Agent(proxy, system=RULES, headers={"X-Leadrope-Run": "r"}, **fields)


async def step(agent, name, tokens, cached, result="A line of the result. " * 20):
    await agent.ask(Say(calls=[(name, {"n": tokens})], input_tokens=tokens, cached_tokens=cached))
    agent.observe(f"{tokens} {result}")


async def run_of(proxy):
    await proxy.server.settled()
    assert proxy.metric("failures_total", part="policy") == 0
    return (await proxy.get("/_leadrope/runs/r")).json


async def test_the_parts_add_up_to_the_cost_and_each_tool_pays_for_its_results(proxy):
    agent = agent_of(proxy)
    await step(agent, "fetch", 10_000, 0)
    await step(agent, "bash", 10_140, 10_000)
    await step(agent, "bash", 10_280, 10_140)
    run = await run_of(proxy)
    bill, parts = run["bill"], run["bill"]["parts"]
    assert bill["total"] == pytest.approx(run["totals"]["cost"])
    assert parts["opening"] == pytest.approx(10_000 * (GPT.input + 2 * GPT.cache_read))
    assert parts["output"] == pytest.approx(30 * GPT.output)
    assert parts["misses"] == parts["other"] == parts["unsplit"] == 0
    fetch, bash = bill["results"]
    assert (fetch["tool"], bash["tool"]) == ("fetch", "bash")
    assert fetch["cost"] == pytest.approx(1.1 * bash["cost"], rel=0.01)  # it was also read once
    assert parts["results"] > 5 * parts["history"] > 0
    for part, cost in parts.items():
        assert proxy.metric("bill_dollars_total", part=part) == pytest.approx(cost)


def set_system(text):
    return lambda agent: agent.messages[0].update(content=text)


@pytest.mark.parametrize(
    ("change", "cause", "detail"),
    [
        (lambda a: a.fields.update(model="gpt-5.1"), "model", "from gpt-5 to gpt-5.1"),
        (
            lambda a: a.fields.update(tools=[*TOOLS[1:], UNUSED]),
            "tools",
            "added book_flight; removed fetch",
        ),
        (lambda a: a.fields.update(tools=TOOLS[::-1]), "unknown", ""),  # their order is restored
        (
            set_system(RULES.replace("Rule 41", "Law 41")),
            "system",
            'line 42: "Law 41: answer with care."',
        ),
        (lambda a: a.messages[3].update(content="(cleared)"), "history", ""),
        (lambda a: None, "unknown", ""),
    ],
)
async def test_a_miss_has_a_cause_and_a_cost_even_after_a_restart(proxy, change, cause, detail):
    agent = agent_of(proxy)
    await step(agent, "bash", 10_000, 0)
    await step(agent, "bash", 11_000, 10_000)
    await proxy.restart()
    change(agent)
    await step(agent, "bash", 30_000, 2_000)
    bill = (await run_of(proxy))["bill"]
    (miss,) = bill["misses"]
    assert (miss["cause"], miss["detail"], miss["tokens"]) == (cause, detail, 9_000)
    assert miss["cost"] == pytest.approx(9_000 * (GPT.input - GPT.cache_read))
    assert [each["cost"] for each in bill["advice"] if each["kind"] == cause] == [miss["cost"]]
    assert proxy.metric("cache_misses_total", cause=cause) == 1
    assert proxy.metric("cache_miss_dollars_total", cause=cause) == pytest.approx(miss["cost"])


@pytest.mark.parametrize(("pause", "cause"), [(200, "unmarked"), (400, "pause")])
async def test_a_pause_is_judged_by_the_lifetime_of_the_cache(proxy, monkeypatch, pause, cause):
    agent, now = agent_of(proxy, model="claude-sonnet-4-5"), time.time
    await step(agent, "bash", 10_000, 0)
    monkeypatch.setattr(time, "time", lambda: now() + pause)
    await step(agent, "bash", 11_000, 0)
    assert [miss["cause"] for miss in (await run_of(proxy))["bill"]["misses"]] == [cause]


async def test_a_pause_is_mentioned_where_the_cache_should_have_outlasted_it(proxy, pause):
    agent = agent_of(proxy)
    await step(agent, "bash", 10_000, 0)
    pause(40)
    await step(agent, "bash", 11_000, 0)
    (miss,) = (await run_of(proxy))["bill"]["misses"]
    assert (miss["cause"], miss["detail"]) == ("unknown", "after a pause of 40 min")


async def test_a_moved_marker_or_claude_codes_billing_line_is_no_change(proxy):
    agent = agent_of(proxy)

    def dress(n, marker):
        header = {"type": "text", "text": f"x-anthropic-billing-header: cch={n};"}
        agent.messages[0]["content"] = [header, {"type": "text", "text": RULES}]
        agent.messages[1]["content"] = [{"type": "text", "text": "Find it."} | marker]

    dress(1, {"cache_control": {"type": "ephemeral"}})
    await step(agent, "bash", 10_000, 0)
    dress(2, {})
    await step(agent, "bash", 11_000, 0)
    assert [miss["cause"] for miss in (await run_of(proxy))["bill"]["misses"]] == ["unknown"]


@pytest.mark.parametrize(("cached", "misses"), [(0, 0), (9_000, 1)])
async def test_a_model_without_a_price_has_misses_only_if_it_has_a_cache(proxy, cached, misses):
    agent = agent_of(proxy, model="local")
    await step(agent, "bash", 10_000, cached)
    await step(agent, "bash", 11_000, 0)
    run = await run_of(proxy)
    assert (len(run["bill"]["misses"]), run["totals"]["unpriced"]) == (misses, ["local"])


async def test_tools_that_are_paid_for_and_never_called_are_named(proxy):
    deferred = tool("rare") | {"defer_loading": True}
    agent = agent_of(proxy, tools=[*TOOLS, UNUSED, deferred])
    await step(agent, "bash", 10_000, 0)
    await step(agent, "fetch", 10_140, 10_000)
    bill = (await run_of(proxy))["bill"]
    assert [each["tool"] for each in bill["unused_tools"]] == ["book_flight", "search"]
    advice = {each["kind"]: each for each in bill["advice"]}
    assert "book_flight, search" in advice["unused_tools"]["text"]
    both = advice["unused_tools"]["cost"] + advice["opening"]["cost"]
    assert both == pytest.approx(bill["parts"]["opening"])


async def test_a_tool_that_was_called_while_the_prompt_was_short_is_not_named(proxy):
    agent = Agent(proxy, headers={"X-Leadrope-Run": "r"})
    await step(agent, "bash", 100, 0, "ok")
    await step(agent, "bash", 120, 0, RULES)
    await agent.ask(Say("Done.", input_tokens=900))
    await agent.ask(Say("Really.", input_tokens=910))
    unused = [each["tool"] for each in (await run_of(proxy))["bill"]["unused_tools"]]
    assert sorted(unused) == ["fetch", "search"]


async def test_shadow_mode_promises_less_than_was_paid_whatever_the_provider_s_count(start):
    agent = agent_of(proxy := await start(mode="shadow"))
    await step(agent, "bash", 100, 0, passing_log())
    await agent.ask(Say("Done.", input_tokens=5_000))
    totals = (await run_of(proxy))["totals"]
    assert 0.8 * totals["cost"] < totals["would_save_dollars"] < totals["cost"]


async def test_a_hidden_round_is_leadropes_own_part(proxy):
    await agent_of(proxy).ask(calling("leadrope_recall", ref="abcdef"), Say("Done."))
    parts = (await run_of(proxy))["bill"]["parts"]
    assert parts["overhead"] == pytest.approx(100 * GPT.input + 10 * GPT.output)
    assert parts["other"] == 0
