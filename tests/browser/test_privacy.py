"""Who sees prompt text, and how they log in."""

from urllib.parse import quote

from playwright.async_api import expect

from leadrope.proxy.web import login
from tests.browser import scenes
from tests.browser.pages import at, figure, press, region
from tests.browser.scenes import team, work


async def test_without_the_token_there_are_figures_and_the_way_to_log_in(start, visit):
    proxy = await start(radio=True)
    await team(proxy)
    page = await visit(proxy, token=None)
    await expect(region(page, "Figures only")).to_contain_text("leadrope dashboard")
    await expect(figure(page, "Cost")).to_contain_text("$0.")
    await region(page, "Latest runs").get_by_role("link", name="q3-revenue").click()
    await page.get_by_role("button", name="Step 4,").click()
    await expect(page.locator(".step")).to_contain_text("Log in to see the text")
    await expect(region(page, "Handoff loss")).to_be_visible()
    for text in ("Reconcile", "INV-20418", "harbor", "undefined"):
        assert text not in await page.locator("main").text_content()

    await page.goto(login.dashboard(proxy.url, scenes.token_of(proxy)))
    await expect(page.get_by_role("link", name="Reconcile").first).to_be_visible()
    await expect(region(page, "Figures only")).to_have_count(0)


async def test_an_address_logs_in_and_the_token_leaves_it_and_the_history(start, visit):
    token = "sésame &+#✓"
    proxy = await start(admin_token=token)
    await work(proxy, "r", "a", "A private task")
    page = await visit(proxy, token=token)
    await page.get_by_role("link", name="A private task").click()
    await page.reload()
    await expect(page.get_by_role("heading", name="A private task")).to_be_visible()
    await page.go_back()
    await expect(page.get_by_role("heading", name="Overview")).to_be_visible()
    assert "token" not in page.url
    assert quote(token) not in page.url


async def test_a_stale_token_is_said_to_be_refused(proxy, visit):
    page = await visit(proxy, token="stale")
    await expect(region(page, "Figures only")).to_contain_text("not accepted")


async def test_it_asks_for_a_token_that_the_operator_set(start, visit):
    proxy = await start(admin_token="sésame ✓")
    await work(proxy, "r", "a", "A private task")
    page = await visit(proxy, token=None)
    for token in ("wrong", "sésame ✓"):
        await expect(page.get_by_label("Admin token")).to_be_focused()
        await expect(page.get_by_text("A private task")).to_have_count(0)
        await page.keyboard.type(token)
        await page.keyboard.press("Enter")
        await expect(page.get_by_role("alert")).to_have_count(int(token == "wrong"))
    await press(page, page.get_by_role("link", name="A private task"))
    await expect(region(page, "Timeline")).to_be_visible()


async def test_it_says_so_when_no_text_is_kept(start, visit):
    proxy = await start(keep_text=False, radio=True)
    await team(proxy)
    page = await visit(proxy, at("q3-revenue"))
    await expect(region(page, "No text is kept")).to_contain_text("keep_text")
    await page.get_by_role("button", name="Step 4,").click()
    await expect(page.locator(".step")).to_contain_text("No text was kept")
    await expect(figure(page, "Saved by shortening")).to_contain_text("$")


async def test_a_run_whose_text_was_erased_keeps_its_figures_and_marks(proxy, visit):
    await scenes.stuck(proxy, "r", "A private task")
    await scenes.failing(proxy, "r", "Another private task")
    store = proxy.server.services.store
    await store.flush()
    await store.backend.erase()
    page = await visit(proxy, at("r"))
    for name in ("No steps", "Stuck", "Failed"):
        await expect(region(page, name)).to_be_visible()
    await expect(page.locator(".about")).to_contain_text("10 calls, 1 failed")
    await expect(page.locator("main")).not_to_contain_text("private")
