import gzip
import json

import pytest

from leadrope.proxy.cli.replay.readers import recordings
from leadrope.proxy.cli.replay.replayer import Replayer
from leadrope.proxy.cli.replay.source import FileError, Source
from leadrope.proxy.dialects import CHAT
from leadrope.proxy.server import open_pipeline
from leadrope.proxy.settings import Settings
from leadrope.proxy.upstream import Upstream
from tests.support.agent import TOOLS, Agent, page, passing_log

TASK = {"role": "user", "content": "Find the café's revenue."}
DONE = {"role": "assistant", "content": "Done."}


def chat(result):
    call = {"id": "1", "type": "function", "function": {"name": "fetch", "arguments": "{}"}}
    answer = {"role": "tool", "tool_call_id": "1", "content": result}
    return [TASK, {"role": "assistant", "tool_calls": [call]}, answer]


def anthropic(result, *thinking):
    call = {"type": "tool_use", "id": "1", "name": "fetch", "input": {}}
    answer = {"type": "tool_result", "tool_use_id": "1", "content": result}
    asked = {"role": "assistant", "content": [*thinking, call]}
    return [TASK, asked, {"role": "user", "content": [answer]}]


def responses(result):
    call = {"type": "function_call", "call_id": "1", "name": "fetch", "arguments": "{}"}
    return [TASK, call, {"type": "function_call_output", "call_id": "1", "output": result}]


def ollama(result):
    asked = {"role": "assistant", "tool_calls": [{"function": {"name": "fetch", "arguments": {}}}]}
    return [TASK, asked, {"role": "tool", "tool_name": "fetch", "content": result}]


BODY = {"model": "gpt-5", "messages": chat("ok")}
LINE = json.dumps(BODY, ensure_ascii=False)


def read(tmp_path, data):
    (file := tmp_path / "file").write_bytes(data if isinstance(data, bytes) else data.encode())
    source = Source(file)
    return [r for each in recordings.read(source) for r in each.requests], source.problems


def recorded(tmp_path, value):
    (file := tmp_path / "file").write_text(json.dumps(value))
    return recordings.read(Source(file))


async def test_replay_agrees_with_the_live_proxy(leadrope, proxy, tmp_path):
    agent, sent = Agent(proxy), []
    for name, result in (("fetch", page()), ("bash", passing_log()), ("search", "nothing")):
        sent.append(agent.body)
        await agent.step(name, result)
    sent.append(agent.body)
    await agent.ask()
    (file := tmp_path / "requests.jsonl.gz").write_bytes(gzip.compress(b"\n".join(sent)))

    done = await leadrope("replay", file, "--json")
    assert (done.code, done.json["requests"]) == (0, 4)
    assert done.json["tokens"]["before"] == proxy.metric("tokens_received_total")
    forwarded = proxy.metric("tokens_forwarded_total")
    assert done.json["tokens"]["after"] == pytest.approx(forwarded, rel=0.05)
    assert [kind["shortened"] for kind in done.json["kinds"].values()] == [1, 1, 0]
    assert not (tmp_path / ".local").exists()


async def test_bad_lines_are_named_and_hostile_text_stays_text(leadrope, tmp_path):
    hostile = "[bold]x[/nothing] :smile: \x1b]0;title\x07\x9b2J\u202e\n" + passing_log()
    lines = [json.dumps(chat(hostile)), "oops", '{"model": "m", "messages": "text"}', '{"a": 1}']
    (file := tmp_path / "runs.jsonl").write_text("\n".join(lines))
    done = await leadrope("replay", file, COLUMNS="200")
    assert done.code == 1
    assert [line.split(": ")[2][:6] for line in done.err.splitlines()] == [
        f"line {number}" for number in (2, 3, 4)
    ]
    assert r"[bold]x[/nothing] :smile: \x1b]0;title\x07\x9b2J\u202e" in done.out
    assert not set(done.out) & set("\x1b\x07\x9b\u202e")
    assert "Input bill" in done.out


@pytest.fixture
async def replayer(tmp_path):
    settings = Settings(state=str(tmp_path))
    async with open_pipeline(settings) as pipeline, Upstream(settings.upstream) as upstream:
        yield Replayer(pipeline, upstream, "gpt-5", 1)


async def test_a_repeated_prefix_is_billed_at_the_cache_price(replayer):
    request = {"model": "gpt-5", "messages": chat("ok"), "tools": TOOLS}
    await replayer.replay(CHAT, request, "")
    once = replayer.direct.dollars
    await replayer.replay(CHAT, request, "")
    assert replayer.direct.dollars == pytest.approx(1.1 * once)
    assert replayer.proxied.dollars > replayer.direct.dollars  # the recall tool bought nothing


async def test_a_conversation_keeps_its_recall_tool_under_signed_thinking(replayer, tmp_path):
    thinking = {"type": "thinking", "thinking": "Hm.", "signature": "abc"}
    (recording,) = recorded(tmp_path, anthropic(page(), thinking))
    for request in recording.requests:
        await replayer.replay(recording.dialect, request, "")
    assert "leadrope_recall" in replayer.examples[0].after


@pytest.mark.parametrize("write", [chat, anthropic, responses, ollama])
def test_a_message_list_is_the_request_before_each_reply_in_its_own_dialect(write, tmp_path):
    (recording,) = recorded(tmp_path, [*write("ok"), DONE])
    assert recording.dialect.name == write.__name__
    histories = [request[recording.dialect.history] for request in recording.requests]
    assert histories == [[TASK], write("ok")]


@pytest.mark.parametrize(
    "record",
    [
        BODY,
        {"path": "/v1/chat/completions?v=1", "raw": LINE},
        {"custom_id": "a", "url": "/v1/chat/completions", "body": BODY},
        {"response": {"output": [DONE]}, "request": {"kwargs": BODY}},
        {"log": {"entries": [{"request": {"postData": {"text": LINE}}}]}},
    ],
)
def test_a_request_is_found_however_it_is_wrapped(tmp_path, record):
    assert read(tmp_path, json.dumps(record)) == ([BODY], [])


@pytest.mark.parametrize(
    "data",
    [
        f"\ufeff{LINE}\r\n\r\n{LINE}\r\n",
        f"{LINE}\n{LINE}".encode("utf-16"),
        json.dumps([BODY, BODY], indent=2),
        json.dumps(BODY, indent=2) * 2,
        gzip.compress(f"{LINE}\n".encode()) * 2,
    ],
    ids=["bom and crlf", "utf-16", "array", "concatenated", "two gzip members"],
)
def test_files_are_read_however_they_were_saved(tmp_path, data):
    assert read(tmp_path, data) == ([BODY, BODY], [])


def test_one_message_a_line_is_one_conversation(tmp_path):
    requests, _ = read(tmp_path, "\n".join(map(json.dumps, chat("ok"))))
    assert [request["messages"] for request in requests] == [[TASK], chat("ok")]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (LINE[:40].encode(), "breaks off"),
        (LINE.encode("cp1252"), "not UTF-8"),
        (b"[" * 100_000, "nested too deeply"),
        (b'{"url": "/v1/embeddings", "body": {"model": "m", "input": "a"}}', "no chat request"),
    ],
    ids=["cut", "cp1252", "deep", "embeddings"],
)
def test_a_bad_line_is_named_and_its_neighbours_are_read(tmp_path, line, cause):
    requests, ((number, problem, _),) = read(
        tmp_path, b"\n".join([LINE.encode(), line, LINE.encode()])
    )
    assert (requests, number) == ([BODY, BODY], 2)
    assert cause in problem


def test_an_unfinished_gzip_file_is_refused(tmp_path):
    with pytest.raises(FileError, match="unfinished compressed"):
        read(tmp_path, gzip.compress(LINE.encode())[:-9])


def test_each_request_that_real_frameworks_sent_is_read_as_one(shared):
    for file in (shared / "wire").glob("*.jsonl"):
        found = [request for each in recordings.read(Source(file)) for request in each.requests]
        lines = file.read_bytes().splitlines()
        assert found == [json.loads(json.loads(line)["raw"]) for line in lines], file.name
