"""Runs that between them store every kind of record, with every field."""

import hashlib
import json
from pathlib import Path

from aiohttp import web

from tests.support.agent import TOOLS, Agent
from tests.support.model import Say, calling
from tests.support.rulings import FAILURE, ruling

PLUGIN = str(Path(__file__).with_name("plugin.py"))
KEY = {"Authorization": "Bearer saved"}
BUDGET = 50_000
PLAN = "Goal: Add up the third quarter's rows of ledger L-7731.\nLimits: Never touch ledger K-204."
ERRAND = "Count the crates in warehouse W-12, and list those that arrived damaged in March."
REPORT = "There are 412 crates in warehouse W-12. Crates C-17 and C-90 arrived damaged in March."
SLOW_DOWN = "Slow down, please."
MAIL_REF = "c5bf21"


def mail(body="Revenue was 48,200 EUR."):
    return f"{body}\n-- Legal notice --\n" + "This kumquat is for its addressee alone. " * 12


def noise(seed, lines):
    """Text in which no rule finds anything to shorten."""
    return "\n".join(hashlib.sha256(f"{seed} {n}".encode()).hexdigest() for n in range(lines))


def who(run, agent="ann"):
    return KEY | {"X-Leadrope-Run": run, "X-Leadrope-Agent": agent}


class Stage:
    def __init__(self, proxy, judge):
        self.proxy, self.model, self.judge = proxy, proxy.model, judge
        self.requests = {}  # that a later release must forward in the same way

    def agent(self, run, name="ann", task="Find the revenue.", **fields):
        return Agent(self.proxy, task, headers=who(run, name), **fields)

    async def keep(self, name, path, body, headers):
        first = len(self.model.requests)
        reply = await self.proxy.post(path, body.encode(), headers)
        self.requests[name] = {
            "path": path,
            "headers": headers,
            "body": body,
            "forwarded": self.model.requests[first].body.decode(),
            "in_shadow": "X-Leadrope-Shadow-Tokens-Saved" in reply.headers,
        }

    async def keep_next(self, name, agent):
        await self.keep(name, "/v1/chat/completions", agent.body.decode(), agent.headers)


async def pipeline(stage):
    await stage.agent("pipeline", "planner", "Plan it.").ask(Say(PLAN))
    agent = stage.agent("pipeline", task=f"Plan: {PLAN[:70]}")
    await agent.step("fetch", mail(), url="a")
    await agent.step("fetch", SLOW_DOWN, url="b")
    await agent.ask(Say(calls=[("leadrope_recall", {"ref": "none"}), ("search", {"q": "a"})]))
    agent.observe("An exempt tool's result. " * 130)
    await stage.keep_next("rewrite, note, restored task and hidden round", agent)

    task, first_call, first_result = agent.messages[:3]
    agent.messages = [{"role": "user", "content": "So far: a mail."}, first_call, first_result]
    await stage.keep_next("task replaced by a summary", agent)
    agent.messages = [task, {"role": "assistant", "content": "Reworded."}, task]
    await stage.keep_next("first reply changed", agent)


async def delegation(stage):
    lead = stage.agent("delegation", "lead", "Audit the warehouses.")
    await lead.ask(calling("delegate", task=ERRAND))
    await stage.agent("delegation", "clerk", ERRAND).ask(Say(REPORT, cached_tokens=40))
    lead.observe(REPORT[:60])
    await stage.keep_next("restored report", lead)
    # Nobody takes this errand before the store is saved.
    await stage.agent("open", "lead", "Audit the harbor.").ask(
        calling("delegate", task=ERRAND.replace("crates", "barrels"))
    )


async def radio(stage):
    proxy, agent, run = stage.proxy, stage.agent("radio"), "/_leadrope/runs/radio"

    async def tell(content):
        message = {"sender": "bob", "content": content, "mentions": ["ann"]}
        await proxy.post(f"{run}/threads/team/messages", message, KEY)

    await proxy.post(f"{run}/threads", {"name": "team", "participants": ["ann", "bob"]}, KEY)
    await tell("Fetched over HTTP.")
    await proxy.get(f"{run}/mentions?agent=ann&timeout=0", KEY)
    await tell("Returned by a wait.")
    await agent.ask(calling("wait_for_mention", timeout=0), calling("bash", command="ls"))
    agent.observe("a.py")
    await tell("Delivered with a step.")
    await stage.keep_next("radio message", agent)
    await tell("Not yet heard.")


async def twins(stage, mode="active"):
    """Two conversations take the same step, and no call id tells them apart."""
    task = {"role": "user", "content": "Fetch it."}
    call = {"function": {"name": "fetch", "arguments": {"url": "a"}}}
    step = [
        {"role": "assistant", "content": "", "tool_calls": [call]},
        {"role": "tool", "tool_name": "fetch", "content": mail(SLOW_DOWN)},
    ]
    fields = {"model": "llama", "stream": False, "tools": TOOLS}
    headers = who(f"{mode}-twins") | {"X-Leadrope-Mode": mode}
    for _ in range(2):
        stage.model.will(Say(calls=[("fetch", {"url": "a"}, "")]))
        await stage.proxy.post("/api/chat", fields | {"messages": [task]}, headers)
        body = json.dumps(fields | {"messages": [task, *step]})
        await stage.keep(f"step without a call id, {mode}", "/api/chat", body, headers)


async def lost_reference(stage, mode="active"):
    agent = stage.agent(f"{mode}-reference")
    agent.headers |= {"X-Leadrope-Mode": mode}
    for url in ("first", "second"):
        await agent.step("fetch", mail(noise("same", 10)), url=url)
    await stage.keep_next(f"reference to an earlier result, {mode}", agent)
    del agent.messages[1:3]
    await stage.keep_next(f"reference whose target was dropped, {mode}", agent)


async def compaction(stage):
    agent = stage.agent("compaction", model="local")
    for n in range(8):
        await agent.step("fetch", noise(n, 14), url=str(n))
    await stage.keep_next("stubs", agent)


async def joined_late(stage):
    agent = stage.agent("joined")
    agent.headers |= {"X-Leadrope-Mode": "off"}
    await agent.step("fetch", mail(), url="a")
    agent.headers = who("joined")
    await agent.step("bash", "ok", command="ls")
    await stage.keep_next("history that was under way", agent)


async def stored_history(stage):
    """The upstream keeps the history, and waits for the answer to a hidden call."""

    def body(previous, *items):
        tools = [{"type": "function"} | tool["function"] for tool in TOOLS]
        fields = {"model": "gpt-5", "tools": tools, "previous_response_id": previous}
        return json.dumps(fields | {"input": items})

    def result(call, output):
        return {"type": "function_call_output", "call_id": call, "output": output}

    async def ask(previous, item, *script):
        stage.model.will(*script)
        data = body(previous, item).encode()
        return (await stage.proxy.post("/v1/responses", data, who("stored"))).json["id"]

    recall = "leadrope_recall", {"ref": "none"}
    task = {"role": "user", "content": "Read the mail."}
    latest = await ask(None, task, Say(calls=[("fetch", {"url": "a"}, "call_a")]))
    rounds = Say(calls=[recall]), Say(calls=[recall, ("bash", {}, "call_b")])
    latest = await ask(latest, result("call_a", mail()), *rounds)
    last = body(latest, result("call_b", "ok"))
    await stage.keep("stored history", "/v1/responses", last, who("stored"))


async def cache_write(stage):
    usage = {"input_tokens": 5, "cache_creation_input_tokens": 70, "output_tokens": 10}
    reply = {"role": "assistant", "content": [{"type": "text", "text": "Done."}], "usage": usage}
    stage.model.will(web.json_response(reply))
    body = {"model": "claude-sonnet-4-5", "messages": [{"role": "user", "content": "Hello."}]}
    await stage.proxy.post("/v1/messages", body, who("cache"))


async def budget(stage):
    agent = stage.agent("budget")
    await agent.ask(Say(calls=[("bash", {})], input_tokens=BUDGET))
    agent.observe("ok")
    await agent.ask()


async def shadow(stage):
    await twins(stage, "shadow")
    await lost_reference(stage, "shadow")


async def holdout(stage):
    await stage.proxy.restart(holdout=1)
    agent = stage.agent("holdout")
    await agent.step("fetch", mail(), url="a")
    await stage.keep_next("held out", agent)
    await stage.proxy.restart(holdout=0)


async def supervisor(stage):
    await stage.proxy.restart(supervisor_model="judge", supervisor_url=stage.judge.url)
    stage.judge.will(ruling("provide_guidance", "The table may have another name."))
    agent = stage.agent("supervisor")
    await agent.step("fetch", mail(), url="a")
    await agent.step("bash", FAILURE, command="query")
    await stage.keep_next("supervisor's note", agent)


SCENES = (
    *(pipeline, delegation, radio, twins, lost_reference, compaction, joined_late),
    *(stored_history, cache_write, budget, shadow, holdout, supervisor),
)


async def play(start, judge):
    features = {"radio": True, "handoff": "restore", "run_token_budget": BUDGET}
    proxy = await start(plugins=[PLUGIN], exempt_tools=["search"], **features)
    proxy.model.loaded = [{"name": "local", "context_length": 4_096}]
    stage = Stage(proxy, judge)
    for scene in SCENES:
        await scene(stage)
    return stage
