"""Tool loops on the providers' own clients. Each returns its answer and the history it kept."""

from itertools import takewhile

import anthropic
import ollama
import openai
from google import genai

from tests.frameworks.errand import TASK, TOOLS, schema, use

FUNCTIONS = [{"name": name, "parameters": schema(name)} for name in TOOLS]
CHAT_TOOLS = [{"type": "function", "function": function} for function in FUNCTIONS]


def _openai(url):
    return openai.AsyncOpenAI(base_url=f"{url}/v1", api_key="unused", max_retries=0)


def _anthropic(url):
    return anthropic.AsyncAnthropic(base_url=url, api_key="unused", max_retries=0)


async def openai_chat(url, stream):
    history = [{"role": "user", "content": TASK}]
    request = {"model": "scripted", "messages": history, "tools": CHAT_TOOLS}
    async with _openai(url) as client:
        while True:
            if stream:
                state = openai.lib.streaming.chat.ChatCompletionStreamState()
                async for chunk in await client.chat.completions.create(**request, stream=True):
                    state.handle_chunk(chunk)
                completion = state.get_final_completion()
            else:
                completion = await client.chat.completions.create(**request)
            message = completion.choices[0].message
            history.append(message.model_dump(exclude_none=True))
            if not message.tool_calls:
                return message.content, history
            for call in message.tool_calls:
                result = use(call.function.name, call.function.arguments)
                history.append({"role": "tool", "tool_call_id": call.id, "content": result})


async def openai_responses(url, stream, stored=False):
    history = new = [{"role": "user", "content": TASK}]
    tools = [{"type": "function", **function} for function in FUNCTIONS]
    request = {"model": "scripted", "tools": tools, "store": stored}
    async with _openai(url) as client:
        while True:
            request["input"] = new if stored else history
            if stream:
                async with client.responses.stream(**request) as events:
                    response = await events.get_final_response()
            else:
                response = await client.responses.create(**request)
            new = [
                {"type": "function_call_output", "call_id": item.call_id}
                | {"output": use(item.name, item.arguments)}
                for item in response.output
                if item.type == "function_call"
            ]
            history = [*history, *(i.model_dump(exclude_none=True) for i in response.output), *new]
            if not new:
                return response.output_text, history
            request |= {"previous_response_id": response.id} if stored else {}


async def openai_stored_responses(url, stream):
    return await openai_responses(url, stream, stored=True)


async def anthropic_messages(url, stream):
    history = [{"role": "user", "content": TASK}]
    tools = [{"name": name, "input_schema": schema(name)} for name in TOOLS]
    request = {"model": "scripted", "max_tokens": 100, "messages": history, "tools": tools}
    async with _anthropic(url) as client:
        while True:
            if stream:
                async with client.messages.stream(**request) as events:
                    message = await events.get_final_message()
            else:
                message = await client.messages.create(**request)
            history.append({"role": "assistant", "content": message.content})
            if message.stop_reason != "tool_use":
                return "".join(block.text for block in message.content), history
            results = [
                {"type": "tool_result", "tool_use_id": b.id, "content": use(b.name, b.input)}
                for b in message.content
                if b.type == "tool_use"
            ]
            history.append({"role": "user", "content": results})


async def anthropic_tool_runner(url, stream):
    def awaitable(name):
        async def run(**arguments):
            return use(name, arguments)

        return anthropic.beta_async_tool(run, name=name, input_schema=schema(name))

    history = []
    async with _anthropic(url) as client:
        async for reply in client.beta.messages.tool_runner(
            model="scripted",
            max_tokens=100,
            messages=[{"role": "user", "content": TASK}],
            tools=[awaitable(name) for name in TOOLS],
            stream=stream,
        ):
            history.append(await reply.get_final_message() if stream else reply)
    return "".join(block.text for block in history[-1].content), history


async def ollama_chat(url, stream):
    history = [{"role": "user", "content": TASK}]
    async with ollama.AsyncClient(host=url) as client:
        while True:
            reply = await client.chat("scripted", history, tools=CHAT_TOOLS, stream=stream)
            parts = [part.message async for part in reply] if stream else [reply.message]
            text = "".join(part.content or "" for part in parts)
            calls = [call for part in parts for call in part.tool_calls or ()]
            history.append({"role": "assistant", "content": text, "tool_calls": calls})
            if not calls:
                return text, history
            for function in (call.function for call in calls):
                result = use(function.name, function.arguments)
                history.append({"role": "tool", "tool_name": function.name, "content": result})


def _genai(url):
    return genai.Client(api_key="unused", vertexai=False, http_options={"base_url": url}).aio


async def _said(chat, message, stream):
    if stream:
        return [chunk async for chunk in await chat.send_message_stream(message)]
    return [await chat.send_message(message)]


def _words(contents):
    return "".join(part.text or "" for content in contents for part in content.parts)


async def genai_chat(url, stream):
    declared = [{"name": name, "parameters_json_schema": schema(name)} for name in TOOLS]
    async with _genai(url) as client:
        config = {"tools": [{"function_declarations": declared}]}
        chat, message = client.chats.create(model="scripted", config=config), TASK
        while message:
            chunks = await _said(chat, message, stream)
            message = [
                genai.types.Part.from_function_response(
                    name=call.name, response={"output": use(call.name, call.args)}
                )
                for chunk in chunks
                for call in chunk.function_calls or ()
            ]
    return _words(chunk.candidates[0].content for chunk in chunks), chat.get_history()


async def genai_automatic_calls(url, stream):
    async with _genai(url) as client:
        chat = client.chats.create(model="scripted", config={"tools": [*TOOLS.values()]})
        await _said(chat, TASK, stream)
    history = chat.get_history()
    return _words(reversed([*takewhile(lambda c: c.role == "model", reversed(history))])), history


SDKS = [
    openai_chat,
    openai_responses,
    openai_stored_responses,
    anthropic_messages,
    anthropic_tool_runner,
    ollama_chat,
    genai_chat,
    genai_automatic_calls,
]
