"""Without ids, runs are told apart and agents are tied together by what they send."""

import asyncio

import pytest

from leadrope.proxy.state import linking
from tests.support.agent import Agent
from tests.support.model import Say, calling

AUDIT = "Check the third-quarter figure against the ledger."
TEMPLATE = "Research the following company, and report its revenue for the last quarter: "


def run_of(agent):
    return agent.reply.headers["X-Leadrope-Run"]


async def opened(proxy, task, reply=None, *, role="manager", **options):
    agent = Agent(proxy, task, system=f"You are the {role}.", **options)
    await agent.ask(reply or calling("search", q="x"))
    return agent


async def delegating(proxy, subtask=AUDIT, task="Find the revenue.", **options):
    return await opened(proxy, task, calling("auditor", task=subtask), **options)


async def parents(proxy, agent):
    run = (await proxy.get(f"/_leadrope/runs/{run_of(agent)}")).json
    return {each["name"]: each["parent"] for each in run["agents"]}


async def test_two_runs_of_one_task_stay_apart(proxy):
    runs = []
    for _ in range(2):
        agent = await opened(proxy, "Find the revenue.")
        runs.append(run_of(agent))
        agent.observe("nothing")
        await agent.ask(Say("The revenue was 48,200 EUR, says the report."))
        assert run_of(agent) == runs[-1]
    assert runs[0] != runs[1]


async def test_more_callers_than_fit_in_memory_cost_no_reading_and_keep_their_latest_links(
    proxy, monkeypatch
):
    monkeypatch.setattr(linking, "_CAPACITY", 20_000)
    store, read = proxy.server.services.store, []
    tail = store.tail
    monkeypatch.setattr(store, "tail", lambda log, *a, **k: read.append(log) or tail(log, *a, **k))
    callers = [{"headers": {"Authorization": f"Bearer sk-{n}"}} for n in range(6)]
    for turn in range(20):
        for caller in callers:
            manager = await delegating(proxy, f"{AUDIT} It is case {turn}a.", f"{turn}", **caller)
    auditor = await opened(proxy, f"{AUDIT} It is case 19a.", role="auditor", **callers[-1])
    assert run_of(auditor) == run_of(manager)
    assert sum(log.startswith("hints:") for log in read) == len(callers)


async def test_concurrent_runs_of_one_task_stay_apart(proxy, model):
    model.default = calling("search", q="the revenue of the store")

    async def work():
        agent, runs = Agent(proxy), set()
        for _ in range(4):
            await agent.ask()
            agent.observe("nothing")
            runs.add(run_of(agent))
        [run] = runs
        return run

    runs = await asyncio.gather(*(work() for _ in range(8)))
    assert len(set(runs)) == 8
    for run in runs:
        assert (await proxy.get(f"/_leadrope/runs/{run}")).json["totals"]["calls"] == 4


async def test_a_run_goes_on_when_the_client_drops_a_malformed_reply(proxy):
    agent = await opened(proxy, "Find the revenue.")
    run = run_of(agent)
    agent.messages[-1] = {"role": "user", "content": "Tool call error:\n\n<error>\nNo.\n</error>"}
    await agent.ask()
    assert run_of(agent) == run


async def test_a_sub_agent_joins_its_parent_and_so_does_its_own(proxy):
    parent = await delegating(proxy)
    further = "Add up the ledger's rows for July to September."
    child = await delegating(proxy, further, f"Your task:\n{AUDIT}\nBe brief.", role="auditor")
    grandchild = await opened(proxy, further, role="clerk")
    assert run_of(parent) == run_of(child) == run_of(grandchild)
    assert await parents(proxy, parent) == {
        "manager": None,
        "auditor": "manager",
        "clerk": "auditor",
    }


async def test_a_sub_agent_joins_its_parent_after_a_restart(proxy):
    parent = await delegating(proxy)
    await proxy.restart()
    assert run_of(await opened(proxy, AUDIT, role="auditor")) == run_of(parent)


@pytest.mark.parametrize("task", ["What is the revenue?", TEMPLATE + "Acme"])
async def test_a_sub_agent_that_is_handed_the_whole_task_joins_its_parent(proxy, task):
    parent = await delegating(proxy, task, task)
    assert run_of(await opened(proxy, task, role="auditor")) == run_of(parent)


async def test_parallel_sub_agents_all_join(proxy):
    tasks = [TEMPLATE + name for name in ("Acme", "Globex", "Initech")]
    parent = await opened(proxy, "Compare.", Say(calls=[("scout", {"task": t}) for t in tasks]))
    children = [await opened(proxy, task, role="scout") for task in tasks]
    assert {run_of(child) for child in children} == {run_of(parent)}


async def test_delegations_from_one_template_each_find_their_own_parent(proxy):
    tasks = [TEMPLATE + name for name in ("Acme", "Globex")]
    managers = [await delegating(proxy, task) for task in tasks]
    children = [await opened(proxy, task, role="auditor") for task in tasks]
    assert list(map(run_of, children)) == list(map(run_of, managers))


async def test_a_sub_agent_that_two_runs_could_have_started_joins_neither(proxy):
    managers = [await delegating(proxy), await delegating(proxy)]
    child = await opened(proxy, AUDIT, role="auditor")
    assert len({run_of(agent) for agent in (*managers, child)}) == 3


async def test_a_delegation_that_has_been_answered_ties_nothing(proxy):
    first = await delegating(proxy)
    first.observe("It is right.")
    await first.ask()
    assert run_of(await opened(proxy, AUDIT, role="auditor")) != run_of(first)
    second = await delegating(proxy)
    assert run_of(await opened(proxy, AUDIT, role="auditor")) == run_of(second)


async def test_another_task_from_the_same_template_is_no_sub_agent(proxy):
    first = await delegating(proxy, TEMPLATE + "Acme", TEMPLATE + "Acme")
    assert run_of(await opened(proxy, TEMPLATE + "Globex")) != run_of(first)


@pytest.mark.parametrize(
    "reply", [Say("I cannot help with that."), calling("search", q="the handbook of the store")]
)
async def test_a_reply_that_quotes_the_instructions_ties_nothing(proxy, reply):
    role = "clerk. Search the handbook of the store, or say: I cannot help with that"
    first = await opened(proxy, "Where is the till?", reply, role=role)
    assert run_of(await opened(proxy, "When do we close?", role=role)) != run_of(first)


async def test_the_next_stage_of_a_pipeline_joins_the_run_as_no_ones_child(proxy):
    plan = "Read the report, then subtract the refunds."
    planner = await opened(proxy, "Find the revenue.", Say(plan), role="planner")
    worker = await opened(proxy, f"Follow this plan: {plan}", role="worker")
    assert await parents(proxy, planner) == {"planner": None, "worker": None}
    assert run_of(worker) == run_of(planner)


async def test_a_prompt_that_quotes_two_runs_joins_neither(proxy):
    answers = ["Acme sold 48,200 EUR of pears.", "Globex sold nothing at all in that quarter."]
    sources = [await opened(proxy, f"Question {n}", Say(text)) for n, text in enumerate(answers)]
    editor = await opened(proxy, " ".join(answers), role="editor")
    assert len({run_of(agent) for agent in (*sources, editor)}) == 3


@pytest.mark.parametrize(("teams", "joins"), [(1, True), (2, False)])
async def test_a_peer_joins_the_one_team_that_has_its_task(proxy, teams, joins):
    analysts = [await opened(proxy, "Find it.", calling("hand_over")) for _ in range(teams)]
    peer = Agent(proxy, "Find it.", system="You are the auditor.")
    peer.messages.append({"role": "user", "name": "analyst", "content": "Over to you."})
    await peer.ask()
    assert (run_of(peer) in map(run_of, analysts)) == joins


async def test_nothing_is_tied_across_credentials(proxy):
    parent = await delegating(proxy, headers={"Authorization": "Bearer one"})
    child = await opened(proxy, AUDIT, role="auditor", headers={"Authorization": "Bearer two"})
    assert run_of(child) != run_of(parent)


async def test_given_ids_settle_what_inference_cannot(proxy):
    for run in ("north", "south"):
        await delegating(proxy, headers={"X-Leadrope-Run": run})
    named = {"X-Leadrope-Run": "north", "X-Leadrope-Agent": "checker"}
    child = await opened(proxy, AUDIT, role="auditor", headers=named)
    assert run_of(child) == "north"
    assert await parents(proxy, child) == {"manager": None, "checker": "manager"}
