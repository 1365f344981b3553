"""The errand that every client runs: its task, its tools, and what the model says on the way."""

import json
import re

from aiohttp import web

from tests.support.agent import page
from tests.support.model import Say, calling

TASK = "Find the revenue."
ANSWER = "The revenue was 48,200 EUR."
RECALL = "leadrope_recall"
SECRET = "kumquat-harbor"  # only in the part of the page that is cut


def fetch(url: str) -> str:
    """Fetch a web page.

    Args:
        url: The address of the page.
    """
    return page()


def convert(amount: str) -> str:
    """Convert an amount to euros.

    Args:
        amount: The amount, with its currency.
    """
    return f"{amount} is already in euros."


TOOLS = {"fetch": fetch, "convert": convert}
FETCH = calling("fetch", url="harbor.test/report")
CONVERT = calling("convert", amount="48,200 EUR")


def schema(name):
    argument = TOOLS[name].__code__.co_varnames[0]
    return {"type": "object", "properties": {argument: {"type": "string"}}, "required": [argument]}


def use(name, arguments):
    return TOOLS[name](**json.loads(arguments) if isinstance(arguments, str) else arguments)


def recalling(*beside):
    """A reply that asks for the secret, by the reference in the page's marker."""

    def reply(_, body):
        ref = re.search(r"ref=(\w{7})", json.dumps(body))[1]
        calls = [call for say in beside for call in say.calls]
        return Say("Looking closer.", [(RECALL, {"ref": ref, "query": "secret"}), *calls])

    return reply


def dying(model, cleanly=False):
    """A stream that stops halfway, with or without the end that HTTP asks for."""

    async def reply(request, body):
        whole = model.render(Say(ANSWER), request.path, body)
        response = web.StreamResponse(headers={"Content-Type": whole.content_type})
        await response.prepare(request)
        lines = whole.body.splitlines(keepends=True)
        await response.write(b"".join(lines[: len(lines) // 2]))
        if not cleanly:
            request.transport.close()
        return response

    return reply
