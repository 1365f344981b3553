"""The coding agents. Each has a module that finds its base URL as the agent itself would.

A module changes no more than it must. If it overlooks a base URL, that one then still wins, and
the requests miss the proxy rather than reach the wrong host.
"""

import re
from collections.abc import Callable
from pathlib import PurePath
from typing import NamedTuple

from ..arguments import Arguments
from ..plan import Plan
from . import aider, claude, codex, gemini, opencode, qwen


class Agent(NamedTuple):
    name: str
    command: str
    package: str
    redirect: Callable[[Plan], None]  # raises Unsupervised


AGENTS = (
    Agent("Claude Code", "claude", "@anthropic-ai/claude-code", claude.redirect),
    Agent("Codex", "codex", "@openai/codex", codex.redirect),
    Agent("OpenCode", "opencode", "opencode-ai", opencode.redirect),
    Agent("Gemini CLI", "gemini", "@google/gemini-cli", gemini.redirect),
    Agent("Qwen Code", "qwen", "@qwen-code/qwen-code", qwen.redirect),
    Agent("aider", "aider", "aider-chat", aider.redirect),
)
_RUNNERS = ("npx", "bunx", "uvx")


def recognise(command: list[str]) -> tuple[Agent | None, Arguments]:
    name, at = re.sub(r"\.(exe|cmd)$", "", PurePath(command[0]).name), 0
    if name in _RUNNERS:
        at = next((i for i, word in enumerate(command) if i and not word.startswith("-")), 0)
        name = re.sub(r"(?<=.)@.*", "", command[at])  # without a version
    agent = next((each for each in AGENTS if name in (each.command, each.package)), None)
    return agent, Arguments(list(command), at + 1)
