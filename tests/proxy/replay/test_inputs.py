"""Every request is read once, or what could not be read is named."""

import gzip

import pytest

from leadrope.proxy.replay import sequence
from leadrope.proxy.replay.inputs import Inputs
from leadrope.proxy.replay.times import moment, time_in
from tests.support.transcripts import START, ClaudeCode, recordings, save, stamp

REQUEST = {"model": "gpt-5", "messages": [{"role": "user", "content": "Hello."}]}
QWEN = {
    "sessionId": "q",
    "message": {"role": "model", "parts": [{"text": "Done."}]},
    "usageMetadata": {"promptTokenCount": 9},
}


def claude():
    made = ClaudeCode()
    made.user("Fix it.")
    made.reply("Done.")
    return made.rows


def read(*paths):
    inputs = Inputs(paths)
    return sum(each.is_new for each in inputs), inputs.problems + inputs.remarks


def test_files_of_several_formats_can_be_joined(tmp_path):
    file = save(tmp_path / "all.jsonl", [*claude(), QWEN, REQUEST, *claude()])
    agents = [each.origin.agent for each in recordings(file)]
    assert agents == ["Claude Code", "Qwen Code", "", "Claude Code"]


def test_linked_folders_are_followed_once_and_a_broken_link_is_named(tmp_path):
    save(tmp_path / "elsewhere" / "one.jsonl", claude())
    (folder := tmp_path / "projects").mkdir()
    (folder / "shop").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "elsewhere" / "back").symlink_to(folder)
    (folder / "gone").symlink_to(tmp_path / "unmounted")
    assert read(folder) == (1, [f"{folder / 'gone'} is a link to nothing"])


@pytest.mark.parametrize("data", [b'{"type": "user", "mess', bytes(500), b"\xff\xd8 no\n" * 50])
def test_a_damaged_transcript_in_a_folder_gets_one_line(tmp_path, data):
    save(tmp_path / "good.jsonl", claude())
    (tmp_path / "bad.jsonl").write_bytes(data)
    count, (problem,) = read(tmp_path)
    assert (count, "bad.jsonl" in problem) == (1, True)


def test_a_transcript_that_was_cut_short_is_named(tmp_path):
    file = save(tmp_path / "cut.jsonl", claude() + claude())
    file.write_bytes(file.read_bytes()[:-20])
    assert read(tmp_path) == (1, [f"{file}: line 4 is unfinished, and was left out"])


@pytest.mark.parametrize(
    "rows", [claude(), [REQUEST] * 2, [{"time": stamp(0), "body": REQUEST}] * 2, [QWEN]]
)
def test_a_compressed_copy_counts_once(tmp_path, rows):
    alone = read(file := save(tmp_path / "file.jsonl", rows))
    (tmp_path / "file.jsonl.gz").write_bytes(gzip.compress(file.read_bytes()))
    assert read(tmp_path) == alone


def test_equal_requests_without_times_in_two_logs_both_count(tmp_path):
    assert read(save(tmp_path / "a.jsonl", [REQUEST] * 2), save(tmp_path / "b", [REQUEST]))[0] == 3


def test_a_log_too_far_out_of_order_to_sort_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr(sequence, "_LOOK_AHEAD", 1)
    _, (problem,) = read(save(tmp_path / "log", [REQUEST | {"ts": stamp(at)} for at in (9, 0)]))
    assert "line 2" in problem
    assert "sort the log" in problem


@pytest.mark.parametrize(
    "spelling",
    [
        START,
        f"{START}",
        START * 1_000,
        START * 10**9,
        "2026-09-21T14:13:20Z",
        "2026-09-21 16:13:20.000+02:00",
        "2026-09-21 14:13:20 UTC",
        "2026/09/21 14:13:20",
        "Mon, 21 Sep 2026 14:13:20 GMT",
        "21.09.2026 14:13:20",
        "9/21/2026 2:13:20 PM",
    ],
)
def test_a_time_is_read_in_any_spelling(spelling):
    assert moment(spelling) == START


@pytest.mark.parametrize(
    "value", ["01/02/2026 10:00", "14:13:20", "2026-09-21", 1_200, "soon", True, {}, "nan"]
)
def test_what_is_no_time_or_could_be_two_is_unknown(value):
    assert moment(value) is None


@pytest.mark.parametrize("key", ["@timestamp", "ts", "created", "receivedAt", "start_time", "Date"])
def test_a_time_is_found_under_any_usual_key_and_a_start_beats_an_end(key):
    assert time_in({"end_time": START + 9, "time_taken": 1_200, key: START}) == START


def test_the_attributes_that_a_mac_copies_beside_a_file_are_no_damaged_transcript(tmp_path):
    (attributes := tmp_path / "._session.jsonl").write_bytes(b"\0\5\26\7\0\2\0\0Mac OS X")
    inputs = Inputs([tmp_path])
    assert (list(inputs), inputs.problems, inputs.other_files) == ([], [], [attributes])
