"""What depends on the upstream's host. Requests are prepared here, and never sent."""

import json

import pytest

from leadrope.proxy.dialects import dialect_of
from leadrope.proxy.pipeline.flow import Flow
from leadrope.proxy.server import open_pipeline
from leadrope.proxy.settings import Settings
from leadrope.proxy.upstream import Upstream
from leadrope.proxy.values import Caller
from tests.support.claude import noise

PATH, OPENAI = "/v1/chat/completions", "https://api.openai.com/v1"
AGENTS = {"User-Agent": "Agents/Python 0.28.0"}
ANSWER = {"role": "assistant", "content": "Done."}


@pytest.fixture
async def converse(tmp_path):
    async def bodies(url, headers, **fields):
        """What two requests of one conversation become."""
        messages, sent = [{"role": "user", "content": noise("task", 80)}], []
        async with Upstream(url) as upstream:
            for _ in range(2):
                body = json.dumps({"model": "gpt-5", "messages": messages} | fields).encode()
                flow = Flow(pipeline, "POST", PATH, dialect := dialect_of(PATH))
                caller = Caller(pipeline.services.settings, "", PATH, headers=headers)
                sent.append(json.loads(await flow.prepare(caller, upstream, dialect, body) or body))
                await flow.take({"choices": [{"message": ANSWER}]}, {})
                flow.end(200)
                await pipeline.settled()
                messages = [*messages, ANSWER, {"role": "user", "content": "Go on."}]
        return sent

    async with open_pipeline(Settings(state=str(tmp_path))) as pipeline:
        yield bodies


async def test_the_agents_sdk_gets_one_cache_key_for_each_conversation(converse):
    first, second = (body["prompt_cache_key"] for body in await converse(OPENAI, AGENTS))
    other, _ = await converse(OPENAI, AGENTS)
    assert first == second != other["prompt_cache_key"]


async def test_its_own_key_stays(converse):
    first, _ = await converse(OPENAI, AGENTS, prompt_cache_key="mine")
    assert first["prompt_cache_key"] == "mine"


@pytest.mark.parametrize(
    ("url", "headers"),
    [(OPENAI, {"User-Agent": "OpenAI/Python 3.76"}), ("https://gateway.example", AGENTS)],
)
async def test_no_key_is_sent_that_the_client_would_not_have_sent(converse, url, headers):
    assert "prompt_cache_key" not in json.dumps(await converse(url, headers))
