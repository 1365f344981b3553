"""Markers are added where they lower the bill, and nowhere else."""

import json
from itertools import pairwise

import pytest
from aiohttp import web

from leadrope.proxy.dialects import caching
from leadrope.proxy.support.prices import price_of
from tests.support.claude import MODEL, Claude, bare, blocks, noise
from tests.support.clients import Anthropic, Chat
from tests.support.model import Say

RULES = noise("rules", 80)
MARKER = {"cache_control": {"type": "ephemeral"}}


def agent(proxy, kind=Anthropic, task="Find the revenue.", system=RULES, **fields):
    client = kind(proxy, **{"model": MODEL} | fields)
    client.history = [{"role": "user", "content": task}]
    if kind is Anthropic:
        client.fields["system"] = system
    else:
        client.history.insert(0, {"role": "system", "content": system})
    return client


async def work(client, steps, between=lambda: None):
    for _ in range(steps):
        await client.step("fetch", noise(len(client.history), 10), page=len(client.history))
        assert client.reply.status == 200
        between()


def text(words):
    return {"type": "text", "text": words}


async def test_a_brisk_agent_is_cached_from_its_first_request_and_across_a_restart(proxy, claude):
    client = agent(proxy)
    await work(client, 6)
    await proxy.restart()
    await work(client, 6)
    assert all(claude.reads[1:])
    assert claude.saved > 0.65
    assert proxy.metric("failures_total", part="policy") == 0


async def test_the_model_reads_the_same_blocks_with_markers(start, claude, model):
    client = agent(await start(recall=False))
    await work(client, 2)
    await client.ask()
    client.history.append({"role": "user", "content": "And the costs?"})
    sent = list(map(bare, blocks(client.body)))
    await client.ask()
    assert claude.ttls[-1]
    assert list(map(bare, blocks(model.last))) == sent


async def test_a_slow_agent_gets_the_long_lifetime(proxy, claude, pause):
    await work(agent(proxy), 12, lambda: pause(10))
    assert claude.ttls[:3] == [["5m"], [], []]
    assert set(claude.ttls[-1]) == {"1h"}
    assert claude.saved > 0.3


@pytest.mark.parametrize(("minutes", "name"), [(90, MODEL), (10, "claude-sonnet-4-20250514")])
async def test_pauses_that_outlast_every_lifetime_get_no_marker(
    proxy, claude, pause, minutes, name
):
    claude.name = name
    await work(agent(proxy, model=name), 8, lambda: pause(minutes))
    assert not any(claude.ttls[1:])


async def test_markers_stop_when_an_agent_slows_down(proxy, claude, pause):
    client = agent(proxy)
    await work(client, 10)
    await work(client, 10, lambda: pause(90))
    assert claude.ttls[9]
    assert not any(claude.ttls[-3:])


async def test_one_pause_does_not_stop_them(proxy, claude, pause):
    client = agent(proxy)
    await work(client, 6)
    pause(90)
    await work(client, 2)
    assert claude.reads[-1]


@pytest.mark.parametrize(
    "change",
    [
        lambda client: client.fields.update(system=f"Take care. {RULES}"),
        lambda client: client.fields.update(tools=client.fields["tools"][:1]),
        lambda client: client.history.__delitem__(slice(1, 3)),
    ],
)
async def test_a_single_change_to_the_prefix_costs_a_single_miss(proxy, claude, change):
    client = agent(proxy)
    await work(client, 6)
    change(client)
    await work(client, 2)
    assert claude.reads[-1] > claude.reads[-3] > claude.reads[-2]


async def test_a_history_that_starts_to_slide_is_marked_only_once_more(proxy, claude):
    client = agent(proxy, system="Fetch.")
    await work(client, 8)
    for n in range(5):
        del client.history[1:3]
        await client.step("fetch", noise(f"later {n}", 10), later=n)
    assert [bool(ttls) for ttls in claude.ttls[8:]] == [True, False, False, False, False]


async def test_unrelated_questions_go_as_they_came(proxy, claude, model):
    for n in range(8):
        client = agent(proxy, task=noise(n, 80), system="Summarise.", tools=None)
        sent = json.dumps(client.body).encode()
        await client.ask()
        assert model.requests[-1].body == sent


@pytest.mark.parametrize(
    "asking",
    [
        lambda question: {"task": question},
        lambda question: {"task": question, "system": [text(RULES), text(question[:9])]},
        lambda question: {"task": [text(RULES), text(question)], "system": "Be brief."},
    ],
    ids=["system prompt", "system prompt with a changing end", "document"],
)
async def test_separate_questions_cache_only_what_they_share(proxy, claude, asking):
    for n in range(8):
        await agent(proxy, tools=None, **asking(noise(n))).ask()
    assert [len(ttls) for ttls in claude.ttls] == [0] + [1] * 7
    assert min(claude.reads[2:]) > len(RULES) // 2


async def test_callers_learn_nothing_from_each_other(proxy, claude):
    for n in range(4):
        client = agent(proxy, tools=None)
        client.headers = {"x-api-key": f"key-{n}"}
        await client.ask()
    assert not any(claude.ttls)


async def test_under_a_clock_only_the_tools_are_cached(proxy, claude, model):
    tools = [{"name": "fetch", "description": RULES}, {"name": "rare", "defer_loading": True}]
    client = agent(proxy, tools=tools, tool_choice={"type": "any"})
    for minute in range(6):
        client.fields["system"] = f"It is 09:0{minute}. {noise('more rules')}"
        await work(client, 1)
    assert claude.ttls[-1] == ["5m"]
    assert "cache_control" in model.last["tools"][0]


async def test_a_last_message_that_is_never_sent_again_stays_outside(proxy, claude, model):
    client = agent(proxy, system="Browse.", task=RULES)
    for n in range(8):
        client.history.append({"role": "user", "content": noise(f"screen {n}")})
        await work(client, 1)
        del client.history[-3]
    assert isinstance(model.last["messages"][-1]["content"], str)
    assert claude.reads[-1] > claude.reads[-2] > 0


async def test_a_last_block_that_is_never_sent_again_stays_outside(proxy, claude, model):
    client = agent(proxy, system="Browse.", task=[text(RULES)])
    for n in range(8):
        (content := client.history[-1]["content"]).append(text(noise(f"screen {n}")))
        await work(client, 1)
        content.pop()
    assert "cache_control" in model.last["messages"][-1]["content"][0]
    assert claude.reads[-1] > claude.reads[-2] > 0


async def test_first_requests_that_are_never_followed_lose_their_marker(proxy, claude):
    for n in range(8):
        await agent(proxy, task=noise(n, 80), system="Classify.").ask()
        await proxy.server.settled()
    assert claude.ttls == [["5m"]] + [[]] * 7


async def test_a_large_second_request_that_is_always_the_last_loses_its_marker(proxy, claude):
    for n in range(4):
        client = agent(proxy, task=noise(n), system="Look it up.")
        await client.step("fetch", noise(f"found {n}", 400))
        await client.ask()
        await proxy.server.settled()
    assert claude.ttls[1]
    assert not claude.ttls[-1]


async def test_chats_that_usually_go_on_are_cached_from_their_first_request(proxy, claude):
    for n in range(3):
        await work(agent(proxy, task=noise(n, 80), system="Check it.", tools=None), 3)
        await proxy.server.settled()
    assert not claude.reads[1]
    assert claude.reads[-2]


async def test_markers_rest_while_what_they_write_is_never_read(proxy, claude):
    client = agent(proxy)
    await work(client, 20, claude.entries.clear)
    assert 0 < sum(map(bool, claude.ttls)) < 10
    await work(client, 10)
    assert claude.reads[-1]


async def test_an_upstream_that_caches_by_itself_gets_none(proxy, model):
    model.default = answering(cache_read_input_tokens=8_000)
    assert not any(await marks_sent(agent(proxy, tools=None), model, 3))


@pytest.mark.parametrize(
    "reply",
    [
        {"cache_read_input_tokens": 8_000},
        {"name": "gpt-5.6", "cache_read_input_tokens": 8_000, "cache_creation_input_tokens": 500},
    ],
    ids=["no write", "another model"],
)
async def test_a_providers_own_cache_is_no_saving_by_markers(proxy, model, reply):
    model.default = answering(**reply)
    assert any(await marks_sent(agent(proxy), model, 4))
    await proxy.server.settled()
    assert proxy.metric("marker_dollars_saved") == 0


async def test_many_calls_at_once_leave_the_cache_within_reach(proxy, claude):
    client = agent(proxy, system="Fetch.", task=RULES)
    await work(client, 2)
    await client.ask(Say(calls=[("fetch", {"page": n}) for n in range(15)]))
    client.observe(*map(str, range(15)))
    await client.ask()
    assert claude.reads[-1] > claude.reads[-2] > 0


async def test_thinking_and_empty_text_take_no_marker(proxy, claude):
    client = agent(proxy)
    await work(client, 3)
    thinking = {"type": "thinking", "thinking": "", "signature": "s"}
    client.history.append({"role": "assistant", "content": [thinking, text("")]})
    assert (await client.ask()).status == 200
    assert claude.reads[-1] > claude.reads[-2]


async def test_a_client_that_marks_its_history_gets_no_other_marker(proxy, claude):
    await work(agent(proxy, **MARKER), 4)
    assert claude.ttls == [["5m"]] * 4


@pytest.mark.parametrize(
    "fields",
    [
        {"system": [text(RULES) | MARKER]},
        {"system": [text(RULES) | MARKER], "task": [text("Find it.") | MARKER]},
        {"tools": [{"name": "fetch", "description": RULES} | MARKER]},
        {"system": [text(noise(n)) | MARKER for n in range(3)]},
    ],
    ids=["system", "system and task", "tools", "three"],
)
async def test_a_client_that_marks_only_its_opening_has_its_history_marked(proxy, claude, fields):
    await work(agent(proxy, **fields), 6)
    assert all(later > earlier for earlier, later in pairwise(claude.reads))


async def test_no_long_marker_follows_a_clients_brief_one(proxy, claude, pause):
    await work(agent(proxy, system=[text(RULES) | MARKER]), 8, lambda: pause(10))
    assert claude.ttls[-1] == ["5m"]


async def test_what_a_clients_own_marker_saves_is_not_leadropes(proxy, claude):
    await work(agent(proxy, system=[text(noise("rules", 400)) | MARKER]), 6)
    await proxy.server.settled()
    discount = (claude.sent - claude.billed) * price_of(MODEL).input
    assert 0 < proxy.metric("marker_dollars_saved") < discount / 4


async def test_a_message_that_the_provider_will_drop_takes_no_marker(proxy, claude, model):
    client = agent(proxy)
    reminder = {"role": "system", "clear_at": "next_user_message", "content": "Be brief."}
    await work(client, 4, lambda: client.history.append(reminder))
    assert model.last["messages"][-1] == reminder
    assert claude.reads[-1] > claude.reads[-2] > 0


async def test_only_a_scripts_own_calls_go_without_a_marker(proxy, claude, model):
    client = agent(proxy, tools=[{"name": "fetch", "allowed_callers": ["direct", "code"]}])
    await work(client, 4)
    assert claude.reads[-1] > claude.reads[-2] > 0
    client.history[-2]["content"][0]["caller"] = {"type": "code", "tool_id": "srvtoolu_1"}
    assert (await client.ask()).status == 200
    assert "cache_control" not in json.dumps(model.last["messages"][-2:])
    assert "cache_control" in json.dumps(model.last["messages"][-3])


async def test_claude_under_an_alias_is_cached_once_it_has_answered(proxy, claude):
    await work(agent(proxy, model="support-prod"), 4)
    assert [bool(ttls) for ttls in claude.ttls] == [False, True, True, True]


@pytest.mark.parametrize(
    ("settings", "name"),
    [
        ({"cache_markers": "off"}, MODEL),
        ({"off": ["cache_markers"]}, MODEL),
        ({"mode": "shadow"}, MODEL),
        ({"holdout": 1}, MODEL),
        ({}, "qwen3:8b"),
    ],
)
async def test_none_is_added_when_switched_off_or_for_other_models(start, claude, settings, name):
    claude.name = name
    await work(agent(await start(**settings), model=name), 4)
    assert not any(claude.ttls)


@pytest.mark.parametrize("gateway", ["litellm", "other"])
async def test_chat_is_marked_as_the_gateway_needs_it(proxy, model, gateway):
    claude = Claude(model, gateway)
    await work(agent(proxy, Chat), 5)
    assert claude.reads[-1] > claude.reads[-2] > 0


async def marks_sent(client, model, requests, status=200):
    """Whether each body that reached the upstream had a marker."""
    model.requests.clear()
    for _ in range(requests):
        assert (await client.ask()).status == status
        client.history.append({"role": "user", "content": "Go on."})
    return [b"cache_control" in seen.body for seen in model.requests]


def answering(name=MODEL, **usage):
    reply = {"type": "message", "role": "assistant", "model": name, "content": [text("Done.")]}
    reply["stop_reason"] = "end_turn"
    return lambda *_: web.json_response(reply | {"usage": {"input_tokens": 1_000} | usage})


def refusal():
    return web.json_response({"error": {"message": "Bad request."}}, status=400)


def strict(_, body):
    return refusal() if "cache_control" in json.dumps(body) else answering()(_, body)


async def test_markers_that_were_refused_are_left_out_of_other_conversations_too(proxy, model):
    model.default = strict
    assert await marks_sent(agent(proxy), model, 3) == [True, False, False, False]
    assert await marks_sent(agent(proxy, task="Another."), model, 2) == [False, False]


async def test_an_upstream_that_stops_taking_them_gets_one_more_chance(proxy, model):
    model.default = answering()
    assert await marks_sent(agent(proxy), model, 2) == [True, True]
    model.default = strict
    sent = [await marks_sent(agent(proxy, task=f"Task {n}."), model, 1) for n in range(3)]
    assert sent == [[True, False], [True, False], [False]]


async def test_a_refusal_with_another_cause_reaches_the_client_and_costs_no_markers(proxy, model):
    model.default, client = lambda *_: refusal(), agent(proxy)
    await marks_sent(client, model, 1, status=400)
    model.default = answering()
    assert await marks_sent(client, model, 1) == [True]


async def test_a_miss_is_judged_by_the_lifetime_that_was_added(proxy, claude, pause):
    client = agent(proxy)
    client.headers = {"X-Leadrope-Run": "r"}
    await work(client, 6, lambda: pause(10))
    client.fields["system"] = f"Take care. {RULES}"
    await work(client, 1)
    await proxy.server.settled()
    run = (await proxy.get("/_leadrope/runs/r")).json
    assert run["exchanges"][-1]["split"]["miss"]["cause"] == "system"


async def test_what_markers_saved_is_told_apart(proxy, claude):
    client = agent(proxy)
    client.headers = {"X-Leadrope-Run": "r"}
    await work(client, 6)
    await proxy.server.settled()
    totals = (await proxy.get("/_leadrope/runs/r")).json["totals"]
    saved = (claude.sent - claude.billed) * price_of(MODEL).input
    assert totals["markers_saved"] == pytest.approx(saved)
    assert proxy.metric("marker_dollars_saved") == pytest.approx(saved)
    assert totals["dollars_saved"] < saved  # nothing was shortened, and the recall tool was added


async def test_the_accounts_say_which_requests_were_marked(proxy, claude):
    client = agent(proxy)
    client.headers = {"X-Leadrope-Run": "r"}
    await work(client, 3)
    await proxy.server.settled()
    exchanges = (await proxy.get("/_leadrope/runs/r")).json["exchanges"]
    assert [each["marked_for"] for each in exchanges] == [300, 300, 300]


@pytest.mark.parametrize(
    ("name", "is_older"),
    [
        ("anthropic.claude-3-7-sonnet-20250219-v1:0", True),
        ("claude-sonnet-4", True),
        ("claude-sonnet-4@20250514", True),
        ("us.anthropic.claude-opus-4-1-20250805-v1:0", True),
        ("anthropic/claude-opus-4.1", True),
        ("anthropic/claude-sonnet-4.5", False),
        ("claude-haiku-4-5-20251001", False),
        ("claude-4-5-sonnet", False),
        ("claude-opus-5-5", False),
    ],
)
def test_older_models_are_known_under_every_spelling(name, is_older):
    assert caching.predates_claude_4_5(name) == is_older
