"""The model recalls; the client sees one ordinary reply; the upstream sees a whole history."""

import json
import re
from itertools import pairwise

import aiohttp
import pytest
from aiohttp import web

from leadrope.policies.recall import PAGE
from leadrope.proxy.pipeline.rounds import MOST_ROUNDS
from tests.support.agent import page
from tests.support.clients import Anthropic, Chat, Ollama, Responses, events, recalling
from tests.support.model import Say, calling
from tests.support.upstreams import anthropic_message, streaming


async def test_the_client_sees_one_reply_and_never_the_tool(client, proxy):
    await client.step("fetch", page(), url="a")
    preamble = "Let me look. 漢字 " * 1_200
    reply = await client.ask(recalling(preamble, query="secret"), Say("Found.", input_tokens=777))
    assert b"leadrope_recall" not in reply.body
    assert (client.text, client.called) == (preamble + "Found.", [])
    assert client.input_tokens() == 777
    cut, recalled = client.shown()
    assert "kumquat" not in cut
    assert "kumquat-harbor" in recalled
    assert len({(seen.path, seen.json.get("stream")) for seen in proxy.model.requests}) == 1
    assert proxy.metric("overhead_tokens_total") == 787


async def test_hidden_rounds_come_back_in_every_later_request(client, proxy):
    await client.step("fetch", page(), url="a")
    await client.ask(recalling("Hm.", lines="1-2"), recalling(query="secret"), calling("bash"))
    assert client.called == ["bash"]
    client.observe("ok")
    await client.ask(recalling(lines="9"), Say("The answer."))
    await proxy.restart()
    client.say("Thanks.")
    await client.ask()
    histories = [seen.json[client.field] for seen in proxy.model.requests]
    assert all(after[: len(before)] == before for before, after in pairwise(histories))
    client.assert_paired(client.forwarded)
    assert len(client.shown()) == 5
    assert json.dumps(client.forwarded).count("Hm.") == 1


async def test_an_edit_of_the_text_beside_a_call_stands(client, proxy):
    await client.step("fetch", page(), url="a")
    await client.ask(
        recalling(),
        Say("Mail bob@example.com now, and then tell me about it.", calls=[("bash", {})]),
    )
    client.observe("ok")
    client.history = json.loads(json.dumps(client.history).replace("example.com", "[redacted]"))
    await client.ask()
    sent = json.dumps(client.forwarded)
    assert ("[redacted]" in sent, "example.com" in sent) == (True, False)
    client.assert_paired(client.forwarded)


async def test_a_reply_that_is_kept_as_two_messages_is_sent_once(proxy):
    client = Chat(proxy)
    await client.step("fetch", page(), url="a")
    await client.ask(recalling(), Say("Now the shell.", calls=[("bash", {})]))
    whole = client.history.pop()
    client.history += [client.message("assistant", whole["content"]), whole | {"content": None}]
    client.observe("ok")
    await client.ask()
    assert json.dumps(client.forwarded).count("Now the shell.") == 1
    assert len(client.shown()) == 3


async def test_a_recall_beside_the_clients_calls_is_answered_among_their_results(client, proxy):
    await client.step("fetch", page(), url="a")

    def three_calls(request, body):
        [recall] = recalling(query="secret")(request, body).calls
        return Say(calls=[("bash", {"command": "ls"}), recall, ("fetch", {"url": "b"})])

    reply = await client.ask(three_calls)
    assert client.called == ["bash", "fetch"]
    assert b"leadrope_recall" not in reply.body
    await proxy.restart()
    client.observe("a.py", "gone")
    await client.ask()
    client.assert_paired(client.forwarded)
    _, listed, recalled, fetched = client.shown()
    assert (listed, "kumquat" in recalled, fetched) == ("a.py", True, "gone")


async def test_another_agents_words_just_before_a_recall_stay_in_the_history(client, proxy):
    await client.step("fetch", page(), url="a")
    client.say("The planner says: look again.", role="assistant")
    await client.ask(recalling(query="secret"), Say("On it.", [("bash", {})]))
    before = client.forwarded
    client.observe("ok")
    await client.ask()
    assert client.forwarded[: len(before)] == before
    assert json.dumps(client.forwarded).count("On it.") == 1


async def test_recalled_text_is_paged_and_never_cut_and_the_rounds_are_capped(client, proxy):
    original = page().replace("track(", "track(" + "0, " * 80)
    await client.step("fetch", original, url="a")
    reply = await client.ask(*[recalling()] * (MOST_ROUNDS + 1), Say("Enough."))
    assert (reply.status, client.text) == (200, "Enough.")
    _, *pages, refusal = client.shown()
    assert pages == [pages[0]] * MOST_ROUNDS
    assert PAGE / 2 < len(pages[0]) < PAGE + 200
    assert original.split("\n")[1] in pages[0]
    assert refusal.startswith("Not run")
    client.say("Well?")
    await client.ask(Say("Sorry."))
    client.assert_paired(client.forwarded)


async def test_recall_needs_no_record_and_a_miss_says_not_to_retry(client, proxy, tmp_path):
    await client.step("fetch", page(), url="a")
    await client.step("bash", "ok")
    await proxy.restart(state=str(tmp_path / "empty"))
    await client.ask(recalling(query="secret"), recalling(ref="abc123"))
    found, missed = client.shown()[-2:]
    assert "kumquat" in found
    assert "retrying will not find it" in missed


async def test_a_failed_round_of_a_whole_reply_is_relayed_as_it_came(proxy, dialect):
    client = dialect(proxy)
    await client.step("fetch", page(), url="a")
    refusal = web.Response(status=429, text="slow down", headers={"Retry-After": "3"})
    reply = await client.ask(recalling(), refusal)
    assert (reply.status, reply.body, reply.headers["Retry-After"]) == (429, b"slow down", "3")


@pytest.mark.parametrize("failure", ["status", "json", "empty"])
async def test_a_failed_round_of_a_stream_breaks_the_stream(streamer, proxy, failure):
    await streamer.step("fetch", page(), url="a")
    second = {
        "status": web.Response(status=503, text="out of memory"),
        "json": web.json_response({"error": "out of memory"}, headers={"Retry-After": "1"}),
        "empty": streaming(streamer),
    }
    proxy.model.will(recalling("Looking."), second[failure])
    received = b""
    with pytest.raises(aiohttp.ClientPayloadError):
        async with streamer.open() as reply:
            async for data in reply.content.iter_any():
                received += data
    assert streamer.terminator not in received
    assert failure == "empty" or "out of memory" in json.dumps(events(received)[-1])
    assert proxy.metric("requests_total", dialect=streamer.name, status="aborted") == 1


@pytest.mark.parametrize("without", ["tools", "a free choice", "the setting"])
async def test_where_no_tool_can_be_added_repeating_the_call_shows_everything(
    start, dialect, without
):
    proxy = await start(recall=without != "the setting")
    client = dialect(proxy)
    client.fields |= {
        "tools": {"tools": None},
        "a free choice": client.forced,
    }.get(without, {})
    await client.step("fetch", page(), url="a")
    await client.step("fetch", page(), url="a")
    await client.ask()
    cut, again = client.shown()
    assert "repeating the call shows everything" in cut
    assert again == page()
    for seen in proxy.model.requests:
        assert seen.json.get("tools") == client.fields["tools"]
        assert b"leadrope_recall" not in seen.body


@pytest.mark.parametrize(("kind", "option"), [(Chat, {"n": 2}), (Responses, {"background": True})])
async def test_no_tool_is_added_where_its_calls_could_not_be_hidden(proxy, kind, option):
    client = kind(proxy, **option)
    await client.ask()
    assert proxy.model.last == client.body | {client.field: client.history[:1]}


async def test_a_clients_own_tool_of_the_same_name_is_left_to_it(client, proxy):
    client.fields["tools"] = [client.tool("leadrope_recall")]
    await client.ask(calling("leadrope_recall", ref="x"))
    assert client.called == ["leadrope_recall"]
    assert proxy.model.last["tools"] == client.fields["tools"]


async def test_a_response_does_not_echo_the_added_tool(proxy, model, stream):
    def echo(request, body):
        reply = model.render(Say("Hello."), request.path, body)
        tools = b'"tools": ' + json.dumps(body["tools"]).encode()
        return web.Response(
            body=reply.body.replace(b'"tools": []', tools), content_type=reply.content_type
        )

    client = Responses(proxy, stream)
    reply = await client.ask(echo)
    assert client.whole["tools"] == client.fields["tools"]
    assert b"leadrope_recall" not in reply.body


async def test_empty_blocks_which_the_messages_api_refuses_are_not_put_back(proxy, stream):
    client = Anthropic(proxy, stream)
    await client.step("fetch", page(), url="a")
    call = {"type": "tool_use", "id": "t", "name": "leadrope_recall", "input": {"ref": "0"}}
    texts = [{"type": "text", "text": text} for text in ("It is 48,200.", "")]
    await client.ask(anthropic_message([*texts, call], stream), anthropic_message([], stream))
    client.say("Thanks.")
    await client.ask()
    assert client.forwarded[3]["content"] == [texts[0], call]
    assert all(message["content"] for message in client.forwarded)


async def test_a_recall_in_ollamas_last_line_keeps_the_words_beside_it(proxy):
    client = Ollama(proxy, stream=True)
    call = {"function": {"name": "leadrope_recall", "arguments": {"ref": "0"}}}
    line = {"message": {"role": "assistant", "content": "Hm. ", "tool_calls": [call]}, "done": True}
    await client.ask(streaming(client, json.dumps(line).encode()), Say("Found."))
    assert (client.text, client.called) == ("Hm. Found.", [])


async def test_numbers_in_a_reply_keep_their_spelling_when_a_call_is_hidden(proxy, model):
    def reply(request, body):
        say = Say(calls=[("leadrope_recall", {"ref": "0"}), ("bash", {"amount": "X"})])
        whole = model.render(say, request.path, body).body
        return web.Response(body=whole.replace(b'"X"', b"1.10"), content_type="application/json")

    client = Anthropic(proxy)
    assert re.search(rb'"amount": ?1\.10\b', (await client.ask(reply)).body)
    client.observe("ok")
    await client.ask()
    assert re.search(rb'"amount": ?1\.10\b', model.requests[-1].body)


async def test_branches_that_get_the_same_words_each_keep_their_own_rounds(proxy, dialect):
    client, branches = dialect(proxy), []
    await client.ask(Say("Hello."))
    for question, recalls in (("Why?", 1), ("How?", 0), ("When?", 2)):
        client.history = client.history[:2]
        client.say(question)
        await client.ask(*[calling("leadrope_recall", ref=question)] * recalls, Say("Done."))
        branches.append((client.history, client.forwarded))
    for client.history, before in branches:
        client.say("Thanks.")
        await client.ask()
        assert client.forwarded[:-2] == before


@pytest.mark.parametrize("recalls", [(1, 0), (0, 1), (1, 1)])
async def test_a_reply_that_goes_on_after_a_pause_keeps_all_its_rounds(proxy, dialect, recalls):
    client = dialect(proxy)
    for count, words in zip(recalls, ("First.", "Second."), strict=True):
        await client.ask(*[calling("leadrope_recall", ref=words)] * count, Say(words))
    before = client.forwarded
    client.say("Thanks.")
    await client.ask()
    assert client.forwarded[:-2] == before
