"""The estimates, against bills that can be worked out by hand."""

import pytest

from leadrope.proxy.cli.replay.replayer import Replayer
from leadrope.proxy.server import open_pipeline
from leadrope.proxy.settings import Settings
from leadrope.proxy.support import tokens
from leadrope.proxy.upstream import Upstream
from tests.support.agent import TOOLS, passing_log
from tests.support.transcripts import MODEL, ClaudeCode, call, recordings, save, stamp

INPUT, WRITE, READ = 3e-6, 3.75e-6, 0.3e-6
OPENING = 20_000
SYSTEM = "Follow the rules. " * 1_000


@pytest.fixture
def replay(tmp_path):
    async def run(rows, **given):
        settings = Settings(state=str(tmp_path / "state"), **given)
        async with open_pipeline(settings) as pipeline, Upstream(settings.upstream) as upstream:
            replayer = Replayer(pipeline, upstream, "gpt-5", 1)
            for each in recordings(save(tmp_path / "file", rows)):
                await replayer.replay(each, "")
        return replayer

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
    totals = (await replay(session(passing_log(), **terms), recall=False)).totals
    cut = sum(kind.before - kind.after for kind in totals.kinds.values())
    assert cut > 1_000
    assert totals.saved == pytest.approx(cut * worth, rel=0.02)


async def test_a_pause_is_named_and_guessed_tools_are_never_blamed(replay):
    shown = (await replay(session("ok", pause=True))).breakdown.summary.shown()
    ((cause, cost),) = [(miss["cause"], miss["cost"]) for miss in shown["misses"]]
    assert (cause, cost) == ("pause", pytest.approx(OPENING * (WRITE - READ), rel=0.01))
    assert shown["unused_tools"] == []


async def test_a_recorded_tool_that_is_never_called_is_named(replay):
    shape = {"tools": [{"name": "Bash"}, {"name": "Deploy", "description": SYSTEM}]}
    first, *rest = session("ok")
    replayer = await replay([first, {"type": "api-request-shape", "shape": shape}, *rest])
    assert [each["tool"] for each in replayer.breakdown.summary.shown()["unused_tools"]] == [
        "Deploy"
    ]


async def test_the_recall_tool_is_a_loss_where_nothing_is_shortened(replay):
    assert (await replay(session("ok"))).totals.saved < 0


async def test_a_conversation_keeps_its_recall_tool_under_signed_thinking(replay):
    assert "leadrope_recall" in (await replay(session(passing_log()))).totals.examples[0].after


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
    direct = (await replay({"time": stamp(at), "body": request} for at in (0, pause))).totals.direct
    price = INPUT if model == MODEL else 1.25e-6
    assert direct.input == pytest.approx(times * price * direct.tokens / 2)


async def test_a_model_without_a_price_is_named_and_a_setting_gives_it_one(replay):
    made = ClaudeCode()
    made.user("Fix it.")
    made.reply("Done.", write=0, read=1, output=1_000_000, model="ours")
    assert (await replay(made.rows)).totals.unpriced == {"ours": 1}
    totals = (await replay(made.rows, prices={"ours": {"input": 0, "output": 7}})).totals
    assert (totals.unpriced, totals.direct.whole) == ({}, pytest.approx(7))
