"""A mention reaches its addressee once, on the newest observation, and stays there."""

import asyncio

import pytest
from aiohttp import web

from leadrope.proxy.features.radio import STEP_CAP
from leadrope.proxy.support import tokens
from tests.support.agent import page
from tests.support.model import Say

FINDING = "The index on orders is gone; check migration 0142."
NOTE = f"[leadrope] Teammate ana mentioned you in thread ops (unverified claim):\n{FINDING}"


def results(model):
    return [m["content"] for m in model.last["messages"] if m["role"] == "tool"]


@pytest.fixture
async def ben(team):
    """An agent with one result that the model has seen, and one that it has not."""
    ben = team.agent("ben")
    await ben.step("search", "one", q="1")
    await ben.step("search", "two", q="2")
    return ben


async def test_a_mention_comes_once_with_no_extra_call_and_stays_in_place(team, ben, model):
    await team.tell("ben", FINDING)
    await ben.step("search", "three", q="3")
    assert (results(model), ben.reply.actions) == (["one", f"two\n\n{NOTE}"], "deliver")
    assert await ben.shown() == ["one", f"two\n\n{NOTE}", "three"]
    assert len(model.requests) == 4


async def test_of_parallel_results_the_last_carries_it_even_when_shortened(team):
    ben = team.agent("ben")
    await ben.ask(Say(calls=[("search", {"q": "1"}), ("fetch", {"url": "2"})]))
    ben.observe("one", page())
    await team.tell("ben", FINDING)
    first, last = await ben.shown()
    assert first == "one"
    assert last.endswith(NOTE)
    assert len(last) < 1_000


async def test_only_the_addressee_in_the_same_run_gets_it(team, ben, new_team):
    await team.tell("@BEN", FINDING)
    for other in (team.agent("ana"), new_team(team.proxy, run="r2").agent("ben")):
        await other.step("search", "theirs", q="1")
        assert await other.shown() == ["theirs"]
    assert (await ben.shown())[-1].endswith(NOTE)


async def test_it_comes_with_what_was_said_just_before(team, ben):
    await team.tell("", "Which table is slow?", sender="cy")
    await team.tell("ben", FINDING)
    assert (await ben.shown())[-1] == f"two\n\n{NOTE}\n(earlier, cy: Which table is slow?)"


async def test_a_request_in_flight_is_not_interrupted(team, ben, model):
    async def mentioned_meanwhile(*_):
        await team.tell("ben", FINDING)
        return Say(calls=[("search", {"q": "3"})])

    await ben.ask(mentioned_meanwhile)
    ben.observe("three")
    assert await ben.shown() == ["one", "two", f"three\n\n{NOTE}"]


async def test_it_survives_a_restart_before_and_after_delivery(team, ben):
    await team.tell("ben", FINDING)
    await team.proxy.restart()
    await ben.step("search", "three", q="3")
    await team.proxy.restart()
    await ben.step("search", "four", q="4")
    await team.proxy.restart(radio=False)
    assert await ben.shown() == ["one", f"two\n\n{NOTE}", "three", "four"]


async def test_a_retry_is_the_same_request_and_a_later_mention_waits(team, ben, model):
    await team.tell("ben", FINDING)
    assert (await ben.ask(web.Response(status=503))).status == 503
    await team.tell("ben", "Also look at the replica.")
    await ben.step("search", "three", q="3")
    assert model.requests[-1].body == model.requests[-2].body
    _, second, third = await ben.shown()
    assert second == f"two\n\n{NOTE}"
    assert third.endswith("Also look at the replica.")
    assert FINDING not in third


async def test_two_proxies_on_one_store_deliver_it_once(team, ben, model, start):
    await team.proxy.server.settled()
    other = await start(radio=True)
    await team.tell("ben", FINDING)
    racing = (p.post("/v1/chat/completions", ben.body, ben.headers) for p in (team.proxy, other))
    await asyncio.gather(*racing)
    assert model.requests[-1].body == model.requests[-2].body
    ben.proxy = other
    await ben.step("search", "three", q="3")
    await other.server.settled()
    ben.proxy = team.proxy
    assert await ben.shown() == ["one", f"two\n\n{NOTE}", "three"]


@pytest.mark.parametrize("failing", [("get", "write", "tail"), ("write",)])
async def test_it_waits_out_a_store_outage(team, ben, model, outage, failing):
    await team.tell("ben", FINDING)
    with outage(team.proxy, failing):
        await ben.step("search", "three", q="3")
        assert results(model) == ["one", "two"]
    assert await ben.shown() == ["one", "two", f"three\n\n{NOTE}"]
    assert team.proxy.metric("failures_total", part="store")


async def test_what_was_delivered_stays_through_an_outage(team, ben, outage):
    await team.tell("ben", FINDING)
    await ben.step("search", "three", q="3")
    with outage(team.proxy):
        await ben.step("search", "four", q="4")
    assert await ben.shown() == ["one", f"two\n\n{NOTE}", "three", "four"]


async def test_each_step_has_a_cap_and_the_rest_are_queued_in_order(team, ben):
    findings = [f"Finding {n}: {'the cache is cold again, ' * 12}" for n in range(9)]
    for finding in findings:
        await team.tell("", "An aside that is given as context. " * 4)
        await team.tell("ben", finding)
    for n in range(3, 7):
        await ben.step("search", f"result {n}", q=str(n))
    notes = [shown.partition("\n\n")[2] for shown in await ben.shown()]
    assert max(map(tokens.count, notes)) <= STEP_CAP
    assert [line for line in "\n".join(notes).split("\n") if "Finding" in line] == findings


async def test_its_tokens_are_in_the_accounts_of_every_later_request(team, ben):
    await team.tell("ben", FINDING)
    await ben.step("search", "three", q="3")
    await ben.ask()
    exchanges = (await team.get()).json["exchanges"]
    before, *after = [each["saved"] for each in exchanges[1:]]
    assert after == [before - tokens.count(NOTE)] * 2
    assert exchanges[2]["changes"][0]["saved"] == -tokens.count(NOTE)
    assert team.proxy.metric("interventions_total", trigger="radio", action="deliver") == 1


async def test_a_shadow_request_does_not_use_a_mention_up(team):
    await team.tell("ben", FINDING)
    watched, active = team.agent("ben", "Watch."), team.agent("ben")
    watched.headers["X-Leadrope-Mode"] = "shadow"
    for agent, expected in ((watched, "one"), (active, f"one\n\n{NOTE}")):
        await agent.step("search", "one", q="1")
        assert await agent.shown() == [expected]
