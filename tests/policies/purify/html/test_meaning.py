"""Whatever a page says by its markup, its Markdown says too."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from leadrope.policies.purify import Context
from leadrope.policies.purify.html import purify

SEEDED = settings(derandomize=True, max_examples=150, deadline=None, database=None)
CSS = """
.old {color: grey; text-decoration: red line-through} .gone, .tabs .tab {display: none}
.tabs .tab.on {display: block} .last::after {content: "Last one"} .wide {display: none}
@media (min-width: 40em) {.wide {display: flex} .narrow {display: none}}
"""
PROSE = f"<p>{'The ferry leaves at noon. ' * 300}</p>"


def shown(body):
    style = CSS + ".filler {margin: 0}" * 500
    page = f"<!doctype html><html><head><style>{style}</style></head><body>{body}</body></html>"
    return purify(page, Context()).text.partition("\n")[2]


@pytest.mark.parametrize(
    ("body", "markdown"),
    [
        ("<span class=old>64</span> 41", "~~64~~ 41"),
        ("<del>30</del><ins>45</ins>", "~~30~~(inserted: 45)"),
        ("<p hidden>a<p style='DISPLAY: None'>b<p>c", "(hidden: a)\n(hidden: b)\nc"),
        ("<dialog>Deleted</dialog><dialog open>Sure?</dialog>", "(hidden: Deleted)\nSure?"),
        ("<div class=tabs><p class=tab>a<p class='tab on'>b</div>", "(hidden: a)\nb {.on}"),
        (
            "<p class=tab>a<p class=wide>b<p class=narrow>c<p class='hidden md:block'>d",
            "a\nb\nc\nd",
        ),
        ("<p class=last>Desk", "Desk Last one"),
        ("1101<sub>2</sub> 2<sup>2<sup>n</sup>+1</sup>", "1101_{2} 2^{2^{n}+1}"),
        ("<math><mfrac><mn>1</mn><mn>2</mn></mfrac></math>", "frac(1, 2)"),
        ("19<span>99</span> <span>a</span><span>b</span> <b>c</b>d", "19 99 a b cd"),
        ("<ul><li>a<ol reversed><li>b<li>c</ol><li>d</ul>", "- a\n  2. b\n  1. c\n- d"),
        ("<ol type=a><li>a<li value=4>b</ol>", "a. a\nd. b"),
        ("<blockquote><p>a<p>b</blockquote>c", "> a\n> b\nc"),
        ("<dl><dt>a<dd>1<dt>b<dt>c<dd>2</dl>", "a\n: 1\nb\nc\n: 2"),
        ("<ul><li>a<li class=épuisé>b<li><b>c</b></ul>", "- a\n- b {.épuisé}\n- **c**"),
        ("<p data-stock=0>a<p data-stock=4>b", "a {data-stock=0}\nb {data-stock=4}"),
        ("<p>a <img alt=Sold><p>b <img alt=Sold>", "a (image: Sold)\nb (image: Sold)"),
        ("<svg><title>Yes</title><path d='M0'/></svg> next", "(image: Yes) next"),
        ("<span aria-label='4 of 5'>★★★★★</span>", '★★★★★ {aria-label="4 of 5"}'),
        ("<p role=switch aria-checked=false>Wifi", "Wifi {aria-checked=false}"),
        ("<button disabled>Buy</button>", "[button disabled: Buy]"),
        ("<progress value=3 max=9></progress>", "[progress value=3 max=9]"),
        ("Desk <meta itemprop=price content=12>", "Desk {itemprop=price content=12}"),
        ("<iframe src=/map>old</iframe>", "(iframe: /map)"),
        ("<x-a><template shadowrootmode=open>a</template><template>b</template></x-a>", "a"),
        ("<pre>a\n\n  <del>b</del><br>c</pre>", "```\na\n\n  ~~b~~\nc\n```"),
        ("<div style='white-space: pre'>a\n  b</div>", "a\n  b"),
    ],
)
def test_markup_keeps_its_meaning(body, markdown):
    assert shown(body) == markdown


@pytest.mark.parametrize(
    ("cell", "markdown"),
    [
        ("<td><i class='fa fa-check'></i>", "{.fa .fa-check}"),
        ("<td><svg><use href='#no'/></svg>", "(image: #no)"),
        ("<td><img src='/i/tick.png' alt=''>", "(image: tick.png)"),
        ("<td style='background: red'>", "{background=red}"),
        ("<td>1<br>2", "1<br>2"),
        ("<td hidden>1", "(hidden: 1)"),
    ],
)
def test_a_cell_that_says_something_is_never_empty(cell, markdown):
    assert shown(f"<table><tr><td>a{cell}</table>") == f"|a|{markdown}|"


def test_a_tables_footer_comes_last_and_is_no_row():
    table = "<table><tfoot><tr><th>Total<td>3<tbody><tr><td>a<td>1<tr><td>b<td>2</table>"
    assert shown(table) == "|a|1|\n|b|2|\n(footer: |Total|3|)"


@pytest.mark.parametrize(
    ("source", "data"),
    [
        ('<script type="application/json">{"rent": "1 385"}</script>', '{"rent":"1 385"}'),
        ("<script>var flats=[{rent: 5}]; flats.map(draw)</script>", "var flats=[{rent:5}]"),
        ("<script>var rent=1385, t=0</script>", "var rent=1385"),
        ("<script>draw({rent: 5 * weeks})</script>", "draw({rent:5…"),
        ("<div data-page='{\"rent\":5}'></div>", '{"rent":5}'),
    ],
)
@pytest.mark.parametrize("text", ["Loading", PROSE], ids=["alone", "beside an article"])
def test_data_in_a_script_is_shown(source, data, text):
    assert shown(text + source).endswith(f"\nScript excerpt: {data}")


def test_large_data_is_shown_where_it_is_the_page_and_otherwise_counted():
    data = f'{{"note":"{"x" * 9000}"}}'
    script = f'<script type="application/json">{data}</script>'
    assert data in shown(f"Loading{script}")
    note = purify(f"<html><body>{PROSE}{script}</body></html>", Context()).text.split("\n")[0]
    assert f"{len(data)} characters of data in scripts" in note


HIDING = ["div hidden", "span class=gone", "section style='visibility:hidden'"]
STRIKING = ["s", "span class=old", "div style='text-decoration:line-through'"]
NEUTRAL = ["div", "span", "em", "nav", "footer", "blockquote", "details", "x-card", "label"]
TREES = st.recursive(
    st.none(),
    lambda inner: st.tuples(
        st.sampled_from(HIDING + STRIKING + NEUTRAL), st.lists(inner, min_size=1, max_size=3)
    ),
    max_leaves=20,
)


def markup(tree, words, above=()):
    if tree is None:
        words.append((bool({*HIDING} & {*above}), bool({*STRIKING} & {*above})))
        return f"w{len(words)}w"
    tag, children = tree
    inside = "".join(markup(child, words, (*above, tag)) for child in children)
    return f"<{tag}>{inside}</{tag.split()[0]}>"


@SEEDED
@given(TREES)
def test_every_word_stays_in_order_and_is_marked_just_when_hidden_or_struck(tree):
    words, read, hidden, struck = [], [], False, False
    for token in re.findall(r"\(hidden: |\)|~~|w\d+w", shown(markup(tree, words))):
        if token[0] == "w":
            assert token == f"w{len(read) + 1}w"
            read.append((hidden, struck))
        elif token == "~~":
            struck = not struck
        else:
            hidden = token != ")"
    assert read == words


SPANS = st.tuples(st.integers(1, 3), st.integers(1, 3))


@SEEDED
@given(st.lists(st.lists(SPANS, min_size=2, max_size=4), min_size=1, max_size=5))
def test_every_cell_stands_in_the_column_where_a_browser_draws_it(rows):
    taken, places, table = set(), [], ""
    for y, row in enumerate(rows):
        table, x = table + "<tr>", 0
        for width, height in row:
            while (x, y) in taken:
                x += 1
            table += f"<td colspan={width} rowspan={height}>c{len(places)}c"
            places.append((x, y))
            taken |= {(x + i, y + j) for i in range(width) for j in range(height)}
            x += width
    grid = [line.split("|")[1:] for line in shown(f"<table>{table}</table>").split("\n")]
    assert all(grid[y][x].startswith(f"c{n}c") for n, (x, y) in enumerate(places))
