import json

from tests.support.transcripts import START, ClaudeCode, body, call, recordings, save, told


def histories(tmp_path, session):
    return [told(each) for each in recordings(save(tmp_path / "session.jsonl", session.rows))]


def test_the_rows_of_a_reply_are_one_request_with_its_usage_and_time(tmp_path):
    session = ClaudeCode()
    session.user("Fix it.")
    session.reply("Looking.", call("a"), read=900, write=100, ttl="1h")
    session.rows[-1]["message"]["usage"] = session.rows[-1]["message"]["usage"] | {
        "output_tokens": 70
    }
    (only,) = recordings(save(tmp_path / "session.jsonl", session.rows))
    assert (only.reply.usage.input, only.reply.usage.cached, only.reply.usage.output) == (
        1_000,
        900,
        70,
    )
    assert (only.reply.at, body(only)["cache_control"]["ttl"]) == (START + 10, "1h")
    assert [block["type"] for block in only.reply.items[0]["content"]] == ["text", "tool_use"]


def test_output_that_was_counted_before_the_reply_ended_is_at_least_what_it_holds(tmp_path):
    session = ClaudeCode()
    session.user("Fix it.")
    session.reply(" word" * 400, output=1, stop_reason=None)
    session.user("Again.")
    session.reply(" word" * 400, output=390)
    found = recordings(save(tmp_path / "session.jsonl", session.rows))
    assert [each.reply.usage.output for each in found] == [400, 390]
    assert [each.reply.uncounted_output for each in found] == [399, 0]


def test_parallel_results_all_count_though_each_has_its_own_parent(tmp_path):
    session = ClaudeCode()
    session.user("Fix it.")
    for row, name in zip(session.reply(call("a"), call("b")), "ab", strict=True):
        session.parent = row
        session.result(name, name.upper())
    session.reply("Done.")
    assert histories(tmp_path, session)[-1] == ["Fix it.", "a", "b", "A", "B"]


def test_a_rewind_drops_a_branch_from_the_history_but_not_from_the_bill(tmp_path):
    session = ClaudeCode()
    session.user("One.")
    (fork,) = session.reply("1")
    session.user("Two.")
    session.reply("2")
    session.parent = fork
    session.user("Three.")
    session.reply("3")
    assert histories(tmp_path, session) == [
        ["One."],
        ["One.", "1", "Two."],
        ["One.", "1", "Three."],
    ]


def test_a_compaction_starts_the_history_anew(tmp_path):
    session = ClaudeCode()
    session.user("One.")
    session.reply("1")
    session.parent = None
    session.row("system", subtype="compact_boundary")
    session.user("A summary.")
    session.reply("2")
    assert histories(tmp_path, session) == [["One."], ["A summary."]]


def test_errors_are_not_billed_reminders_are_sent_and_a_lost_parent_loses_nothing(tmp_path):
    session = ClaudeCode()
    session.user("One.")
    session.reply("API Error", model="<synthetic>")
    session.parent = "lost"
    session.row("attachment", rendered=[{"content": "A reminder."}])
    session.reply("1")
    assert histories(tmp_path, session) == [["One.", "A reminder."]]


def test_a_resumed_session_is_billed_only_for_what_it_adds(tmp_path):
    session = ClaudeCode()
    session.user("One.")
    session.reply("1")
    save(tmp_path / "first.jsonl", session.rows)
    session.user("Two.")
    session.reply("2")
    save(tmp_path / "resumed.jsonl", session.rows + session.rows)
    assert [told(each) for each in recordings(tmp_path)] == [["One."], ["One.", "1", "Two."]]


def test_a_sub_agent_counts_once_from_its_own_file_or_from_its_parents(tmp_path):
    parent, child = ClaudeCode(), ClaudeCode(agentId="a1", isSidechain=True)
    child.user("Search.")
    child.reply(call("b"))
    child.result("b", "B")
    child.reply("Found.")
    parent.user("Fix it.")
    (asked,) = parent.reply(call("a", "Agent"))
    for row in child.rows:
        extract = {key: row[key] for key in ("type", "message", "uuid", "timestamp")}
        parent.row("progress", data={"type": "agent_progress", "agentId": "a1", "message": extract})
    parent.parent = asked
    parent.result("a", "Found.")
    parent.reply("Done.")
    expected = [["Fix it."], ["Fix it.", "a", "Found."], ["Search."], ["Search.", "b", "B"]]
    assert sorted(histories(tmp_path, parent)) == expected
    save(tmp_path / "session" / "subagents" / "agent-a1.jsonl", child.rows)
    assert sorted(map(told, recordings(tmp_path))) == expected


def test_recorded_tools_and_instructions_are_used(tmp_path):
    session = ClaudeCode()
    session.user("Fix it.")
    session.reply(call("a", "Read"))
    shape = {"system": "Be brief.", "tools": [{"name": "Read"}, {"name": "Write"}]}
    session.rows.insert(1, {"type": "api-request-shape", "shape": shape})
    (known,) = recordings(save(tmp_path / "new.jsonl", session.rows))
    assert body(known).items() >= shape.items()


def test_replies_that_a_gateway_gave_one_id_are_told_apart(tmp_path):
    session = ClaudeCode()
    session.user("Fix it.")
    for size, name in enumerate("abc", 1):
        session.reply("Next.", call(name), write=100 * size, id="same")
        session.result(name, name.upper())
    assert [len(each) for each in histories(tmp_path, session)] == [1, 4, 7]


def test_half_an_emoji_is_no_problem(tmp_path):
    session = ClaudeCode()
    session.user("Whole \U0001f600, half \ud83d")
    session.reply(call("\ud83d"))
    assert histories(tmp_path, session) == [["Whole \U0001f600, half ?"]]


def test_a_half_written_last_line_is_no_problem(tmp_path):
    session = ClaudeCode()
    session.user("One.")
    session.reply("1")
    file = save(tmp_path / "session.jsonl", session.rows)
    file.write_bytes(file.read_bytes() + json.dumps(session.rows[0]).encode()[:30] + b"\xc3")
    assert len(recordings(file)) == 1


def test_rows_that_were_saved_as_one_array_are_read_alike(tmp_path):
    made = ClaudeCode()
    made.user("Fix it.")
    made.reply("Done.", write=700)
    [recording] = recordings(save(tmp_path / "session.json", [made.rows]))
    assert (told(recording), recording.reply.usage.input) == (["Fix it."], 700)
