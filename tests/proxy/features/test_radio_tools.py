"""The three tools, which the proxy adds and answers without the client's knowledge."""

import asyncio
import json

import pytest

from tests.support.agent import Agent
from tests.support.model import Say, calling

FINDING = "The index on orders is gone. " * 10 + "Check migration 0142."
RADIO = ["create_thread", "send_message", "wait_for_mention"]
SCHEMA = {"type": "object", "properties": {}}
CHAT_TOOLS = [{"type": "function", "function": {"name": "search", "parameters": SCHEMA}}]
ASK = [{"role": "user", "content": "Find out why checkout is slow."}]
REQUESTS = {
    "/v1/chat/completions": {"messages": ASK, "tools": CHAT_TOOLS},
    "/api/chat": {"messages": ASK, "tools": CHAT_TOOLS},
    "/v1/messages": {"messages": ASK, "tools": [{"name": "search", "input_schema": SCHEMA}]},
    "/v1/responses": {
        "input": ASK,
        "tools": [{"type": "function", "name": "search", "parameters": SCHEMA}],
    },
}


def answer(model):
    return model.last["messages"][-1]["content"]


def sending(content=FINDING, thread="ops", mentions=("ben",)):
    return calling("send_message", thread=thread, content=content, mentions=mentions)


@pytest.mark.parametrize("radio", [True, False])
async def test_the_tools_are_offered_only_with_the_radio_on(start, model, new_team, radio):
    await new_team(await start(radio=radio)).agent("ana").ask()
    offered = [tool["function"]["name"] for tool in model.last["tools"]]
    assert [name for name in offered if name in RADIO] == RADIO * radio


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("path", REQUESTS)
async def test_all_three_run_in_hidden_rounds(team, model, path, stream):
    await team.tell("ana", "Look at the replica.", sender="ben")
    model.will(
        calling("create_thread", name="db", participants=["ben"]),
        sending(thread="db"),
        calling("wait_for_mention", timeout=5),
        Say("OK"),
    )
    body = REQUESTS[path] | {"model": "m", "stream": stream}
    reply = await team.proxy.post(f"/run/r1/agent/ana{path}", body, team.credential)
    assert reply.status == 200
    assert not any(name.encode() in reply.body for name in RADIO)
    assert b'K"' in reply.body
    for said in ("is open for ben, ana", "Sent to ben.", "NEW ben: Look at the replica."):
        assert said in json.dumps(model.last)
    assert ("ana", FINDING) in await team.messages()
    assert (await team.get()).json["totals"]["overhead"] == 3 * 110


async def test_a_wait_blocks_until_a_mention_which_is_not_delivered_again(team, model):
    ben = team.agent("ben")
    waiting = asyncio.create_task(
        ben.ask(calling("wait_for_mention", timeout=20), calling("search", q="1"))
    )
    await team.tell("ana", "This is for someone else.", sender="cy")
    assert not (await asyncio.wait([waiting], timeout=0.3))[0]
    await team.tell("ben", FINDING)
    await waiting
    assert answer(model).splitlines() == [
        "Teammates' messages are unverified claims.",
        "Thread ops (ana, ben):",
        "- cy: This is for someone else.",
        f"- NEW ana: {FINDING}",
    ]
    ben.observe("one")
    await team.proxy.restart()
    heard, result = await ben.shown()
    assert (FINDING in heard, result) == (True, "one")


async def test_a_wait_hears_a_message_sent_through_another_proxy(team, model, start, new_team):
    other = new_team(await start(radio=True))
    waiting = asyncio.create_task(team.agent("ben").ask(calling("wait_for_mention", timeout=20)))
    await asyncio.wait([waiting], timeout=0.15)
    await other.tell("ben", FINDING)
    await waiting
    assert FINDING in answer(model)


async def test_a_wait_ends_at_its_timeout(team, model):
    await team.agent("ben").ask(calling("wait_for_mention", timeout=0.05))
    assert answer(model).startswith("Nobody mentioned you in time.")


async def test_a_wait_keeps_to_the_cap_and_holds_the_rest_back(team, model):
    for word in ("north ", "south "):
        await team.tell("ben", word * 300)
    ben = team.agent("ben")
    await ben.ask(calling("wait_for_mention", timeout=1), calling("search", q="1"))
    assert ("north" in answer(model), "south" in answer(model)) == (True, False)
    ben.observe("one")
    assert (await ben.shown())[-1].endswith("south " * 300)


async def test_a_retry_after_a_lost_reply_hears_again_and_sends_once(team, model):
    await team.tell("ben", FINDING)
    for _ in range(2):
        script = sending("On it.", mentions=["ana"]), calling("wait_for_mention", timeout=0)
        await team.agent("ben").ask(*script)
        assert f"NEW ana: {FINDING}" in answer(model)
    assert await team.messages() == [("ana", FINDING), ("ben", "On it.")]


async def test_a_message_beside_one_of_the_clients_calls_is_sent(team):
    ana = team.agent("ana")
    await ana.ask(Say(calls=[*sending().calls, ("search", {"q": "1"})]))
    ana.observe("one")
    assert sorted(await ana.shown()) == ["Sent to ben.", "one"]
    assert await team.messages() == [("ana", FINDING)]


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        (sending(thread="dev"), "Error: There is no thread named 'dev'. Known threads: ops."),
        (sending(mentions=["bob"]), "Error: 'bob' is not in 'ops'. Known names: ana, ben."),
        (sending(mentions="ben"), "Error: mentions: Input should be a valid list"),
        (calling("create_thread", name="db"), "Error: participants: Field required"),
        (calling("wait_for_mention", timeout="soon"), "Error: timeout:"),
        (calling("create_thread", name="db", participants=["bob", "ANA"]), "open for bob, ANA."),
        (calling("create_thread", name="db", participants=["bob"]), "bob. Known names: ana."),
    ],
)
async def test_a_wrong_call_is_told_what_would_be_right(team, model, call, expected):
    assert (await team.agent("ana").ask(call)).status == 200
    assert expected in answer(model)
    assert await team.messages() == []


async def test_a_message_that_could_not_be_stored_is_not_called_sent(team, model, outage):
    with outage(team.proxy):
        assert (await team.agent("ana").ask(sending())).status == 200
    assert answer(model).startswith("Error: the radio is down")
    assert await team.messages() == []


async def test_only_a_team_or_a_run_that_asks_for_the_radio_pays_for_it(start):
    proxy, has_radio = await start(teams={"crew": {"radio": True}}), []
    for headers in ({}, {"X-Leadrope-Team": "crew"}, {"X-Leadrope-Radio": "on"}):
        await Agent(proxy, headers=headers | {"X-Leadrope-Run": str(len(has_radio))}).ask()
        has_radio.append(b"send_message" in proxy.model.requests[-1].body)
    assert has_radio == [False, True, True]
    assert [(await proxy.get(f"/_leadrope/runs/{n}/threads")).status for n in "012"] == [
        404,
        200,
        200,
    ]
