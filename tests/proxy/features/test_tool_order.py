"""The same tools are sent in the order that a conversation began with."""

import json
import random

import pytest

from tests.support import clouds
from tests.support.claude import MODEL, noise
from tests.support.clients import Anthropic, Chat, Gemini
from tests.support.model import Say

NAMES = ["fetch", "bash", "search", "edit"]
MARKER = {"cache_control": {"type": "ephemeral"}}


async def sent_with(client, tools):
    client.fields["tools"] = tools
    await client.step("fetch", "Found.", page=len(client.history))
    return client.proxy.model.last["tools"]


def listed(client, names):
    return [client.tool(name) for name in names]


async def test_the_first_order_holds_across_a_restart(client, proxy):
    first = await sent_with(client, listed(client, NAMES))
    for seed in range(3):
        assert (
            await sent_with(client, listed(client, random.Random(seed).sample(NAMES, 4))) == first
        )
        await proxy.restart()


async def test_so_does_the_order_within_a_group(proxy):
    def grouped(names):
        return [{"functionDeclarations": [{"name": name} for name in names]}]

    client = Gemini(proxy)
    assert await sent_with(client, grouped(NAMES)) == await sent_with(client, grouped(NAMES[::-1]))


async def test_so_does_the_order_in_converse(start, aiohttp_server, model):
    cloud = await clouds.serve_cloud(aiohttp_server, model)
    client = clouds.CloudClient(await start(upstream=cloud.url), "converse", False)
    first = await sent_with(client, listed(client, NAMES))
    assert await sent_with(client, listed(client, NAMES[::-1])) == first


async def test_a_marker_stays_at_the_end_of_the_tools(proxy):
    def marked(names):
        *others, last = listed(client, names)
        return [*others, last | MARKER]

    client = Anthropic(proxy)
    assert await sent_with(client, marked(NAMES)) == await sent_with(client, marked(NAMES[::-1]))


async def test_other_tools_go_as_they_came_and_set_a_new_order(start):
    client = Chat(await start(recall=False))
    await sent_with(client, listed(client, NAMES))
    more = listed(client, ["write", *NAMES[::-1]])
    assert await sent_with(client, more) == more
    assert await sent_with(client, more[::-1]) == more


async def test_a_request_in_the_same_order_keeps_its_bytes(start, model):
    client = Chat(await start(recall=False))
    await client.step("fetch", "Found.")
    body = json.dumps(client.body, indent=1).encode()
    await client.proxy.post(client.path, body)
    assert model.requests[-1].body == body


@pytest.mark.parametrize("settings", [{"off": ["tool_order"]}, {"mode": "shadow"}])
async def test_a_conversation_that_began_without_it_stays_so(start, settings):
    client = Chat(proxy := await start(recall=False, **settings))
    await sent_with(client, listed(client, NAMES))
    await proxy.restart(off=[], mode="active")
    for tools in (listed(client, NAMES[::-1]), listed(client, NAMES)):
        assert await sent_with(client, tools) == tools


async def test_thinking_that_was_signed_elsewhere_keeps_the_clients_order(start):
    client = Anthropic(await start(recall=False))
    thinking = {"type": "thinking", "thinking": "", "signature": "s"}
    client.history.append(
        {"role": "assistant", "content": [thinking, {"type": "text", "text": "?"}]}
    )
    client.say("Go on.")
    await client.ask(Say("And now?"))
    client.say("Go on.")
    tools = client.fields["tools"][::-1]
    assert await sent_with(client, tools) == tools


async def test_a_shuffling_client_reads_claudes_cache(proxy, claude):
    client = Anthropic(proxy, model=MODEL, system=noise("rules", 80))
    for seed in range(5):
        await sent_with(client, listed(client, random.Random(seed).sample(NAMES, 4)))
    assert all(claude.reads[1:])
