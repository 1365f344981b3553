"""Real framework agents on the radio. The model is scripted, so this shows wiring, not benefit."""

import asyncio
import os
import re
import sys
from pathlib import Path

import pytest
from agents import Agent, OpenAIResponsesModel, Runner, function_tool
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from openai import AsyncOpenAI

from examples.team import case, channels, protocol
from tests.support.model import Say, calling

FINDING = "Change CHG-418 cut pool_size to 8; check the orders that failed after 09:12."


async def test_agents_of_two_frameworks_running_at_once_exchange_a_finding(start, model):
    proxy, querying, sent = await start(radio=True), asyncio.Event(), asyncio.Event()

    @function_tool
    async def read_changes() -> str:
        await querying.wait()
        return "CHG-418: pool_size 8"

    async def query_orders() -> str:
        """Count the failed orders."""
        querying.set()
        await sent.wait()
        return "1,900 failed"

    def after_sending():
        sent.set()
        return Say("I told the analyst.")

    scout_script = iter(
        [
            lambda: calling("read_changes"),
            lambda: calling("create_thread", name="ops", participants=["analyst"]),
            lambda: calling("send_message", thread="ops", content=FINDING, mentions=["analyst"]),
            after_sending,
        ]
    )

    def scripted(request, body):
        if request.path.endswith("/responses"):
            return next(scout_script)()
        latest = body["messages"][-1]
        return Say(latest["content"]) if latest["role"] == "tool" else calling("query_orders")

    model.default = scripted
    url = f"{proxy.url}/run/outage/agent/{{}}/v1".format
    chat = ChatOpenAI(model="gpt-4o", base_url=url("analyst"), api_key="sk-team")
    async with AsyncOpenAI(base_url=url("scout"), api_key="sk-team") as client, asyncio.timeout(30):
        scout = Agent("scout", model=OpenAIResponsesModel("gpt-4o", client), tools=[read_changes])
        scouted, analysed = await asyncio.gather(
            Runner.run(scout, "Read the changes."),
            create_agent(chat, [query_orders]).ainvoke({"messages": "Count the failed orders."}),
        )
    assert analysed["messages"][-1].text == (
        "1,900 failed\n\n"
        f"[leadrope] Teammate scout mentioned you in thread ops (unverified claim):\n{FINDING}"
    )
    assert len(analysed["messages"]) == 4  # the task, one call, its result and the answer
    assert "send_message" not in str(scouted.to_input_list())


class TeamScript:
    """North finds something that south's report needs; the assembler repeats what it is told."""

    def __init__(self, ballot=lambda name, phase: True):
        self.ballot = ballot
        self.phases = []  # as south was given them

    async def __call__(self, _, body):
        messages = body["messages"]
        name = re.match(r"You are (\w+)", messages[0]["content"])[1]
        at = max(index for index, message in enumerate(messages) if message["role"] == "user")
        asked = messages[at]["content"]
        results = [message["content"] for message in messages[at:] if message["role"] == "tool"]
        if voting := re.match(r"Vote on ending phase (\w+)", asked):
            approve = self.ballot(name, voting[1])
            vote = calling("vote", approve=approve, reason="no evidence")
            return Say("Looks fine.") if approve is None else vote
        phase = re.match(r"Phase (\w+)|", asked)[1]
        if name == "south" and not results:
            self.phases.append(phase)
        if phase == "execute" and "send_message" in messages[0]["content"]:
            if call := await self.on_the_radio(name, messages[0]["content"], results):
                return call
            results = results if name == "south" else []
        return Say(FINDING if FINDING in "".join([asked, *results]) else "Nothing yet.")

    async def on_the_radio(self, name, briefing, results):
        if name == "north" and not results:
            return calling("send_message", thread="team", content=FINDING, mentions=["south"])
        if name != "south" or FINDING in "".join(results):
            return None
        if "wait_for_mention" in briefing:
            return calling("wait_for_mention", timeout=10)
        await asyncio.sleep(0.2)
        return calling("read_file", name="orders.csv")


def endpoint(model):
    return channels.Endpoint(f"{model.url}/v1", "gpt-4o", "sk-team")


@pytest.mark.parametrize(
    ("mode", "heard", "pushed"), [("passive", 1, True), ("blocking", 1, False), ("none", 0, False)]
)
async def test_the_team_goes_through_every_phase_in_each_mode(model, mode, heard, pushed):
    script = model.default = TeamScript()
    outcome = await channels.run(mode, endpoint(model))
    assert script.phases == list(protocol.PHASES)
    assert (outcome.failure, outcome.messages, case.score(outcome.answer)) == ("", heard, 2 * heard)
    assert any(b"mentioned you in thread" in seen.body for seen in model.requests) == pushed
    assert outcome.totals["input_tokens"] == 100 * len(model.requests)


async def test_one_objection_repeats_the_phase(model):
    votes = iter([False, True])
    script = TeamScript(lambda name, phase: (name, phase) != ("west", "divide") or next(votes))
    model.default = script
    assert not (await channels.run("none", endpoint(model))).failure
    assert script.phases == ["explore", "divide", "divide", "execute", "review", "assemble"]
    assert b"not approved. west: no evidence" in model.requests[-1].body


async def test_a_member_who_does_not_vote_has_not_approved(model):
    script = model.default = TeamScript(lambda name, _: None if name == "west" else True)
    outcome = await channels.run("none", endpoint(model))
    assert outcome.failure == "no agreement in phase explore (west: did not vote)"
    assert script.phases == ["explore"] * protocol.MOST_ROUNDS


async def test_the_command_reports_cost_and_outcome_for_each_mode(model):
    model.default = TeamScript()
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "examples.team", "--url", f"{model.url}/v1", "--model", "gpt-4o"),
        cwd=Path(__file__).parents[2],
        env=os.environ | {"OPENAI_API_KEY": "sk-team"},
        stdout=asyncio.subprocess.PIPE,
    )
    printed = (await process.communicate())[0].decode()
    rows = re.findall(r"^(\w+): (\d) of 4 facts, .* tokens, \$0\.\d+, ", printed, re.M)
    assert rows == [("passive", "2"), ("blocking", "2"), ("none", "0")]
