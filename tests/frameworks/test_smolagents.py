"""smolagents writes calls and results as text, and leaves the model no room for recall."""

import asyncio
import json

import pytest
from smolagents import AgentGenerationError, CodeAgent, OpenAIModel, ToolCallingAgent, tool

from tests.frameworks.errand import ANSWER, CONVERT, FETCH, RECALL, SECRET, TASK, TOOLS, dying
from tests.support.agent import page
from tests.support.model import Say, calling

FINISH = calling("final_answer", answer=ANSWER)


def code(line):
    return Say(f"Thought: Next.\n<code>\n{line}\n")


def agent(kind, proxy, **options):
    model = OpenAIModel("scripted", api_base=f"{proxy.url}/v1", api_key="unused")
    return kind([tool(each) for each in TOOLS.values()], model, verbosity_level=-1, **options)


@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
@pytest.mark.parametrize(
    ("kind", "script"),
    [
        (ToolCallingAgent, [FETCH, CONVERT, FINISH]),
        (CodeAgent, [*map(code, ["print(fetch('a'))", "print(1)", f"final_answer({ANSWER!r})"])]),
        (CodeAgent, [*map(code, ["fetch('a')", "print(1)", f"final_answer({ANSWER!r})"])]),
    ],
    ids=["tool calls", "printed", "last value"],
)
async def test_a_run_finishes_with_its_page_shortened(proxy, model, kind, script, stream, runs):
    model.will(*script)
    assert await asyncio.to_thread(agent(kind, proxy, stream_outputs=stream).run, TASK) == ANSWER
    _, second, third = (request.json["messages"] for request in model.requests)
    assert third[: len(second)] == second
    assert "third quarter was 48,200 EUR" in json.dumps(second[-1])
    assert SECRET not in json.dumps(third)
    assert all(RECALL.encode() not in request.body for request in model.requests)
    assert proxy.metric("tokens_saved") > 5_000
    assert len(runs()) == 1


async def test_a_repeated_call_gets_the_whole_page(proxy, model):
    model.will(FETCH, FETCH, FINISH)
    await asyncio.to_thread(agent(ToolCallingAgent, proxy).run, TASK)
    assert model.last["messages"][-1]["content"][0]["text"] == f"Observation:\n{page()}"


async def test_a_follow_up_that_is_joined_to_an_observation_stays_whole(proxy, model):
    model.default, follow_up = FINISH, f"And why is this page slow?\n{page('shop')}"
    analyst = agent(ToolCallingAgent, proxy)
    await asyncio.to_thread(analyst.run, TASK)
    await asyncio.to_thread(analyst.run, follow_up, reset=False)
    text = model.last["messages"][-1]["content"][0]["text"]
    assert text == f"Observation:\n{ANSWER}\nNew task:\n{follow_up}"


async def test_a_managed_agent_joins_its_managers_run(proxy, model, runs):
    model.will(calling("auditor", task="Check the figure against the ledger."), FINISH, FINISH)
    auditor = agent(ToolCallingAgent, proxy, name="auditor", description="Checks figures.")
    manager = agent(ToolCallingAgent, proxy, managed_agents=[auditor])
    await asyncio.to_thread(manager.run, TASK)
    [run] = runs()
    reply = await proxy.get(f"/_leadrope/runs/{run}", {"Authorization": "Bearer unused"})
    agents = reply.json["agents"]
    assert [(each["name"], each["parent"], each["calls"]) for each in agents] == [
        ("expert assistant", None, 2),
        ("auditor", "expert assistant", 1),
    ]


async def test_the_agent_raises_when_the_upstream_dies_mid_stream(proxy, model):
    model.will(FETCH, dying(model))
    with pytest.raises(AgentGenerationError, match=r"(?i)incomplete chunked|connection error"):
        await asyncio.to_thread(agent(ToolCallingAgent, proxy, stream_outputs=True).run, TASK)
