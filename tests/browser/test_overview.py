"""The overview and the list of runs, by keyboard alone."""

import re

from aiohttp import web
from playwright.async_api import expect

from tests.browser import scenes, shop
from tests.browser.pages import figure, press, region, tab_to
from tests.browser.scenes import LOCAL, work
from tests.browser.shop import fetch, search


async def test_an_empty_dashboard_gives_the_line_to_export_and_then_fills(proxy, visit):
    page = await visit(proxy)
    await expect(page.get_by_text(f"export OPENAI_BASE_URL={proxy.url}/v1")).to_be_visible()
    await work(proxy, "r", "a", "Look it up", [search("x")], model=LOCAL)
    loss = f"−{-proxy.metric('tokens_saved'):.0f} tokens"
    await expect(figure(page, "Saved by shortening").locator(".value")).to_have_text(loss)
    await expect(region(page, "Spend over time").locator(".bar .bad").first).to_be_visible()


async def test_a_run_is_found_among_hundreds_by_searching_sorting_and_paging(proxy, visit):
    await work(proxy, "oldest", "a", "Translate the terms", [fetch("terms")], model="gpt-5-mini")
    for n in range(200):
        await scenes.Worker(proxy, f"job-{n}", "a", shop.task(n)).say("Done.")
    await proxy.server.settled()
    page = await visit(proxy)
    rows, place = page.locator("tbody tr"), page.get_by_label("Paging", exact=True)
    await press(page, page.get_by_role("link", name="Runs", exact=True))
    await expect(place).to_contain_text("201 runs · page 1 of 9")

    await press(page, page.get_by_role("link", name="Next").last)
    await expect(rows.first).to_contain_text("job-174")
    await expect(rows.first).to_be_in_viewport()
    await page.keyboard.press("Enter")
    await expect(rows.first).to_contain_text("job-149")
    await press(page, page.get_by_role("link", name="Steps"))
    await expect(rows.first).to_contain_text(re.compile("Translate the terms.*gpt-5-mini"))
    await page.keyboard.press("Enter")
    await expect(rows.first).to_contain_text("job-0")

    await tab_to(page, page.get_by_role("searchbox"), "Shift+Tab")
    await page.keyboard.type("MINI terms")
    await expect(rows).to_have_count(1)
    await press(page, page.get_by_role("link", name="Translate the terms"))
    await expect(page.get_by_role("heading", level=1)).to_have_text("Translate the terms")
    await page.go_back()
    await expect(page.get_by_role("searchbox")).to_have_value("MINI terms")
    await expect(rows).to_have_count(1)


async def test_the_total_says_which_calls_it_leaves_out(proxy, visit):
    await work(proxy, "hosted", "a", shop.task(0), [fetch("harbor")])
    await work(proxy, "local", "a", shop.task(1), [fetch("north"), search("duty")], model=LOCAL)
    page = await visit(proxy)
    await expect(figure(page, "Cost")).to_contain_text(re.compile(r"≥ \$.*Leaves out 3 calls"))
    await expect(region(page, "Not in the dollar figures")).to_contain_text(f"3 calls to {LOCAL}")
    by_model = region(page, "By model").get_by_role("listitem")
    await expect(by_model).to_contain_text([re.compile(r"gpt-5\$"), f"{LOCAL}No price"])


async def test_failed_and_stuck_runs_and_a_handoffs_loss_are_marked(proxy, visit):
    await work(proxy, "sound", "a", shop.task(0))
    await scenes.failing(proxy, "overloaded", shop.task(1), [search("export")])
    await scenes.stuck(proxy, "circles", shop.task(4))
    await scenes.team(proxy)
    page = await visit(proxy)
    marks = ["Handoff loss", "Stuck", "Failed"]
    await expect(region(page, "Need a look").locator(".badge")).to_have_text(marks)

    await press(page, page.get_by_role("link", name="1 stuck"))
    await expect(page.locator("tbody tr")).to_contain_text(["circles"])
    await press(page, page.get_by_role("link", name="All 4"))
    await expect(page.locator("tbody .badge")).to_have_text(marks)
    await press(page, page.get_by_role("link", name=shop.task(1)))
    await expect(region(page, "Failed")).to_contain_text("The last call of coder got status 529")
    await page.go_back()
    await press(page, page.get_by_role("link", name=shop.task(4)))
    await expect(region(page, "Stuck")).to_contain_text("has spent 5 steps")


async def test_the_bill_has_its_parts_misses_advice_and_both_savings(proxy, visit):
    steps = [search(noun, f"shop/{noun}.py") for noun in shop.NOUNS[:3]]
    await scenes.clocked(proxy, "clock", shop.task(3), steps)
    claude = {"model": scenes.CLAUDE, "system": shop.handbook(200)}
    await work(proxy, "claude", "a", shop.task(0), [*steps, fetch("harbor"), *steps[:1]], **claude)
    page = await visit(proxy)
    await expect(region(page, "Where the money went")).to_contain_text("Opening prompt and tools")
    await expect(region(page, "Cache misses")).to_contain_text(
        re.compile("The system prompt changed2 calls · line 1: .It is 09:0")
    )
    await expect(region(page, "What to change")).to_contain_text("Move what varies")
    markers = proxy.metric("marker_dollars_saved")
    for label, dollars in {
        "Saved by cache markers": markers,
        "Saved by shortening": proxy.metric("dollars_saved") - markers,
    }.items():
        shown = await figure(page, label).locator(".value").inner_text()
        assert float(shown.removeprefix("$")) == float(f"{dollars:.2g}") > 0


async def test_the_empty_page_gives_the_address_of_each_upstream(start, model, visit):
    proxy = await start(upstreams={"openai": model.url, "vllm": model.url})
    addresses = [f"{proxy.url}{path}/v1" for path in ("/to/openai", "/to/vllm", "")]
    await expect((await visit(proxy)).locator(".command")).to_contain_text(addresses)


async def test_choosing_a_model_gives_its_runs_alone(proxy, visit):
    await work(proxy, "large", "a", shop.task(0))
    await work(proxy, "small", "a", shop.task(1), model="gpt-5-mini")
    page = await visit(proxy)
    await region(page, "By model").get_by_role("link", name="gpt-5", exact=True).click()
    await expect(page.locator("tbody tr")).to_have_text([re.compile("large")])
    await page.get_by_role("link", name="Only model gpt-5").click()
    await expect(page.locator("tbody tr")).to_have_count(2)


async def test_a_question_at_either_end_of_a_long_prompt_is_in_the_title_and_found(proxy, visit):
    await work(proxy, "a", "a", f"{shop.handbook(300)}\n\nWhere is parcel 4471?")
    await work(proxy, "b", "a", f"{shop.handbook(300)}\n\nWhy was my coupon refused?")
    await work(proxy, "c", "a", f"Who supplies the boxes?\n\n{shop.handbook(300)}")
    page = await visit(proxy, "#view=runs")
    titles = page.locator(".run a")
    await expect(titles).to_contain_text(["Who supplies", "coupon refused?", "parcel 4471?"])
    await page.get_by_role("searchbox").fill("4471")
    await expect(titles).to_have_text([re.compile("parcel 4471")])
    await titles.click()
    await expect(page.get_by_role("heading", level=1)).to_contain_text("Where is parcel 4471?")


async def test_one_of_two_unnamed_workers_failing_first_marks_the_run(proxy, visit):
    first, second = (scenes.Worker(proxy, "r", "", shop.task(n)) for n in range(2))
    await first.ask(web.json_response({"error": {"message": "Overloaded"}}, status=529))
    await second.take([search("export")])
    await second.say("Done.")
    page = await visit(proxy)
    await expect(region(page, "Need a look").locator(".badge")).to_have_text(["Failed"])
    await region(page, "Need a look").locator(".run a").click()
    await expect(region(page, "Failed")).to_contain_text("agent #1 got status 529. Go to step 1")


async def test_an_error_inside_a_200_is_a_failure(proxy, model, visit):
    error = {"error": {"message": "Overloaded", "type": "server_error"}}
    model.default = lambda *_: web.json_response(error)
    await proxy.post("/v1/chat/completions", scenes.Worker(proxy, "r", "a", shop.task(0)).body)
    page = await visit(proxy)
    await expect(page.get_by_text("1 call, 1 failed")).to_be_visible()
    await expect(region(page, "Need a look").locator(".badge")).to_have_text(["Failed"])
