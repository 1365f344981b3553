"""Outputs that are alike: a guess is never named as the sender, and never restored."""

import json

import pytest

from tests.support.model import Say

PLAN = (
    "Drain the standby replica before anything else happens. Rebuild index orders_by_day on host "
    "db-7. Afterwards watch the latency graphs for 45 minutes."
)
SLICED = f"Notes: {PLAN[:60]}\nGo."


@pytest.fixture
async def team(start, new_team):
    return new_team(await start(handoff="restore"))


async def handed_on(team, plans, received):
    """The worker's handoffs, and what was added to its task."""
    for n, plan in enumerate(plans):
        await team.stage(f"p{n}", f"Plan the repair of shard {n}.", plan)
    await team.stage("worker", received)
    seen = team.proxy.model.last["messages"][1]["content"]
    found = [(h["from"], h["verdict"], h["loss"]) for h in await team.handoffs()]
    return found, seen.removeprefix(received)


@pytest.mark.parametrize(("count", "sender"), [(2, "p0 or p1"), (5, "one of 5 agents")])
@pytest.mark.parametrize("received", [SLICED, f"You mend shard 1.\n{SLICED}", json.dumps(SLICED)])
async def test_a_shared_opening_is_a_loss_from_no_certain_sender(team, count, sender, received):
    plans = [f"{PLAN} Use disk sd{n}x." for n in range(count)]
    assert await handed_on(team, plans, received) == ([(sender, "cut", True)], "")
    [handoff] = await team.handoffs()
    assert (handoff["missing"], handoff["lost"]) == (["orders_by_day", "db-7", "45"], "")


async def test_a_loss_with_no_fact_in_common_says_why_it_shows_none(team):
    await handed_on(team, [f"{PLAN[:70]} {word} now." for word in ("first", "last")], SLICED)
    [handoff] = await team.handoffs()
    assert handoff["loss"]
    assert handoff["missing"] == ["a part of one of 2 outputs that are alike"]


async def test_a_loss_is_still_one_without_its_text(start, new_team):
    team = new_team(await start(keep_text=False))
    found, _ = await handed_on(team, [f"{PLAN} Use disk sd{n}x." for n in range(2)], SLICED)
    assert found == [("p0 or p1", "cut", True)]


async def test_an_ending_that_every_candidate_has_is_restored(team):
    found, added = await handed_on(team, [PLAN, PLAN], SLICED)
    assert found == [("p0 or p1", "cut", True)]
    assert added.endswith(f"p0 or p1's output was cut on the way here:\n{PLAN[56:]}")


async def test_two_answers_of_one_agent_name_it_but_restore_neither(team):
    for plan in (PLAN.replace("db-7", "db-1"), PLAN):
        await team.stage("planner", "Make a plan.", plan)
    assert await handed_on(team, [], SLICED) == ([("planner", "cut", True)], "")


async def test_a_template_that_goes_on_like_one_plan_does_not_single_it_out(team):
    plans = [f"{PLAN[:60]} and then stop at 17.", f"{PLAN[:60]} or else stop at 18."]
    received = f"Follow {PLAN[:60]} and say what came of it."
    assert await handed_on(team, plans, received) == ([("p0 or p1", "cut", True)], "")


async def test_a_loss_for_only_some_candidates_is_not_checked(team):
    title = "Repair of the northern store"
    plans = [f"{title}\n{PLAN}", f"{title} must wait until 17:30 today."]
    found, added = await handed_on(team, plans, f"Notes: {title}\nGo.")
    assert (found, added) == ([("p0 or p1", "not checked", False)], "")


async def test_a_plan_that_explains_more_rules_out_one_that_would_be_cut(team):
    plans = [PLAN, f"{PLAN[:60]}y a new disk for shelf 12."]
    found, added = await handed_on(team, plans, f"Notes: {PLAN[:97]}\nGo.")
    assert (found, added) == ([("p0", "partial", False)], "")


async def test_a_field_that_one_plan_leaves_empty_is_not_dropped_from_another(team):
    plans = [{"steps": PLAN, "risks": []}, {"steps": "Buy a new disk.", "risks": ["Shelf 12."]}]
    found, added = await handed_on(team, map(json.dumps, plans), json.dumps(plans[0]))
    assert (found, added) == ([("p0", "whole", False)], "")


async def test_a_slice_is_found_beside_a_longer_copy_in_another_answer(team):
    draft = f"The planner wrote: {PLAN[:120]} and so on."
    found, added = await handed_on(team, [PLAN, draft], f"Draft: {draft}\n{SLICED}")
    assert found == [("p0", "cut", True), ("p1", "whole", False)]
    assert added.endswith(PLAN[56:])


@pytest.mark.parametrize("result", [PLAN[:60], ""])
@pytest.mark.parametrize("same_task", [True, False])
async def test_reports_that_are_alike_are_told_apart_only_by_their_calls(team, result, same_task):
    tasks = [f"Work out how to mend shard {0 if same_task else n}." for n in range(2)]
    lead = team.agent("lead")
    await lead.ask(Say(calls=[("delegate", {"task": task}) for task in tasks]))
    for n, task in enumerate(tasks):
        await team.stage(f"w{n}", task, f"{PLAN} Use disk sd{n}x.")
    lead.observe(result, result)
    shown = await lead.shown()
    losses = [h["from"] for h in await team.handoffs() if h["loss"]]
    if same_task:
        assert (losses, shown) == (["w0 or w1"] * 2, [result] * 2)
    else:
        assert (losses, [text[-5:] for text in shown]) == (["w0", "w1"], ["sd0x.", "sd1x."])


async def test_tasks_that_open_alike_are_not_given_each_other_s_ending(team):
    calls = [("delegate", {"task": f"{PLAN} Use disk sd{n}x."}) for n in range(2)]
    await team.agent("lead").ask(Say(calls=calls))
    assert await handed_on(team, [], SLICED) == ([("lead", "cut", True)], "")


async def test_a_report_is_not_restored_to_a_call_whose_task_only_opens_alike(team):
    tasks = [f"{PLAN * 4} Look at shard {n}." for n in range(2)]
    lead = team.agent("lead")
    await lead.ask(Say(calls=[("delegate", {"task": task}) for task in tasks]))
    await team.stage("w1", tasks[1], "Shard 1 has 4,471 rows too many.")
    lead.observe("", "")
    assert ["4,471" in text for text in await lead.shown()] == [False, True]
