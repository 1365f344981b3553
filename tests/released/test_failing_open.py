from leadrope.proxy.dialects import CHAT
from tests.support.agent import Agent, page


async def test_an_unexpected_error_forwards_the_original_bytes(proxy, model, monkeypatch):
    def broken(*_):
        raise RuntimeError("a bug")

    agent = Agent(proxy)
    await agent.step("fetch", page(), url="a")
    sent = agent.body
    # No request can provoke this, since one that could would be a bug to mend.
    monkeypatch.setattr(type(CHAT), "items", broken)
    reply = await agent.ask()
    assert (reply.status, reply.json["choices"][0]["message"]["content"]) == (200, "Done.")
    assert model.requests[-1].body == sent
    assert proxy.metric("bypasses_total", reason="failure") == 1
    assert proxy.metric("failures_total", part="pipeline") == 1
