"""What only Gemini's API has: array streams, objects as results, signed parts, keys in queries."""

import json
import re

import aiohttp
import genai_prices
import pytest
from aiohttp import web

from tests.support.agent import page
from tests.support.clients import Gemini, GeminiArray, recalling
from tests.support.model import Say, as_array, calling
from tests.support.upstreams import rendered, streaming

TRICKY = Say('漢 }] "{\\" \\\\", [\\')
RECALL = {"functionCall": {"name": "leadrope_recall", "args": {"ref": "0"}}}
BASH = {"functionCall": {"name": "bash", "args": {}}}
PROJECT = "/v1beta1/projects/p/locations/global"


def chunk(*parts, **rest):
    return {"candidates": [{"content": {"role": "model", "parts": list(parts)}} | rest]}


def events(*chunks):
    return "".join(f"data: {json.dumps(each)}\r\n\r\n" for each in chunks).encode()


def saying(client, *parts):
    if not client.stream:
        return web.json_response(chunk(*parts, finishReason="STOP"))
    chunks = [*map(chunk, parts[:-1]), chunk(parts[-1], finishReason="STOP")]
    return streaming(client, events(*chunks))


async def test_an_array_delivered_a_byte_at_a_time_comes_out_identical(proxy):
    client = GeminiArray(proxy, stream=True)
    sent = as_array(rendered(client, TRICKY))
    reply = await client.ask(streaming(client, *(bytes([byte]) for byte in sent)))
    assert reply.body == sent
    assert proxy.metric("requests_total", dialect="gemini", status="2xx") == 1


@pytest.mark.parametrize("preamble", ["", TRICKY.text])
async def test_hidden_rounds_make_one_array(proxy, preamble):
    client = GeminiArray(proxy, stream=True)
    await client.step("fetch", page(), url="a")
    reply = await client.ask(recalling(preamble), recalling(query="secret"), Say("Found."))
    assert b"leadrope_recall" not in reply.body
    assert (client.text, reply.headers["Content-Type"]) == (preamble + "Found.", client.kind)
    assert "kumquat" in client.shown()[-1]


async def test_an_array_that_stops_short_is_an_error(proxy):
    client = GeminiArray(proxy, stream=True)
    with pytest.raises(aiohttp.ClientPayloadError):
        await client.ask(streaming(client, json.dumps([chunk({"text": "Half"})]).encode()))


@pytest.mark.parametrize("preamble", ["", "Looking."])
async def test_a_failed_hidden_round_is_the_arrays_last_element(proxy, preamble):
    client = GeminiArray(proxy, stream=True)
    await client.step("fetch", page(), url="a")
    proxy.model.will(recalling(preamble), web.Response(status=429, text="out of memory"))
    received = b""
    with pytest.raises(aiohttp.ClientPayloadError):
        async with client.open() as reply:
            async for data in reply.content.iter_any():
                received += data
    assert "out of memory" in client.complaint(json.loads(received)[-1])


async def test_a_finish_reason_on_every_chunk_loses_no_words(proxy):
    client = Gemini(proxy, stream=True)
    chunks = [chunk(part, finishReason="STOP") for part in ({"text": "Hm. "}, RECALL)]
    proxy.model.will(streaming(client, events(*chunks)), Say("Found."))
    said = client.chunks((await proxy.post(client.path, client.body)).body)
    assert "".join(client.parts(client.items({"chunks": said}), "text")) == "Hm. Found."


async def test_a_blocked_prompt_is_relayed(proxy, stream):
    client, blocked = Gemini(proxy, stream), {"promptFeedback": {"blockReason": "SAFETY"}}
    sent = events(blocked) if stream else json.dumps(blocked).encode()
    kind = client.kind if stream else "application/json"
    proxy.model.will(web.Response(body=sent, content_type=kind))
    assert (await proxy.post(client.path, client.body)).body == sent


async def test_the_signature_of_a_hidden_call_passes_to_the_first_that_is_shown(proxy, stream):
    client, signed = Gemini(proxy, stream), {"thoughtSignature": "c2ln+/=="}
    await client.ask(saying(client, RECALL | signed, BASH))
    assert [part for entry in client.said for part in entry["parts"]] == [BASH | signed]
    client.said[0]["parts"][0]["thoughtSignature"] = "c2ln-_=="  # as Google's SDK sends it back
    client.observe("ok")
    await client.ask()
    assert client.forwarded[1] == {"role": "model", "parts": [RECALL | signed, BASH]}
    client.assert_paired(client.forwarded)


async def test_ids_that_the_client_gives_its_calls_still_pair_with_its_results(proxy):
    client = Gemini(proxy)
    await client.ask(saying(client, RECALL, BASH))
    client.said[0]["parts"][0]["functionCall"]["id"] = "own-1"
    client.observe("ok")
    await client.ask()
    assert [id_ for id_, _ in client.results(client.forwarded)] == ["leadrope_recall", "own-1"]
    client.assert_paired(client.forwarded)


@pytest.mark.parametrize(
    "shape",
    [
        lambda text: {"result": text},
        lambda text: {"status": 200, "body": text},
        lambda text: {"output": {"content": [{"type": "text", "text": text}], "isError": False}},
    ],
    ids=["one key", "several keys", "nested"],
)
async def test_a_response_keeps_its_shape_around_a_shortened_value(proxy, shape):
    client = Gemini(proxy)
    await client.step("fetch", page(), url="a")
    await client.ask()
    [cut] = client.shown()
    client.history[-2]["parts"][0]["functionResponse"]["response"] = shape(page())
    await client.ask()
    [result] = client.parts(client.forwarded, "functionResponse")
    assert len(cut) < len(page()) / 10
    want, sent = (re.sub(r"ref=\w+", "", json.dumps(r)) for r in (shape(cut), result["response"]))
    assert sent == want


async def test_a_note_on_data_goes_beside_it(proxy):
    client, data = Gemini(proxy), {"state": "queued", "position": 4}
    for _ in range(6):
        await client.step("bash", "", command="status")
        client.history[-1]["parts"][0]["functionResponse"]["response"] = data
    await client.ask()
    responses = [each["response"] for each in client.parts(client.forwarded, "functionResponse")]
    notes = [response.pop("leadrope") for response in responses if "leadrope" in response]
    assert notes[0].startswith("[leadrope]")
    assert responses == [data] * 6


async def test_names_in_snake_case_are_read(proxy):
    client = Gemini(proxy)
    await client.step("fetch", page(), url="a")
    body = json.dumps(client.body)
    for name in ("Call", "Response", "Declarations"):
        body = body.replace(f"function{name}", f"function_{name.lower()}")
    await proxy.post(client.path, body.encode())
    assert b"kumquat" not in proxy.model.requests[-1].body
    [group] = proxy.model.last["tools"]
    assert group["function_declarations"][-1]["name"] == "leadrope_recall"


@pytest.mark.parametrize(
    "fields",
    [
        {"cachedContent": "cachedContents/a"},
        {"generationConfig": {"candidateCount": 2}},
        {"tool_config": {"function_calling_config": {"mode": "none"}}},
        {"tools": [{"googleSearch": {}}]},
    ],
)
async def test_no_tool_is_added_where_it_could_be_refused_or_not_hidden(proxy, fields):
    client = Gemini(proxy, **fields)
    await client.ask()
    assert proxy.model.last["tools"] == client.fields["tools"]


@pytest.mark.parametrize("wrapper", ["", "generateContentRequest"])
async def test_counting_gets_the_history_that_the_model_saw(proxy, wrapper):
    client = Gemini(proxy)
    await client.step("fetch", page(), url="a")
    await client.ask(recalling(lines="1"), calling("bash"))
    client.observe("ok")
    path = client.path.replace("generateContent", "countTokens")
    await proxy.post(path, {wrapper: client.body} if wrapper else client.body)
    counted = proxy.model.last
    await client.ask()
    sent = proxy.model.last
    assert counted == ({wrapper: sent} if wrapper else sent)


async def test_usage_counts_thoughts_as_output_and_hosted_tools_as_input(proxy):
    counts = {"prompt": 900, "cachedContent": 600, "toolUsePrompt": 50}
    counts |= {"candidates": 7, "thoughts": 30}
    usage = {"usageMetadata": {f"{name}TokenCount": n for name, n in counts.items()}}
    await Gemini(proxy).ask(web.json_response(chunk({"text": "Hi."}, finishReason="STOP") | usage))
    await proxy.server.drain()
    kinds = ("input", "cached", "output")
    assert [proxy.metric("provider_tokens_total", kind=kind) for kind in kinds] == [950, 600, 37]


async def test_a_key_in_the_query_names_its_caller_and_is_kept_nowhere(proxy, caplog, tmp_path):
    caplog.set_level("DEBUG", "leadrope")
    client = Gemini(proxy)
    reply = await proxy.post(f"{client.path}?key=AIza-ours", client.body)
    assert proxy.model.requests[-1].path.endswith("?key=AIza-ours")
    run = f"/_leadrope/runs/{reply.headers['X-Leadrope-Run']}"
    assert (await proxy.get(run, {"x-goog-api-key": "AIza-ours"})).status == 200
    assert (await proxy.get(run, {"x-goog-api-key": "AIza-theirs"})).status == 404
    proxy.model.default = lambda request, _: request.transport.close() or web.Response()
    failed = await proxy.post(f"{client.path}?key=AIza-ours", client.body)
    await proxy.stop()
    logged = [vars(record) for record in caplog.records if record.name.startswith("leadrope")]
    stored = [file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()]
    assert failed.status == 502
    assert logged and stored
    assert "AIza" not in repr([logged, stored, failed.body])


@pytest.mark.parametrize(
    ("prefix", "endpoint"),
    [
        ("/v1beta", "/v1beta/openai"),
        (f"{PROJECT}/publishers/google", f"{PROJECT}/endpoints/openapi"),
    ],
)
async def test_the_supervisor_is_asked_at_googles_compatible_endpoint(start, prefix, endpoint):
    client = Gemini(proxy := await start(supervisor_model="judge"))
    path = f"{prefix}/models/scripted:generateContent?key=AIza-ours"
    for _ in range(3):
        failed = client.result("bash", "bash", "Error: no rule for target")
        client.history += [{"role": "model", "parts": [BASH]}, {"role": "user", "parts": [failed]}]
        await proxy.post(path, client.body)
    asked = {(s.path, s.headers["Authorization"]) for s in proxy.model.requests if s.path != path}
    assert asked == {(f"{endpoint}/chat/completions", "Bearer AIza-ours")}


async def test_the_radio_works_both_ways(team, stream):
    client = Gemini(team.proxy, stream)
    client.headers = team.credential | {"X-Leadrope-Run": team.run, "X-Leadrope-Agent": "ben"}
    sending = calling("send_message", thread="ops", content="The disk is full.", mentions=["ana"])
    await client.ask(sending, calling("bash"))
    client.observe("ok")
    await team.tell("ben", "Look at /var/log.")
    await client.ask()
    assert ("ben", "The disk is full.") in await team.messages()
    assert "Look at /var/log." in client.shown()[-1]


async def test_the_model_in_the_path_sets_the_price(proxy):
    await Gemini(proxy, model="gemini-2.5-pro").ask(Say("Hi.", input_tokens=100_000))
    await proxy.server.drain()
    used = genai_prices.Usage(input_tokens=100_000, output_tokens=10)
    listed = genai_prices.calc_price(used, "gemini-2.5-pro").total_price
    assert proxy.metric("cost_dollars_total") == pytest.approx(float(listed))
