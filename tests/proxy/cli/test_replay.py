import csv
import gzip
import json
import re
from pathlib import Path

import pytest
from aiohttp import web

from leadrope.policies.history.messages import strings
from leadrope.proxy.support import tokens
from tests.support.agent import Agent, page, passing_log
from tests.support.transcripts import MODEL, ClaudeCode, call, save, stamp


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
    assert (done.code, "passed over 4 other files" in done.err) == (0, True)
    whole = done.json["whole_bill"]
    assert whole["before"] == pytest.approx((28_000 * 3.75 + 20_000 * 0.3 + 200 * 15) / 1e6)
    assert whole["before"] == pytest.approx(done.json["split"]["total"])
    assert whole["saved_by_shortening"] > whole["saved_by_markers"] == 0
    assert (done.json["requests"], done.json["recorded"]) == (2, 2)


async def test_the_sample_gives_the_figures_in_the_manual(leadrope):
    root = Path(__file__).parents[3]
    sample = root / "examples" / "replay" / "session.jsonl.gz"
    done = await leadrope("replay", sample, "--price-as", "claude-sonnet-4-5")
    assert "Cache misses for want of a cache marker" in done.out
    assert "no visible cause" not in done.out
    assert done.err == "", "the sample has times, so nothing is assumed"
    manual = (root / "docs" / "tutorial.md").read_text()
    for cause in ("shortening", "added cache markers"):
        shares = (float(re.search(rf"(\S+)% by {cause}", text)[1]) for text in (done.out, manual))
        assert next(shares) == pytest.approx(next(shares), abs=3), cause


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
    done = await leadrope("replay", file, "--show", "1", COLUMNS="200")
    assert done.code == 1
    assert re.findall(r"runs.jsonl: line (\d)", done.err) == ["2", "3", "4"]
    assert r"[bold]x[/nothing] :smile: \x1b]0;title\x07\x9b2J\u202e" in done.out
    assert not set(done.out) & set("\x1b\x07\x9b\u202e")
    assert "at list prices" in done.out


def spread(folder):
    """Sessions of one request for $0.375: two in the shop on two days, and one in the blog."""
    for name, project, day in (("a", "/shop", 0), ("b", "/shop", 1), ("c", "=blog", 1)):
        made = ClaudeCode(sessionId=name, cwd=project)
        made.user("Fix it.")
        made.reply("Done.", write=100_000, output=0, after=day * 86_400)
        save(folder / f"{name}.jsonl", made.rows)
    return folder


async def test_rows_by_each_key_within_a_period(leadrope, tmp_path):
    async def rows(*flags):
        done = await leadrope("replay", spread(tmp_path / "all"), "--csv", *flags)
        return [(row[0], float(row[2])) for row in csv.reader(done.out.splitlines()[1:])]

    first, second = stamp(0)[:10], stamp(86_400)[:10]
    assert await rows() == [(first, 0.375), (second, 0.75)]
    assert await rows("--by", "project") == [("/shop", 0.75), ("'=blog", 0.375)]
    assert await rows("--by", "session", "--since", second) == [("b", 0.375), ("c", 0.375)]
    assert await rows("--by", "agent", "--until", first) == [("Claude Code", 0.375)]
    assert await rows("--since", "2099-01-01") == []


async def test_an_advisor_has_its_own_row(leadrope, tmp_path):
    made = ClaudeCode()
    made.user("Fix it.")
    made.reply({"type": "text", "text": "Done."}, write=1_000)
    asked = {"type": "advisor_message", "model": "claude-opus-4-5", "output_tokens": 40_000}
    made.rows[-1]["message"]["usage"]["iterations"] = [asked]
    done = await leadrope("replay", save(tmp_path / "file", made.rows), "--csv", "--by", "model")
    advisor, agent = csv.DictReader(done.out.splitlines())
    assert (advisor["model"], advisor["calls"], float(advisor["cost"])) == (asked["model"], "0", 1)
    assert (agent["calls"], float(agent["cost"]) < 0.01) == ("1", True)


async def test_the_first_screen_has_the_answer_and_no_table_of_one_row(leadrope, tmp_path):
    done = await leadrope("replay", spread(tmp_path / "all"))
    assert done.out.strip().startswith("$1.1250 at list prices, for 3 requests in 3 sessions")
    assert "─" not in done.out
    assert re.search(r"Cut 1,000 of them from CLAUDE.md.*Saves \$0.011", " ".join(done.out.split()))


async def test_a_transcript_agrees_with_report_on_the_same_traffic(
    leadrope, start, model, tmp_path
):
    proxy = await start(mode="shadow", cut_above=10_000)
    made, history, held = ClaudeCode(), [{"role": "user", "content": "Fix it."}], 0
    made.user("Fix it.")
    tools = [{"name": "Bash", "input_schema": {"type": "object"}}]
    made.rows.append({"type": "api-request-shape", "shape": {"tools": tools}})
    for name, result in zip("abcd", (page(), passing_log(), "ok", "ok"), strict=True):
        size = 2_000 + sum(tokens.count(block) for block in strings(history))
        made.reply(call(name, command=f"check {name}"), read=held, write=size - held)
        said, held = made.rows[-1]["message"] | {"type": "message"}, size
        model.default = lambda *_, said=said: web.json_response(said)
        request = {"model": MODEL, "cache_control": {"type": "ephemeral"}, "tools": tools}
        await proxy.post("/v1/messages", request | {"messages": history})
        made.result(name, result)
        history += [{"role": "assistant", "content": said["content"]}, made.rows[-1]["message"]]
    await proxy.server.settled()

    flags = "--by", "model", "--json"
    (live,) = (await leadrope("report", "--state", tmp_path / "state", *flags)).json
    (replayed,) = (await leadrope("replay", save(tmp_path / "s.jsonl", made.rows), *flags)).json
    for name in ("model", "calls", "cost", "input_tokens", "output_tokens"):
        assert replayed[name] == live[name], name
    assert live["would_save_dollars"] > 0.1 * live["cost"]
    assert replayed["would_save_dollars"] == pytest.approx(live["would_save_dollars"], rel=0.05)


async def test_nothing_is_written_to_disk(leadrope, tmp_path):
    log = save(tmp_path / "log.jsonl", [[row["message"] for row in session(passing_log())]])
    (scratch := tmp_path / "scratch").mkdir()
    untouched = scratch.stat().st_mtime_ns
    done = await leadrope("replay", log, TMPDIR=str(scratch), HOME=str(scratch))
    assert (done.code, scratch.stat().st_mtime_ns) == (0, untouched)
