import json

import pytest

from leadrope.proxy.replay import sequence
from leadrope.proxy.replay.inputs import Inputs
from tests.support.transcripts import START, body, recordings, save, stamp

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
LINE = json.dumps(BODY)


@pytest.fixture
def read(tmp_path):
    return lambda *rows: recordings(save(tmp_path / "file", rows))


@pytest.mark.parametrize("write", [chat, anthropic, responses, ollama])
def test_a_message_list_is_the_request_before_each_reply_in_its_own_dialect(read, write):
    found = read([*write("ok"), DONE])
    assert {each.dialect.name for each in found} == {write.__name__}
    assert [body(each)[each.dialect.history] for each in found] == [[TASK], write("ok")]
    assert [each.reply.items for each in found] == [write("ok")[1:2], [DONE]]


@pytest.mark.parametrize(
    "record",
    [
        BODY,
        [BODY],
        {"path": "/v1/chat/completions?v=1", "raw": LINE},
        {"custom_id": "a", "url": "/v1/chat/completions", "body": BODY},
        {"response": {"output": [DONE]}, "request": {"kwargs": BODY}},
        {"log": {"entries": [{"request": {"postData": {"text": LINE}}}]}},
    ],
)
def test_a_request_is_found_however_it_is_wrapped(read, record):
    assert [body(each) for each in read(record)] == [BODY]


@pytest.mark.parametrize("time", [stamp(0), START, 1_000 * START])
def test_a_wrapper_may_give_the_time(read, time):
    assert [each.reply.at for each in read({"timestamp": time, "body": BODY})] == [START]


def test_one_message_a_line_is_one_conversation(read):
    assert [body(each)["messages"] for each in read(*chat("ok"))] == [[TASK], chat("ok")]


@pytest.mark.parametrize(("look_ahead", "reply"), [(1 << 20, chat("ok")[1:2]), (1, ())])
def test_a_reply_is_learnt_from_its_conversations_next_request(
    read, monkeypatch, look_ahead, reply
):
    monkeypatch.setattr(sequence, "_LOOK_AHEAD", look_ahead)
    other = {"role": "user", "content": "Something else."}
    found = read(BODY | {"messages": [TASK]}, BODY | {"messages": [other]}, BODY)
    assert [each.reply.items for each in found] == [reply, (), ()]


def test_runs_of_one_task_that_overlap_each_get_their_own_replies(tmp_path):
    for offset, run in enumerate("ab"):
        history, rows = [TASK], []
        for step in range(3):
            rows.append({"ts": stamp(10 * step + offset), "body": BODY | {"messages": history}})
            turn = json.dumps(chat("ok")[1:]).replace('"1"', f'"{run}{step}"')
            history = history + json.loads(turn)
        save(tmp_path / run, rows)
    found = recordings(tmp_path)
    assert [each.origin.session for each in found] == list("ababab")
    calls = [[item["tool_calls"][0]["id"] for item in each.reply.items] for each in found]
    assert (sorted(calls[:2]), calls[2:]) == ([["a0"], ["b0"]], [["a1"], ["b1"], [], []])


def test_a_log_with_a_file_for_each_request_opens_few_at_once(tmp_path):
    resource = pytest.importorskip("resource")
    for second in range(300):
        save(tmp_path / f"{second}.json", [{"ts": stamp(second), "body": BODY}])
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (200, limits[1]))
    try:
        times = [each.reply.at - START for each in recordings(tmp_path)]
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert times == list(range(300))


def test_a_request_to_another_route_is_named(tmp_path):
    embedding = {"url": "/v1/embeddings", "body": {"model": "m", "input": "a"}}
    inputs = Inputs([file := save(tmp_path / "file", [embedding, BODY])])
    assert len(list(inputs)) == 1
    assert inputs.problems == [f"{file}: line 1 holds no chat request or message list"]


def test_each_request_that_real_frameworks_sent_is_read_as_one(shared):
    for file in (shared / "wire").glob("*.jsonl"):
        sent = [json.loads(json.loads(line)["raw"]) for line in file.read_bytes().splitlines()]
        assert [body(each) for each in recordings(file)] == sent, file.name
