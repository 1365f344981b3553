"""The docs link to what exists, list the whole interface, and show commands that parse."""

import re
import shlex
from pathlib import Path

import pytest
import typer

from leadrope.proxy.cli import app
from leadrope.proxy.settings import Settings

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.M | re.S)
LEADROPE = typer.main.get_command(app)

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def prose(page):
    return FENCED.sub("", page.read_text("utf-8"))


def spelled(*names):
    """Everything that these pages set as code."""
    texts = (prose(ROOT / "docs" / name) for name in names)
    return {word for text in texts for word in re.findall(r"`([\w-]+)", text)}


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


def links(page):
    without_code = re.sub(r"`[^`]*`", "", prose(page))
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", without_code):
        path, _, anchor = link.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def commands(group):
    for command in group.commands.values():
        yield from commands(command) if hasattr(command, "commands") else [command]


@each_page
def test_every_link_leads_somewhere(page):
    broken = [
        f"{target.name}#{anchor}"
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert not broken


@each_page
def test_every_source_file_that_is_named_exists(page):
    named = re.findall(r"`((?:proxy|policies|tests|examples|deploy|\.ci)/[\w./-]*)`", prose(page))
    assert not [path for path in named if not (ROOT / path).exists()]


def test_the_readme_leads_to_every_page():
    linked = {target for target, _ in links(ROOT / "README.md")}
    assert set(ROOT.glob("docs/*.md")) <= linked


def test_the_table_of_settings_lists_exactly_the_settings():
    rows = re.findall(r"^\| `(\w+)` \|", prose(ROOT / "docs/settings.md"), re.M)
    assert sorted(rows) == sorted(Settings.model_fields)


def test_every_flag_is_a_setting_or_is_described():
    flags = {
        parameter.opts[0]
        for command in commands(LEADROPE)
        for parameter in command.params
        if parameter.opts[0].startswith("--") and parameter.name not in Settings.model_fields
    }
    assert "--fail-on-loss" in flags
    assert flags <= spelled("commands.md", "radio.md", "replay.md", "settings.md")


async def test_every_metric_is_described(proxy):
    scraped = (await proxy.get("/metrics")).body.decode()
    names = set(re.findall(r"^# TYPE leadrope_(\w+) ", scraped, re.M))
    assert "tokens_saved" in names
    assert {name for name in names if not name.endswith("_created")} <= spelled("metrics.md")


@each_page
def test_every_command_that_is_shown_parses(page):
    blocks = FENCED.findall(page.read_text("utf-8"))
    shell = "".join(text for kind, text in blocks if kind in ("sh", "console"))
    for line in re.findall(r"^(?:\$ )?leadrope (.*)", shell.replace("\\\n", ""), re.M):
        command, words = LEADROPE, shlex.split(line, comments=True)
        while words and words[0] in getattr(command, "commands", ()):
            command = command.commands[words.pop(0)]
        assert command is not LEADROPE or words[0].startswith("--"), line
        context = typer.Context(command, **command.context_settings)
        _, unknown, _ = command.make_parser(context).parse_args(words)
        assert not unknown, line
