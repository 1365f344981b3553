"""The estimates, against bills that can be worked out by hand."""

import tracemalloc

import pytest

from leadrope.proxy.cli import replay_output
from leadrope.proxy.ledger.books import ALL_TIME
from leadrope.proxy.replay import replayer, sequence
from leadrope.proxy.replay.inputs import Inputs
from leadrope.proxy.replay.tally import Tally
from leadrope.proxy.settings import Settings
from leadrope.proxy.support import tokens
from tests.support.agent import TOOLS, passing_log
from tests.support.transcripts import MODEL, ClaudeCode, call, save, stamp

INPUT, WRITE, READ = 3e-6, 3.75e-6, 0.3e-6
OPENING = 20_000
SYSTEM = "Follow the rules. " * 1_000


@pytest.fixture
def replay(tmp_path):
    async def run(rows=(), files=(), price_as="gpt-5", **given):
        settings, inputs = Settings(**given), Inputs(files or [save(tmp_path / "file", rows)])
        tally = Tally(settings.all_prices(), price_as, ALL_TIME)
        await replayer.replay(settings, inputs, tally, lambda: None)
        return replay_output.as_json(tally, inputs)

    return run


def session(result, *, rate=1, pause=False):
    """A result, which one request writes to the cache and the next reads, or writes again."""
    made, size = ClaudeCode(), round(rate * tokens.count(result))
    made.user("Fix it.")
    made.reply(
        {"type": "thinking", "thinking": "Hm.", "signature": "s"},
        call("a", command="pytest"),
        write=OPENING,
    )
    made.result("a", result)
    made.reply(call("b"), read=OPENING, write=size)
    made.result("b", "ok")
    read = 0 if pause else OPENING + size
    made.reply("Done.", read=read, write=OPENING + size + 20 - read, after=600 if pause else 10)
    return made.rows


@pytest.mark.parametrize(
    ("terms", "worth"),
    [({}, WRITE + READ), ({"pause": True}, 2 * WRITE), ({"rate": 1.3}, 1.3 * (WRITE + READ))],
    ids=["cached", "after a pause", "in the model's own tokens"],
)
async def test_a_saved_token_is_worth_what_it_was_billed_at(replay, terms, worth):
    found = await replay(session(passing_log(), **terms), recall=False)
    cut = sum(kind["before"] - kind["after"] for kind in found["kinds"].values())
    assert cut > 1_000
    assert found["whole_bill"]["saved_by_shortening"] == pytest.approx(cut * worth, rel=0.02)


async def test_a_pause_is_named(replay):
    shown = (await replay(session("ok", pause=True)))["split"]
    ((cause, cost),) = [(miss["cause"], miss["cost"]) for miss in shown["misses"]]
    assert (cause, cost) == ("pause", pytest.approx(OPENING * (WRITE - READ), rel=0.01))


async def test_a_recorded_tool_that_is_never_called_is_named_with_its_setting(replay):
    shape = {"tools": [{"name": "Bash"}, {"name": "Deploy", "description": SYSTEM}]}
    first, *rest = session("ok")
    found = await replay([first, {"type": "api-request-shape", "shape": shape}, *rest])
    assert [each["tool"] for each in found["split"]["unused_tools"]] == ["Deploy"]
    assert "permissions.deny" in advice(found)["unused_tools"]["text"]


async def test_the_recall_tool_is_a_loss_where_nothing_is_shortened(replay):
    assert (await replay(session("ok")))["whole_bill"]["saved_by_shortening"] < 0


def advice(found):
    return {each["kind"]: each for each in found["split"]["advice"]}


def paced(pauses, ttl):
    """A session that grows by 1,000 tokens after each pause."""
    made, size = ClaudeCode(), OPENING
    made.user("Fix it.")
    made.reply("Yes.", write=size, ttl=ttl)
    for number, pause in enumerate(pauses):
        made.user(f"Go on, {number}.")
        read = size if pause <= {"5m": 300, "1h": 3_600}[ttl] else 0
        size += 1_000
        made.reply(f"Done, {number}.", read=read, write=size - read, ttl=ttl, after=pause)
    return made.rows


@pytest.mark.parametrize(
    ("pauses", "now", "better"),
    [([600, 10, 900], "5m", "1h"), ([10, 10, 10], "1h", "5m"), ([10, 7_200], "1h", "5m")],
)
async def test_a_cache_lifetime_saves_what_the_same_session_would_have_with_it(
    replay, pauses, now, better
):
    found, other = await replay(paced(pauses, now)), await replay(paced(pauses, better))
    saved = found["whole_bill"]["before"] - other["whole_bill"]["before"]
    assert advice(found)[f"promptCacheTtl={better}"]["cost"] == pytest.approx(saved, rel=0.01)
    assert not any("CacheTtl" in kind for kind in advice(other))


async def test_a_file_costs_its_write_and_every_later_read_in_all_its_parts(replay):
    made, size = ClaudeCode(cwd="/work/shop"), OPENING
    made.user("Fix it.")
    texts = {"a": "alpha " * 2_000, "b": "beta " * 2_000, "c": "gamma " * 1_000}
    given = {
        "a": {"file_path": "/work/shop/cart.py"},
        "b": {"command": "curl -H 'Authorization: Bearer sk-ant-api03-" + "x7Q" * 20 + "' shop"},
        "c": {"command": "sed -n 1,50p cart.py"},
    }
    held = 0
    for name, text in texts.items():
        tool = "Read" if name == "a" else "Bash"
        made.reply(call(name, tool) | {"input": given[name]}, read=held, write=size - held)
        made.result(name, text)
        held, size = size, size + tokens.count(text) + 20
    made.reply("Done.", read=held, write=size - held)
    found = await replay(made.rows)
    cart, curl = found["costliest"]
    assert (cart["name"], cart["calls"]) == ("shop/cart.py", 2)
    assert cart["cost"] == pytest.approx(2_000 * (WRITE + 2 * READ) + 1_000 * WRITE, rel=0.03)
    assert cart["cost"] + curl["cost"] == pytest.approx(found["split"]["parts"]["results"])
    assert "x7Qx7Q" not in curl["name"]


async def test_an_advisor_is_billed_at_its_own_price(replay):
    rows = session("ok")
    before = (await replay(rows))["whole_bill"]["before"]
    asked = {"type": "advisor_message", "model": "claude-opus-4-5", "output_tokens": 40_000}
    rows[-1]["message"]["usage"]["iterations"] = [asked]
    assert (await replay(rows))["whole_bill"]["before"] == pytest.approx(before + 1)


async def test_codex_at_priority_is_billed_so_and_told_what_the_standard_tier_saves(replay):
    def rows(tier):
        counts = {"input_tokens": 8_000, "output_tokens": 1_000, "reasoning_output_tokens": 600}
        used = {"last_token_usage": counts}
        settings = {"type": "thread_settings_applied", "thread_settings": {"service_tier": tier}}
        for kind, payload in [
            ("turn_context", {"model": "gpt-5"}),
            ("event_msg", settings),
            ("response_item", {"type": "message", "role": "user", "content": "Go."}),
            ("response_item", {"type": "message", "role": "assistant", "content": "Done."}),
            ("event_msg", {"type": "token_count", "info": used}),
        ]:
            yield {"timestamp": "2026-12-01T08:00:00Z", "type": kind, "payload": payload}

    fast, standard = await replay(rows("priority")), await replay(rows("default"))
    assert (fast["whole_bill"]["before"], standard["whole_bill"]["before"]) == (0.04, 0.02)
    assert advice(fast)["tier"]["cost"] == pytest.approx(0.02)
    assert advice(standard)["thinking"]["cost"] == pytest.approx(600 * (10e-6 + 1.25e-6))


@pytest.mark.parametrize(
    ("model", "marker", "pause", "times"),
    [
        ("gpt-5", None, 600, 1.1),
        (MODEL, {"type": "ephemeral"}, 10, 1.25 + 0.1),
        (MODEL, {"type": "ephemeral"}, 600, 1.25 + 1.25),
        (MODEL, {"type": "ephemeral", "ttl": "1h"}, 600, 2 + 0.1),
        (MODEL, None, 10, 2),
    ],
)
async def test_a_repeat_is_billed_as_its_providers_cache_would(replay, model, marker, pause, times):
    messages = [{"role": "user", "content": SYSTEM}]
    request = {"model": model, "messages": messages, "tools": TOOLS, "cache_control": marker}
    found = await replay({"time": stamp(at), "body": request} for at in (0, pause))
    price = INPUT if model == MODEL else 1.25e-6
    assert found["bill"]["before"] == pytest.approx(
        times * price * found["tokens"]["before"] / 2, abs=1e-6
    )


async def test_a_model_without_a_price_is_named_and_a_setting_gives_it_one(replay):
    made = ClaudeCode()
    made.user("Fix it.")
    made.reply("Done.", write=0, read=1, output=1_000_000, model="ours")
    assert (await replay(made.rows))["unpriced_models"] == ["ours"]
    found = await replay(made.rows, prices={"ours": {"input": 0, "output": 7}})
    assert (found["unpriced"], found["whole_bill"]["before"]) == (0, pytest.approx(7))


async def test_a_log_is_replayed_in_the_order_of_its_times_or_warns_that_it_has_none(replay):
    history, rows = [{"role": "user", "content": SYSTEM}], []
    for step in range(4):
        body = {"model": MODEL, "messages": history, "tools": TOOLS}
        rows.append({"@timestamp": stamp(7_200 * step), "body": body})
        history = [*history, {"role": "assistant", "content": f"{step}"}, history[0]]
    found = await replay(rows)
    assert found["whole_bill"]["saved_by_markers"] <= 0
    assert await replay(rows[::-1]) == found
    untimed = await replay(row["body"] for row in rows)
    assert [any("no time" in c for c in each["caveats"]) for each in (found, untimed)] == [
        False,
        True,
    ]


def conversation(pause, steps=4):
    """The time and the body of each request."""
    history = [{"role": "user", "content": SYSTEM}]
    for step in range(steps):
        yield stamp(pause * step), {"model": MODEL, "messages": history, "tools": TOOLS}
        history = [*history, {"role": "assistant", "content": f"{step}"}, history[0]]


@pytest.mark.parametrize(
    "other", [{"session_start": stamp(0)}, {"date": stamp(-60)}, {"export_time": stamp(90_000)}]
)
async def test_a_time_that_all_requests_share_is_not_taken_for_their_own(replay, other):
    rows = [{"ts": at, "body": body} for at, body in conversation(7_200)]
    assert await replay(other | row for row in rows) == await replay(rows)
    alone = await replay(other | {"body": row["body"]} for row in rows)
    assert any("no time" in each for each in alone["caveats"])


async def test_the_files_of_a_log_are_replayed_in_the_order_of_their_times(replay, tmp_path):
    rows, found = [{"ts": at, "body": body} for at, body in conversation(10)], []
    for older, newer in ("ab", "dc"):
        files = [save(tmp_path / older, rows[:2]), save(tmp_path / newer, rows[2:])]
        found.append(await replay(files=files))
    assert found[0]["whole_bill"]["saved_by_markers"] > 0
    assert found[0] == found[1]


@pytest.mark.parametrize("look_ahead", [100_000, 1 << 25], ids=["large logs", "small logs"])
async def test_logs_that_overlap_in_time_are_replayed_as_one(
    replay, tmp_path, monkeypatch, look_ahead
):
    monkeypatch.setattr(sequence, "_LOOK_AHEAD", look_ahead)
    rows = [{"ts": at, "body": body} for at, body in conversation(200, 12)]
    replicas = [save(tmp_path / "a", rows[1::2]), save(tmp_path / "b", rows[::2])]
    found = await replay(files=replicas)
    assert found["whole_bill"]["saved_by_markers"] > 0
    assert found == await replay(rows)


async def test_messages_with_their_own_times_are_replayed_as_the_requests_would_be(replay):
    requests = list(conversation(7_200))
    messages = [
        message | {"timestamp": stamp(7_200 * (index // 2))}
        for index, message in enumerate(requests[-1][1]["messages"])
    ]
    found = await replay(messages, price_as=MODEL)
    logged = await replay(
        {"ts": at, "model": MODEL, "messages": b["messages"]} for at, b in requests
    )
    assert found["whole_bill"] == logged["whole_bill"]
    assert not any("no time" in each for each in found["caveats"])


async def test_the_advice_on_effort_is_worth_at_most_what_thinking_cost(replay):
    made, text = ClaudeCode(), "word " * 1_000
    made.user("Fix it.")
    thinking = {"type": "thinking", "thinking": "", "signature": "s"}
    made.reply(thinking, text, write=OPENING, output=5_000)
    made.user("Go on.")
    made.reply("Done, without thinking.", read=OPENING, output=5_000)
    found = advice(await replay(made.rows))["thinking"]
    each = 5 * INPUT + WRITE + READ  # as output, and then written to the cache and read from it
    assert found["cost"] == pytest.approx((5_000 - tokens.count(text)) * each)
    assert "effortLevel" in found["text"]
    assert not found["is_net"]


async def test_a_large_first_message_is_not_held_once_for_each_request(replay):
    made, megabyte = ClaudeCode(), 1 << 20
    made.user("Make it look like this.")
    image = {"type": "image", "source": {"type": "base64", "data": "A" * megabyte}}
    made.rows[-1]["message"]["content"] = [image]
    for step in range(60):
        made.reply(call(f"c{step}"), read=OPENING, write=50)
        made.result(f"c{step}", f"Step {step} is done.")
    await replay(session("ok"))  # loads the tokenizer and the prices
    tracemalloc.start()
    try:
        assert (await replay(made.rows))["requests"] == 60
        assert tracemalloc.get_traced_memory()[1] < 30 * megabyte
    finally:
        tracemalloc.stop()


async def test_a_request_after_a_rewind_is_compared_with_the_one_that_it_goes_on_from(replay):
    made, size, ends = ClaudeCode(), OPENING, []
    made.user("Fix it.")
    for step in range(40):
        made.reply(call(f"c{step}"), read=size - 50, write=50)
        ends.append(made.result(f"c{step}", f"Step {step} is done."))
        size += 50
    made.parent = ends[9]
    made.user("Try another way.")
    made.reply("Done.", read=0, write=OPENING + 600, after=10)
    found = await replay(made.rows)
    assert found["requests"] == 41
    assert [miss["cause"] for miss in found["split"]["misses"]] == ["pause"]
