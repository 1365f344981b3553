"""The dashboard as a person uses it."""

import re
from urllib.parse import quote

from aiohttp import web
from playwright.async_api import expect

from tests.browser.scenes import PLAN, fetch, search, team, work
from tests.support.agent import Agent

RUN = "#run=q3-revenue&scope=shared"
HOSTILE = "<img src=x onerror=alert(1)><script>alert(2)</script>"


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)


async def tab_to(page, target):
    for _ in range(30):
        await page.keyboard.press("Tab")
        if await target.evaluate("node => node === document.activeElement"):
            return
    raise AssertionError(f"the Tab key does not reach {target}")


async def test_an_empty_dashboard_gives_the_line_to_export_and_then_fills(proxy, visit):
    page = await visit(proxy)
    await expect(page.get_by_text(f"export OPENAI_BASE_URL={proxy.url}/v1")).to_be_visible()
    await work(proxy, "r", "a", "Look it up", [search("x")])
    await expect(region(page, "Why nothing was saved")).to_contain_text("The results were small")
    loss = f"−{-proxy.metric('tokens_saved'):.0f}"
    await expect(page.locator(".figures .value").first).to_have_text(loss)
    await expect(page.locator(".bar .negative").first).to_be_visible()


async def test_a_run_can_be_explored_by_keyboard_alone(start, visit):
    proxy = await start(radio=True)
    await team(proxy)
    page = await visit(proxy)
    await tab_to(page, page.get_by_role("link", name="q3-revenue"))
    await page.keyboard.press("Enter")
    await expect(page.locator(".who > .name")).to_have_text(["planner", "researcher", "tester"])

    await tab_to(page, page.get_by_role("button", name="Step 1,"))
    for _ in range(2):
        await page.keyboard.press("ArrowRight")
    await expect(page.get_by_role("button", name="handoff loss")).to_be_focused()
    await expect(page.locator(".step")).to_contain_text(PLAN[:60])

    await tab_to(page, page.locator(".intervention > summary").first)
    await page.keyboard.press("Enter")
    await expect(page.locator(".diff del").first).to_contain_text("var harbor0")
    await expect(page.locator(".diff ins")).to_contain_text("48,200 EUR")
    await expect(region(page, "Interventions")).to_contain_text("the same result 3 times")
    await expect(region(page, "Handoffs")).to_contain_text("INV-20418")
    await expect(region(page, "Radio")).to_contain_text("revenue before refunds")
    await expect(page.locator("main")).not_to_contain_text(re.compile("NaN|undefined|null"))

    await page.go_back()
    await expect(region(page, "Runs")).to_be_visible()


async def test_a_note_is_marked_as_added_and_the_result_as_unchanged(proxy, visit):
    await work(proxy, "q3-revenue", "a", "Look it up", [search("x")] * 3)
    page = await visit(proxy, RUN)
    await page.locator(".intervention > summary").click()
    await expect(page.locator(".diff ins")).to_contain_text("[leadrope]")
    await expect(page.locator(".diff span.lines")).to_have_text(["No results."] * 2)
    await expect(page.locator(".diff del")).to_have_count(0)


async def test_an_update_keeps_focus_scroll_selection_and_what_is_open(start, visit):
    proxy = await start(radio=True)
    await team(proxy)
    page = await visit(proxy, RUN, viewport={"width": 380, "height": 600})
    await page.locator(".intervention > summary").first.click()
    fold = page.locator(".pane summary")
    await fold.click()
    await page.locator(".pane .scroller").first.evaluate("node => node.scrollTop = 300")
    await page.locator(".timeline").evaluate("node => node.scrollLeft = 20")
    await page.locator(".diff ins").evaluate("node => getSelection().selectAllChildren(node)")
    await page.locator(".diff").evaluate("node => node.scrollIntoView()")
    state = """() => [
        Math.abs(document.querySelector('.diff').getBoundingClientRect().top) < 2,
        document.querySelector('.pane .scroller').scrollTop,
        document.querySelector('.timeline').scrollLeft,
        document.querySelectorAll('details[open]').length,
        getSelection().toString(),
    ]"""
    before = await page.evaluate(state)
    assert all(before)
    await work(proxy, "q3-revenue", "latecomer", "Check again", [fetch("west")])
    await expect(page.locator(".call")).to_have_count(14)
    assert await page.evaluate(state) == before
    await expect(fold).to_be_focused()


async def test_a_new_run_does_not_take_the_focus_and_pausing_holds_the_page(proxy, visit):
    await work(proxy, "first", "a", "One")
    page = await visit(proxy)
    await page.get_by_role("link", name="first").focus()
    await work(proxy, "second", "a", "Two")
    await expect(page.locator("a.run")).to_have_count(2)
    await expect(page.get_by_role("link", name="first")).to_be_focused()

    await page.get_by_role("button", name="Pause").click()
    await work(proxy, "third", "a", "Three")
    await page.wait_for_timeout(2_500)
    assert await page.locator("a.run").count() == 2
    await page.get_by_role("button", name="Resume").click()
    await expect(page.locator("a.run")).to_have_count(3)


async def test_hostile_text_stays_text_everywhere(start, visit):
    proxy = await start(radio=True)
    run = '"><img src=x onerror=alert(1)>&scope=#'
    steps = [(HOSTILE, {"q": HOSTILE}, HOSTILE + "W" * 2_000)] * 3
    await work(proxy, run, HOSTILE, HOSTILE + "W" * 500, steps, f"{PLAN} {HOSTILE}")
    await work(proxy, run, "__proto__", f"Plan: {PLAN[:60]}")
    threads = f"/_leadrope/runs/{quote(run, safe='')}/threads"
    await proxy.post(threads, {"name": HOSTILE, "participants": [HOSTILE]})
    message = {"sender": HOSTILE, "content": HOSTILE, "mentions": [HOSTILE]}
    await proxy.post(f"{threads}/{quote(HOSTILE, safe='')}/messages", message)

    page = await visit(proxy, viewport={"width": 380, "height": 800})
    await expect(region(page, "Runs")).to_contain_text(HOSTILE)
    await page.locator("a.run").click()
    await page.locator(".call").first.click()
    await page.locator(".intervention > summary").last.click()
    for part in ("h1", ".who", ".step", ".reason", ".diff", ".handoff del", ".words"):
        await expect(page.locator(part).first).to_contain_text(HOSTILE)
    assert await page.locator("main img, main script").count() == 0
    assert await page.evaluate("document.documentElement.scrollWidth") <= 380


async def test_held_out_runs_are_set_against_supervised_ones(start, visit):
    proxy = await start(holdout=1)
    await work(proxy, "control", "a", "Read it", [search("x"), search("y"), fetch("a")])
    await proxy.restart(holdout=0)
    await work(proxy, "treated", "a", "Read it", [fetch("a")])
    page = await visit(proxy)
    difference = page.get_by_role("row", name="Difference").get_by_role("cell")
    await expect(difference).to_have_text(["", "−50%", *[re.compile(r"−\d+%")] * 2])
    await page.get_by_role("link", name="control").click()
    await expect(region(page, "Interventions")).to_contain_text("Not applied")
    await expect(page.locator(".figures")).to_contain_text("Would have saved")


async def test_a_failed_call_to_a_model_without_a_price_is_shown(proxy, visit):
    agent = Agent(proxy, headers={"X-Leadrope-Run": "q3-revenue"}, model="home-made")
    await agent.ask(web.json_response({}, status=500))
    page = await visit(proxy, RUN)
    await page.get_by_role("button", name="failed").click()
    await expect(page.locator(".step")).to_contain_text("Status 500")
    await expect(page.locator(".figures")).to_contain_text("No price is known")
    await expect(page.locator("main")).not_to_contain_text(re.compile("NaN|undefined|null"))


async def test_it_asks_for_the_admin_token_and_remembers_it(start, visit):
    proxy = await start(admin_token="sésame ✓")
    await work(proxy, "r", "a", "A private task")
    page = await visit(proxy)
    for token in ("wrong", "sésame ✓"):
        await expect(page.get_by_label("Admin token")).to_be_focused()
        await expect(page.get_by_text("A private task")).to_have_count(0)
        await page.keyboard.type(token)
        await page.keyboard.press("Enter")
        await expect(page.get_by_role("alert")).to_have_count(int(token == "wrong"))
    await page.reload()
    await expect(page.get_by_text("A private task")).to_be_visible()


async def test_an_outage_is_announced_and_the_page_recovers(proxy, visit):
    await work(proxy, "r", "a", "A task")
    page = await visit(proxy)
    await expect(page.get_by_role("status")).to_have_text("Live")
    await proxy.stop()
    await expect(page.get_by_role("status")).to_contain_text("Offline")
    await expect(page.get_by_text("A task")).to_be_visible()
    await proxy.restart(port=int(proxy.url.rpartition(":")[2]))
    await expect(page.get_by_role("status")).to_have_text("Live")


async def test_an_unknown_run_says_so(proxy, visit):
    page = await visit(proxy, RUN)
    await expect(page.get_by_text("No such run is stored")).to_be_visible()
