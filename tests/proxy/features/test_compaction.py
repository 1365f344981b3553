"""Old results become stubs only in rare batches, and only when that pays or is needed."""

import re

import pytest

from tests.support.agent import Agent
from tests.support.claude import MODEL
from tests.support.claude import noise as data
from tests.support.clients import Anthropic
from tests.support.model import Say, calling
from tests.support.upstreams import anthropic_message

DAY = 24 * 60  # minutes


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


async def test_a_dearer_write_puts_the_break_even_later(proxy, claude):
    async def first_batch(ttl):
        marker = {"type": "ephemeral", "ttl": ttl}
        agent = Anthropic(proxy, model=MODEL, cache_control=marker)
        agent.history = [{"role": "user", "content": f"Watch for {ttl}."}]
        return (await walk(agent, 50, url=lambda _: "status"))[0]

    assert await first_batch("5m") < await first_batch("1h")


async def test_a_model_without_prices_has_no_break_even(proxy):
    assert await walk(Agent(proxy, model="local"), 50, url=lambda _: "status") == []


async def test_a_short_answer_does_not_supersede_a_result(proxy):
    agent = Agent(proxy)
    for n in range(10):
        await agent.step("fetch", data(n), url=n)
    for n in range(50):
        await agent.step("fetch", f"Unchanged at {n}.", url=n % 10)
    assert "was removed" not in "".join(await agent.shown())


async def test_an_expired_cache_frees_old_results_which_stay_recallable(proxy, model, pause):
    agent = Agent(proxy)
    await walk(agent, 30)
    pause(DAY + 1)
    texts = await agent.shown()
    assert agent.reply.actions == "compact"
    assert ["was removed" in text for text in texts] == [True] * 5 + [False] * 25

    await proxy.restart()
    agent.messages.append({"role": "user", "content": "What was first?"})
    await agent.ask(calling("leadrope_recall", ref=re.search(r"ref=(\w+)", texts[0])[1], lines="1"))
    *history, recalled = [m["content"] for m in model.last["messages"] if m["role"] == "tool"]
    assert history == texts
    assert data(0).split()[0] in recalled


async def test_an_idle_hour_does_not_end_openais_cache(proxy, pause):
    agent = Agent(proxy)
    await walk(agent, 30)
    pause(120)
    assert "was removed" not in "".join(await agent.shown())


async def worked(proxy, between=lambda: None, **fields):
    """A client of Claude that has taken 30 steps."""
    client = Anthropic(proxy, model=MODEL, **fields)
    for n in range(30):
        await client.step("fetch", data(n), url=n)
        between()
    return client


@pytest.mark.parametrize(
    ("ttl", "minutes", "compacts"),
    [("5m", 4, False), ("5m", 6, True), ("1h", 50, False), ("1h", 70, True)],
)
async def test_claudes_cache_ends_when_its_marker_says(proxy, pause, ttl, minutes, compacts):
    client = await worked(proxy, cache_control={"type": "ephemeral", "ttl": ttl})
    pause(minutes)
    assert ("compact" in (await client.ask()).actions) == compacts


async def test_a_long_marker_that_was_added_counts_too(proxy, claude, pause):
    client = await worked(proxy, lambda: pause(10))
    assert claude.ttls[-1][-1] == "1h"
    assert "was removed" not in "".join(client.shown())


async def test_a_person_who_comes_back_finds_the_history_compacted(proxy, pause):
    client = await worked(proxy)
    await client.ask()
    pause(10)
    await proxy.restart()
    client.history.append({"role": "user", "content": "I am back."})
    assert (await client.ask()).actions == "compact"
    shown = client.shown()
    await client.step("fetch", "More.")
    await client.ask()
    assert client.shown() == [*shown, "More."]


async def test_a_branch_does_not_compact_what_anothers_thinking_is_bound_to(proxy, pause):
    client = await worked(proxy)
    await client.ask()
    client.history.append({"role": "user", "content": "Think it over."})
    thinking = {"type": "thinking", "thinking": "", "signature": "s"}
    await client.ask(anthropic_message([thinking, {"type": "text", "text": "Yes."}], False))
    pause(10)
    client.history[-2:] = [{"role": "user", "content": "Or rather, go on."}]
    assert (await client.ask()).actions == ""


async def test_files_that_were_lately_named_stay_in_view(proxy, pause):
    agent = Agent(proxy)
    paths = ["/app/edited.py", "/app/Makefile", "/app/asked.py", "/app/old.py", "/app/older.py"]
    for path in paths:
        await agent.step("read_file", data(path), path=path)
    await walk(agent, 25)
    await agent.step("bash", "Done.", command="cd /app && sed -i s/a/b/ edited.py Makefile")
    await agent.ask()
    pause(DAY + 1)
    agent.messages.append({"role": "user", "content": "Now mend asked.py."})
    texts = await agent.shown()
    assert ["was removed" in text for text in texts[:5]] == [False, False, False, True, True]


async def test_an_overflow_takes_other_results_before_a_file_in_use(proxy, model):
    model.loaded = [{"name": "local", "context_length": 48_000}]
    agent = Agent(proxy, model="local")
    await agent.step("read_file", data("file"), path="cart.py")
    await walk(agent, 16)
    for n in range(25):
        await agent.step("bash", f"{n} passed", command=f"pytest cart.py -k case{n}")
    await agent.step("fetch", data("large", 600))
    file, first, *_ = await agent.shown()
    assert file == data("file")
    assert "was removed" in first


@pytest.mark.parametrize(
    ("fields", "thousands", "compacts"),
    [
        ({"model": "gpt-5.4-mini"}, 230, False),
        ({"model": "gpt-5.4-mini"}, 280, True),
        ({"model": "gpt-5-chat-latest"}, 130, True),
        ({"model": "gpt-4o"}, 105, False),
        ({"model": "gpt-4o", "max_tokens": 16_000}, 105, True),
        ({"model": MODEL, "max_tokens": 64_000}, 150, False),
    ],
)
async def test_overflow_is_judged_by_what_the_input_may_take(proxy, fields, thousands, compacts):
    agent = Agent(proxy, **fields)
    for n in range(thousands * 1_000 // 1_520):
        call = {"id": f"c{n}", "function": {"name": "fetch", "arguments": f'{{"url": {n}}}'}}
        agent.messages.append({"role": "assistant", "tool_calls": [call]})
        agent.observe(data(n))
    assert ("compact" in (await agent.ask()).actions) == compacts


async def test_overflow_is_judged_in_the_providers_own_tokens(proxy):
    agent = Agent(proxy, model="gpt-4o")
    for n in range(10):
        await agent.ask(Say(calls=[("fetch", {"url": n})], input_tokens=n * 14_000))
        agent.observe(data(n, 200))
    assert "was removed" in (await agent.shown())[0]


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
