"""Each trigger and each action, end to end, with a scripted supervisor."""

import sys
from pathlib import Path

import pytest

from tests.support.agent import Agent, page
from tests.support.model import Say, calling
from tests.support.rulings import FAILURE, asked, essay, ruling


async def test_steps_that_the_filter_passes_never_reach_the_model(supervised, judge):
    agent = Agent(await supervised())
    await agent.step("search", "Three results.", q="a")
    await agent.step("fetch", page(), url="a")  # large, but the rules leave little of it
    await agent.step("bash", essay(), command="cat notes.txt")
    await agent.shown()
    assert judge.requests == []


@pytest.mark.parametrize(
    ("action", "text", "note"),
    [
        ("approve", "", ""),
        ("provide_guidance", "Listing the tables may help.", "notes: Listing the tables may help."),
    ],
)
async def test_an_error_is_judged_and_keeps_its_own_text(supervised, judge, action, text, note):
    judge.will(ruling(action, text))
    proxy = await supervised()
    agent = Agent(proxy, system="You are an analyst.")
    await agent.step("search", "Three results.", q="tables")
    await agent.step("bash", FAILURE, command="query revenue")
    shown = (await agent.shown())[1]
    assert shown == FAILURE + (f"\n\n[leadrope] A supervisor model {note}" if note else "")
    assert agent.reply.actions == action
    assert proxy.metric("interventions_total", trigger="error", action=action) == 1
    for part in (
        "Agent: analyst",
        "Local task: Find the revenue.",
        "Three results.",
        f"<data>\n{FAILURE}",
    ):
        assert part in asked(judge)


@pytest.mark.parametrize(("action", "noted"), [("approve", False), ("provide_guidance", True)])
async def test_a_loop_is_judged_once(supervised, judge, action, noted):
    judge.will(ruling(action, "The index may be empty."))
    agent = Agent(await supervised())
    for _ in range(5):
        await agent.step("search", "Nothing.", q="a")
    assert ["[leadrope]" in text for text in await agent.shown()] == [
        False,
        False,
        noted,
        False,
        False,
    ]
    assert len(judge.requests) == 1


async def test_a_long_run_is_judged_with_the_whole_teams_trace(supervised, judge):
    judge.default = ruling("approve")
    proxy = await supervised()
    lead = Agent(
        proxy, "Close the books.", headers={"X-Leadrope-Run": "r", "X-Leadrope-Agent": "lead"}
    )
    await lead.step("search", "The ledger is L-7731.", q="ledger")
    clerk = Agent(
        proxy, "Add up the rows.", headers={"X-Leadrope-Run": "r", "X-Leadrope-Agent": "clerk"}
    )
    for n in range(17):
        await clerk.step("fetch", f"row {n}", url=str(n))
        if n == 10:
            await lead.ask()
    await clerk.ask()
    assert len(judge.requests) == 1
    for part in (
        "Global task: Close the books.",
        "Local task: Add up the rows.",
        "lead: search(ledger)",
        "row 15",
    ):
        assert part in asked(judge)


async def test_the_runs_task_is_known_however_long_ago_it_was_set(supervised, judge, monkeypatch):
    monkeypatch.setattr("leadrope.proxy.features.supervisor._TEAM_EVENTS", 1)
    judge.default = ruling("approve")
    proxy, run = await supervised(), {"X-Leadrope-Run": "r"}
    await Agent(proxy, "Close the books.", headers=run).ask()
    clerk = Agent(proxy, "Add up the rows.", headers=run)
    for fault in ("no such row", "access denied"):
        await clerk.step("fetch", f"Error: {fault}", url="rows")
    await clerk.ask()
    assert len(judge.requests) == 2
    assert "Global task: Close the books." in asked(judge)


async def test_a_long_run_is_judged_less_and_less_often(supervised, judge):
    judge.default = ruling("approve")
    agent, asked_at = Agent(await supervised()), []
    for n in range(70):
        await agent.step("fetch", f"row {n}", url=str(n))
        asked_at += [n] * (len(judge.requests) - len(asked_at))
    assert asked_at == [16, 32, 64]


@pytest.mark.parametrize(
    ("errors", "kinds"),
    [
        ([FAILURE] * 7, 1),
        (["Error: no file 'a' at line 3", "Error: no file 'b' at line 14"], 1),
        (["Error: cannot open /srv/a.db", "Error: cannot open /tmp/other.db"], 1),
        (["Error: disk full", FAILURE, "Error: disk full"], 2),
        ([f"Exit code 2\n{line}\n{'It is so. ' * 20}" for line in ("npm ERR!", "denied")], 2),
        ([f"Exit code 127\nbash: {name}: command not found" for name in ("jq", "yq")], 1),
        (["Error: 第3行缺少括号", "Error: 第4行缺少括号", "Error: 第4行变量未定义"], 2),
    ],
)
async def test_each_kind_of_error_is_judged_once(supervised, judge, errors, kinds):
    judge.default = ruling("approve")
    agent = Agent(await supervised())
    for n, error in enumerate(errors):
        await agent.step("bash", error, command=f"{'jy'[n % 2]}q {n}")
    await agent.ask()
    assert len(judge.requests) == kinds


async def test_the_same_advice_is_not_given_twice_even_after_a_restart(supervised, judge):
    advice = "The tests import the installed copy of the package, and not the checkout."
    judge.will(ruling("provide_guidance", advice), ruling("provide_guidance", f"{advice[:-1]}!"))
    agent = Agent(proxy := await supervised())
    await agent.step("bash", FAILURE, command="query")
    await agent.step("bash", "Error: disk full", command="save")
    await proxy.restart()
    first, second = await agent.shown()
    assert (advice in first, second, len(judge.requests)) == (True, "Error: disk full", 2)


async def test_the_name_supervisor_switches_it_off(supervised, judge):
    agent = Agent(await supervised(off=["supervisor"]))
    await agent.step("bash", FAILURE, command="query")
    await agent.step("fetch", essay(), url="a")
    assert await agent.shown() == [FAILURE, essay()]
    assert judge.requests == []


async def test_a_memory_read_is_judged_against_newer_observations(supervised, judge):
    judge.will(ruling("provide_guidance", "The stored port 80 is older than the port 8080 above."))
    agent = Agent(await supervised())
    await agent.step("bash", "listening on 8080", command="ss -l")
    await agent.step("save_memory", "Saved.", text="x")
    await agent.step("search_memory", "The service uses port 80.", q="port")
    assert "stored port 80 is older" in (await agent.shown())[2]
    assert "listening on 8080" in asked(judge)
    assert len(judge.requests) == 1


async def test_verification_searches_the_originals_of_the_whole_run(supervised, judge):
    proxy = await supervised()
    scout = Agent(proxy, headers={"X-Leadrope-Run": "r", "X-Leadrope-Agent": "scout"})
    await scout.step("fetch", page(), url="a")
    await scout.ask()
    judge.will(
        ruling("run_verification", "What is the pixel called?"),
        calling("search_run", query="harbor399"),
        Say("It is harbor399."),
    )
    agent = Agent(proxy, headers={"X-Leadrope-Run": "r", "X-Leadrope-Agent": "analyst"})
    await agent.step("retrieve_notes", "It is plum.", q="pixel")
    [shown] = await agent.shown()
    assert shown.startswith("It is plum.\n\n[leadrope] A verifier model checked")
    assert "Finding: It is harbor399." in shown
    assert "harbor399 = track(399" in judge.last["messages"][-1]["content"]
    assert "Evidence from search_run(harbor399)" in shown


async def test_the_originals_are_stored_without_their_secrets(supervised, judge):
    proxy, key = await supervised(), "a-key-that-a-tool-printed"
    headers = {"X-Leadrope-Run": "r"}
    scout = Agent(proxy, "Look around.", headers=headers)
    await scout.step("bash", f"the gateway wants password={key}", command="env")
    await scout.ask()
    judge.will(
        ruling("run_verification", "Why?"), calling("search_run", query="gateway"), Say("So.")
    )
    agent = Agent(proxy, headers=headers)
    await agent.step("bash", FAILURE, command="query")
    [shown] = await agent.shown()
    assert "the gateway wants" in shown
    assert key not in shown


async def test_verification_calls_a_real_mcp_server_over_stdio(supervised, judge):
    server = {"command": sys.executable, "args": [str(Path(__file__).with_name("mcp_server.py"))]}
    judge.will(
        ruling("run_verification", "Which table holds the revenue?"),
        calling("docs_find_table", topic="revenue"),
        Say("The table is revenue_2024."),
    )
    agent = Agent(await supervised(mcp_servers={"docs": server}))
    await agent.step("bash", FAILURE, command="query revenue")
    [shown] = await agent.shown()
    assert "Evidence from docs_find_table(revenue): Use the table revenue_2024." in shown
    assert [t["function"]["name"] for t in judge.last["tools"]] == ["search_run", "docs_find_table"]
    assert agent.reply.actions == "run_verification"


async def test_a_verifier_that_never_finishes_is_stopped(supervised, judge):
    judge.will(ruling("run_verification", "Is it so?"))
    judge.default = calling("search_run", query="revenue")
    agent = Agent(await supervised(mcp_servers={"gone": {"command": "no-such-program"}}))
    await agent.step("bash", FAILURE, command="query")
    assert await agent.shown() == [FAILURE]
    assert len(judge.requests) == 5
