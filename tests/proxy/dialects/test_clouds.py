"""Claude at Bedrock and Vertex gets all that it gets through Messages. No SDK is needed here."""

import json
from base64 import b64encode
from urllib.parse import quote

import pytest
from aiohttp import web

from tests.support import clouds
from tests.support.agent import page
from tests.support.claude import Claude, noise
from tests.support.clients import Anthropic, recalling
from tests.support.clouds import BEDROCK_ID, VERTEX, CloudClient, unframed
from tests.support.model import Say, calling

SIGNED = {
    "Authorization": "AWS4-HMAC-SHA256 Credential=AKID/20270102/us-east-1/bedrock/aws4_request"
}
on_bedrock = pytest.mark.parametrize("route", ["bedrock", "converse"])


@pytest.fixture(params=clouds.ROUTES)
def route(request):
    return request.param


@pytest.fixture
async def cloud(aiohttp_server, model):
    return await clouds.serve_cloud(aiohttp_server, model)


@pytest.fixture
async def proxy(start, cloud):
    return await start(upstream=cloud.url)


@pytest.fixture
def client(proxy, route, stream):
    return CloudClient(proxy, route, stream)


def unmarked(value):
    if isinstance(value, dict):
        return {key: unmarked(each) for key, each in value.items() if key != "cache_control"}
    return [unmarked(each) for each in value] if isinstance(value, list) else value


async def test_a_result_is_shortened_once_and_stays_so(client, proxy, route):
    await client.step("fetch", page(), url="a")
    await client.step("bash", "ok", command="ls")
    [first] = client.shown()
    await proxy.restart()
    await client.ask()
    assert "48,200 EUR" in first and "kumquat" not in first
    assert client.shown() == [first, "ok"]
    await proxy.server.settled()
    assert proxy.metric("requests_total", dialect=route, status="2xx") == 1


async def test_a_loop_gets_its_note(client):
    for _ in range(4):
        await client.step("bash", "No such file.", command="cat a")
    await client.ask()
    assert "[leadrope]" in "".join(client.shown())


async def test_a_request_with_nothing_to_change_keeps_its_bytes_and_its_key(client, proxy, cloud):
    body = json.dumps(CloudClient(proxy, client.route, client.stream, tools=None).body, indent=3)
    path = client.path.replace(BEDROCK_ID, quote(BEDROCK_ID))
    async with proxy.session.post(
        proxy.url + path, data=body, headers={"Authorization": "Bearer bedrock-api-key"}
    ) as reply:
        assert "X-Leadrope-Run" in reply.headers
    [seen] = cloud.requests
    assert (seen.body.decode(), seen.headers["Authorization"]) == (body, "Bearer bedrock-api-key")


@pytest.mark.parametrize("signature", ["", "c2lnbmVk"])
async def test_a_recall_is_hidden_and_replayed(client, model, signature):
    def recall(request, body):
        say = recalling("Looking. ", query="secret")(request, body)
        return Say(say.text, say.calls, signature=signature)

    await client.step("fetch", page(), url="a")
    await client.ask(recall, Say("It is kumquat."))
    assert (client.text, client.called) == ("Looking. It is kumquat.", [])
    assert b"leadrope_recall" not in client.reply.body
    asked = unmarked(model.last["messages"])
    assert "kumquat-harbor" in client.shown()[-1]
    client.say("Thanks.")
    await client.ask()
    assert unmarked(model.last["messages"])[: len(asked)] == asked
    assert (signature in json.dumps(asked[-2])) and len(model.requests) == 4


async def test_a_recall_beside_the_clients_own_call_is_answered_later(client):
    await client.step("fetch", page(), url="a")
    await client.ask(recalling(beside=[("bash", {"command": "ls"})], query="secret"))
    assert client.called == ["bash"]
    client.observe("a.txt")
    await client.ask()
    client.assert_paired(client.forwarded)
    assert "kumquat-harbor" in client.shown()[1]


async def test_no_tool_is_added_where_a_call_is_forced(proxy, model, route):
    await CloudClient(proxy, route, tool_choice={"type": "any"}).ask()
    assert [tool["name"] for tool in model.last["tools"]] == ["fetch", "bash"]


@pytest.mark.parametrize(
    "fields",
    [
        {"outputConfig": {"textFormat": {"type": "json_schema"}}},
        {"additionalModelRequestFields": {"tool_choice": {"type": "any"}}},
        {"guardrailConfig": {"guardrailIdentifier": "g"}},
        {"aFieldOfNextYear": True},
    ],
)
async def test_converse_adds_no_tool_where_a_hidden_round_may_be_unsafe(proxy, model, fields):
    client = CloudClient(proxy, "converse")
    await proxy.post(client.path, client.body | fields)
    assert [tool["name"] for tool in model.last["tools"]] == ["fetch", "bash"]


async def test_converse_shortens_a_result_that_is_given_as_json(proxy, cloud):
    client = CloudClient(proxy, "converse")
    await client.step("fetch", "", url="a")
    rows = [{"id": n, "status": "shipped", "warehouse": "Rotterdam"} for n in range(400)]
    body = client.body
    body["messages"][-1]["content"][0]["toolResult"]["content"] = [{"json": {"orders": rows}}]
    await proxy.post(client.path, body)
    [part] = cloud.requests[-1].json["messages"][-1]["content"][0]["toolResult"]["content"]
    assert "Rotterdam" in part["text"] and len(part["text"]) < len(json.dumps(rows)) / 2


async def test_usage_is_priced_by_the_model_in_the_path(client, proxy, model):
    def as_claude(request, body):
        reply = model.render(Say("Hi.", input_tokens=3_000, cached_tokens=2_000), "/messages", body)
        reply.body = reply.body.replace(b"scripted", b"claude-sonnet-4-5-20250929")
        return reply

    await client.ask(as_claude)
    run = (await proxy.get(f"/_leadrope/runs/{client.reply.headers['X-Leadrope-Run']}")).body
    assert b"claude-sonnet-4-5" in run
    assert proxy.metric("cost_dollars_total") == pytest.approx((3_000 + 600 + 150) / 1e6)


@pytest.fixture
def bills(start, aiohttp_server, new_model, route, tmp_path):
    """What `run(proxy, route)` is billed through Messages, and what through a cloud."""

    async def bill(run, route):
        claude = Claude(model := await new_model())
        upstream = await clouds.serve_cloud(aiohttp_server, model) if route else model
        proxy = await start(upstream=upstream.url, state=str(tmp_path / f"{route}"))
        proxy.model = model
        await run(proxy, route)
        assert claude.saved > 0.3
        return claude.billed

    async def both(run):
        return await bill(run, None), await bill(run, route)

    return both


async def test_the_cache_saves_as_much_as_through_messages(bills):
    async def run(proxy, route):
        fields = {"model": "claude-sonnet-4-5", "system": noise("system")}
        client = CloudClient(proxy, route, **fields) if route else Anthropic(proxy, **fields)
        for n in range(8):
            await client.step("fetch", noise(n), url=str(n))

    direct, through_cloud = await bills(run)
    assert through_cloud == pytest.approx(direct, 0.01)


async def test_a_recorded_run_saves_as_much_as_through_messages(bills, shared):
    async def run(proxy, route):
        recording = shared / "wire" / "anthropic_tool_runner_unthreaded.jsonl"
        for line in map(json.loads, recording.read_bytes().splitlines()):
            body = json.loads(line["raw"]) | {"model": "claude-sonnet-4-5"}
            said = json.loads(line["response"]["body"])["content"]
            calls = [(b["name"], b["input"], b["id"]) for b in said if b["type"] == "tool_use"]
            proxy.model.will(Say("".join(block.get("text", "") for block in said), calls))
            sent = clouds.enveloped(route, body) if route else (line["path"], body)
            assert (await proxy.post(*sent)).status == 200

    direct, through_cloud = await bills(run)
    assert through_cloud == pytest.approx(direct, 0.01)


async def test_a_count_gets_the_history_that_the_model_saw(proxy, cloud, model, route):
    client = CloudClient(proxy, route)
    await client.step("fetch", page(), url="a")
    await client.ask()
    shown, path = client.shown(), f"/model/{BEDROCK_ID}/count-tokens"
    if route == "vertex":
        path, body = f"{VERTEX}/count-tokens:rawPredict", client.body | {"model": clouds.VERTEX_ID}
    elif route == "converse":
        body = {"input": {"converse": client.body}}
    else:
        encoded = b64encode(json.dumps(client.body).encode()).decode()
        body = {"input": {"invokeModel": {"body": encoded}}}
    reply = await proxy.post(path, body)
    assert (reply.json["inputTokens"], client.shown()) == (7, shown)
    assert cloud.requests[-1].json.keys() == body.keys()


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/model/amazon.titan-embed-text-v2:0/invoke", {"inputText": page()}),
        ("/model/us.amazon.nova-pro-v1:0/invoke", {"messages": []}),
        ("/model/arn:aws:bedrock:us-east-1:1:provisioned-model%2Fa1/invoke", {"messages": []}),
        (f"/model/{BEDROCK_ID}/count-tokens", {"input": {"invokeModel": {"body": "?"}}}),
        (f"/model/{BEDROCK_ID}/count-tokens", {"input": None}),
        (f"/model/{BEDROCK_ID}/converse", {"promptVariables": {}}),
        (f"/model/{BEDROCK_ID}/converse", {"messages": [], "toolConfig": 1}),
    ],
)
async def test_what_is_not_a_conversation_with_claude_is_passed_on(start, model, path, body):
    proxy = await start()
    reply = await proxy.post(path, body)
    assert (reply.status, model.last, "X-Leadrope-Run" in reply.headers) == (200, body, False)
    assert proxy.metric("bypasses_total", reason="failure") == 0


async def test_a_providers_error_is_relayed(client):
    error = {"type": "error", "error": {"type": "rate_limit_error", "message": "Slow down."}}
    reply = await client.ask(web.json_response(error, status=429))
    assert (reply.status, client.complaint(reply.json)) == (429, "Slow down.")


@on_bedrock
async def test_a_hidden_round_that_fails_ends_the_stream_with_an_exception(proxy, model, route):
    client = CloudClient(proxy, route, stream=True)
    await client.step("fetch", page(), url="a")
    model.will(recalling())
    model.default = lambda *_: web.json_response({"error": {"message": "Slow down."}}, status=429)
    async with client.open() as reply:
        received = b""
        with pytest.raises(Exception, match="not completed"):
            async for data in reply.content.iter_any():
                received += data
    name, payload = unframed(received)[-1]
    assert name.endswith("Exception") and "Slow down." in payload["message"]


@pytest.mark.parametrize("path", [f"/model/{BEDROCK_ID}/converse", "/inference-profiles/a"])
async def test_a_signed_request_is_told_of_the_setting(proxy, cloud, path):
    reply = await proxy.post(path, {"messages": []}, SIGNED | {"X-Amz-Security-Token": "t"})
    assert (reply.status, cloud.requests) == (400, [])
    assert "aws_signing" in reply.json["message"]


async def test_an_azure_deployment_is_reported_as_the_model_that_answers(start, model):
    def as_gpt(*_):
        reply = model.render(calling("fetch"), "/chat/completions", {})
        return web.json_response(json.loads(reply.body) | {"model": "gpt-5-2025-08-07"})

    proxy = await start()
    model.will(as_gpt)
    path = "/openai/deployments/prod/chat/completions?api-version=2025-04-01"
    reply = await proxy.post(path, {"messages": [{"role": "user", "content": "Hi."}]})
    run = await proxy.get(f"/_leadrope/runs/{reply.headers['X-Leadrope-Run']}")
    assert model.requests[-1].path == path
    assert b"gpt-5-2025-08-07" in run.body
