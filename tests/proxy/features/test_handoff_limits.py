"""The audit with large teams, long texts and secrets, and when it cannot run."""

import asyncio
import json
import random
from collections import Counter

import pytest
from aiohttp import web

from leadrope.policies.handoff import senders
from leadrope.proxy.state import handoffs
from leadrope.proxy.store import batching
from tests.support.model import Say, calling

WORDS = ["".join(random.Random(n).choices("aeioubdklmnst", k=6)) for n in range(150)]
HEADING = "Here is my plan for the shard that you gave me. Follow every step in order."
PLAN = (
    "Drain the standby replica before anything else happens. Rebuild index orders_by_day on host "
    "db-7. Afterwards watch the latency graphs for 45 minutes."
)
SECRET = "hunter2-Xq7"


def prose(seed, sentences):
    rng = random.Random(seed)
    lines = (" ".join(rng.choices(WORDS, k=9)) for _ in range(sentences))
    return " ".join(f"{line} {rng.randrange(10**6):06}." for line in lines)


def plans(count):
    """As a team writes them: all with one opening, one ending and one vocabulary."""
    return [f"{HEADING} {prose(n, 8)} Tell me when all of this is done." for n in range(count)]


async def found(team, kind):
    return [(h["from"], h["to"], h["verdict"]) for h in await team.handoffs() if h["kind"] == kind]


async def test_each_of_many_workers_is_compared_with_its_own_planner(proxy, new_team):
    team, said = new_team(proxy), plans(120)
    for n, plan in enumerate(said):
        await team.stage(f"p{n}", f"Plan shard {n}.", plan)
    for n, plan in enumerate(said):
        await team.stage(f"w{n}", f"Do this:\n{plan[:300] if n % 2 else plan}\nGo.")
    expected = [(f"p{n}", f"w{n}", "cut" if n % 2 else "whole") for n in range(120)]
    assert sorted(await found(team, "pipeline")) == sorted(expected)


async def test_one_prompt_can_gather_many_answers_to_the_same_task(proxy, new_team):
    team, said = new_team(proxy), plans(120)
    for plan in said:
        await team.stage("sampler", "Make a plan.", plan)
    await team.stage("judge", "\n\n".join(p[:300] if n % 3 else p for n, p in enumerate(said)))
    assert Counter(h["verdict"] for h in await team.handoffs()) == {"whole": 40, "cut": 80}


async def test_a_hundred_calls_of_one_turn_and_their_reports_are_told_apart(proxy, new_team):
    team, said = new_team(proxy), plans(100)
    tasks = [f"{HEADING * 7} Look at shard {n}: {prose(-n - 1, 1)}" for n in range(100)]
    lead = team.agent("lead")
    await lead.ask(Say(calls=[("delegate", {"task": task}) for task in tasks]))
    for n, task in enumerate(tasks):
        await team.stage(f"w{n}", task, said[n])
    lead.observe(*([plan, plan[:300], ""][n % 3] for n, plan in enumerate(said)))
    await lead.ask()
    assert len(await found(team, "delegation")) == 100
    expected = [(f"w{n}", "lead", ["whole", "cut", "dropped"][n % 3]) for n in range(100)]
    assert await found(team, "report") == expected


async def test_a_cut_report_is_not_mistaken_for_a_neighbour_with_the_same_template(proxy, new_team):
    team, shards = new_team(proxy), range(100, 200)
    tasks = [f"Work out how to mend shard {n}." for n in shards]
    said = [f"Shard {n} has {n * 37} rows. {PLAN}" for n in shards]
    lead = team.agent("lead")
    await lead.ask(Say(calls=[("delegate", {"task": task}) for task in tasks]))
    for task, plan in zip(tasks, said, strict=True):
        await team.stage("worker", task, plan)
    lead.observe(*(plan[:100] if n % 2 else plan for n, plan in enumerate(said)))
    await lead.ask()
    assert [verdict for *_, verdict in await found(team, "report")] == ["whole", "cut"] * 50


@pytest.mark.parametrize("repeated", [PLAN[:55], PLAN[56:97]])
async def test_an_answer_that_repeats_part_of_a_plan_does_not_hide_its_cut(
    proxy, new_team, repeated
):
    team = new_team(proxy)
    await team.stage("planner", "Make a plan.", PLAN)
    await team.stage("critic", "Name the riskiest step.", repeated)
    await team.stage("worker", f"Notes: {PLAN[:120]}\nGo.")
    assert [h["lost"] for h in await team.handoffs() if h["loss"]] == [
        "latency graphs for 45 minutes."
    ]


async def test_one_empty_result_is_found_among_many_for_the_same_task(proxy, new_team):
    team, said, task = new_team(proxy), plans(30), "Work out how to mend the database."
    lead = team.agent("lead")
    await lead.ask(Say(calls=[("delegate", {"task": task})] * 30))
    for n, plan in enumerate(said):
        await team.stage(f"w{n}", task, plan)
    lead.observe(*said[:20], "", *said[21:])
    await lead.ask()
    assert [(h["from"], h["verdict"]) for h in await team.handoffs() if h["loss"]] == [
        ("w20", "dropped")
    ]


async def test_a_task_that_waited_while_its_author_went_on_is_audited(proxy, new_team):
    team = new_team(proxy)
    lead = team.agent("lead")
    await lead.step("enqueue", "Queued.", task=PLAN)
    await lead.step("search", "nothing", q="something else to look at")
    await team.stage("worker", PLAN[:60])
    assert await found(team, "delegation") == [("lead", "worker", "cut")]


@pytest.mark.parametrize(("kept", "verdict"), [(None, "whole"), (600_000, "cut"), (-30, "cut")])
async def test_a_long_text_is_compared_to_its_end_wherever_it_stands(
    proxy, new_team, kept, verdict
):
    team, plan = new_team(proxy), prose(1, 10_000)
    await team.stage("planner", "Make a plan.", plan)
    await team.stage("worker", f"{'Background. ' * 30_000}\n{plan[:kept]}\nGo.")
    assert await found(team, "pipeline") == [("planner", "worker", verdict)]


async def test_the_last_of_many_fields_can_be_dropped(proxy, new_team):
    team, fields = new_team(proxy), {f"part_{n}": prose(n, 1) for n in range(200)}
    await team.stage("planner", "Make a plan.", json.dumps(fields))
    await team.stage("worker", json.dumps(fields | {"part_199": ""}))
    [handoff] = await team.handoffs()
    assert (handoff["verdict"], handoff["missing"][0]) == ("dropped", "part_199")


async def test_a_compaction_is_compared_with_all_of_a_long_task(proxy, new_team):
    team, task = new_team(proxy), prose(1, 200)
    agent = team.agent("analyst", task)
    for query in "abc":
        await agent.step("search", f"hits for {query}", q=query)
    agent.messages[1:4] = [{"role": "user", "content": task[:10_000]}]
    await agent.ask()
    assert await found(team, "compaction") == [("analyst", "analyst", "cut")]


async def assert_not_checked(team):
    [handoff] = await team.handoffs()
    assert (handoff["verdict"], handoff["loss"]) == ("not checked", False)
    assert team.proxy.metric("handoffs_total", verdict="not checked") == 1


@pytest.mark.parametrize("limit", ["MOST_ENTRIES", "MOST_CHARACTERS", "MOST_SECONDS"])
async def test_past_a_limit_a_handoff_is_not_checked(proxy, new_team, monkeypatch, limit):
    team = new_team(proxy)
    await team.stage("planner", "Make a plan.", PLAN)
    await proxy.server.settled()
    monkeypatch.setattr(handoffs, limit, 0)
    await team.stage("worker", PLAN)
    await assert_not_checked(team)


async def test_a_handoff_is_not_checked_if_the_audit_fails(start, new_team, monkeypatch):
    team = new_team(await start(handoff="restore"))
    await team.stage("planner", "Make a plan.", PLAN)
    monkeypatch.setattr(senders, "at_opening", lambda *_: 1 / 0)
    await team.stage("worker", PLAN)
    await assert_not_checked(team)


async def test_a_handoff_is_not_checked_if_the_store_fails(proxy, new_team, outage):
    team = new_team(proxy)
    await team.stage("planner", "Make a plan.", PLAN)
    await proxy.server.settled()
    with outage(proxy, ("tail",)):
        await team.stage("worker", PLAN)
        await proxy.server.settled()
    await assert_not_checked(team)


@pytest.mark.parametrize("handoff", ["audit", "restore"])
async def test_the_audit_waits_for_a_slow_store_and_no_agent_does(
    start, new_team, monkeypatch, handoff
):
    team, agents_are_done = new_team(proxy := await start(handoff=handoff)), asyncio.Event()
    backend = proxy.server.services.store.backend

    async def slowly(writes, write=backend.write):
        await agents_are_done.wait()
        await asyncio.sleep(0.05)
        return await write(writes)

    monkeypatch.setattr(batching, "_PATIENCE", 0.001)
    monkeypatch.setattr(backend, "write", slowly)
    await team.stage("planner", "Make a plan.", PLAN)
    await team.stage("worker", PLAN[:60])
    agents_are_done.set()
    assert await team.verdicts() == [("pipeline", "planner", "worker", "cut")]


async def test_the_audit_gives_up_on_a_store_that_never_answers(proxy, new_team, monkeypatch):
    team, recovered = new_team(proxy), asyncio.Event()
    backend = proxy.server.services.store.backend

    async def stuck(writes, write=backend.write):
        await recovered.wait()
        return await write(writes)

    await team.stage("planner", "Make a plan.", PLAN)
    await proxy.server.settled()
    with monkeypatch.context() as patch:
        patch.setattr(batching, "_BACKGROUND_PATIENCE", 0.01)
        patch.setattr(backend, "write", stuck)
        await team.stage("worker", PLAN)
        await proxy.server.settled()
    recovered.set()
    await assert_not_checked(team)


async def test_a_lone_answer_is_not_stored_and_so_not_checked_after_a_restart(proxy, new_team):
    team = new_team(proxy, run="")
    team.run = (await team.stage("planner", "Make a plan.", PLAN)).reply.headers["X-Leadrope-Run"]
    await proxy.restart()
    await new_team(proxy, run="").stage("worker", PLAN)
    await assert_not_checked(team)


async def test_with_no_text_kept_a_handoff_over_a_restart_is_not_checked(start, new_team):
    team = new_team(proxy := await start(keep_text=False))
    await team.stage("planner", "Make a plan.", PLAN)
    await team.stage("scout", "Look around.")
    await proxy.restart(keep_text=False)
    await team.stage("worker", PLAN[:60])
    await assert_not_checked(team)


async def test_an_answer_without_a_letter_in_it_can_be_whole(proxy, new_team):
    team = new_team(proxy)
    await team.stage("planner", "Draw a road.", "🚗 → 🚙 → 🚕 → " * 3)
    await team.stage("worker", "Copy: " + "🚗 → 🚙 → 🚕 → " * 3)
    assert await found(team, "pipeline") == [("planner", "worker", "whole")]


@pytest.mark.parametrize("place", [0, 56, 98, len(PLAN)])
@pytest.mark.parametrize("layout", [str, json.dumps, str.upper])
async def test_a_secret_does_not_make_a_whole_text_look_cut(proxy, new_team, place, layout):
    team, plan = new_team(proxy), f"{PLAN[:place]}\nDB_PASSWORD={SECRET}\n{PLAN[place:]}"
    await team.stage("planner", "Make a plan.", plan)
    await team.stage("worker", f"Notes: {layout(plan)}")
    assert await found(team, "pipeline") == [("planner", "worker", "whole")]


@pytest.mark.parametrize("kept", [60, 80, 100, 150])
async def test_a_text_with_secrets_is_restored_with_masks_and_says_so(start, model, new_team, kept):
    team = new_team(await start(handoff="restore"))
    plan = (
        f"{PLAN[:56]}Log in with password={SECRET} now. {PLAN[56:]} Use token={SECRET[::-1]} too."
    )
    await team.stage("planner", "Make a plan.", plan)
    await team.stage("worker", f"Notes: {plan[:kept]}\nGo.")
    [handoff] = await team.handoffs()
    assert (handoff["verdict"], handoff["restored"]) == ("cut", True)
    assert "hun" not in json.dumps(handoff)
    note = model.last["messages"][1]["content"].partition("[leadrope]")[2]
    assert "45 minutes. Use token=[masked] too.\n([masked] stands for text" in note


async def test_a_secret_in_a_nested_argument_is_masked_in_what_was_lost(proxy, new_team):
    team, login = new_team(proxy), {"note": "Use the account of the shop.", "password": SECRET}
    await team.agent("lead").ask(calling("delegate", steps=PLAN, login=login))
    await team.stage("worker", f"Steps: {PLAN}\nLogin: ")
    [handoff] = await team.handoffs()
    assert handoff["lost"] == "login: Use the account of the shop.\n[masked]"


async def test_a_text_that_is_mostly_masked_is_not_called_whole(proxy, new_team):
    team, plan = new_team(proxy), f"Write this line to the settings file:\nMOTTO={PLAN * 9}"
    await team.stage("planner", "Make a plan.", plan)
    await team.stage("worker", plan[:400])
    await assert_not_checked(team)


async def test_a_report_that_was_restored_to_a_failed_attempt_is_restored(start, model, new_team):
    team, errand = new_team(await start(handoff="restore")), "Work out how to mend the database."
    lead = team.agent("lead")
    await lead.ask(calling("delegate", task=errand))
    await team.stage("worker", errand, PLAN)
    lead.observe(PLAN[:60])
    model.will(web.json_response({"error": {"message": "overloaded"}}, status=503))
    await team.proxy.post("/v1/chat/completions", lead.body, lead.headers)
    await lead.ask()
    assert [(h["verdict"], h["restored"]) for h in await team.handoffs()][1:] == [("cut", True)]
