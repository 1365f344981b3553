"""The supervisor hears what the rules saw, has room to think, and explains its failures."""

import pytest
from aiohttp import web

from tests.support.agent import Agent
from tests.support.model import Say
from tests.support.rulings import FAILURE, asked, ruling

HINT = ruling("provide_guidance", "The table is named sales.")
CUT_OFF = {
    "choices": [{"message": {"content": ""}, "finish_reason": "length"}],
    "usage": {"prompt_tokens": 300, "completion_tokens": 4250},
}


async def after_a_failure(supervised):
    agent = Agent(await supervised())
    await agent.step("bash", FAILURE, command="query")
    return (await agent.shown())[0]


async def test_it_is_asked_when_varied_calls_get_one_answer(supervised, judge):
    judge.default = HINT
    agent = Agent(await supervised())
    for query in "abc":
        await agent.step("search", "Too many rows match this query. " * 4, q=query)
    assert "named sales" in (await agent.shown())[2]
    assert len(judge.requests) == 1
    assert "search has returned the same result 3 times" in asked(judge)


async def test_thinking_that_counts_against_the_cap_leaves_room_to_answer(supervised, judge):
    judge.default = lambda _, body: (
        HINT if body["max_tokens"] > 2_000 else web.json_response(CUT_OFF)
    )
    assert "named sales" in await after_a_failure(supervised)


async def test_thoughts_inside_the_answer_are_passed_over(supervised, judge):
    judge.will(Say('<think>Perhaps {"action": "approve"}?</think>' + HINT.text))
    assert "named sales" in await after_a_failure(supervised)


@pytest.mark.parametrize(
    ("answer", "why"),
    [
        (lambda *_: web.json_response(CUT_OFF), "cut off after 4250 tokens, thinking included"),
        (lambda *_: web.json_response({"content": []}), "not in the form of Chat Completions"),
        (Say(" "), "not a ruling"),
        (Say("All is well."), "not a ruling"),
        (ruling("restart", "now"), "not a ruling with an allowed action"),
        (
            lambda *_: web.json_response(
                {"error": {"code": "invalid_api_key", "message": "Bad key sk-secret"}}, status=401
            ),
            "status 401 (invalid_api_key)",
        ),
    ],
)
async def test_the_log_says_why_a_ruling_failed(supervised, judge, caplog, answer, why):
    judge.will(answer)
    assert await after_a_failure(supervised) == FAILURE
    assert why in caplog.text
    assert "sk-secret" not in caplog.text
