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
        (
            "correct_observation",
            "No table is named revenue.",
            "reads this as: No table is named revenue.",
        ),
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


async def test_every_eighth_step_is_judged_with_the_whole_teams_trace(supervised, judge):
    judge.default = ruling("approve")
    proxy = await supervised()
    lead = Agent(
        proxy, "Close the books.", headers={"X-Leadrope-Run": "r", "X-Leadrope-Agent": "lead"}
    )
    await lead.step("search", "The ledger is L-7731.", q="ledger")
    await lead.ask()
    clerk = Agent(
        proxy, "Add up the rows.", headers={"X-Leadrope-Run": "r", "X-Leadrope-Agent": "clerk"}
    )
    for n in range(9):
        await clerk.step("fetch", f"row {n}", url=str(n))
    await clerk.ask()
    assert len(judge.requests) == 1
    for part in (
        "Global task: Close the books.",
        "Local task: Add up the rows.",
        "lead: search(ledger)",
        "row 7",
    ):
        assert part in asked(judge)


async def test_the_runs_task_is_known_however_long_ago_it_was_set(supervised, judge, monkeypatch):
    monkeypatch.setattr("leadrope.proxy.features.supervisor._TEAM_EVENTS", 1)
    judge.default = ruling("approve")
    proxy, run = await supervised(), {"X-Leadrope-Run": "r"}
    await Agent(proxy, "Close the books.", headers=run).ask()
    clerk = Agent(proxy, "Add up the rows.", headers=run)
    for n in range(2):
        await clerk.step("fetch", f"Error: no row {n}", url=str(n))
    await clerk.ask()
    assert len(judge.requests) == 2
    assert "Global task: Close the books." in asked(judge)


async def test_a_memory_read_is_judged_against_newer_observations(supervised, judge):
    judge.will(ruling("provide_guidance", "The stored port 80 is older than the port 8080 above."))
    agent = Agent(await supervised())
    await agent.step("bash", "listening on 8080", command="ss -l")
    await agent.step("save_memory", "Saved.", text="x")
    await agent.step("search_memory", "The service uses port 80.", q="port")
    assert "stored port 80 is older" in (await agent.shown())[2]
    assert "listening on 8080" in asked(judge)
    assert len(judge.requests) == 1


async def test_what_stays_large_is_rewritten_without_sight_of_the_task(supervised, judge, model):
    judge.will(
        ruling("correct_observation", "Revenue was 48,200 EUR. The rest is about the market.")
    )
    agent = Agent(await supervised())
    await agent.step("fetch", essay(), url="a")
    [shown] = await agent.shown()
    assert shown.startswith(
        "Revenue was 48,200 EUR. The rest is about the market.\n[leadrope: shortened"
    )
    assert "Find the revenue" not in judge.requests[0].body.decode()

    agent.messages.append({"role": "user", "content": "And the ships?"})
    await agent.ask(calling("leadrope_recall", ref=shown.split("ref=")[1][:-1], query="ships"))
    assert "The ships shaped the" in model.last["messages"][-1]["content"]


async def test_a_rewrite_that_would_cost_more_than_it_saves_is_not_asked_for(start, judge):
    agent = Agent(await start(supervisor_model="gpt-5", supervisor_url=judge.url))
    await agent.step("fetch", essay(), url="a")
    assert await agent.shown() == [essay()]
    assert judge.requests == []


@pytest.mark.parametrize(
    "invented", ["Revenue was 48,900 EUR.", "Revenue was 48 EUR.", "It was Smith."]
)
async def test_a_rewrite_with_a_value_of_its_own_is_rejected(supervised, judge, invented):
    judge.will(ruling("correct_observation", invented))
    proxy = await supervised()
    agent = Agent(proxy)
    await agent.step("fetch", essay(), url="a")
    assert await agent.shown() == [essay()]
    assert proxy.metric("failures_total", part="supervisor") == 1


@pytest.mark.parametrize(
    ("synthesis", "accepted"), [("Revenue: 48,200 EUR.", True), ("The market was busy.", False)]
)
async def test_a_report_is_synthesised_unless_its_answer_is_lost(
    supervised, judge, synthesis, accepted
):
    judge.will(ruling("correct_observation", synthesis))
    proxy = await supervised()
    manager, task = Agent(proxy), "Check the harbor figure against the ledger."
    await manager.ask(calling("auditor", task=task))
    await Agent(proxy, task, system="You are an auditor.").ask(Say(essay()))
    manager.observe(essay())
    [shown] = await manager.shown()
    assert shown.startswith(synthesis) if accepted else shown == essay()
    assert "Local task: Find the revenue." in asked(judge)
    assert (
        proxy.metric("interventions_total", trigger="report", action="correct_observation")
        == accepted
    )


async def test_verification_searches_the_originals_of_the_whole_run(supervised, judge):
    proxy = await supervised()
    scout = Agent(proxy, headers={"X-Leadrope-Run": "r", "X-Leadrope-Agent": "scout"})
    await scout.step("fetch", page(), url="a")
    await scout.ask()
    judge.will(
        ruling("run_verification", "What is the secret?"),
        calling("search_run", query="secret"),
        Say("The secret is kumquat-harbor."),
    )
    agent = Agent(proxy, headers={"X-Leadrope-Run": "r", "X-Leadrope-Agent": "analyst"})
    await agent.step("retrieve_notes", "The secret is plum.", q="secret")
    [shown] = await agent.shown()
    assert shown.startswith("The secret is plum.\n\n[leadrope] A verifier model checked")
    assert "Finding: The secret is kumquat-harbor." in shown
    assert "secret: kumquat-harbor" in judge.last["messages"][-1]["content"]
    assert "Evidence from search_run(secret)" in shown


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
