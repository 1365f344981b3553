"""Scripted traffic that gives the dashboard something of every kind to show."""

from leadrope.proxy.support import tokens
from tests.support.agent import Agent, page, passing_log
from tests.support.model import Say

PLAN = (
    "Check the third-quarter revenue on the harbor and north pages, then reconcile it with "
    "invoice INV-20418 in ledger/q3.csv. Refunds above 1,250 EUR need their own line."
)


def answer(text="", calls=()):
    """A reply whose usage follows the request's size, as a provider's does."""

    async def reply(request, _):
        return Say(text, list(calls), input_tokens=tokens.count(await request.text()))

    return reply


async def work(proxy, run, name, task, steps=(), conclusion="Done.", headers=None):
    identity = {"X-Leadrope-Run": run, "X-Leadrope-Agent": name}
    agent = Agent(proxy, task, headers=identity | (headers or {}))
    for tool, arguments, result in steps:
        await agent.ask(answer(calls=[(tool, arguments)]))
        agent.observe(result)
    await agent.ask(answer(conclusion))
    await proxy.server.settled()


def fetch(topic):
    return "fetch", {"url": f"https://example.com/{topic}"}, page(topic)


def search(query, result="No results."):
    return "search", {"q": query}, result


async def team(proxy, run="q3-revenue"):
    """Three agents, with a cut plan, large results, a loop and a radio thread."""
    task = "Reconcile third-quarter revenue with the ledger"
    await work(proxy, run, "planner", task, [search("ledger", "ledger/q3.csv")], PLAN)
    steps = [fetch("harbor"), *[search("q3 refunds")] * 3, fetch("north")]
    found = "Both pages report 48,200 EUR for the third quarter, and neither lists any refunds."
    await work(proxy, run, "researcher", f"Plan: {PLAN[:60]}", steps, found)
    threads = f"/_leadrope/runs/{run}/threads"
    await proxy.post(threads, {"name": "refunds", "participants": ["researcher", "tester"]})
    message = {"sender": "researcher", "content": "The pages give revenue before refunds."}
    await proxy.post(f"{threads}/refunds/messages", message | {"mentions": ["tester"]})
    steps = [
        ("bash", {"command": "ls tests"}, "test_unit.py"),
        ("bash", {"command": "pytest -v"}, passing_log(600, 400)),
        ("bash", {"command": "git log -1 --oneline"}, "4f2a91c Round refunds to cents"),
    ]
    await work(proxy, run, "tester", f"Test the ledger. {found}", steps, "test_refund fails.")
