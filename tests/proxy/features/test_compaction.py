"""Old results become stubs only in rare batches, and only when that pays or is needed."""

import hashlib
import re
import time

from tests.support.agent import Agent
from tests.support.model import calling


def data(seed, lines=40):
    """Text in which no rule finds anything to shorten."""
    return "\n".join(hashlib.sha256(f"{seed} {n}".encode()).hexdigest() for n in range(lines))


async def walk(agent, steps, url=str):
    """Take the steps; return the indexes of the requests that compacted."""
    compacted = []
    for n in range(steps):
        await agent.step("fetch", data(n), url=url(n))
        compacted += [n] * ("compact" in agent.reply.actions)
    return compacted


async def test_results_that_are_merely_old_stay(proxy):
    assert await walk(Agent(proxy), 40) == []


async def test_superseded_results_go_when_the_break_even_is_passed(proxy):
    agent = Agent(proxy)
    compacted = await walk(agent, 50, url=lambda _: "status")
    texts = await agent.shown()
    assert 1 <= len(compacted) <= 2
    assert "was removed" in texts[0]
    assert texts[-12:] == [data(n) for n in range(38, 50)]


async def test_a_model_without_prices_has_no_break_even(proxy):
    assert await walk(Agent(proxy, model="local"), 50, url=lambda _: "status") == []


async def test_an_expired_cache_frees_old_results_which_stay_recallable(proxy, model, monkeypatch):
    agent = Agent(proxy)
    await walk(agent, 20)
    later = time.time() + 2 * 3600
    monkeypatch.setattr(time, "time", lambda: later)
    texts = await agent.shown()
    assert agent.reply.actions == "compact"
    assert ["was removed" in text for text in texts] == [True] * 8 + [False] * 12

    await proxy.restart()
    agent.messages.append({"role": "user", "content": "What was first?"})
    await agent.ask(calling("leadrope_recall", ref=re.search(r"ref=(\w+)", texts[0])[1], lines="1"))
    *history, recalled = [m["content"] for m in model.last["messages"] if m["role"] == "tool"]
    assert history == texts
    assert data(0).split()[0] in recalled


async def test_a_prompt_that_would_overflow_is_compacted_but_for_its_latest_turns(proxy, model):
    model.loaded = [{"name": "local:latest", "context_length": 12_000}]
    agent = Agent(proxy, model="local")
    compacted = await walk(agent, 14)
    assert 1 <= len(compacted) <= 3
    assert (await agent.shown())[-2:] == [data(12), data(13)]
    assert proxy.metric("window_overflows_total") == 0


async def test_the_target_of_a_reference_is_not_removed(proxy, model):
    model.loaded = [{"name": "local", "context_length": 12_000}]
    agent = Agent(proxy, model="local")
    await agent.step("fetch", data("shared"), url="first")
    await agent.step("fetch", data("shared"), url="second")
    await walk(agent, 10)
    first, second, third, *_ = await agent.shown()
    assert "same as" in second
    assert first == data("shared")
    assert "was removed" in third


async def test_nothing_is_compacted_under_signed_thinking(proxy, model):
    async def compacts(thinking):
        messages = [{"role": "user", "content": f"Thinking: {bool(thinking)}."}]
        for n in range(12):
            call = {"type": "tool_use", "id": f"t{n}", "name": "fetch", "input": {"n": n}}
            result = {"type": "tool_result", "tool_use_id": f"t{n}", "content": data(n)}
            messages += [
                {"role": "assistant", "content": [*thinking, call]},
                {"role": "user", "content": [result]},
            ]
            reply = await proxy.post("/v1/messages", {"model": "local", "messages": messages})
            if "compact" in reply.actions:
                return True
        return False

    model.loaded = [{"name": "local", "context_length": 12_000}]
    assert await compacts([])
    assert not await compacts([{"type": "thinking", "thinking": "", "signature": "s"}])
