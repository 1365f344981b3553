"""What holds on every page: live updates, the login, outages, and text that stays text."""

from urllib.parse import quote

from playwright.async_api import expect

from tests.browser.pages import CLIPPED, at, region
from tests.browser.scenes import Worker, team, work
from tests.browser.shop import PLAN, fetch, handbook
from tests.support.agent import tool

HOSTILE = "<img src=x onerror=alert(1)><script>alert(2)</script>"


async def test_an_update_keeps_focus_scroll_selection_and_what_is_open(proxy, visit):
    await team(proxy)
    page = await visit(proxy, at("q3-revenue"), viewport={"width": 380, "height": 600})
    await page.locator(".change > summary").first.click()
    fold = page.locator(".diff summary")
    await fold.click()
    await page.locator(".rows").evaluate("node => node.scrollTop = 300")
    await page.locator(".diff ins").evaluate("node => getSelection().selectAllChildren(node)")
    await page.locator(".diff").evaluate("node => node.scrollIntoView()")
    state = """() => [
        Math.abs(document.querySelector('.diff').getBoundingClientRect().top) < 2,
        document.querySelector('.rows').scrollTop,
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
    await page.get_by_role("link", name="One").focus()
    asked = []
    page.on("request", lambda request: asked.append(request))
    await work(proxy, "second", "a", "Two")
    await expect(page.locator(".run")).to_have_count(2)
    await expect(page.get_by_role("link", name="One")).to_be_focused()

    await page.get_by_role("button", name="Pause").click()
    await expect(page.get_by_role("status")).to_have_text("Paused")
    for request in asked:  # An update that was under way must not see the next run.
        await request.response()
    await work(proxy, "third", "a", "Three")
    await page.wait_for_timeout(2_000)
    assert await page.locator(".run").count() == 2
    await page.get_by_role("button", name="Resume").click()
    await expect(page.locator(".run")).to_have_count(3)


async def test_hostile_text_stays_text_everywhere(start, visit):
    proxy = await start(radio=True)
    run, long = '"><img src=x onerror=alert(1)>&scope=#', HOSTILE + "W" * 500
    steps = [(HOSTILE, {"q": HOSTILE}, HOSTILE + "W" * 2_000)] * 3
    options = {"tools": [tool(HOSTILE), tool(long)], "system": handbook()}
    await work(proxy, run, HOSTILE, long, steps, f"{PLAN} {HOSTILE}", **options)
    await work(proxy, run, "__proto__", f"Plan: {PLAN[:60]}")
    stranger = Worker(proxy, run, "constructor", "Go on.")
    stranger.fields["model"] = long[:120]
    await stranger.ask()
    threads = f"/_leadrope/runs/{quote(run, safe='')}/threads"
    await proxy.post(threads, {"name": HOSTILE, "participants": [HOSTILE]})
    message = {"sender": HOSTILE, "content": HOSTILE, "mentions": [HOSTILE]}
    await proxy.post(f"{threads}/{quote(HOSTILE, safe='')}/messages", message)

    page = await visit(proxy, viewport={"width": 380, "height": 800})

    async def shows_it_in(*parts):
        for part in parts:
            await expect(page.locator(part, has_text=HOSTILE).first).to_be_visible()
        assert await page.locator("main img, main script").count() == 0
        assert await page.evaluate(CLIPPED) == []

    await shows_it_in(".run", ".callout", ".ranking")
    await page.get_by_role("link", name="Runs", exact=True).click()
    await shows_it_in("tbody th", "td")
    await page.locator(".run a").click()
    await page.locator(".call").nth(3).click()
    await shows_it_in("h1", ".who", ".step dd", ".reason", ".diff", ".handoff del", ".message")


async def test_going_back_and_reloading_keep_the_place(proxy, visit):
    for n in range(24):
        await work(proxy, f"job-{n}", "a", f"Task {n}.", [fetch("harbor")] * (n == 1))
    page = await visit(proxy, "#view=runs", viewport={"width": 1000, "height": 400})

    async def stays(target, move):
        await target.scroll_into_view_if_needed()
        top = await page.evaluate("scrollY")
        assert top > 200
        await move()
        await expect(target).to_be_in_viewport()
        await expect(page.locator("[aria-busy]:visible")).to_have_count(0)
        assert await page.evaluate("scrollY") == top

    async def there_and_back():
        await link.click()
        await expect(region(page, "Timeline")).to_be_visible()
        assert await page.evaluate("scrollY") == 0
        await page.go_back()

    link = page.get_by_role("link", name="Task 1.")
    await stays(link, there_and_back)
    await expect(link).to_be_focused()
    await link.click()
    await page.get_by_role("button", name="Step 2,").click()
    await stays(page.locator(".step ins"), page.reload)


async def test_an_outage_is_announced_and_the_page_recovers(start, visit, idle_port):
    proxy = await start(port=idle_port)
    await work(proxy, "r", "a", "A task")
    page = await visit(proxy)
    await expect(page.get_by_role("status")).to_have_text("Live")
    await proxy.stop()
    await expect(page.get_by_role("status")).to_contain_text("Offline")
    await expect(page.get_by_text("A task")).to_be_visible()
    await proxy.restart()
    await expect(page.get_by_role("status")).to_have_text("Live")


async def test_an_unknown_run_says_so(proxy, visit):
    page = await visit(proxy, at("expired"))
    await expect(page.get_by_text("No such run is stored")).to_be_visible()
