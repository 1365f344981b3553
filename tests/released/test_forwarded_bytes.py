"""Every byte that goes upstream in a run with every feature on."""

import json
import re
from pathlib import Path

from tests.released.scenes import KEY, MAIL_REF, PLAN, PLUGIN, SLOW_DOWN, mail, who
from tests.support.agent import Agent, tool
from tests.support.model import Say, calling
from tests.support.rulings import FAILURE, ruling

# A line for each request. Leadrope may reword what stands in the place of a ….
EXPECTED = Path(__file__).with_name("forwarded.txt")
WORDING = r'(?:[^"\\]|\\.)*?'
TOOL = r'"description":(?:(?!"type":"function").)*?'


class Untidy(Agent):
    """Writes its JSON as no encoder would write it again."""

    @property
    def body(self):
        messages, tools = json.dumps(self.messages), json.dumps([tool("fetch")])
        text = f'{{"model": "gpt-5", "future": [1.50,  "\\u00e9"], "messages": {messages}, '
        return f'{text}"tools": {tools}}}'.encode()


async def test_a_run_with_every_feature_on(start, model, new_model):
    judge = await new_model()
    judge.will(Say("No ruling, so the rules stand."), ruling("provide_guidance", "Try sales."))
    proxy = await start(
        plugins=[PLUGIN],
        radio=True,
        handoff="restore",
        run_token_budget=10_000,
        supervisor_model="judge",
        supervisor_url=judge.url,
    )
    await Untidy(proxy, "Plan it.", headers=who("r", "bob")).ask(Say(PLAN))
    agent = Untidy(proxy, f"Plan: {PLAN[:70]}", headers=who("r"))
    await agent.step("fetch", mail(), url="a")
    await agent.ask(calling("leadrope_recall", ref=MAIL_REF, lines="2"), calling("fetch", url="b"))
    agent.observe(SLOW_DOWN)
    await agent.ask(Say(calls=[("fetch", {"url": "c"})], input_tokens=8_000))
    agent.observe(FAILURE)
    threads = "/_leadrope/runs/r/threads"
    await proxy.post(threads, {"name": "team", "participants": ["ann", "bob"]}, KEY)
    message = {"sender": "bob", "content": "Row 7 is a refund.", "mentions": ["ann"]}
    await proxy.post(f"{threads}/team/messages", message, KEY)
    await agent.ask()

    for seen, line in zip(model.requests, EXPECTED.read_text("utf-8").splitlines(), strict=True):
        pattern = re.escape(line).replace('"description":…', TOOL).replace("…", WORDING)
        assert re.fullmatch(pattern, seen.body.decode())
