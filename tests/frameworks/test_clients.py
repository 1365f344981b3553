"""Real clients and frameworks run an errand through the proxy, against a scripted model."""

import json

import pytest

from tests.frameworks.errand import ANSWER, CONVERT, FETCH, RECALL, SECRET, dying, recalling
from tests.frameworks.libraries import LIBRARIES
from tests.frameworks.sdks import SDKS, ollama_chat
from tests.support.model import Say

pytestmark = pytest.mark.parametrize("client", SDKS + LIBRARIES)
both_ways = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])


def histories(model):
    """What the model had before it in each request, with what the upstream keeps filled in."""
    kept, seen = {}, []
    for number, request in enumerate(model.requests, start=1):
        body = request.json
        earlier = body.get("previous_response_id") or body.get("thread", {}).get(
            "previous_message_id", ""
        )
        items = body.get("messages") or body.get("contents") or body["input"]
        seen.append(kept.get(earlier.rpartition("_")[2], []) + items)
        kept[str(number)] = seen[-1]
    return seen


@both_ways
async def test_a_run_finishes_with_its_page_shortened(proxy, model, client, stream, runs):
    model.will(FETCH, CONVERT, Say(ANSWER))
    answer, _ = await client(proxy.url, stream)
    assert answer == ANSWER
    streamed = [bool(seen.json.get("stream")) or ":stream" in seen.path for seen in model.requests]
    assert streamed == [stream] * 3
    _, second, third = histories(model)
    assert third[: len(second)] == second
    assert "third quarter was 48,200 EUR" in json.dumps(second)
    assert SECRET not in json.dumps(third)
    assert proxy.metric("tokens_saved") > 5_000
    assert len(runs()) == 1


async def test_the_base_url_can_name_the_run_and_the_agent(proxy, model, client):
    model.will(FETCH, Say(ANSWER))
    await client(f"{proxy.url}/run/nightly/agent/analyst", stream=False)
    key = {} if client is ollama_chat else {"Authorization": "Bearer unused"}
    [agent] = (await proxy.get("/_leadrope/runs/nightly", key)).json["agents"]
    assert (agent["name"], agent["calls"]) == ("analyst", 2)


@both_ways
async def test_a_recall_round_is_hidden_and_put_back(proxy, model, client, stream):
    model.will(FETCH, recalling(), CONVERT, Say(ANSWER))
    answer, kept = await client(proxy.url, stream)
    assert answer == ANSWER
    assert RECALL not in repr(kept)
    _, cut, recalled, last = histories(model)
    assert SECRET not in json.dumps(cut)
    assert SECRET in json.dumps(recalled[-1])
    assert last[: len(recalled)] == recalled
    assert "already in euros" in json.dumps(last[-1])


@both_ways
async def test_a_recall_beside_the_clients_own_call_is_answered_with_it(
    proxy, model, client, stream
):
    model.will(FETCH, recalling(CONVERT), Say(ANSWER))
    answer, kept = await client(proxy.url, stream)
    assert answer == ANSWER
    assert RECALL not in repr(kept)
    last = json.dumps(histories(model)[-1])
    assert last.index(SECRET) < last.index("already in euros")


@pytest.mark.parametrize("cleanly", [False, True], ids=["dropped", "ended early"])
@pytest.mark.parametrize("hidden", [False, True], ids=["first round", "hidden round"])
async def test_the_client_raises_when_the_upstream_dies_mid_stream(
    proxy, model, client, hidden, cleanly
):
    model.will(FETCH, *[recalling()] * hidden, dying(model, cleanly))
    with pytest.raises(Exception, match=r"(?i)chunked read|connection error|not completed"):
        await client(proxy.url, stream=True)
    assert len(model.requests) == 2 + hidden
