import pytest

from leadrope.policies.history.messages import Call
from leadrope.policies.purify import Context
from leadrope.policies.purify.html import purify

HEAD = f"<head><title>Tides</title><script>{'track(1 < 2);' * 200}</script></head>"
ARTICLE = "".join(f"<p>Paragraph {n} says {'something long ' * 9}</p>" for n in range(5))
MENU = "".join(f'<li><a href="/section/{n}">Section {n}</a></li>' for n in range(300))


def page(body):
    return f"<!DOCTYPE html><html>{HEAD}<body>{body}</body></html>"


def shown(body):
    return purify(page(body), Context()).text.split("\n", 2)[2]


@pytest.mark.parametrize(
    ("body", "markdown"),
    [
        ("<h2>High <b>tide</b></h2><p>at\n  six<p>or 7", "## High tide\nat six\nor 7"),
        ('See <a href="/a?id=1"> the chart</a>.', "See [the chart](/a?id=1)."),
        ('<a href="/a"><h3>Card</h3><p>text</p></a>', "[Card text](/a)"),
        ("<ul><li><p>one<li>two</ul>", "- one\n- two"),
        ("<ol start=3><li>mix<li>bake</ol>", "3. mix\n4. bake"),
        ("<s>$20</s> $15 per m<sup>2</sup>", "~~$20~~ $15 per m^{2}"),
        ("<pre>if a &lt; b:\n\treturn  1</pre>", "```\nif a < b:\n\treturn  1\n```"),
        ('<img alt="A map" src="m.png"><!-- <p>no</p> --><style>p{}</style>', "(image: A map)"),
        ("<table><tr><th>a<th>b<tr><td>1<td>2|3</table>", "|a|b|\n|-|-|\n|1|2\\|3|"),
        (
            "<table><tr><td rowspan=2>a<td>b<td>c<tr><td colspan=2>d</table>",
            "|a|b|c|\n|(as above)|d (2 columns)||",
        ),
        (
            '<form action="/s"><input name="q" required><select name="n"><option value="1">One'
            "<option selected>Two</select><button>Go</button></form>",
            '[form action="/s"]\n[input required name=q] '
            "[select name=n: One {value=1} | Two {selected}] [button: Go]",
        ),
    ],
)
def test_markup_becomes_markdown(body, markdown):
    assert shown(body) == markdown


def test_the_marker_says_what_is_missing_and_how_to_get_it():
    clean = purify(page(ARTICLE), Context(ref="abc123", recallable=True))
    first, second = clean.text.split("\n")[:2]
    assert clean.lossy
    assert first.startswith("[leadrope: HTML as Markdown")
    assert first.endswith("leadrope_recall has the original, ref=abc123]")
    assert second == "Title: Tides"


def test_a_long_menu_is_cut_and_counted_but_its_search_box_stays():
    body = f'<nav><ul>{MENU}</ul><input name="q"></nav>{ARTICLE}'
    note, _, text = purify(page(body), Context()).text.partition("\n")
    omitted = 300 - text.count("Section ")
    assert 0 < omitted < 300
    assert f", {omitted} menu links;" in note
    assert "[input name=q]" in text


@pytest.mark.parametrize(
    "body",
    [
        f"<ul>{MENU}</ul>{ARTICLE}",
        f"<nav><ul>{MENU}</ul></nav>",
        f'<div class="has-sidebar"><h1>Index</h1><ul>{MENU}</ul>{ARTICLE}</div>',
        f"<article><header><ul>{MENU}</ul></header>{ARTICLE}</article>",
    ],
    ids=["an index", "a portal", "a wrapper", "an article's header"],
)
def test_links_that_are_the_content_all_stay(body):
    assert shown(body).count("](/section/") == 300


def test_text_before_and_after_the_page_is_kept():
    text = purify(f"HTTP/1.1 404 Not Found\n\n{page(ARTICLE)}\nexit 22", Context()).text
    assert text.startswith("HTTP/1.1 404 Not Found\n\n[leadrope")
    assert text.endswith("\nexit 22")


def test_a_page_cut_off_inside_a_tag_keeps_its_text_and_the_notice():
    text = page(ARTICLE).removesuffix("</body></html>") + '<a href="/x\n[output truncated]'
    short = purify(text, Context()).text
    assert "Paragraph 4" in short
    assert short.endswith("[output truncated]")


def test_markup_that_a_command_built_or_picked_out_is_left_alone():
    def shell(command):
        return Context(call=Call("bash", f'{{"command": "{command}"}}'))

    assert purify(page(MENU), shell("make render")) is None
    assert purify(MENU, shell("grep -A 20 menu index.html")) is None
    assert purify(page(MENU), shell("curl -s x.test")).kind == "html"


def test_a_fragment_is_converted_unless_the_agents_code_printed_it():
    assert "- [Section 7](/section/7)" in purify(MENU, Context()).text
    assert purify(MENU, Context(call=Call("python_interpreter", "print(soup.ul)"))) is None


@pytest.mark.parametrize(
    "text",
    [
        "List<String> names = new ArrayList<>();\n" * 50,
        "<project>" + "<dependency><version>1</version></dependency>" * 50,
        "{% block menu %}" + MENU,
        f"Use this:\n```\n{page(ARTICLE)}\n```",
        f'TEMPLATE = """\n{page(ARTICLE)}\n"""',
        page('<div id="root"></div>'),
        "<html><body><p>Small</p></body></html>",
    ],
    ids=lambda text: text[:20],
)
def test_other_text_is_not_mangled(text):
    assert purify(text, Context()) is None


@pytest.mark.parametrize("unit", ["<div>", "<b>", "<table><td>", "<div><!--</div>-->"])
def test_a_page_too_deep_to_parse_quickly_is_left_alone(unit):
    assert purify(page(unit * 5000 + "the bottom"), Context()) is None


@pytest.mark.parametrize("unit", ["<span><div></span>", "<li><b>x", "<p><font>x", "<a href=/>x"])
def test_tags_that_are_never_closed_do_not_count_as_depth(unit):
    assert "the ? bottom" in shown(unit * 500 + "<p>the \ud83d bottom<style>" + " " * 9000)


def test_the_label_of_a_list_does_not_fall_to_its_first_item():
    items = '<li class="one item among those of the list">Dark</li>' * 30
    text = purify(f'<html><ul aria-label="Themes">{items}</ul></html>', Context()).text
    assert "[ul aria-label=Themes]\n- Dark\n" in text
