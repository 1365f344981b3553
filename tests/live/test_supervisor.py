"""A real model as the supervisor of a scripted agent. Its rulings must be valid, not wise."""

import os

import pytest

from tests.support.agent import Agent

URL = os.environ.get("OLLAMA_TEST_URL")
pytestmark = pytest.mark.skipif(not URL, reason="OLLAMA_TEST_URL is not set")


@pytest.mark.parametrize(
    "steps",
    [
        [("search", "No results.", "harbor")] * 3,
        [("search", f"Page {n} of 20: rows {n}0 to {n}9.", f"page {n}") for n in range(16)],
    ],
    ids=["a loop", "a long run"],
)
async def test_a_real_supervisor_returns_a_valid_ruling(start, model_name, steps):
    proxy = await start(supervisor_model=model_name, supervisor_url=URL, supervisor_timeout=240)
    agent = Agent(proxy)
    for tool, result, query in steps:
        await agent.step(tool, result, q=query)
    assert (await agent.ask()).actions in ("approve", "provide_guidance")
    assert proxy.metric("failures_total", part="supervisor") == 0
    assert proxy.metric("overhead_tokens_total") > 0
