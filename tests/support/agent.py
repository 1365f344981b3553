"""A minimal Chat Completions agent, and things for its tools to return."""

import json

from tests.support.model import Say


def tool(name, /, **properties):
    schema = {"type": "object", "properties": {k: {"type": v} for k, v in properties.items()}}
    return {"type": "function", "function": {"name": name, "parameters": schema}}


TOOLS = [tool("fetch", url="string"), tool("bash", command="string"), tool("search", q="string")]


def page(topic="harbor"):
    """A large HTML page whose script, and the secret in it, a rewrite leaves out."""
    script = "".join(f"var {topic}{i} = track({i}, 'pixel');\n" for i in range(400))
    return (
        f"<!DOCTYPE html><html><head><title>{topic}</title><script>{script}"
        f"/* secret: kumquat-{topic} */</script></head><body><h1>Report on {topic}</h1>"
        "<p>Revenue for the third quarter was 48,200 EUR.</p></body></html>"
    )


def passing_log(lines=3000, failure_at=1400):
    rows = [f"tests/test_unit.py::test_case_{i} PASSED" for i in range(lines)]
    rows[failure_at] = "tests/test_unit.py::test_refund FAILED"
    return "\n".join([*rows, f"===== 1 failed, {lines - 1} passed in 9.1s ====="])


class Agent:
    """Keeps a history as a framework does, and tells the scripted model what to answer."""

    def __init__(self, proxy, task="Find the revenue.", *, system=None, headers=None, **fields):
        self.proxy = proxy
        self.messages = [{"role": "system", "content": system}] * bool(system)
        self.messages.append({"role": "user", "content": task})
        self.headers = headers or {}
        self.fields = {"model": "gpt-5", "tools": TOOLS} | fields
        self.reply = None

    @property
    def body(self):
        fields = {name: value for name, value in self.fields.items() if value is not None}
        return json.dumps(fields | {"messages": self.messages}).encode()

    async def ask(self, *script):
        """Send the history, and keep the reply in it if there is one."""
        self.proxy.model.will(*script)
        self.reply = await self.proxy.post("/v1/chat/completions", self.body, self.headers)
        if self.reply.status == 200:
            self.messages.append(json.loads(self.reply.body)["choices"][0]["message"])
        return self.reply

    def observe(self, *results):
        for call, result in zip(self.messages[-1]["tool_calls"], results, strict=True):
            self.messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})

    async def step(self, name, result, /, **arguments):
        """Have the model call a tool, and add its result. The next request will carry it."""
        await self.ask(Say(calls=[(name, arguments)]))
        self.observe(result)

    async def shown(self):
        """Finish, and return the tool results as the model saw them."""
        await self.ask()
        return [m["content"] for m in self.proxy.model.last["messages"] if m["role"] == "tool"]
