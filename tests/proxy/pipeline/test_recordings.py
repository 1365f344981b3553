"""Recordings of real clients replay through the proxy, with the replies that they were given."""

import json
from dataclasses import dataclass
from pathlib import Path

import pytest
from aiohttp import web

from leadrope.policies.history import reading, trace
from leadrope.proxy.dialects import dialect_of
from tests.support.agent import page

WIRE = Path(__file__).parents[4] / "shared" / "wire"
NAMES = sorted(path.stem for path in WIRE.glob("*.jsonl"))
FAILURE_PARTS = ("policy", "purifier", "store", "pipeline", "upstream")
LOOP_NOTE = b"has returned the same result 3 times"
REPORT_START = "Row 00000"  # of the one large result, which a tool reads as a file

pytestmark = pytest.mark.skipif(not NAMES, reason="the recordings in ../shared are not here")


@dataclass
class Exchange:
    sent: bytes
    forwarded: bytes
    run: str
    entry: dict  # as the run's record has it


def recording(name):
    return [json.loads(line) for line in (WIRE / f"{name}.jsonl").read_bytes().splitlines()]


def history(body):
    fields = json.loads(body)
    return fields.get("messages") or fields["input"]


def without_cache_markers(value):
    if isinstance(value, list):
        return [without_cache_markers(each) for each in value]
    if isinstance(value, dict):
        return {k: without_cache_markers(v) for k, v in value.items() if k != "cache_control"}
    return value


def skeleton(value, key=""):
    """A JSON value in its order, without the strings that a rewrite may change."""
    if isinstance(value, list):
        return [skeleton(each, key) for each in value]
    if isinstance(value, dict):
        return [(k, skeleton(v, k)) for k, v in value.items()]
    return None if key in ("content", "text", "output") else value


def with_page(raw):
    """The request as it would be if its large result were a fetched web page."""
    raw = raw.replace("read_report", "fetch_page")
    while (start := raw.find(REPORT_START)) >= 0:
        end = raw.index("END-OF-REPORT", start) + len("END-OF-REPORT")
        raw = raw[:start] + json.dumps(page())[1:-1] + raw[end:]
    return raw


@pytest.fixture
async def proxy(start):
    return await start(cache_markers="off")  # they have tests of their own


@pytest.fixture
def replay(proxy, model):
    async def play(name, edit=lambda raw: raw, before_each=None):
        sent, runs, first_attempts = [], [], []
        for index, line in enumerate(recording(name)):
            if before_each:
                await before_each(index)
            status, body = line["response"]["status"], edit(line["response"]["body"]).encode()
            kind = line["response"]["content_type"]
            model.default = lambda *_, s=status, b=body, k=kind: web.Response(
                status=s, body=b, content_type=k
            )
            first_attempts.append(len(model.requests))
            sent.append(edit(line["raw"]).encode())
            reply = await proxy.post(line["path"], sent[-1])
            assert (reply.status, reply.body) == (status, body)
            runs.append(reply.headers["X-Leadrope-Run"])
        assert not any(proxy.metric("failures_total", part=part) for part in FAILURE_PARTS)
        entries = {
            run: iter((await proxy.get(f"/_leadrope/runs/{run}")).json["exchanges"])
            for run in set(runs)
        }
        return [
            Exchange(body, model.requests[first].body, run, next(entries[run]))
            for body, first, run in zip(sent, first_attempts, runs, strict=True)
        ]

    return play


# These make calls of their own, to choose a speaker or to summarise, that quote no latest reply.
SIDE_CALLS = {"autogen_selector", "langgraph_summarization"}
# The sub-agents that a recording starts in a conversation of their own, and their parents.
PARENTS = {
    "anthropic_manual_cache_control": ("auditor", "sales analyst"),
    "anthropic_tool_runner": ("auditor", "sales analyst"),
    "autogen_agent_tool": ("auditor", "sales analyst"),
    "crewai_hierarchical": ("Analyst", "Crew Manager"),
    "crewai_native_delegation": ("Auditor", "Analyst"),
    "crewai_react_delegation": ("Auditor", "Analyst"),
    "langgraph_toolnode_subagent": ("auditor", "sales analyst"),
    "ollama_chat_nonstream": ("auditor", "sales analyst"),
    "ollama_chat_stream": ("auditor", "sales analyst"),
    "openai-agents_chat_handoff_as_tool": ("auditor", "sales analyst"),
    "openai-agents_nested_handoff": ("agent-28bf", "sales analyst"),
    "openai-agents_previous_response_id": ("auditor", "sales analyst"),
    "openai-agents_responses_handoff_as_tool": ("auditor", "sales analyst"),
    "openai-agents_sub_http400": ("auditor", "sales analyst"),
    "pydantic-ai_chat_modelretry_delegate": ("auditor", "sales analyst"),
    "pydantic-ai_responses_modelretry_delegate": ("auditor", "sales analyst"),
    "smolagents_code_managed": ("auditor", "expert assistant"),
    "smolagents_code_silent_delegation": ("auditor", "expert assistant"),
    "smolagents_sub_http400": ("auditor", "expert assistant"),
    "smolagents_toolcalling_managed": ("auditor", "expert assistant"),
    "smolagents_toolcalling_sub_max_steps": ("auditor", "expert assistant"),
}
LOOPS = {
    *("anthropic_manual_cache_control", "anthropic_tool_runner"),
    *("anthropic_tool_runner_unthreaded", "ollama_chat_nonstream", "ollama_chat_stream"),
    *("autogen_agent_tool", "autogen_round_robin", "autogen_selector", "autogen_swarm"),
    *("crewai_hierarchical", "crewai_native_delegation"),
    *("langgraph_create_agent_retry_middleware", "langgraph_supervisor"),
    *("langgraph_subgraph_dropped_key", "langgraph_subgraph_key_kept"),
    *("langgraph_toolnode_subagent", "mini-swe-agent_anthropic_cache_control"),
    *("mini-swe-agent_textbased", "mini-swe-agent_toolcall"),
    *("openai-agents_chat_handoff_as_tool", "openai-agents_previous_response_id"),
    *("openai-agents_responses_handoff_as_tool", "pydantic-ai_chat_modelretry_delegate"),
    *("pydantic-ai_responses_modelretry_delegate", "smolagents_code_managed"),
    "smolagents_toolcalling_managed",
}


def keeps_everything_but_the_results(exchanges):
    for each in exchanges:
        sent, forwarded = json.loads(each.sent), json.loads(each.forwarded)
        own_tools = sent.get("tools") or []
        assert forwarded.get("tools", [])[: len(own_tools)] == own_tools
        assert skeleton(forwarded | {"tools": 0}) == skeleton(sent | {"tools": 0})


def keeps_each_first_form(exchanges):
    """Whatever the client does around a message, the model is shown it in one form only."""
    forms = {}
    for each in exchanges:
        counts = {}
        for item, shown in zip(history(each.sent), history(each.forwarded), strict=True):
            text = json.dumps(without_cache_markers(item))
            counts[text] = counts.get(text, 0) + 1
            shown = without_cache_markers(shown)
            assert forms.setdefault((each.entry["thread"], text, counts[text]), shown) == shown


def accounts_for_the_large_result(exchanges):
    if carrying := [each for each in exchanges if each.sent.count(b"Row 0") > 100]:
        first = next(each for each in carrying if each.entry["observations"])
        shortened = any(c["action"] == "correct_observation" for c in first.entry["changes"])
        assert shortened or [reason for reason in first.entry["left_whole"] if reason]


def notes_a_loop_once_and_only_where_there_is_one(exchanges, name):
    changes = [change for each in exchanges for change in each.entry["changes"]]
    assert sum(change["trigger"] == "inefficiency" for change in changes) == (name in LOOPS)
    assert any(LOOP_NOTE in each.forwarded for each in exchanges) == (name in LOOPS)


def is_one_run_with_each_sub_agent_under_its_parent(exchanges, name):
    # A refused opening cannot be told from the opening of another run.
    answered = [e for e in exchanges if e.entry["status"] == 200 or e.entry["parent"]]
    if name in SIDE_CALLS:
        answered = [e for e in answered if e.entry["agent"] not in ("role play", "agent")]
    assert len({each.run for each in answered}) == 1
    agents = {each.entry["thread"]: each.entry["agent"] for each in reversed(answered)}
    children = [each.entry for each in answered if each.entry["parent"]]
    links = {(agents[child["thread"]], agents[child["parent"]]) for child in children}
    assert links == ({PARENTS[name]} if name in PARENTS else set())


@pytest.mark.parametrize("name", NAMES)
async def test_a_recording_is_supervised_and_otherwise_unchanged(replay, name):
    exchanges = await replay(name)
    keeps_everything_but_the_results(exchanges)
    keeps_each_first_form(exchanges)
    accounts_for_the_large_result(exchanges)
    notes_a_loop_once_and_only_where_there_is_one(exchanges, name)
    is_one_run_with_each_sub_agent_under_its_parent(exchanges, name)


@pytest.mark.parametrize(
    "name",
    [
        "anthropic_manual_cache_control",  # moves its cache marker
        "anthropic_tool_runner",  # sends only new messages
        "autogen_agent_tool",
        "crewai_native_delegation",  # drops the text beside calls
        "crewai_react_delegation",  # puts results in the model's own message
        "langgraph_context_editing",  # clears old results
        "langgraph_supervisor",  # swaps the system prompt and removes steps
        "ollama_chat_stream",  # drops call ids
        "openai-agents_previous_response_id",  # sends only new items
        "openai-agents_responses_handoff_as_tool",  # swaps instructions and tools
        "pydantic-ai_chat_modelretry_delegate",  # writes arguments anew
        "smolagents_code_managed",
        "smolagents_toolcalling_managed",  # joins the next error to the page
    ],
)
async def test_a_page_in_place_of_the_file_is_shortened_once_and_for_all(replay, proxy, name):
    async def forbid_new_rewrites(index):
        if index == 2 + (name == "langgraph_supervisor"):
            await proxy.restart(exempt_tools=["*"])

    exchanges = await replay(name, with_page, forbid_new_rewrites)
    carrying = [each for each in exchanges if b"kumquat" in each.sent]
    assert carrying
    for each in carrying:
        assert b"kumquat" not in each.forwarded
        assert b"third quarter was 48,200 EUR" in each.forwarded
    keeps_everything_but_the_results(exchanges)
    keeps_each_first_form(exchanges)


async def test_crewai_is_left_to_remark_on_the_repeats_that_it_refuses_to_run(replay):
    *_, last = await replay("crewai_react_delegation")
    assert last.forwarded.count(b"Observation: I tried reusing the same input") == 2
    assert LOOP_NOTE not in last.forwarded


def results(name):
    """Every result in a recording, as (text, whether it is read as a failure)."""
    found = set()
    for line in recording(name):
        dialect, items = dialect_of(line["path"]), history(line["raw"])
        messages = [dialect.read(item)[0] for item in items] if isinstance(items, list) else []
        steps = trace.build([reading.read(message) for message in messages], {}).steps
        found |= {(step.observation.text, step.observation.failed) for step in steps}
    return found


SUCCESSES = (
    *(REPORT_START, "No results found.", "Ledger checked", "Here is the final answer"),
    *("Successfully transferred", '{"assistant"', "The result of `read_report`"),
    *("<returncode>0", '"output": ""', "<output>\n</output>", "Execution logs:\nLast output"),
)


@pytest.mark.parametrize("name", NAMES)
def test_every_marked_error_is_recognised_and_no_success_is_taken_for_one(name):
    for text, failed in results(name):
        # AutoGen sends an exception's bare text, which nothing tells from a result.
        unmarked = name.startswith("autogen") and text == "table 'revenue' does not exist"
        succeeded = any(sign in text[:120] for sign in SUCCESSES)
        assert failed == (not succeeded and not unmarked), text[:200]


@pytest.mark.parametrize("framework", sorted({name.partition("_")[0] for name in NAMES}))
def test_each_framework_has_recognised_errors(framework):
    own = [name for name in NAMES if name.startswith(framework)]
    assert any(failed for name in own for _, failed in results(name))
