"""The page of one run, by keyboard alone."""

import json
import re

import pytest
from aiohttp import web
from playwright.async_api import expect

from tests.browser import scenes, shop
from tests.browser.pages import at, figure, press, region, tab_to
from tests.browser.scenes import SHADOW, Worker, team, work
from tests.browser.shop import fetch, pytest_run, read, search
from tests.support.claude import noise


def amount(text):
    return int(re.search(r"−?[\d,]+", text)[0].replace(",", "").replace("−", "-"))


async def test_a_log_shows_its_cut_and_a_files_padding_is_no_change(proxy, visit):
    await work(proxy, "r", "a", shop.task(0), [read("invoice"), pytest_run("invoice")])
    page = await visit(proxy, at("r"))
    first, second = (page.locator(".change").nth(n) for n in range(2))
    await press(page, first.locator("> summary"))
    await expect(first).to_contain_text("0 removed, 0 added. 161 lost only the padding")
    await expect(first.locator("del, ins")).to_have_count(0)

    await press(page, second.locator("> summary"))
    await expect(second.locator("ins").first).to_contain_text("[leadrope")
    await expect(second.locator("ins").first).to_be_visible()
    await expect(second.locator("del").first).to_be_visible()
    await expect(second.locator(".same", has_text="in_francs")).to_be_visible()
    await expect(second.locator("del, ins", has_text="in_francs")).to_have_count(0)


async def test_a_very_large_change_has_true_line_counts(proxy, visit):
    steps = [pytest_run("parcel", 2_000), pytest_run("coupon", 6_000)]
    await work(proxy, "r", "a", shop.task(4), steps)
    shown = [m["content"].splitlines() for m in proxy.model.last["messages"] if m["role"] == "tool"]
    page = await visit(proxy, at("r"))
    for index, (_, _, result) in enumerate(steps):
        change = page.locator(".change").nth(index)
        await press(page, change.locator("> summary"))
        counts = f"{len(result.splitlines()):,} lines before, {len(shown[index])} after."
        await expect(change.locator(".counts")).to_contain_text(counts)
    kept = len(set(shown[0]) & set(steps[0][2].splitlines()))
    details = [f"{2_001 - kept:,} removed", "Too large to compare"]
    await expect(page.locator(".counts")).to_contain_text(details)
    await expect(change.locator(".diff summary").first).to_have_text("The rest of this excerpt")


async def test_a_cut_is_in_view_though_every_line_around_it_was_rewritten(proxy, visit):
    tool, arguments, log = pytest_run("invoice")
    await work(
        proxy,
        "r",
        "a",
        shop.task(0),
        [(tool, arguments, json.dumps({"exit_code": 1, "output": log}))],
    )
    page = await visit(proxy, at("r"))
    await page.get_by_role("button", name="Step 2,").click()
    await expect(page.locator(".step ins", has_text="[leadrope").first).to_be_visible()


async def test_a_long_task_does_not_push_a_steps_changes_away(proxy, visit):
    await work(proxy, "r", "a", shop.handbook(50))
    page = await visit(proxy, at("r"), viewport={"width": 360, "height": 740})
    await press(page, page.get_by_role("button", name="Step 1,"))
    step = page.locator(".step")
    assert (await step.bounding_box())["height"] < 740
    await press(page, step.get_by_text("More of the task"))
    await expect(step.locator(".words", has_text="25. Before you change")).to_be_visible()


async def test_a_stuck_runs_banner_names_the_lane_and_leads_to_the_note(proxy, visit):
    await work(proxy, "r", "coder", shop.task(0))
    await scenes.stuck(proxy, "r", shop.task(4))
    page = await visit(proxy, at("r"))
    await expect(region(page, "Stuck").locator(".name")).to_have_text("coder #2")
    await press(page, region(page, "Stuck").get_by_role("button"))
    await expect(page.locator(".step ins")).to_contain_text("[leadrope]")


@pytest.mark.parametrize("ids", [("one", "two"), (None, None)])
async def test_the_second_run_of_a_task_shows_its_own_cuts(proxy, visit, ids):
    steps = [fetch("harbor"), fetch("north")]
    runs = [await scenes.react(proxy, shop.task(0), steps, run) for run in ids]
    changes = region(await visit(proxy, at(runs[1])), "Changes")
    await expect(changes.locator(".badge")).to_have_text(["Shortened"] * 2)
    await changes.locator("summary").first.click()
    await expect(changes.locator("ins")).to_contain_text("Report on harbor")
    await expect(changes).not_to_contain_text("not shown here")


async def test_the_changes_add_up_to_the_saving_and_a_compaction_has_its_own(proxy, model, visit):
    worker = Worker(proxy, "r", "a", shop.task(1))
    polls = [("bash", {"command": f"sha256sum {n}/*"}, noise(n, 80)) for n in range(28)]
    await worker.take([fetch("harbor"), *polls[:-1]])
    model.will(web.json_response({"error": {"code": "context_length_exceeded"}}, status=400))
    await worker.take(polls[-1:])
    page = await visit(proxy, at("r"))
    changes = region(page, "Changes")
    await expect(changes.locator(".badge")).to_have_text(["Shortened", "Compacted"])
    *parts, net = map(amount, await changes.locator(".tokens > span").all_inner_texts())
    assert sum(parts) == net == proxy.metric("tokens_saved")
    await expect(figure(page, "Saved by shortening")).to_contain_text(f"{net:,} tokens")
    await expect(changes.locator(".tokens small").first).to_have_text(f"{parts[0] // 28:,} × 28")
    assert parts[1] > 0


async def test_a_shadow_run_says_what_would_have_been_saved_and_on_what(proxy, visit):
    await work(proxy, "r", "a", shop.task(6), [fetch("tariff"), shop.orders(1)], headers=SHADOW)
    page = await visit(proxy, at("r"))
    tokens = f"{proxy.metric('shadow_tokens_saved'):,.0f}"
    await expect(figure(page, "Would have saved")).to_contain_text(re.compile(rf"\$0\.0.*{tokens}"))
    changes = region(page, "What would have changed")
    await expect(changes.get_by_role("listitem")).to_contain_text(
        [re.compile(r"reports/tariff.*not applied[\d,]+ × 2"), "list_orders(open)"]
    )
    await expect(changes.locator(".total")).to_have_text(f"Would have saved, net{tokens}")


async def test_unnamed_sub_agents_have_a_lane_each(proxy, visit):
    lead = Worker(proxy, "r", "", shop.task(5))
    for noun in ("supplier", "basket"):
        errand = f"Read shop/{noun}.py and list every function that rounds a price down."
        await lead.say(calls=[("delegate", {"task": errand})])
        await work(proxy, "r", "", errand, [read(noun)], f"No {noun} function rounds down.")
        lead.observe(f"No {noun} function rounds down.")
    await lead.say("The pull request is sound.")
    page = await visit(proxy, at("r"))
    await expect(page.locator(".who")).to_contain_text(
        ["agent #13 steps", *(re.compile(f"agent #{n}2 steps.*for agent #1") for n in (2, 3))]
    )


async def test_an_agent_has_one_lane_though_its_name_or_conversation_keeps_changing(proxy, visit):
    clock = Worker(proxy, "r", "", shop.task(3), system="unset")
    for n in range(20):
        await work(proxy, "r", "judge", f"Grade answer {n}.")
        clock.messages[0]["content"] = f"Today's desk: {shop.NOUNS[n % 8]}."
        await clock.take([search(str(n), f"Hit {n}")])
    page = await visit(proxy, at("r"))
    await expect(page.locator(".who .name")).to_have_text(["judge", "agent"])


async def test_a_restored_handoff_is_no_loss(start, visit):
    proxy = await start(handoff="restore")
    await work(proxy, "r", "planner", shop.task(0), conclusion=shop.PLAN)
    await work(proxy, "r", "researcher", f"Plan: {shop.PLAN[:60]}")
    page = await visit(proxy, at("r"))
    handoffs = region(page, "Handoffs")
    await expect(handoffs).to_contain_text("0 of 1 lost something, 1 restored")
    await expect(handoffs.locator(".badge")).to_have_text(["restored"])
    await expect(handoffs.locator("ins")).to_contain_text("INV-20418")
    await expect(page.locator(".badge.bad, .callout.bad, i.lost")).to_have_count(0)


async def test_a_handoff_that_was_not_checked_says_so(proxy, visit, monkeypatch):
    await work(proxy, "r", "planner", shop.task(0), conclusion=shop.PLAN)
    monkeypatch.setattr("leadrope.policies.handoff.senders.at_opening", lambda *_: 1 / 0)
    await work(proxy, "r", "researcher", f"Plan: {shop.PLAN[:60]}")
    handoffs = region(await visit(proxy, at("r")), "Handoffs")
    await expect(handoffs).to_contain_text("1 not checked")
    await expect(handoffs.locator(".badge")).to_have_text(["not checked"])
    await expect(handoffs).not_to_contain_text(re.compile("kept|Missing"))


async def test_a_mention_is_not_delivered_by_a_request_that_fails(start, visit):
    proxy = await start(radio=True)
    tester = Worker(proxy, "r", "tester", shop.task(4))
    await tester.take([search("refunds")])
    await scenes.mention(proxy, "r", "planner", "tester", "Start with the refunds.")
    await tester.ask(web.json_response({}, status=529))
    mention = region(await visit(proxy, at("r")), "Radio").locator(".badge")
    await expect(mention).to_have_text("@tester not delivered")
    await tester.say("Done.")
    await expect(mention).to_have_text("@tester delivered")


async def test_choosing_a_step_leads_to_its_changes(proxy, visit):
    await team(proxy)
    page = await visit(proxy, at("q3-revenue"))
    step = page.locator(".step")
    await press(page, page.get_by_role("button", name="Go to step 3"))
    await expect(step).to_be_focused()
    await expect(step.locator(".handoff")).to_contain_text("INV-20418")

    await tab_to(page, page.get_by_role("button", name="Step 3,"), "Shift+Tab")
    await page.keyboard.press("ArrowRight")
    await expect(step.locator("del").first).to_contain_text("track('harbor'")
    await expect(step.locator("ins")).to_contain_text("48,200 EUR")
    await press(page, step.get_by_role("button", name="Next"))
    await expect(step).to_contain_text("no new change")
    for _ in range(2):
        await page.keyboard.press("Enter")
    await expect(step.locator("ins")).to_contain_text("the same result 3 times")
    await expect(step.locator("del")).to_have_count(0)


async def test_a_mention_of_an_agent_that_has_finished_is_not_delivered(start, visit):
    proxy = await start(radio=True)
    await work(proxy, "r", "planner", shop.task(0))
    await scenes.mention(proxy, "r", "planner", "tester", "Start with the refunds.")
    await work(proxy, "r", "tester", shop.task(4), [search("refunds")])
    await scenes.mention(proxy, "r", "tester", "planner", "Which quarter?")
    mentions = region(await visit(proxy, at("r")), "Radio").locator(".badge")
    await expect(mentions).to_have_text(["@tester delivered", "@planner not delivered"])
