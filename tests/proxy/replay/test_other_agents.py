"""Codex, OpenCode, Gemini CLI and Qwen Code."""

import json

import pytest

from leadrope.proxy.support.usage import Usage
from tests.support.transcripts import START, body, recordings, save, stamp, told


def codex(kind, **payload):
    return {"timestamp": stamp(0), "type": kind, "payload": payload}


def spoken(role, text):
    return codex("response_item", type="message", role=role, content=[{"text": text}])


def counts(size):
    return {"input_tokens": size, "cached_input_tokens": 5, "output_tokens": 7}


def counted(size):
    return codex("event_msg", type="token_count", info={"last_token_usage": counts(size)})


OPENING = [codex("turn_context", model="gpt-5"), spoken("user", "One.")]
CALL = codex("response_item", type="function_call", call_id="a", name="shell", arguments="{}")
RESULT = codex("response_item", type="function_call_output", call_id="a", output="A")
DONE = spoken("assistant", "1")
RECORD = codex("token_usage_record", usage=counts(10))


@pytest.mark.parametrize(
    "rows",
    [
        [counted(10), CALL, RESULT, counted(20), DONE],
        [CALL, RESULT, counted(10), counted(10), DONE, counted(20)],
        [CALL, RECORD, RESULT, counted(10), DONE, counted(20)],
    ],
    ids=["before", "after and again", "in two forms"],
)
def test_codex_pairs_a_reply_with_its_usage_wherever_that_stands(tmp_path, rows):
    found = recordings(save(tmp_path / "rollout.jsonl", OPENING + rows))
    assert [told(each) for each in found] == [["One."], ["One.", "a", "A"]]
    assert [each.reply.usage for each in found] == [Usage(10, 7, 5), Usage(20, 7, 5)]
    assert body(found[0])["model"] == "gpt-5"


def test_codex_rolls_back_compacts_and_forks(tmp_path):
    rows = [*OPENING, DONE, counted(10), spoken("user", "Two."), DONE, counted(20)]
    save(tmp_path / "parent.jsonl", rows)
    rows += [codex("event_msg", type="thread_rolled_back", num_turns=1)]
    rows += [spoken("user", "Three."), DONE, counted(30), counted(40)]
    rows += [codex("compacted", replacement_history=[spoken("user", "A summary.")["payload"]])]
    save(tmp_path / "the fork.jsonl", [*rows, DONE, counted(50)])
    assert [(each.reply.usage.input, told(each)) for each in recordings(tmp_path)] == [
        (10, ["One."]),
        (20, ["One.", "1", "Two."]),
        (30, ["One.", "1", "Three."]),
        (40, ["One.", "1", "Three.", "1"]),
        (50, ["A summary."]),
    ]


def test_opencode_clears_old_results_and_summarises(tmp_path):
    def message(role, second, *parts, **info):
        tokens = {"input": second, "output": 7, "cache": {"read": 100, "write": 20}}
        listed = [{"type": "text", "text": p} if isinstance(p, str) else p for p in parts]
        return {
            "info": {"role": role, "time": {"created": 1_000 * (START + second)}} | info,
            "parts": listed + [{"type": "step-finish", "tokens": tokens}] * (role == "assistant"),
        }

    state = {"input": {}, "output": "A", "time": {"compacted": 1_000 * (START + 4)}}
    messages = [
        message("user", 0, "One."),
        message("assistant", 1, {"type": "tool", "tool": "bash", "callID": "a", "state": state}),
        message("assistant", 2, "1"),
        message("user", 3, "Summarise."),
        message("assistant", 5, "A summary.", summary=True),
        message("assistant", 6, "2"),
    ]
    (file := tmp_path / "export.json").write_text(json.dumps({"messages": messages}, indent=2))
    found = recordings(file)
    assert [told(each) for each in found] == [
        ["One."],
        ["One.", "a", "A"],
        ["One.", "a", "[Old tool result content cleared]", "1", "Summarise."],
        ["Summarise.", "A summary."],
    ]
    assert (found[0].reply.usage, found[0].reply.at) == (Usage(121, 7, 100, 20), START + 1)


ANSWER = {"functionResponse": {"id": "a", "name": "ls", "response": {"output": "A"}}}
HEADER = {"sessionId": "s", "projectHash": "p"}


def gemini(name, text, **fields):
    tokens = {"input": 10, "output": 7, "cached": 5, "thoughts": 2}
    return {"id": name, "type": "gemini", "content": text, "tokens": tokens} | fields


GEMINI = [
    {"id": "u1", "type": "user", "content": [{"text": "One."}]},
    gemini("g1", "Looking."),
    gemini("g1", "Looking.", toolCalls=[{"id": "a", "name": "ls", "result": [ANSWER]}]),
    {"id": "u2", "type": "user", "content": [ANSWER]},
    gemini("g2", "1"),
]


@pytest.mark.parametrize("rows", [[HEADER, *GEMINI], [HEADER | {"messages": GEMINI}]])
def test_gemini_counts_a_message_once_however_often_it_is_written(tmp_path, rows):
    found = recordings(save(tmp_path / "session.jsonl", rows))
    assert [told(each) for each in found] == [["One."], ["One.", "Looking.", "a", "A"]]
    assert found[0].reply.usage == Usage(10, 9, 5)


def test_gemini_rewinds_and_replaces_its_history(tmp_path):
    summary = {"id": "u3", "type": "user", "content": "A summary."}
    rows = [HEADER, *GEMINI, {"$rewindTo": "g1"}, gemini("g3", "2")]
    rows += [{"$set": {"messages": [summary, gemini("g3", "2")]}}, gemini("g4", "3")]
    found = recordings(save(tmp_path / "session.jsonl", rows))
    assert [told(each) for each in found[2:]] == [["One."], ["A summary.", "2"]]


def test_qwen_follows_each_rows_parent(tmp_path):
    def row(name, parent, role, part):
        message = {"role": role, "parts": [{"text": part} if isinstance(part, str) else part]}
        usage = {"usageMetadata": {"promptTokenCount": 10 + name}} if role == "model" else {}
        place = {"sessionId": "s", "uuid": f"r{name}", "parentUuid": parent and f"r{parent}"}
        return place | {"message": message} | usage

    rows = [
        row(1, None, "user", "One."),
        row(2, 1, "model", {"functionCall": {"id": "a", "name": "ls"}}),
        row(3, 2, "user", ANSWER),
        row(4, 3, "model", "1"),
        row(5, 1, "model", "2"),
    ]
    found = recordings(save(tmp_path / "chat.jsonl", rows))
    assert [told(each) for each in found] == [["One."], ["One.", "a", "A"], ["One."]]


@pytest.mark.parametrize(
    ("agent", "requests", "tokens"), [("codex", 11, 211_028), ("opencode", 10, 112_744)]
)
def test_real_transcripts_add_up_to_the_agents_own_totals(shared, agent, requests, tokens):
    found = recordings(shared / "agents" / "transcripts" / f"{agent}.jsonl")
    assert (len(found), sum(each.reply.usage.input for each in found)) == (requests, tokens)


def test_a_codex_sub_agent_is_not_billed_for_the_part_of_its_parent_that_it_inherits(tmp_path):
    parent = [codex("session_meta", id="p"), *OPENING, CALL, RESULT, counted(10), DONE, counted(20)]
    save(tmp_path / "1.jsonl", parent)
    inherited = [row for row in parent if row not in (CALL, RESULT)]
    for name in "23":  # siblings whose own counts are equal
        own = [spoken("user", "Help."), spoken("assistant", name), counted(30)]
        save(tmp_path / f"{name}.jsonl", [codex("session_meta", id=name), *inherited, *own])
    assert [each.reply.usage.input for each in recordings(tmp_path)] == [10, 20, 30, 30]


def test_two_codex_threads_in_one_file_keep_their_own_histories(tmp_path):
    rows = [codex("session_meta", id="a", cwd="/shop"), *OPENING, DONE, counted(10)]
    rows += [codex("session_meta", id="b", cwd="/blog"), *OPENING, DONE, counted(20)]
    found = recordings(save(tmp_path / "both.jsonl", rows))
    assert [(each.origin.project, told(each)) for each in found] == [
        ("/shop", ["One."]),
        ("/blog", ["One."]),
    ]
