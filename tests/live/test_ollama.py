"""Real clients and a real model. The model may be weak, so the wire is judged, not the answer."""

import asyncio
import json
import os
import re
import sys
from pathlib import Path

import pytest

from tests.support.agent import page

anthropic, ollama, openai = map(pytest.importorskip, ("anthropic", "ollama", "openai"))

EXAMPLE = Path(__file__).parents[2] / "examples" / "smolagents_ollama.py"
TASK = {"role": "user", "content": "Fetch https://harbor.example/q3 and tell me the revenue."}
SCHEMA = {"type": "object", "properties": {"url": {"type": "string"}}, "required": ["url"]}
FETCH = {"name": "fetch", "description": "Fetch a web page.", "parameters": SCHEMA}
CHAT_TOOLS = [{"type": "function", "function": FETCH}]
ARGUMENTS = {"url": "https://harbor.example/q3"}
SHORT = 8  # tokens of an answer that nobody reads

both_ways = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])


async def scraped(proxy, series):
    text = (await proxy.get("/metrics")).body.decode()
    return float(re.search(rf"^leadrope_{re.escape(series)} (\S+)$", text, re.M)[1])


async def assert_shortened(proxy):
    """The saving shows in /metrics, and Ollama's own count of what it read bears it out."""
    assert await scraped(proxy, "tokens_saved") > 3_000
    assert 0 < await scraped(proxy, 'provider_tokens_total{kind="input"}') < 2_000
    assert await scraped(proxy, 'failures_total{part="pipeline"}') == 0


def openai_client(proxy):
    return openai.AsyncOpenAI(base_url=f"{proxy.url}/v1", api_key="unused", max_retries=0)


async def test_the_smolagents_example_has_its_page_shortened(proxy, model_name):
    pytest.importorskip("smolagents")
    settings = {"OPENAI_BASE_URL": f"{proxy.url}/v1", "HF_HUB_DISABLE_TELEMETRY": "1"}
    agent = await asyncio.create_subprocess_exec(
        sys.executable, EXAMPLE, model_name, env=os.environ | settings
    )
    assert await agent.wait() == 0
    await assert_shortened(proxy)


@both_ways
async def test_chat_completions_from_the_models_own_call_on(proxy, model_name, stream):
    async def ask(max_tokens):
        request = {"model": model_name, "messages": messages, "tools": CHAT_TOOLS}
        request |= {"temperature": 0, "max_tokens": max_tokens}
        if not stream:
            return (await client.chat.completions.create(**request)).choices[0].message
        state = openai.lib.streaming.chat.ChatCompletionStreamState()
        request |= {"stream": True, "stream_options": {"include_usage": True}}
        async for chunk in await client.chat.completions.create(**request):
            state.handle_chunk(chunk)
        return state.current_completion_snapshot.choices[0].message

    messages = [TASK]
    async with openai_client(proxy) as client:
        message = await ask(60)
        assert message.tool_calls, f"the model called no tool: {message.content}"
        messages.append(message.model_dump(exclude_none=True))
        messages += [
            {"role": "tool", "tool_call_id": call.id, "content": page()}
            for call in message.tool_calls
        ]
        await ask(SHORT)
    await assert_shortened(proxy)


@both_ways
async def test_responses(proxy, model_name, stream):
    call = {"type": "function_call", "name": "fetch", "arguments": json.dumps(ARGUMENTS)}
    result = {"type": "function_call_output", "output": page()}
    request = {
        "model": model_name,
        "input": [TASK, call | {"call_id": "call_1"}, result | {"call_id": "call_1"}],
        "tools": [{"type": "function", **FETCH}],
        "max_output_tokens": SHORT,
    }
    async with openai_client(proxy) as client:
        if stream:
            events = await client.responses.create(**request, stream=True)
            response = [event async for event in events][-1].response
        else:
            response = await client.responses.create(**request)
    assert [tool.name for tool in response.tools] == ["fetch"]
    await assert_shortened(proxy)


@both_ways
async def test_messages(proxy, model_name, stream):
    call = {"type": "tool_use", "id": "call_1", "name": "fetch", "input": ARGUMENTS}
    result = {"type": "tool_result", "tool_use_id": "call_1", "content": page()}
    turns = [{"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}]
    request = {
        "model": model_name,
        "messages": [TASK, *turns],
        "tools": [{"name": "fetch", "description": FETCH["description"], "input_schema": SCHEMA}],
        "max_tokens": SHORT,
    }
    async with anthropic.AsyncAnthropic(base_url=proxy.url, api_key="unused") as client:
        if stream:
            async with client.messages.stream(**request) as events:
                message = await events.get_final_message()
        else:
            message = await client.messages.create(**request)
    assert message.stop_reason
    await assert_shortened(proxy)


@both_ways
async def test_ollamas_own_chat(proxy, model_name, stream):
    call = {"function": {"name": "fetch", "arguments": ARGUMENTS}}
    result = {"role": "tool", "tool_name": "fetch", "content": page()}
    messages = [TASK, {"role": "assistant", "tool_calls": [call]}, result]
    async with ollama.AsyncClient(host=proxy.url) as client:
        reply = await client.chat(
            model_name, messages, tools=CHAT_TOOLS, stream=stream, options={"num_predict": SHORT}
        )
        last = [part async for part in reply][-1] if stream else reply
    assert last.done
    await assert_shortened(proxy)


async def test_the_loaded_window_is_learnt_and_an_overflow_is_reported(proxy, model_name):
    async def send(*messages):
        body = {"model": model_name, "messages": [*messages, TASK], "max_tokens": 1}
        return await proxy.post("/v1/chat/completions", body)

    assert "X-Leadrope-Warning" not in (await send()).headers
    loaded = (await proxy.get("/api/ps")).json["models"]
    [window] = [m["context_length"] for m in loaded if m["name"].startswith(model_name)]
    # Ollama drops the long message unread, so this costs the model nothing.
    long = {"role": "user", "content": "pear " * 2 * window}
    reply = await send(long, {"role": "assistant", "content": "Noted."})
    assert reply.json["usage"]["prompt_tokens"] < window
    assert f"context window is {window}" in reply.headers["X-Leadrope-Warning"]
