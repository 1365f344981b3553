"""The clouds' real clients fetch a page, and the model recalls what was cut from it."""

import asyncio
import json

import anthropic
import boto3
import openai
import pytest
from aiohttp import web
from botocore.config import Config
from botocore.exceptions import ClientError, EventStreamError
from botocore.validate import validate_parameters
from langchain_aws import ChatBedrock, ChatBedrockConverse

from leadrope.proxy.dialects.aws_events import AwsEvents
from tests.support import clouds
from tests.support.agent import page
from tests.support.claude import noise
from tests.support.clients import SCHEMA, recalling
from tests.support.clouds import BEDROCK_ID, VERTEX_ID
from tests.support.model import Say, calling

TOOL = {"name": "fetch", "description": "Fetch a page.", "input_schema": SCHEMA}
TASK = {"role": "user", "content": "Find the revenue."}
REQUEST = {"max_tokens": 99, "system": noise("system"), "tools": [TOOL]}
PROFILE = f"arn:aws:bedrock:eu-west-1:123456789012:inference-profile/{BEDROCK_ID}"
ANSWER = "Looking. It is kumquat."

either_way = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])


def runtime(url):
    login = {"aws_access_key_id": "AKIDOFTHECLIENT", "aws_secret_access_key": "made-up"}
    login["aws_session_token"] = "token-of-the-client"
    config = Config(retries={"total_max_attempts": 1})
    return boto3.client("bedrock-runtime", "eu-west-1", endpoint_url=url, config=config, **login)


def with_result(content):
    result = {"type": "tool_result", "tool_use_id": content[-1]["id"], "content": page()}
    return [TASK, {"role": "assistant", "content": content}, {"role": "user", "content": [result]}]


def converse(client, stream, messages):
    request = clouds.converse_request(REQUEST | {"messages": messages}) | {"modelId": PROFILE}
    if stream:
        events = client.converse_stream(**request)["stream"]
        reply = clouds.converse_reply([event.popitem() for event in events])
    else:
        reply = client.converse(**request)
    return clouds.from_converse(reply["output"]["message"]["content"])


def boto3_converse(url, stream):
    client = runtime(url)
    said = converse(client, stream, with_result(converse(client, stream, [TASK])))
    return "".join(block["text"] for block in said)


def boto3_invoke(url, stream):
    def request(messages):
        body = REQUEST | {"anthropic_version": "bedrock-2023-05-31", "messages": messages}
        return {"modelId": BEDROCK_ID, "body": json.dumps(body)}

    client = runtime(url)
    again = request(
        with_result(json.load(client.invoke_model(**request([TASK]))["body"])["content"])
    )
    if not stream:
        return "".join(
            b["text"] for b in json.load(client.invoke_model(**again)["body"])["content"]
        )
    chunks = client.invoke_model_with_response_stream(**again)["body"]
    events = [json.loads(chunk["chunk"]["bytes"]) for chunk in chunks]
    return "".join(event.get("delta", {}).get("text", "") for event in events)


def with_messages(client, model, stream):
    def ask(messages):
        if not stream:
            return client.messages.create(model=model, messages=messages, **REQUEST).content
        with client.messages.stream(model=model, messages=messages, **REQUEST) as reply:
            return reply.get_final_message().content

    call = [block.model_dump(exclude_none=True) for block in ask([TASK])]
    return "".join(block.text for block in ask(with_result(call)))


def signing_sdk(url):
    login = {"aws_access_key": "AKIDOFTHECLIENT", "aws_secret_key": "made-up"}
    return anthropic.AnthropicBedrock(base_url=url, aws_region="eu-west-1", max_retries=0, **login)


def anthropic_signed(url, stream):
    return with_messages(signing_sdk(url), BEDROCK_ID, stream)


def anthropic_with_key(url, stream):
    client = anthropic.AnthropicBedrock(
        base_url=url, aws_region="eu-west-1", api_key="bedrock-api-key"
    )
    return with_messages(client, PROFILE, stream)


def with_langchain(llm, stream):
    def ask(messages):
        bound = llm.bind_tools([TOOL])
        first, *rest = bound.stream(messages) if stream else [bound.invoke(messages)]
        return sum(rest, first)

    call = ask(messages := [("system", REQUEST["system"]), TASK])
    result = {"role": "tool", "tool_call_id": call.tool_calls[0]["id"], "content": page()}
    return ask([*messages, call, result]).text


def langchain_converse(url, stream):
    return with_langchain(
        ChatBedrockConverse(model=BEDROCK_ID, client=runtime(url), region_name="eu-west-1"), stream
    )


def langchain_invoke(url, stream):
    return with_langchain(
        ChatBedrock(model=BEDROCK_ID, client=runtime(url), region_name="eu-west-1"), stream
    )


async def run_errand(model, client, *arguments):
    model.will(calling("fetch"), recalling("Looking. ", query="secret"), Say("It is kumquat."))
    assert await asyncio.to_thread(client, *arguments) == ANSWER
    _, shortened, recalled = (seen.body for seen in model.requests)
    assert b"48,200 EUR" in shortened and b"kumquat" not in shortened
    assert b"kumquat-harbor" in recalled and b"cache_control" in recalled


@either_way
@pytest.mark.parametrize(
    "client",
    [
        boto3_converse,
        boto3_invoke,
        anthropic_signed,
        anthropic_with_key,
        langchain_converse,
        langchain_invoke,
    ],
)
async def test_a_client_of_bedrock_is_supervised(proxy, model, bedrock, client, stream):
    await run_errand(model, client, f"{proxy.url}/to/bedrock", stream)
    shape = runtime(proxy.url).meta.service_model.operation_model("Converse").input_shape
    for seen in bedrock.requests:
        assert "CLIENT" not in str(seen.headers).upper().replace("-CLIENT-", "")
        if "/converse" in seen.path:
            validate_parameters(seen.json | {"modelId": "m"}, shape)


@either_way
async def test_the_client_of_vertex_is_supervised(start, model, cloud, stream):
    proxy = await start(upstream=f"{cloud.url}/v1")
    client = anthropic.AnthropicVertex(
        base_url=f"{proxy.url}/v1", region="global", project_id="p", access_token="made-up"
    )
    await run_errand(model, with_messages, client, VERTEX_ID, stream)
    assert {seen.headers["Authorization"] for seen in cloud.requests} == {"Bearer made-up"}


@either_way
async def test_the_client_of_azure_is_supervised(start, model, stream):
    model.will(Say("Done.", model="gpt-5-2025-08-07"))
    proxy = await start()
    client = openai.AsyncAzureOpenAI(
        azure_endpoint=proxy.url, api_key="k", api_version="2025-04-01"
    )
    reply = await client.chat.completions.with_raw_response.create(
        model="prod", messages=[TASK], stream=stream
    )
    await reply.http_response.aread()
    run = await proxy.get(f"/_leadrope/runs/{reply.headers['X-Leadrope-Run']}", {"api-key": "k"})
    path = "/openai/deployments/prod/chat/completions?api-version=2025-04-01"
    assert [seen.path for seen in model.requests] == [path]
    assert b"gpt-5-2025-08-07" in run.body


@pytest.mark.parametrize("api", ["converse", "invoke"])
async def test_a_count_gets_the_shortened_history(proxy, model, api):
    url = f"{proxy.url}/to/bedrock"
    messages = with_result([{"type": "tool_use", "id": "t1", "name": "fetch", "input": {}}])

    def count():
        if api == "invoke":
            counting = signing_sdk(url).messages.count_tokens
            return counting(model=BEDROCK_ID, messages=messages, tools=[TOOL]).input_tokens
        request = clouds.converse_request({"messages": messages, "tools": [TOOL]})
        return runtime(url).count_tokens(modelId=BEDROCK_ID, input={api: request})["inputTokens"]

    assert await asyncio.to_thread(count) == 7
    assert b"48,200 EUR" in model.requests[0].body and b"kumquat" not in model.requests[0].body


@pytest.mark.parametrize(
    "client", [boto3_converse, boto3_invoke, anthropic_signed, langchain_converse]
)
async def test_a_client_skips_keep_alives(proxy, model, bedrock, client, monkeypatch):
    frame = clouds.frame
    monkeypatch.setattr(clouds, "frame", lambda *event: AwsEvents.keep_alive + frame(*event))
    await run_errand(model, client, f"{proxy.url}/to/bedrock", True)


async def test_boto3_raises_the_providers_own_error(proxy, model):
    model.will(web.json_response({"error": {"message": "Slow down."}}, status=429))
    with pytest.raises(ClientError, match=r"ThrottlingException.*Slow down"):
        await asyncio.to_thread(boto3_converse, f"{proxy.url}/to/bedrock", False)


@pytest.mark.parametrize("client", [boto3_converse, boto3_invoke])
async def test_boto3_raises_when_a_hidden_round_fails(proxy, model, client):
    model.will(calling("fetch"), recalling())
    model.default = lambda *_: web.json_response({"error": {"message": "Slow down."}}, status=429)
    with pytest.raises(EventStreamError, match="Slow down"):
        await asyncio.to_thread(client, f"{proxy.url}/to/bedrock", True)


@pytest.mark.parametrize("client", [boto3_converse, anthropic_signed])
async def test_without_signing_the_error_names_the_setting(start, bedrock, client):
    proxy = await start(upstream=bedrock.url)
    with pytest.raises((ClientError, anthropic.BadRequestError), match="aws_signing"):
        await asyncio.to_thread(client, proxy.url, False)
    assert bedrock.requests == []
