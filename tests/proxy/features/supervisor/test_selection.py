"""The supervisor chooses lines of a long result, and the agent sees them word for word."""

import asyncio
import json
import random
import re

import pytest

from tests.support.agent import Agent, page
from tests.support.model import Say, calling
from tests.support.rulings import asked, essay, ruling

GAP = re.compile(r"\[leadrope: lines (\d+)-(\d+) omitted; [^\]]*ref=(\w+)\]")
FILLER = essay().split("\n")[1:]
SOURCE = "\n".join(f"def f{n}(a):\n    # {FILLER[n]}\n    return a.g({n})" for n in range(50))


def numbered(body):
    result = body["messages"][1]["content"].partition("Result:\n")[2]
    return {int(number): line for number, line in re.findall(r"(?m)^(\d+) (.*)", result)}


def keeping(word):
    """A supervisor that chooses the lines which hold a word."""
    return lambda _, body: Say(
        ", ".join(str(n) for n, line in numbered(body).items() if word in line) or "none"
    )


def among_filler(*lines):
    return "\n".join([*FILLER[:40], *lines, *FILLER[40:]])


def refilled(shown, original):
    lines = original.split("\n")
    return GAP.sub(lambda gap: "\n".join(lines[int(gap[1]) - 1 : int(gap[2])]), shown)


async def fetched(proxy, text, **fields):
    agent = Agent(proxy, **fields)
    await agent.step("fetch", text, url="annual-report")
    return (await agent.shown())[-1]


async def test_chosen_lines_arrive_word_for_word_and_the_rest_can_be_recalled(
    supervised, judge, model
):
    judge.will(Say("40-41"))
    agent, lines = Agent(proxy := await supervised(cut_above=10_000)), essay().split("\n")
    await agent.step("fetch", essay(), url="annual-report")
    [shown] = await agent.shown()
    ref = GAP.search(shown)[3]
    assert (
        shown.split("\n")
        == [
            *lines[:26],  # the opening always stays
            f"[leadrope: lines 27-39 omitted; leadrope_recall has the original, ref={ref}]",
            *lines[39:41],
            f"[leadrope: lines 42-80 omitted; ref={ref}]",
            lines[80],
        ]
    )
    assert "Find the revenue." in asked(judge)
    assert "annual-report" in asked(judge)
    assert proxy.metric("tokens_saved") > 0

    await proxy.restart()
    agent.messages.append({"role": "user", "content": "And what came after it?"})
    await agent.ask(calling("leadrope_recall", ref=ref, lines="42-80"))
    assert f"\n42:{lines[41]}\n" in model.last["messages"][-1]["content"]
    assert model.last["messages"][2]["content"] == shown
    assert len(judge.requests) == 1


async def test_whatever_is_chosen_the_markers_name_exactly_what_is_missing(supervised, judge):
    chance, proxy = random.Random(7), await supervised()
    judge.default = lambda _, body: Say(", ".join(map(str, chance.sample([*numbered(body)], 6))))
    for n in range(12):
        lines = [chance.choice(["", "  ", "\n", "# "]) + line for line in FILLER]
        text = "\n".join(lines)
        if n % 2:
            text = f"<returncode>0</returncode>\n<output>\n{text}\n</output>"
        shown = await fetched(proxy, text)
        assert len(shown) < len(text)
        assert refilled(shown, text) == text


async def test_a_marker_names_no_line_after_the_last(supervised, judge):
    judge.default = Say("none")
    shown = await fetched(await supervised(), f"{essay()} {essay(lines=2).replace(chr(10), ' ')}\n")
    assert GAP.search(shown).group(1, 2) == ("27", "81")
    assert shown.endswith("]\n")


async def test_lines_of_a_page_that_the_rules_rewrote_are_counted_and_not_numbered(
    supervised, judge
):
    judge.default = keeping("48,200")
    paragraphs = "".join(f"<p>{line}</p>" for line in among_filler("It was 48,200.").split("\n"))
    html = page().replace("<p>", f"{paragraphs}<p>")
    shown = await fetched(await supervised(), html)
    assert "It was 48,200." in shown
    assert re.search(r"\[leadrope: \d+ lines omitted; ", shown)
    assert not GAP.search(shown)


@pytest.mark.parametrize(
    "lines",
    [
        ["## Third quarter", *FILLER[:5], "It was 48,200."],
        ["7. Annual report https://example.com/2024", *FILLER[:5], "It was 48,200."],
        ["Title: Annual report\nURL: https://example.com/2024", *FILLER[:5], "It was 48,200."],
        ["table Revenue", *(f"  {line}" for line in FILLER[:5]), "  It was 48,200."],
        ["TimeoutError: the second page did not load", *FILLER[:5], "It was 48,200."],
        ["total=812 next=abc", *FILLER[:5], "It was 48,200."],
        ["Total: 212 rows", *FILLER[:5], "It was 48,200."],
        ["year | remark", *(f"2023 | {line}" for line in FILLER[:5]), "2024 | 48,200"],
    ],
    ids=["heading", "address", "labels", "parent", "failure", "field", "total", "table"],
)
async def test_some_lines_stay_although_they_were_not_chosen(supervised, judge, lines):
    judge.default = keeping("48,200")
    shown = await fetched(await supervised(), among_filler(*lines))
    assert f"]\n{lines[0]}\n[leadrope: " in shown
    assert lines[-1] in shown


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("outer", "inner"),
    [
        (["## 2023"], "### Revenue"),
        (["", "2023", "----"], "Revenue:"),
        (["=======", "Results for 2023:"], "## Revenue"),
    ],
    ids=["Markdown", "underlined", "divided"],
)
async def test_a_line_keeps_its_outer_headings_too(supervised, judge, outer, inner, newline):
    """Or it would seem to stand under the last one in view, here that of 2022."""
    judge.default = keeping("48,200")
    earlier = [line.replace("2023", "2022") for line in outer]
    body = among_filler(*outer, *FILLER[:5], inner, *FILLER[:5], "It was 48,200.")
    text = "\n".join(["Report", *earlier, body]).replace("\n", newline)
    shown = await fetched(await supervised(), text)
    assert re.search(r"(?s)2022.*omitted.*2023.*omitted.*Revenue.*omitted.*48,200", shown)


@pytest.mark.parametrize(("stop", "space"), [(".", " "), ("。", ""), ("।", " ")])
async def test_a_page_on_one_line_is_chosen_from_by_its_sentences(supervised, judge, stop, space):
    judge.default = keeping("48,200")
    text = among_filler("It was 48,200.").replace(".", stop).replace("\n", space)
    shown = await fetched(await supervised(), text)
    assert f"It was 48,200{stop}" in shown
    assert len(shown) < len(text) / 2
    # Each marker stands for exactly as many characters as it says.
    pieces = re.split(r"\[leadrope: ([\d,]+) characters of lines 1-1 omitted; [^\]]*\]", shown)
    sizes = [f".{{{size.replace(',', '')}}}" for size in pieces[1::2]]
    pattern = "".join(re.escape(a) + b for a, b in zip(pieces[::2], [*sizes, ""], strict=True))
    assert re.fullmatch(pattern, text)


async def test_no_field_is_cut_out_of_a_long_line(supervised, judge):
    judge.default = Say("none")
    record = {"first": " ".join(FILLER), "price": 5, "second": [" ".join(FILLER[:20]), "Yes."]}
    shown = json.loads(await fetched(await supervised(cut_above=100_000), json.dumps(record)))
    assert "characters omitted" in shown["first"]
    assert (shown.keys(), shown["price"], shown["second"][1]) == (record.keys(), 5, "Yes.")


async def test_a_cell_that_spans_rows_keeps_the_row_that_it_refers_to(supervised, judge):
    judge.default = keeping("48,200")
    others = [f"2023 | {line}" for line in FILLER[:5]]
    rows = ["2024 | costs", *(f"(as above) | {line}" for line in (*FILLER[:3], "48,200"))]
    shown = await fetched(await supervised(), among_filler("year | remark", *others, *rows))
    assert "\n".join(["]", *rows]) in shown


@pytest.mark.parametrize("same_text", [False, True])
async def test_a_search_hit_that_was_found_twice_keeps_what_it_refers_to(
    supervised, judge, same_text
):
    hits = [f"{n}. [Page {n}](https://example.com/{n})\n\n{FILLER[n]}" for n in range(1, 70)]
    again = FILLER[40] if same_text else f"It was 48,200. {FILLER[0]}"
    hits[59] = f"60. [Page 40](https://example.com/40)\n\n{again}"
    judge.default = keeping("60. Page 40" if same_text else "48,200")
    shown = await fetched(await supervised(), "\n\n".join(hits))
    assert "]\n40. Page 40 https://example.com/40\n" in shown
    assert re.search(r"]\n60\. Page 40 \(link (and text )?given earlier\)\n", shown)
    assert again in shown
    assert "Page 41" not in shown


@pytest.mark.parametrize(
    ("title", "source"), [("Page", "\nSource: The Gazette"), ("About https://example.com", "")]
)
async def test_the_earlier_text_of_a_hit_stays_whatever_its_layout(
    supervised, judge, title, source
):
    hits = [f"[{title} {n}](https://example.com/{n}){source}\n\n{FILLER[n]}" for n in range(70)]
    hits[60] = hits[40]
    judge.default = keeping("given earlier")
    shown = await fetched(await supervised(), "\n\n".join(hits))
    assert f"{title} 40 https://example.com/40{source}\n{FILLER[40]}\n" in shown
    assert f"{title} 40 (link and text given earlier)" in shown
    assert f"{title} 50" not in shown


async def test_the_question_has_a_labelled_links_host_and_a_bare_link_whole(supervised, judge):
    links = ["See [the report](https://www.example.com/a_(b)/c).", "https://example.com/bare"]
    await fetched(await supervised(), among_filler(*links))
    assert "41 See [the report](example.com).\n42 https://example.com/bare\n" in asked(judge)


@pytest.mark.parametrize(
    "answer",
    [
        "Revenue was 48,900 EUR.",
        "all but 3-9",
        "0-4",
        "70-9000",
        "9-3",
        "",
        "none, 4",
        "30..60",
        "30~60",
        "30:60",
        "30-",
        "[[30, 60]]",
    ],
)
async def test_an_answer_that_is_not_ranges_of_the_lines_cuts_nothing(supervised, judge, answer):
    judge.will(Say(answer))
    assert await fetched(proxy := await supervised(), essay()) == essay()
    assert proxy.metric("failures_total", part="supervisor") == 1


@pytest.mark.parametrize(
    "answer", ['"40-41"', "```\n40 – 41\n```", "[40, 41]", "41,40.", "40\u201141"]
)
async def test_punctuation_around_the_ranges_does_no_harm(supervised, judge, answer):
    judge.will(Say(answer))
    gaps = GAP.findall(await fetched(await supervised(), essay()))
    assert [gap[:2] for gap in gaps] == [("27", "39"), ("42", "80")]


async def test_parts_are_asked_at_once_and_one_that_fails_stays_whole(supervised, judge):
    text, together = essay(lines=800), asyncio.Barrier(3)

    async def answer(_, body):
        await together.wait()
        return Say("Sorry." if 400 in numbered(body) else "none")

    judge.default = answer
    shown = await fetched(await supervised(cut_above=100_000), text)
    parts = sorted([*numbered(each.json)] for each in judge.requests)
    assert [number for part in parts for number in part] == [*range(1, 802)]
    gaps = [(int(first), int(last)) for first, last, _ in GAP.findall(shown)]
    assert gaps == [(27, parts[0][-1]), (parts[2][0], 800)]


async def test_the_results_of_one_turn_are_asked_about_at_once(supervised, judge):
    together = asyncio.Barrier(3)

    async def answer(_, body):
        await together.wait()
        return keeping("48,200")(_, body)

    judge.default = answer
    agent, years = Agent(await supervised()), ("2021", "2022", "2023")
    await agent.ask(Say(calls=[("fetch", {"url": year}) for year in years]))
    agent.observe(*(among_filler(f"In {year} it was 48,200.") for year in years))
    for year, shown in zip(years, await agent.shown(), strict=True):
        assert f"]\nIn {year} it was 48,200.\n[leadrope: " in shown


async def test_parts_asked_at_once_share_the_budget(supervised, judge):
    judge.default = Say("none", input_tokens=5_000)
    proxy = await supervised(cut_above=100_000, supervisor_budget=8_000)
    await fetched(proxy, essay(lines=800))
    assert len(judge.requests) == 1


@pytest.mark.parametrize(
    ("tool", "arguments", "text"),
    [
        ("bash", {"command": "cat notes.txt"}, essay()),
        ("bash", {"command": "grep -r harbor ."}, essay()),
        ("bash", {"command": "grep -A 80 Harbor models.py"}, essay()),
        ("bash", {"command": "python3 report.py"}, essay()),
        ("bash", {"command": "mvn verify | tail -n 90"}, among_filler("BUILD FAILURE")),
        ("run_tests", {}, among_filler("E   assert 19 == 20")),
        ("TaskOutput", {"id": "a"}, "\n".join(f"ok - {line[:-1]}" for line in FILLER)),
        ("get_object", {"key": "a"}, "\n".join(f"{n}: {s[:-1]}" for n, s in enumerate(FILLER))),
        ("Skill", {"skill": "deploy"}, essay()),
        ("find_symbol", {"name": "Shop"}, SOURCE),
        ("find_usages", {"name": "Shop"}, "\n".join(f"src/a.py:7: {line}" for line in FILLER)),
        ("AskUserQuestion", {"question": "What is needed?"}, essay()),
        ("fetch", {"url": "a"}, essay()[:3_000]),
        ("fetch", {"url": "a"}, essay().replace("\n", " ").replace(".", "")),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
async def test_some_results_are_not_asked_about(supervised, judge, tool, arguments, text):
    agent = Agent(await supervised(cut_above=10_000))
    await agent.step(tool, text, **arguments)
    assert await agent.shown() == [text]
    assert judge.requests == []


async def test_a_page_that_a_command_downloads_is_asked_about(supervised, judge):
    judge.default = Say("none")
    agent = Agent(await supervised())
    await agent.step("bash", essay(), command="curl -s https://example.com/report")
    assert GAP.search((await agent.shown())[0])


@pytest.mark.parametrize("opening", ["Exit code 2", "Error: the export failed"])
async def test_a_failure_stays_whole(supervised, judge, opening):
    judge.default = ruling("approve")
    assert await fetched(await supervised(), essay(opening)) == essay(opening)
    assert not any(numbered(each.json) for each in judge.requests)


async def test_a_repeated_call_gets_everything(supervised, judge):
    judge.default = Say("none")
    agent = Agent(await supervised())
    for _ in range(2):
        await agent.step("fetch", essay(), url="a")
    first, second = await agent.shown()
    assert (bool(GAP.search(first)), second) == (True, essay())


@pytest.mark.parametrize(("name", "pays"), [("gpt-5", False), ("gpt-5-mini", True)])
async def test_it_is_asked_only_where_the_prices_say_that_it_pays(start, judge, name, pays):
    judge.default = Say("none")
    shown = await fetched(await start(supervisor_model=name, supervisor_url=judge.url), essay())
    assert (shown != essay()) == len(judge.requests) == pays


async def test_it_is_told_what_the_person_asked_last(supervised, judge):
    judge.default = Say("none")
    agent = Agent(await supervised())
    await agent.ask(Say("It was 48,200 EUR."))
    agent.messages.append({"role": "user", "content": "Now count the ships."})
    await agent.step("fetch", essay(), url="a")
    await agent.ask()
    assert "Now count the ships." in asked(judge)


async def test_a_report_keeps_its_answer(supervised, judge):
    judge.will(Say("none"))
    proxy, report = await supervised(), among_filler("**Conclusion:** the figure is right.")
    manager, task = Agent(proxy), "Check the harbor figure against the ledger."
    await manager.ask(calling("auditor", task=task))
    await Agent(proxy, task, system="You are an auditor.").ask(Say(report))
    manager.observe(report)
    [shown] = await manager.shown()
    assert "]\n**Conclusion:** the figure is right.\n[leadrope: " in shown
    assert proxy.metric("interventions_total", trigger="report", action="correct_observation") == 1
