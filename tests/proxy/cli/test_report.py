import asyncio
import json
import re
from pathlib import Path

import pytest
from aiohttp import web

from leadrope.proxy.state.handoffs import Handoffs
from tests.proxy.cli.test_run import BODY
from tests.support.agent import Agent, page
from tests.support.model import Say

KEY = {"Authorization": "Bearer sk-a"}
PLAN = (
    "First restart the billing worker on host db-7, then replay the 4,812 stuck invoices from the "
    "queue, and last confirm with finance that the total of 48,200 EUR has arrived in the ledger."
)


def agent(proxy, run, name, task):
    return Agent(proxy, task, headers=KEY | {"X-Leadrope-Run": run, "X-Leadrope-Agent": name})


async def pipeline(proxy, run, passed_on):
    planner = agent(proxy, run, "planner", f"Plan the repair of {run}.")
    await planner.step("fetch", page(), url="a")
    await planner.ask(Say(PLAN))
    executor = agent(proxy, run, "[red]executor[/x]", f"Carry out this plan: {passed_on}")
    await executor.ask(Say("Restarted.\x1b[2J"))
    await proxy.server.settled()


async def test_a_report_shows_agents_changes_and_losses(leadrope, proxy, state):
    await pipeline(proxy, "lossy", PLAN[:60])
    done = await leadrope("report", "lossy", "--state", state, "--fail-on-loss")
    assert (done.code, done.cause) == (1, "leadrope: 1 handoff lost information")
    assert re.search(r"planner +2 +200 +20 ", done.out)
    assert re.search(r"planner +fetch +correct_observation", done.out)
    assert re.search(r"planner +\[red\]executor\[/x\] +pipeline +cut", done.out)
    assert r"Restarted.\x1b[2J" in done.out


async def test_the_gate_waits_for_an_audit_that_is_under_way(leadrope, proxy, state, monkeypatch):
    released, received = asyncio.Event(), Handoffs.received

    async def slowly(handoffs, request, **options):
        await released.wait()
        return await received(handoffs, request, **options)

    monkeypatch.setattr(Handoffs, "received", slowly)
    await agent(proxy, "slow", "planner", "Plan the repair.").ask(Say(PLAN))
    await agent(proxy, "slow", "executor", f"Carry out this plan: {PLAN[:60]}").ask()
    gate = asyncio.create_task(leadrope("report", "slow", "--state", state, "--fail-on-loss"))
    meanwhile = await leadrope("report", "slow", "--state", state, "--json")
    assert json.loads(meanwhile.out)["totals"]["auditing"] == 2
    released.set()
    assert ((await gate).code, (await gate).cause) == (1, "leadrope: 1 handoff lost information")


@pytest.mark.parametrize(("given", "cause"), [({}, "2 keys"), ({"scope": "shared"}, "lost")])
async def test_the_gate_does_not_pass_a_cut_between_two_keys(leadrope, start, state, given, cause):
    proxy = await start(**given)
    await agent(proxy, "r", "planner", "Plan the repair.").ask(Say(PLAN))
    executor = agent(proxy, "r", "executor", f"Carry out this plan: {PLAN[:60]}")
    executor.headers["Authorization"] = "Bearer sk-b"
    await executor.ask()
    await proxy.server.settled()
    done = await leadrope("report", "r", "--state", state, "--fail-on-loss")
    assert (done.code, cause in done.cause) == (1, True)


async def test_the_gate_says_when_it_had_nothing_to_compare(leadrope, proxy, state):
    await agent(proxy, "r", "planner", "Plan the repair.").ask(Say(PLAN))
    await proxy.server.settled()
    done = await leadrope("report", "r", "--state", state, "--fail-on-loss")
    assert (done.code, "none was compared" in done.err) == (0, True)


async def test_the_gate_does_not_pass_a_run_that_was_not_audited(leadrope, start, state):
    await pipeline(await start(handoff="off"), "blind", PLAN)
    done = await leadrope("report", "blind", "--state", state, "--fail-on-loss")
    assert (done.code, done.cause) == (1, "leadrope: 3 calls ran with the audit off")


async def test_a_report_counts_the_calls_that_failed(leadrope, proxy, model, state):
    model.default = lambda *_: web.json_response({"error": "no such model"}, status=404)
    for _ in range(2):
        await proxy.post("/run/r/v1/chat/completions", json.loads(BODY))
    await proxy.server.settled()
    assert (
        "2 calls failed with status 404." in (await leadrope("report", "r", "--state", state)).out
    )


async def test_a_running_proxy_shows_a_run_only_to_its_key(leadrope, proxy):
    await pipeline(proxy, "a/b c", PLAN)
    variables = {"LEADROPE_URL": proxy.url, "OPENAI_API_KEY": "sk-a"}
    done, refused = await asyncio.gather(
        leadrope("report", "a/b c", "--json", "--fail-on-loss", **variables),
        leadrope("report", "a/b c", "--url", proxy.url, "--key", "sk-b"),
    )
    assert (done.code, done.json) == (0, (await proxy.get("/_leadrope/runs/a%2Fb c", KEY)).json)
    assert "no run 'a/b c' under this key" in refused.cause


async def test_recent_runs_are_listed_for_comparison(leadrope, start, state):
    await pipeline(await start(holdout=1), "held", PLAN)
    await pipeline(proxy := await start(), "supervised", PLAN)
    stored, served, unknown = await asyncio.gather(
        leadrope("report", "--state", state),
        leadrope("report", "--url", proxy.url),
        leadrope("report", "typo", "--state", state),
    )
    for listing in (stored.out, served.out):
        assert re.search(r"supervised .* active +3 .* \$0\.\d+\s+held .* holdout +3 ", listing)
    assert unknown.cause.endswith("Recent runs: supervised, held")


async def test_forget_leaves_no_prompt_text_beside_a_running_proxy(leadrope, proxy, state):
    def stored():
        return b"".join(file.read_bytes() for file in Path(state).iterdir())

    await pipeline(proxy, "r", PLAN)
    assert b"billing worker" in stored()
    assert (await leadrope("forget", "--state", state)).code == 0
    assert b"billing worker" not in stored()
    assert (await proxy.get("/_leadrope/runs/r", KEY)).json["exchanges"] == []
    assert (await Agent(proxy).ask()).status == 200


async def test_a_mistyped_state_folder_is_not_created(leadrope, state):
    assert "Nothing is stored" in (await leadrope("forget", "--state", state)).out
    assert "nothing is stored" in (await leadrope("report", "--state", state)).cause
    assert not Path(state).exists()


async def test_a_stuck_run_is_shown_with_what_it_has_spent_since_its_note(leadrope, proxy, state):
    looping = agent(proxy, "circles", "analyst", "Find the build.")
    for _ in range(8):
        await looping.step("bash", "app.js", command="ls")
    await proxy.server.settled()
    for arguments in (["circles"], []):
        done = await leadrope("report", *arguments, "--state", state)
        assert re.search(r"Still stuck(?s:.*)circles +analyst +no +4 +440 ", done.out)


async def test_a_run_and_a_period_show_where_the_bill_went(leadrope, start, state):
    proxy = await start(run_cost_budget=5)
    headers = KEY | {"X-Leadrope-Run": "r"}
    clocked = Agent(proxy, system="It is 09:00.\n" + "Take care. " * 300, headers=headers)
    await clocked.ask(Say(calls=[("fetch", {})], input_tokens=9_000))
    clocked.observe(page())
    clocked.messages[0]["content"] = clocked.messages[0]["content"].replace("09:00", "09:01")
    await clocked.ask(Say("Done.", input_tokens=9_500))
    await Agent(proxy, "Another task.", model="homemade", headers=headers).ask()
    await proxy.server.settled()
    for arguments in (["r", "--state", state], ["--state", state], ["--url", proxy.url]):
        out = (await leadrope("report", *arguments)).out
        assert re.search(r"change of system prompt \(1 request\) +\$0.0101", out)
        assert re.search(r"The opening prompt and tools +\$", out)
        assert "when the system prompt changed" in out
        assert ('line 1: "It is 09:01."' in out) == ("r" in arguments)  # sums hold no text
        assert "by shortening, $0.0000 by added cache markers" in out
        assert "Costs leave out homemade" in out
        assert "run_cost_budget could not limit 1 call" in out
