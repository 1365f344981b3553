"""A coding agent's session is one run, named and titled as a person would."""

import json

import pytest

from tests.support.agent import Agent, page
from tests.support.model import calling

TASK = "The invoice tests fail. Find the cause."
CLAUDE = {"User-Agent": "claude-cli/2.1.0 (external, cli)", "X-Claude-Code-Session-Id": "s1"}
CODEX = {"User-Agent": "codex_exec/0.177.3", "session-id": "s1", "thread-id": "s1"}
OPENCODE = {"User-Agent": "opencode/1.19.5 ai-sdk", "x-session-id": "s1"}
REVIEWER = {"x-codex-turn-metadata": json.dumps({"agent_name": "/root/reviewer"})}


async def run_of(agent):
    run = agent.reply.headers["X-Leadrope-Run"]
    return (await agent.proxy.get(f"/_leadrope/runs/{run}")).json


@pytest.mark.parametrize(
    ("headers", "of_child", "name", "child_name"),
    [
        (CLAUDE, {"x-claude-code-agent-id": "a1"}, "claude-code", "claude-code/subagent-"),
        (CODEX, {"thread-id": "t2"} | REVIEWER, "codex", "codex/reviewer"),
        (OPENCODE, {"x-session-id": "s2", "x-parent-session-id": "s1"}, "opencode", "opencode/sub"),
    ],
)
async def test_side_requests_and_sub_agents_join_the_run(
    proxy, headers, of_child, name, child_name
):
    await Agent(proxy, f"Give this a title: {TASK}", headers=headers, tools=None).ask()
    main = Agent(
        proxy, f"<system-reminder>\nIt is Monday.\n</system-reminder>\n{TASK}", headers=headers
    )
    await main.step("bash", "started", command="ls")
    await Agent(proxy, "Something that quotes nobody.", headers=headers | of_child).ask()
    await main.ask()
    run = await run_of(main)
    side, own, child = run["agents"]
    assert run["task"] == TASK
    assert side["name"].startswith(f"{name}/side-")
    assert (own["name"], own["calls"]) == (name, 2)
    assert child["name"].startswith(child_name)
    assert child["parent"] == name


async def test_a_sub_agent_s_sub_agent_joins_the_run_too(proxy):
    runs = set()
    for own, parent in (("s1", ""), ("s2", "s1"), ("s3", "s2")):
        ids = {"x-session-id": own, "x-parent-session-id": parent}
        reply = await Agent(proxy, f"Task {own}.", headers=OPENCODE | ids).ask()
        runs.add(reply.headers["X-Leadrope-Run"])
    assert len(runs) == 1


async def test_two_sessions_on_one_task_are_two_runs(proxy):
    sessions = [CLAUDE, CLAUDE | {"X-Claude-Code-Session-Id": "s2"}]
    one, other = [await Agent(proxy, TASK, headers=headers).ask() for headers in sessions]
    assert one.headers["X-Leadrope-Run"] != other.headers["X-Leadrope-Run"]


async def test_names_that_the_user_gives_come_first(proxy):
    agent = Agent(proxy, TASK, headers=CLAUDE | {"X-Leadrope-Run": "r", "X-Leadrope-Agent": "ann"})
    await agent.ask()
    run = await run_of(agent)
    assert (run["run"], run["agents"][0]["name"]) == ("r", "ann")


async def test_the_task_follows_a_made_up_exchange(proxy):
    headers = {"User-Agent": "QwenCode/0.15.10"}
    agent = Agent(proxy, "We are setting up the context.", system="Be useful.", headers=headers)
    agent.messages += [
        {"role": "assistant", "content": "Got it."},
        {"role": "user", "content": TASK},
    ]
    await agent.step("bash", "a.txt", command="ls")
    await agent.ask()
    agent.messages[0]["content"] = "Extract memories."
    agent.messages.append({"role": "user", "content": "Now."})
    await agent.ask()
    run = await run_of(agent)
    assert run["task"] == TASK
    assert [each["name"][:14] for each in run["agents"]] == ["qwen-code", "qwen-code/side"]


async def test_a_conversation_that_began_without_ids_keeps_its_history_and_run(proxy, model):
    agent = Agent(proxy, TASK)
    await agent.step("fetch", page(), url="a")
    await agent.ask(calling("leadrope_recall", ref="none"), calling("bash", command="ls"))
    agent.observe("a.txt")
    before, run = model.last["messages"], agent.reply.headers["X-Leadrope-Run"]
    await proxy.restart(exempt_tools=["*"])
    agent.headers = CLAUDE
    await agent.ask()
    assert model.last["messages"][: len(before)] == before
    child = await Agent(proxy, "More.", headers=CLAUDE | {"x-claude-code-agent-id": "a1"}).ask()
    assert child.headers["X-Leadrope-Run"] == agent.reply.headers["X-Leadrope-Run"] == run
