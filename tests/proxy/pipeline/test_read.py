"""A body of the wrong shape is the client's business. A fault in reading it is ours."""

import threading

import pytest

from leadrope.proxy.dialects import CHAT, RESPONSES
from tests.support.clients import Responses


@pytest.mark.parametrize("history", [None, 7, {"role": "user"}, [7], [["a"]], [None]])
async def test_a_history_of_the_wrong_shape_is_passed_on(proxy, model, dialect, history):
    await proxy.post(dialect(proxy).path, {dialect.field: history})
    assert model.last == {dialect.field: history}
    assert proxy.metric("bypasses_total", reason="unparseable") == 1


async def test_a_fault_in_a_dialect_is_counted_as_a_failure(proxy, monkeypatch):
    monkeypatch.setattr(CHAT, "read", lambda item: item["no such key"])
    reply = await proxy.post("/v1/chat/completions", {"messages": [{"role": "user"}]})
    assert reply.status == 200
    assert proxy.metric("bypasses_total", reason="unparseable") == 0
    assert proxy.metric("failures_total", part="pipeline") == 1


async def test_a_large_stored_history_is_read_off_the_event_loop(proxy, monkeypatch):
    client = Responses(proxy)
    client.say("word " * 250_000)
    await client.ask()
    await proxy.restart()
    threads, read = [], RESPONSES.read
    monkeypatch.setattr(
        RESPONSES, "read", lambda i: threads.append(threading.get_ident()) or read(i)
    )
    client.fields["previous_response_id"] = client.whole["id"]
    client.history = [client.message("user", "Go on.")]
    assert (await client.ask()).status == 200
    assert threads[0] != threading.get_ident()
