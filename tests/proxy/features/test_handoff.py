"""Handoffs as the proxy sees them between real requests, and what `restore` gives back."""

import asyncio
import json

import pytest
from aiohttp import web

from leadrope.policies.handoff import compare, senders
from tests.support.agent import tool
from tests.support.model import Say, calling

TASK = "Checkout has been timing out for most buyers since the night. Find out why."
PLAN = (
    "Drain the standby replica before anything else happens. Rebuild index orders_by_day on host "
    "db-7. Afterwards watch the latency graphs for 45 minutes."
)
FIELDS = {"steps": PLAN, "limits": "Never touch ledger K-204."}
RETOLD = "Standby replica: drain, rebuild index orders_by_day (db-7), watch latency graphs."
PASSINGS = {
    "whole": (PLAN, f"Notes: {PLAN}"),
    "cut": (PLAN, f"Notes: {PLAN[:60]}\nGo ahead."),
    "summarised": (PLAN, RETOLD),
    "partial": (json.dumps(FIELDS), f"Steps: {PLAN}"),
    "dropped": (json.dumps(FIELDS), f"Steps: {PLAN}\nLimits: "),
}
DELEGATE = [tool("delegate", steps="string", limits="string")]


async def cut_pipeline(team):
    await team.stage("planner", TASK, PLAN)
    return team.agent("executor", f"{TASK}\nNotes: {PLAN[:60]}\nGo ahead.")


def task_seen(model):
    return model.last["messages"][1]["content"]


@pytest.mark.parametrize("verdict", PASSINGS)
async def test_a_pipeline_gets_each_verdict_and_counts_it(proxy, new_team, verdict):
    team, (said, received) = new_team(proxy), PASSINGS[verdict]
    await team.stage("planner", TASK, said)
    await team.stage("executor", f"{TASK}\n{received}")
    assert await team.verdicts() == [("pipeline", "planner", "executor", verdict)]
    [found] = await team.handoffs()
    assert found["loss"] == (verdict not in ("whole", "partial"))
    assert proxy.metric("handoffs_total", verdict=verdict) == 1


@pytest.mark.parametrize("verdict", PASSINGS)
async def test_a_delegation_gets_each_verdict(proxy, new_team, verdict):
    team, (said, received) = new_team(proxy), PASSINGS[verdict]
    arguments = {"task": PLAN} if said == PLAN else FIELDS
    await team.agent("lead", TASK, tools=DELEGATE).ask(calling("delegate", **arguments))
    await team.stage("worker", received)
    assert await team.verdicts() == [("delegation", "lead", "worker", verdict)]


async def reported(team, said, received):
    lead, errand = team.agent("lead", TASK, tools=DELEGATE), "Work out how to mend the database."
    await lead.ask(calling("delegate", steps=errand))
    await team.stage("worker", errand, said)
    lead.observe(received)
    return lead


@pytest.mark.parametrize("verdict", PASSINGS)
async def test_a_report_gets_each_verdict(proxy, new_team, verdict):
    team = new_team(proxy)
    await (await reported(team, *PASSINGS[verdict])).ask()
    assert (await team.verdicts())[1:] == [("report", "worker", "lead", verdict)]


async def compacted(team, task, opening):
    agent = team.agent("analyst", task)
    await agent.step("search", "nothing", q="a")
    await agent.step("search", "two hits", q="b")
    await agent.step("search", "three hits", q="c")
    agent.messages[1:4] = [{"role": "user", "content": opening}]
    await agent.ask()
    return agent


@pytest.mark.parametrize("verdict", PASSINGS)
async def test_a_compaction_gets_each_verdict_and_is_never_undone(start, model, new_team, verdict):
    team, (task, opening) = new_team(await start(handoff="restore")), PASSINGS[verdict]
    if verdict == "whole":
        opening = f"Here is a summary of the conversation to date:\n{opening}"
    await compacted(team, task, opening)
    assert await team.verdicts() == [("compaction", "analyst", "analyst", verdict)]
    assert task_seen(model) == opening


async def test_a_task_that_only_grew_is_no_compaction(proxy, new_team):
    team = new_team(proxy)
    await compacted(team, PLAN, f"{PLAN}\nAnd be quick.")
    assert await team.verdicts() == []


async def test_a_summarising_stage_that_omits_the_number_is_a_loss(proxy, new_team):
    team = new_team(proxy)
    await team.stage("planner", TASK, PLAN)
    await team.stage("editor", f"Summarise this:\n{PLAN}", RETOLD)
    await team.stage("executor", f"Notes: {RETOLD}")
    losses = [h for h in await team.handoffs() if h["loss"]]
    assert [(h["from"], h["to"], h["verdict"], h["missing"]) for h in losses] == [
        ("planner", "executor", "summarised", ["45"])
    ]


async def test_a_stage_that_repeats_a_slice_does_not_cut_it_again(proxy, new_team):
    team, draft = new_team(proxy), f"I was told: {PLAN[:60]}\nIt is done."
    await (await cut_pipeline(team)).ask(Say(draft))
    await team.stage("reviewer", f"{TASK}\nDraft: {draft}")
    assert await team.verdicts() == [
        ("pipeline", "planner", "executor", "cut"),
        ("pipeline", "executor", "reviewer", "whole"),
    ]


@pytest.mark.parametrize(
    "ending",
    [
        "```bash\nreindexdb shop\n```",
        "Try <code>SELECT 1</code> last.",
        "Action: restart\nAction Input: db-7",
        'End your reply with "Final Answer:" and the number of rows.',
        "Final Answer: 42",
    ],
)
async def test_a_plan_that_only_looks_like_a_framework_s_step_is_an_answer(proxy, new_team, ending):
    team = new_team(proxy)
    await team.stage("planner", TASK, f"{PLAN}\n{ending}")
    await team.stage("executor", PLAN[:60])
    assert await team.verdicts() == [("pipeline", "planner", "executor", "cut")]


@pytest.mark.parametrize(("asked", "opening"), [("\nThought:", ""), ("", "Thought: ")])
async def test_thoughts_before_a_final_answer_are_not_handed_on(proxy, new_team, asked, opening):
    team = new_team(proxy)
    await team.stage("planner", TASK + asked, f"{opening}Is it 8812?\nFinal Answer: {PLAN}")
    await team.stage("executor", PLAN)
    assert await team.verdicts() == [("pipeline", "planner", "executor", "whole")]


async def test_a_first_call_that_is_written_as_code_is_still_a_delegation(proxy, new_team):
    team = new_team(proxy)
    await team.stage("lead", TASK, f'Thought: I will ask.\n<code>worker(task="{PLAN}")</code>')
    await team.stage("worker", f"Task:\n{PLAN[:60]}")
    assert await team.verdicts() == [("delegation", "lead", "worker", "cut")]


@pytest.mark.parametrize("statuses", [[400], [500, 500], [429, 200]])
@pytest.mark.parametrize("kind", ["pipeline", "report"])
async def test_a_call_that_fails_is_audited_once_however_often_it_is_sent(
    proxy, model, new_team, kind, statuses
):
    team = new_team(proxy)
    agent = await (cut_pipeline(team) if kind == "pipeline" else reported(team, *PASSINGS["cut"]))
    agent.fields["tools"] = None  # or Leadrope would try again without its own
    for status in statuses:
        failure = web.json_response({"error": {"message": "no"}}, status=status)
        model.will(Say("Done.") if status == 200 else failure)
        assert (
            await proxy.post("/v1/chat/completions", agent.body, agent.headers)
        ).status == status
    assert [h["kind"] for h in await team.handoffs() if h["loss"]] == [kind]


@pytest.mark.parametrize(
    ("wrapper", "length", "verdict"),
    [("{}", None, "whole"), ("{}", 100, "cut"), ("<plan>\n{}\n</plan>", 100, "cut")],
)
async def test_a_later_plan_is_audited_in_the_instructions(
    proxy, new_team, wrapper, length, verdict
):
    team = new_team(proxy)
    executor = team.agent("executor")
    await executor.step("search", "nothing", q="a")
    await team.stage("planner", TASK, wrapper.format(PLAN))
    executor.messages[0]["content"] += f"\nCurrent plan: {PLAN[:length]}"
    for query in "bc":
        await executor.step("search", "nothing", q=query)
    assert await team.verdicts() == [("report", "planner", "executor", verdict)]


@pytest.mark.parametrize("change", ["", "\nIt is 10:42."])
async def test_an_answer_that_repeats_another_s_instructions_is_no_handoff(proxy, new_team, change):
    team = new_team(proxy)
    executor = team.agent("executor", PLAN[:60])
    await executor.step("search", "nothing", q="a")
    await team.stage("planner", TASK, PLAN)
    executor.messages[0]["content"] += change
    await executor.ask()
    assert await team.verdicts() == []


@pytest.mark.parametrize(("length", "verdict"), [(None, "partial"), (100, "cut")])
async def test_the_texts_of_numbered_steps_may_be_joined(proxy, new_team, length, verdict):
    team, steps = new_team(proxy), PLAN.replace(". ", ".\n")
    plan = {"steps": [{"n": 901 + n, "do": do} for n, do in enumerate(steps.split("\n"))]}
    await team.stage("planner", TASK, json.dumps(plan))
    await team.stage("executor", f"Carry this out:\n{steps[:length]}", "Done.")
    assert await team.verdicts() == [("pipeline", "planner", "executor", verdict)]


async def test_agents_side_by_side_have_no_handoff(proxy, new_team):
    team, source = new_team(proxy), f"Runbook, page 3. {PLAN} Then write it up."
    north = team.agent("north", TASK)
    await north.step("search", source, q=f"{TASK} Look at last week too.")
    south = team.agent("south", TASK)
    await south.step("search", source, q="slow checkout runbook")
    await north.ask(Say(f"{TASK[:61]} The runbook says to rebuild orders_by_day on host db-7."))
    await south.ask(Say(RETOLD))
    await team.stage("west", TASK)
    assert await team.verdicts() == []


async def test_a_cut_is_found_without_a_run_id_but_not_restored(start, model, new_team):
    team = new_team(await start(handoff="restore"), run="")
    executor = await cut_pipeline(team)
    run = (await executor.ask()).headers["X-Leadrope-Run"]
    assert await team.verdicts(run) == [("pipeline", "planner", "executor", "cut")]
    assert task_seen(model) == executor.messages[1]["content"]


async def test_the_audit_changes_no_byte_and_holds_up_no_reply(proxy, model, new_team, monkeypatch):
    team, loop, replied = new_team(proxy), asyncio.get_running_loop(), asyncio.Event()
    compare = senders.at_opening

    def only_after_the_reply(*arguments):
        asyncio.run_coroutine_threadsafe(replied.wait(), loop).result(5)
        return compare(*arguments)

    monkeypatch.setattr(senders, "at_opening", only_after_the_reply)
    executor = await cut_pipeline(team)
    executor.fields["tools"] = None
    sent = executor.body
    await executor.ask()
    replied.set()
    assert model.requests[-1].body == sent
    assert [(h["verdict"], h["restored"]) for h in await team.handoffs()] == [("cut", False)]


async def test_off_audits_nothing(start, new_team):
    team = new_team(await start(handoff="off"))
    await (await cut_pipeline(team)).ask()
    assert await team.handoffs() == []


async def test_a_restored_task_stays_in_place_across_a_restart(start, model, new_team):
    team = new_team(proxy := await start(handoff="restore"))
    executor = await cut_pipeline(team)
    await executor.step("search", "nothing", q="a")
    note = f"[leadrope] This part of planner's output was cut on the way here:\n{PLAN[56:]}"
    restored = f"{executor.messages[1]['content']}\n\n{note}"
    assert (task_seen(model), executor.reply.actions) == (restored, "restore")
    await executor.step("search", "nothing", q="b")
    assert (task_seen(model), executor.reply.actions) == (restored, "")
    await proxy.restart(handoff="audit")
    await executor.ask()
    assert task_seen(model) == restored
    assert [(h["verdict"], h["restored"]) for h in await team.handoffs()] == [("cut", True)]


async def test_a_restored_report_stays_in_place_across_a_restart(start, new_team):
    team = new_team(proxy := await start(handoff="restore"))
    lead = await reported(team, *PASSINGS["dropped"])
    [shown] = await lead.shown()
    assert shown.endswith("was dropped on the way here:\nlimits: Never touch ledger K-204.")
    await proxy.restart()
    lead.messages.append({"role": "user", "content": "Anything else?"})
    assert await lead.shown() == [shown]
    assert [h["restored"] for h in await team.handoffs()] == [False, True]


@pytest.mark.parametrize("verdict", ["whole", "summarised", "partial"])
async def test_only_what_was_cut_or_dropped_is_restored(start, model, new_team, verdict):
    team, (said, received) = new_team(await start(handoff="restore")), PASSINGS[verdict]
    await team.stage("planner", TASK, said)
    await team.stage("executor", received)
    assert task_seen(model) == received


async def test_what_is_restored_is_capped_and_paid_for(start, model, new_team):
    team = new_team(await start(handoff="restore"))
    await team.stage("planner", TASK, PLAN * 200)
    executor = await team.stage("executor", PLAN[:60])
    assert compare.MOST_RESTORED < len(task_seen(model)) < compare.MOST_RESTORED + 250
    assert int(executor.reply.headers["X-Leadrope-Tokens-Saved"]) < -500


@pytest.mark.parametrize("other", [{"run": "r2"}, {"key": "sk-theirs"}])
async def test_another_run_or_credential_gets_none_of_the_text(start, model, new_team, other):
    proxy = await start(handoff="restore")
    await new_team(proxy).stage("planner", TASK, PLAN)
    await new_team(proxy, **other).stage("executor", PLAN[:60])
    assert task_seen(model) == PLAN[:60]


@pytest.mark.parametrize("path", ["/v1/messages", "/v1/responses", "/api/chat"])
async def test_a_streamed_plan_is_restored_in_every_dialect(start, model, path):
    proxy, history = await start(handoff="restore"), "input" if "responses" in path else "messages"
    model.will(Say(PLAN))
    for agent, task in (("planner", TASK), ("executor", f"Notes: {PLAN[:60]}")):
        body = {"model": "m", "stream": True, history: [{"role": "user", "content": task}]}
        await proxy.post(f"/run/r1/agent/{agent}{path}", body)
    assert model.last[history][0]["content"].endswith(f"on the way here:\n{PLAN[56:]}")


@pytest.mark.parametrize("failing", [("get", "write", "tail"), ("write",)])
async def test_what_cannot_be_recorded_is_not_restored(start, model, new_team, outage, failing):
    team = new_team(proxy := await start(handoff="restore"))
    executor = await cut_pipeline(team)
    await proxy.server.settled()
    with outage(proxy, failing):
        await executor.step("search", "nothing", q="a")
    await executor.ask()
    tasks = [seen.json["messages"][1] for seen in model.requests[1:]]
    assert tasks == [executor.messages[1]] * 2
    assert not proxy.metric("failures_total", part="policy")
