"""Compressed, oversized and unreadable request bodies."""

import gzip
import json
import zlib

import pytest

from leadrope.proxy.web.intake import zstd
from tests.support.agent import Agent, page
from tests.support.model import calling

ENCODINGS = {"gzip": gzip.compress, "zstd": zstd.compress, "deflate": zlib.compress}


async def test_a_large_request_is_supervised_alike_however_it_is_compressed(proxy, dialect, model):
    client = dialect(proxy, padding="x" * 2_000_000)
    await client.step("fetch", page(), url="a")
    body = json.dumps(client.body).encode()
    await proxy.post(client.path, body)
    assert len(client.shown()[0]) < 1_000
    plain = model.requests[-1]
    for encoding, compress in ENCODINGS.items():
        await proxy.post(client.path, compress(body), {"Content-Encoding": encoding})
        assert (model.requests[-1].body, model.requests[-1].headers) == (plain.body, plain.headers)


async def test_an_untouched_request_keeps_its_compression(proxy, dialect, model):
    client = dialect(proxy, tools=None)
    body = gzip.compress(json.dumps(client.body).encode())
    await proxy.post(client.path, body, {"Content-Encoding": "gzip"})
    headers = model.requests[-1].headers
    assert (headers["Content-Encoding"], headers["Content-Length"]) == ("gzip", str(len(body)))


@pytest.mark.parametrize("form", ["plain", "chunked", *ENCODINGS])
async def test_a_body_over_the_limit_gets_413_in_its_dialect(start, dialect, model, form):
    proxy = await start(max_body_mb=1)
    client = dialect(proxy, padding="x" * (1 << 20))
    body = json.dumps(client.body).encode()

    async def pieces():
        yield ENCODINGS.get(form, bytes)(body)

    headers = {"Content-Length": str(len(body))} if form == "plain" else {}
    headers |= {"Content-Encoding": form} if form in ENCODINGS else {}
    async with proxy.session.post(proxy.url + client.path, data=pieces(), headers=headers) as reply:
        assert reply.status == 413
        assert "max_body_mb" in client.complaint(await reply.json())
    assert model.requests == []
    assert proxy.metric("bypasses_total", reason="too_large") == 1


async def test_what_cannot_be_read_goes_through_as_it_came_and_is_counted(proxy, dialect, model):
    client = dialect(proxy)
    field = client.field.encode()
    bodies = [b"", b"not JSON", b"[]", b'{"a": "\xff"', b'{"%b": 7}' % field]
    bodies += [b'{"%b": [7]}' % field, b'{"%b": [%b]}' % (field, b"[" * 9_000 + b"]" * 9_000)]
    for body in bodies:
        assert (await proxy.post(client.path, body)).status == 200
    await proxy.post(client.path, b"odd", {"Content-Encoding": "compress"})
    assert [seen.body for seen in model.requests] == [*bodies, b"odd"]
    assert proxy.metric("bypasses_total", reason="unparseable") == len(bodies) + 1
    assert proxy.metric("failures_total", part="pipeline") == 0


@pytest.mark.parametrize(
    "name",
    ["Ocp-Apim-Subscription-Key", "x-portkey-api-key", "Helicone-Auth", "apikey", "X-Auth-Token"],
)
async def test_a_gateway_s_credential_separates_callers(proxy, name):
    await Agent(proxy, headers={name: "one", "X-Leadrope-Run": "daily"}).ask()
    assert (await proxy.get("/_leadrope/runs/daily", {name: "one"})).status == 200
    assert (await proxy.get("/_leadrope/runs/daily", {name: "other"})).status == 404
    assert (await proxy.get("/_leadrope/runs/daily", {})).status == 404


async def test_a_key_that_differs_on_every_request_is_no_credential(proxy):
    await Agent(proxy, headers={"Idempotency-Key": "1", "X-Leadrope-Run": "daily"}).ask()
    assert (await proxy.get("/_leadrope/runs/daily", {})).status == 200


async def test_a_gateway_s_caller_gets_no_rounds_of_a_caller_without_a_key(proxy, model):
    agent = Agent(proxy)
    await agent.ask(calling("leadrope_recall", ref="none"), calling("bash", command="ls"))
    agent.observe("a.txt")
    agent.headers = {"apikey": "other"}
    await agent.ask()
    assert model.last["messages"] == agent.messages[:-1]
