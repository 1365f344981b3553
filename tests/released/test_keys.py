"""The names that records are found by. A change to one loses every conversation under way."""

import json
import re
from hashlib import blake2b, sha256

import pytest

from tests.released import state
from tests.released.scenes import MAIL_REF, PLUGIN, mail, who
from tests.support.agent import Agent
from tests.support.model import Say

TASK = {"role": "user", "content": "Fetch it."}
CALL = {"name": "fetch", "arguments": {"url": "a", "full": True}}
ARGUMENTS = json.dumps(CALL["arguments"])
CHAT = "/v1/chat/completions"


def digest(*parts):
    return sha256("\0".join(parts).encode()).hexdigest()[:24]


def said(content, **more):
    return {"role": "assistant", "content": content} | more


def text_form(call, result):
    return CHAT, [said(call), {"role": "user", "content": result}]


OLLAMA_STEP = [
    said("", tool_calls=[{"function": CALL}]),
    {"role": "tool", "tool_name": "fetch", "content": "It is 7."},
]
HISTORIES = {
    "chat": (
        CHAT,
        [
            said(None, tool_calls=[{"id": "c1", "function": CALL | {"arguments": ARGUMENTS}}]),
            {"role": "tool", "tool_call_id": "c1", "content": "It is 7."},
        ],
    ),
    "responses": (
        "/v1/responses",
        [
            {"type": "function_call", "call_id": "c1", "name": "fetch", "arguments": ARGUMENTS},
            {"type": "function_call_output", "call_id": "c1", "output": "It is 7."},
        ],
    ),
    "anthropic": (
        "/v1/messages",
        [
            said([{"type": "tool_use", "id": "c1", "name": "fetch", "input": CALL["arguments"]}]),
            {
                "role": "user",
                "content": [{"type": "tool_result", "tool_use_id": "c1", "content": "It is 7."}],
            },
        ],
    ),
    "ollama": ("/api/chat", OLLAMA_STEP),
    "ollama, twice": ("/api/chat", OLLAMA_STEP * 2),
    "ollama, with an image": ("/api/chat", [OLLAMA_STEP[0], OLLAMA_STEP[1] | {"images": ["AA"]}]),
    "smolagents, code": text_form("<code>print(7)</code>", "Observation:\nExecution logs:\n7"),
    "smolagents, tools": text_form(
        f"Calling tools:\n{[{'id': 'c1', 'type': 'function', 'function': CALL}]}",
        "Observation:\nIt is 7.",
    ),
    "AutoGen": text_form("Run it.", "exitcode: 0 (execution succeeded)\nCode output: 7"),
    "CrewAI": (CHAT, [said(f"So.\nAction: fetch\nAction Input: {ARGUMENTS}\nObservation: 7")]),
    "mini-swe-agent": text_form(
        "```bash\nls\n```", "<returncode>0</returncode>\n<output>\na.py\n</output>"
    ),
    "tagged": text_form(
        f"<tool_call>{json.dumps(CALL)}</tool_call>", "<tool_response>\n7\n</tool_response>"
    ),
}
STEP_KEYS = {
    "chat": ["c1638d70f3b1d7b981608316ced3dd520b7dd54bc0cf4628f8.0"],
    "responses": ["c1638d70f3b1d7b981608316ced3dd520b7dd54bc0cf4628f8.0"],
    "anthropic": ["c1638d70f3b1d7b981608316ced3dd520b7dd54bc0cf4628f8.0"],
    "ollama": ["638d70f3b1d7b981608316ced3dd520b7dd54bc0cf4628f8.0"],
    "ollama, twice": [
        "638d70f3b1d7b981608316ced3dd520b7dd54bc0cf4628f8.0",
        "638d70f3b1d7b981608316ced3dd520b7dd54bc0cf4628f8.1",
    ],
    "ollama, with an image": ["638d70f3b1d7b981608316cefde1c5bf4a21a486201d2b30.0"],
    "smolagents, code": ["4723433ba6cf2d2b4018f753a82afd1fac4754655461216b.0"],
    "smolagents, tools": ["c1638d70f3b1d7b981608316ced3dd520b7dd54bc0cf4628f8.0"],
    "AutoGen": ["3d49248e981a1c36e6891673.0"],
    "CrewAI": ["638d70f3b1d7b981608316cebb153e97380f82aa57033add.0"],
    "mini-swe-agent": ["2c26a35acb5eef823d4caf78baa9f3910926402daf9e0487.0"],
    "tagged": ["638d70f3b1d7b981608316cebb153e97380f82aa57033add.0"],
}
REPLIES = {
    "text": Say("It is  7.\n"),
    "call": Say("Let me see.", [("fetch", CALL["arguments"], "c1")]),
    "call without an id": Say(calls=[("fetch", CALL["arguments"], "")]),
    "two calls without ids": Say(calls=[("fetch", {"url": "a"}, ""), ("bash", {}, "")]),
    "call in code": Say("<code>print(7)</code>"),
    "call in a fence": Say("```bash\nls\n```"),
}
TURN_KEYS = {
    "text": "5191e68afb0b598798152716.0",
    "call": "c1638d70f3b1d7b981608316ce.0",
    "call without an id": "638d70f3b1d7b981608316ce.0",
    "two calls without ids": "6491534747e4a680d8df56ec.0",
    "call in code": "4723433ba6cf2d2b4018f753.0",
    "call in a fence": "2c26a35acb5eef823d4caf78.0",
}
SCOPE = "d81c55f49c5bb0d36bc11e39"
CONVERSATION = digest(SCOPE, "r", "ann", digest("Fetch it."))


async def stored(proxy, tmp_path, query):
    await proxy.stop()
    return state.query(tmp_path / "state", query)


async def has(prefix, names, proxy, tmp_path):
    """Whether the store has a record under each of the names, which it knows only by a hash."""
    hashes = (blake2b((prefix + n).encode(), digest_size=32, person=b"address") for n in names)
    keys = await stored(proxy, tmp_path, "SELECT key FROM sealed")
    return names and {(each.hexdigest()[:32],) for each in hashes} <= set(keys)


async def send(proxy, path, history):
    field = "input" if path == "/v1/responses" else "messages"
    await proxy.post(path, {"model": "m", "stream": False, field: [TASK, *history]}, who("r"))


@pytest.mark.parametrize("name", HISTORIES)
async def test_step_keys(name, proxy, tmp_path):
    await send(proxy, *HISTORIES[name])
    assert await has(f"step:{CONVERSATION}:", STEP_KEYS[name], proxy, tmp_path)


@pytest.mark.parametrize("name", REPLIES)
async def test_turn_keys(name, proxy, model, tmp_path):
    model.will(REPLIES[name])
    await send(proxy, CHAT if name == "call" else "/api/chat", [])
    assert await has(f"turn:{CONVERSATION}:", [TURN_KEYS[name]], proxy, tmp_path)


async def test_a_turn_without_an_id_borrows_the_last_one(proxy, model, tmp_path):
    model.will(REPLIES["text"])
    await send(proxy, *HISTORIES["chat"])
    assert await has(f"turn:{CONVERSATION}:", ["c1" + TURN_KEYS["text"]], proxy, tmp_path)


async def test_anchors_are_named_by_the_caller(proxy, tmp_path):
    await send(proxy, *HISTORIES["chat"])
    assert await has(f"anchor:{digest(SCOPE, 'r', 'ann')}:", STEP_KEYS["chat"], proxy, tmp_path)


@pytest.mark.parametrize(
    "history",
    [
        ("/api/chat", [OLLAMA_STEP[0], OLLAMA_STEP[1] | {"content": mail()}]),
        text_form(f"<tool_call>{json.dumps(CALL)}</tool_call>", f"<observation>{mail()}"),
    ],
    ids=["ollama", "tagged"],
)
async def test_refs(history, start, model):
    await send(await start(plugins=[PLUGIN]), *history)
    assert re.findall(r"ref=(\w+)", model.last["messages"][-1]["content"]) == [f"r{MAIL_REF}"]


@pytest.mark.parametrize(
    ("query", "headers", "settings", "scope"),
    [
        ("", {"Authorization": "Bearer saved"}, {}, SCOPE),
        ("", {"x-api-key": "saved"}, {}, SCOPE),
        ("", {"api-key": "saved"}, {}, SCOPE),
        ("", {"x-goog-api-key": "saved"}, {}, SCOPE),
        ("?key=saved", {}, {}, SCOPE),
        ("", {"Authorization": "Bearer saved", "x-api-key": "saved"}, {}, SCOPE),
        ("", {"Authorization": "Bearer b", "x-api-key": "a"}, {}, digest("a", "b")),
        ("", {}, {}, "shared"),
        ("", {"Authorization": "Bearer saved"}, {"scope": "shared"}, "shared"),
    ],
)
async def test_scopes(query, headers, settings, scope, start, tmp_path):
    proxy = await start(**settings)
    await proxy.post(f"/run/r{CHAT}{query}", {"model": "m", "messages": [TASK]}, headers)
    [(key,)] = await stored(proxy, tmp_path, "SELECT key FROM logs WHERE key LIKE 'calls:%'")
    assert key == f"calls:{digest(digest('r'), digest('owner', scope))}"


async def test_the_same_runs_are_held_out(start):
    proxy, held_out = await start(holdout=0.5), ""
    for run in "abcdefghijklmnop":
        reply = await Agent(proxy, headers=who(run)).ask()
        held_out += run * ("X-Leadrope-Shadow-Tokens-Saved" in reply.headers)
    assert held_out == "bcdefjmnop"
