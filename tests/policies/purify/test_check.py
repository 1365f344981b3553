"""The check that guards every rewrite. `purify` raises where it fails."""

import json
import random
from dataclasses import replace

import pytest

from leadrope.policies.behaviours import BEHAVIOURS
from leadrope.policies.purify import Context, Purified, hits, purify
from leadrope.policies.purify.check import Untrue, check
from tests.support.agent import Agent

CONTEXT = Context(ref="abc123", recallable=True)
TEXT = "one\ntwo\n支付失败\nfour"


@pytest.mark.parametrize(
    "middle",
    ["two", "[leadrope: 2 lines omitted]", CONTEXT.cut("lines 2-2 omitted")],
    ids=["no marker", "no way back", "a marker for other lines"],
)
def test_a_word_that_is_gone_needs_a_marker_that_covers_it(middle):
    with pytest.raises(Untrue):
        check(TEXT, Purified(f"one\n{middle}\nfour", "log", lossy=True), CONTEXT)


def test_a_cut_under_its_marker_passes():
    clean = Purified(f"one\n{CONTEXT.cut('lines 2-3 omitted')}\nfour", "log", lossy=True)
    assert check(TEXT, clean, CONTEXT) == clean


def test_no_marker_excuses_a_cut_in_a_result_that_is_not_oversized():
    clean = Purified(CONTEXT.omitted(range(4)), "log", lossy=True)
    with pytest.raises(Untrue):
        check(TEXT, clean, replace(CONTEXT, oversized=False))


async def test_a_live_rewrite_that_fails_is_dropped_and_counted(proxy, monkeypatch):
    text = "\n".join(f"src/cart.py:{n}:total += {n}" for n in range(40))
    monkeypatch.setattr(hits, "_under_headings", lambda _: ["src/cart.py"])
    agent = Agent(proxy)
    await agent.step("search", text, query="total")
    assert await agent.shown() == [text]
    assert proxy.metric("failures_total", part="untrue_rewrite") == 1


def each(pattern, head="", tail=""):
    return lambda rows: (
        head + "\n".join(pattern.format(n, *row) for n, row in enumerate(rows, 1)) + tail
    )


def records(rows):
    return json.dumps([dict(zip(("a", "b", "c"), row, strict=True)) for row in rows], indent=1)


KINDS = {
    "log": each("INFO batch {0} of 90 took 12 ms"),
    "json": records,
    "html": each("<li><b>{1}</b> {2} <i>{3}</i></li>", "<!doctype html><ul>", "</ul></html>"),
    "snapshot": each(
        '- listitem:\n  - link "{1} {2}" [ref=e{0}] [cursor=pointer]:\n    - /url: /{3}'
    ),
    "search_results": each(
        "[{1} {0}](https://example.com/{2})\nDate: 2024\n\n{3} " + "and so on " * 6
    ),
    "search_hits": each("src/shop/cart.py:{0}:{1} = {2}({3})"),
    "listing": each("-rw-r--r--  1 root root    129 Oct  4  2024 {2}{0}.txt"),
    "terminal": each("\x1b[1m{2}\x1b[0m \x1b[31mFAILED\x1b[0m {3}"),
    "file": each("{0:6}\t{1} = {2}({3})"),
    "base64": lambda rows: f"{rows[0]} data:image/png;base64,{'AAEC' * 200} {rows[1]}",
}
WRAPPINGS = [
    lambda text: json.dumps({"returncode": 0, "output": text}),
    lambda text: json.dumps([{"type": "text", "text": text, "annotations": None}]),
    lambda text: f"[TextContent(type='text', text={text!r}, annotations=None)]",
]


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_rewrite_passes_bare_and_wrapped(kind, seed):
    rng = random.Random(seed)
    letters = ["abcnrtu", "aBn_19", "жзиЁé", "支付失败𠀀", "aßİn\u200d"][seed]
    words = ["".join(rng.choices(letters, k=rng.randrange(3, 9))) for _ in range(200)]
    rows = [[rng.choice(words[:2]), *rng.choices(words, k=2)] for _ in range(60)]
    text = KINDS[kind](rows)
    first = purify(text, CONTEXT)
    assert first.kind == kind
    assert len(first.text) < len(text)
    assert kind in BEHAVIOURS
    assert purify(text, replace(CONTEXT, off=[kind])).text == text
    assert not purify(text, replace(CONTEXT, oversized=False)).lossy
    rows[30][1] = "kumquat"
    for wrap in (str, *WRAPPINGS):
        shown = purify(wrap(changed := KINDS[kind](rows)), CONTEXT).text
        assert ("kumquat" in shown) == ("kumquat" in changed)
