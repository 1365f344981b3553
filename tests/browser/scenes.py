"""Scripted agents of the shop, on a provider whose usage follows each request's size and cache."""

import json
import time
from types import SimpleNamespace

from aiohttp import web

from leadrope.proxy.settings import Settings
from leadrope.proxy.web import login
from tests.browser import shop
from tests.browser.shop import PLAN, fetch, pytest_run, read, search
from tests.support.agent import Agent
from tests.support.model import Say

SHADOW = {"X-Leadrope-Mode": "shadow"}
LOCAL = "shop-coder-32b"  # has no price
CLAUDE = "claude-sonnet-4-5"
UPSTREAMS = {"gpt-5": "openai", "gpt-5-mini": "openai", CLAUDE: "litellm", LOCAL: "vllm"}


def token_of(proxy):
    return login.token(Settings(**proxy.settings))


class Worker(Agent):
    def __init__(self, proxy, run, name, task, *, headers=None, model="gpt-5", **fields):
        named = UPSTREAMS[model] in proxy.settings.get("upstreams", ())
        prefix = f"/to/{UPSTREAMS[model]}" if named else ""
        route = SimpleNamespace(
            model=proxy.model, post=lambda path, *rest: proxy.post(prefix + path, *rest)
        )
        identity = {"X-Leadrope-Run": run} | ({"X-Leadrope-Agent": name} if name else {})
        fields = {"model": model, "tools": shop.TOOLS} | fields
        super().__init__(route, task, headers=identity | (headers or {}), **fields)
        self.cached = {}  # the tokens that the provider holds, by the start of the prompt

    async def say(self, text="", calls=()):
        async def reply(request, body):
            answer = json.loads(self.proxy.model.render(Say(text, calls), request.path, body).body)
            answer["usage"] = self._usage(await request.text(), body)
            gateway = {"x-litellm-version": "1"} if body["model"] == CLAUDE else {}
            return web.json_response(answer, headers=gateway)

        await self.ask(reply)

    def _usage(self, sent, body):
        size, system = len(sent) // 4, str(body["messages"][0]["content"])[:40]
        hit = min(size, self.cached.get(system, 0))
        writes = "cache_control" in sent
        self.cached = {system: size} if writes or body["model"] != CLAUDE else {}
        details = {"cached_tokens": hit, "cache_write_tokens": size - hit if writes else 0}
        counts = {"prompt_tokens": size, "completion_tokens": 80 + size % 200}
        return counts | {"prompt_tokens_details": details}

    async def take(self, steps):
        for tool, arguments, result in steps:
            await self.say(calls=[(tool, arguments)])
            self.observe(result)


async def work(proxy, run, name, task, steps=(), conclusion="Done.", **options):
    worker = Worker(proxy, run, name, task, **options)
    await worker.take(steps)
    await worker.say(conclusion)
    await proxy.server.settled()


async def react(proxy, task, steps, run=None):
    """An agent that calls tools in words, and gets their results as user messages."""
    agent = Agent(proxy, task, tools=None, headers={"X-Leadrope-Run": run} if run else {})
    for tool, arguments, result in steps:
        await agent.ask(Say(f"Action: {tool}\nAction Input: {json.dumps(arguments)}"))
        agent.messages.append({"role": "user", "content": f"Observation: {result}"})
    reply = await agent.ask(Say("Final Answer: done."))
    await proxy.server.settled()
    return reply.headers["X-Leadrope-Run"]


async def failing(proxy, run, task, steps=(), **options):
    worker = Worker(proxy, run, "coder", task, **options)
    await worker.take(steps)
    await worker.ask(web.json_response({"error": {"message": "Overloaded"}}, status=529))
    await proxy.server.settled()


async def stuck(proxy, run, task, times=8, **options):
    await work(proxy, run, "coder", task, [search("staging password")] * times, **options)


async def clocked(proxy, run, task, steps, rules=200, **options):
    """Its system prompt opens with the time, so every request misses the cache."""
    worker = Worker(proxy, run, "support", task, system="unset", **options)
    for minute, step in enumerate(steps):
        worker.messages[0]["content"] = f"It is 09:{minute:02}.\n{shop.handbook(rules)}"
        await worker.take([step])
    await proxy.server.settled()


async def mention(proxy, run, sender, receiver, content):
    threads = f"/_leadrope/runs/{run}/threads"
    await proxy.post(threads, {"name": "refunds", "participants": [sender, receiver]})
    message = {"sender": sender, "content": content, "mentions": [receiver]}
    await proxy.post(f"{threads}/refunds/messages", message)


async def team(proxy, run="q3-revenue", **options):
    """Three agents, with a cut plan, large results, a loop and a radio thread."""
    task = "Reconcile third-quarter revenue with the ledger"
    await work(proxy, run, "planner", task, [search("ledger", "ledger/q3.csv")], PLAN, **options)
    steps = [fetch("harbor"), *[search("q3 refunds")] * 3, fetch("north")]
    found = "Both pages report 48,200 EUR for the third quarter, and neither lists any refunds."
    await work(proxy, run, "researcher", f"Plan: {PLAN[:60]}", steps, found, **options)
    await mention(proxy, run, "researcher", "tester", "The pages give revenue before refunds.")
    steps = [read("ledger"), pytest_run("ledger", 300), search("francs", "shop/tariff.py")]
    task, verdict = f"Test the ledger. {found}", "The total in francs is off by 0.05."
    await work(proxy, run, "tester", task, steps, verdict, **options)
    await mention(proxy, run, "tester", "planner", "Is INV-20418 in francs? The total is off.")


async def week(start, model, monkeypatch, runs):
    """A proxy after some days of all kinds of traffic, with the team's run as the last."""
    now, clock = time.time, SimpleNamespace(behind=0)
    monkeypatch.setattr(time, "time", lambda: now() - clock.behind)
    upstreams = dict.fromkeys(UPSTREAMS.values(), model.url)
    proxy = await start(upstreams=upstreams, radio=True, holdout=0.3)
    prompt = {"system": shop.handbook(300), "tools": shop.TOOLS + shop.unused_tools()}
    models = [CLAUDE, "gpt-5", CLAUDE, "gpt-5-mini", LOCAL, "gpt-5"]
    for n in range(runs):
        clock.behind = (runs - n - (n * n % 7) / 8) * 6 * 86_400 / runs
        run, task, nouns = f"job-{4_100 + 7 * n}", shop.task(n), (shop.NOUNS * 2)[n % 8 :]
        steps = [read(nouns[0]), pytest_run(nouns[0]), shop.orders(n), fetch(nouns[1])]
        steps += [read(noun, shop.source(noun, 90)) for noun in nouns[1 : 1 + n * n % 7]]
        headers = {"X-Leadrope-Team": ("checkout", "logistics", "checkout", "support")[n % 4]}
        options = prompt | {"model": models[n % len(models)], "headers": headers}
        if n % 7 == 3:
            await clocked(proxy, run, task, steps, rules=600, headers=headers)
        elif n % 23 == 2:
            await stuck(proxy, run, task, **options)
        elif n % 29 == 1:
            await failing(proxy, run, task, steps[:2], **options)
        else:
            headers |= SHADOW if n % 19 == 0 else {}
            await work(proxy, run, "coder", task, steps, **options)
    clock.behind = 0
    await proxy.restart(holdout=0)
    await team(proxy, model=CLAUDE, headers={"X-Leadrope-Team": "checkout"}, **prompt)
    return proxy
