import gzip
import json
import re
from pathlib import Path

import pytest

from tests.support.agent import Agent, page, passing_log
from tests.support.transcripts import ClaudeCode, call, save


def session(text):
    made = ClaudeCode()
    made.user("Fix it.")
    made.reply(call("a", command="pytest"), write=20_000, output=100)
    made.result("a", text)
    made.reply("Done.", read=20_000, write=8_000, output=100)
    return made.rows


async def test_a_folder_is_billed_as_recorded_and_its_other_files_get_one_line(leadrope, tmp_path):
    folder = tmp_path / "projects"
    file = save(folder / "shop" / "one.jsonl", session(passing_log()))
    save(folder / "shop" / "one" / "tool-results" / "users.json", [[{"role": "user"}]])
    save(folder / "shop" / "index.json", [{"version": 1}])
    (folder / "notes.md").write_text("# Notes\n")
    (folder / "image.png").write_bytes(bytes(range(256)))

    done = await leadrope("replay", folder, file, "--json")
    assert (done.code, done.err) == (0, "leadrope: passed over 4 other files\n")
    whole = done.json["whole_bill"]
    assert whole["before"] == pytest.approx((28_000 * 3.75 + 20_000 * 0.3 + 200 * 15) / 1e6)
    assert whole["before"] == pytest.approx(done.json["split"]["total"])
    assert whole["saved_by_shortening"] > whole["saved_by_markers"] == 0
    assert (done.json["requests"], done.json["recorded"]) == (2, 2)


async def test_the_sample_gives_the_figures_in_the_manual(leadrope):
    root = Path(__file__).parents[4]
    sample = root / "examples" / "replay" / "session.jsonl.gz"
    done = await leadrope("replay", sample, "--price-as", "claude-sonnet-4-5", "--show", "0")
    assert "Where it went" in done.out
    manual = (root / "docs" / "tutorial.md").read_text()
    for row in ("Billed, estimated", "Saved by shortening", "Saved by added cache markers"):
        shares = (float(re.search(rf"{row} .* (\S+)%", text)[1]) for text in (done.out, manual))
        assert next(shares) == pytest.approx(next(shares), abs=3), row


async def test_a_pipe_is_read(leadrope):
    lines = "\n".join(map(json.dumps, session("ok")))
    done = await leadrope("replay", "/dev/stdin", "--json", given=gzip.compress(lines.encode()))
    assert (done.code, done.json["requests"]) == (0, 2)


async def test_a_damaged_file_fails_alone_and_is_only_named_among_others(leadrope, tmp_path):
    (bad := tmp_path / "bad.jsonl.gz").write_bytes(gzip.compress(b"{}")[:-9])
    alone = await leadrope("replay", bad)
    assert (alone.code, alone.out) == (2, "")
    assert "unfinished" in alone.cause
    both = await leadrope("replay", bad, save(tmp_path / "good.jsonl", session("ok")), "--json")
    assert (both.code, both.cause, both.json["requests"]) == (1, alone.cause, 2)


async def test_replay_agrees_with_the_live_proxy(leadrope, proxy, tmp_path):
    agent, sent = Agent(proxy), []
    for name, result in (("fetch", page()), ("pytest", passing_log()), ("search", "nothing")):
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
    lines = [
        json.dumps([row["message"] for row in session(hostile)]),
        "oops",
        '{"model": "m", "messages": "text"}',
        '{"a": 1}',
    ]
    (file := tmp_path / "runs.jsonl").write_text("\n".join(lines))
    done = await leadrope("replay", file, COLUMNS="200")
    assert done.code == 1
    assert [line.split(": ")[2][:6] for line in done.err.splitlines()] == [
        f"line {number}" for number in (2, 3, 4)
    ]
    assert r"[bold]x[/nothing] :smile: \x1b]0;title\x07\x9b2J\u202e" in done.out
    assert not set(done.out) & set("\x1b\x07\x9b\u202e")
    assert "The whole bill" in done.out
