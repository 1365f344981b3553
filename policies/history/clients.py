"""Which coding agent sent a request, and where it stands in that agent's session."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from .messages import clip, digest, parse_json
from .trace import Trace


@dataclass(frozen=True)
class Client:
    name: str
    user_agent: str = ""  # a part of that header
    instructions: str = ""  # how its system prompt opens, where the header is a library's
    session: str = ""  # the header with the id that sub-agents share
    own: str = ""  # the header with the id of one conversation
    parent: str = ""  # the header with the id of the conversation that started it
    has_tools: bool = True
    has_preamble: bool = False  # it makes up an exchange, and the task comes last


CLIENTS = (
    Client(
        "claude-code",
        "claude-cli/",
        session="x-claude-code-session-id",
        own="x-claude-code-agent-id",
    ),
    Client(
        "codex", "codex", session="session-id", own="thread-id", parent="x-codex-parent-thread-id"
    ),
    Client("opencode", "opencode/", own="x-session-id", parent="x-parent-session-id"),
    Client("gemini-cli", "GeminiCLI"),
    Client("qwen-code", "QwenCode/", has_preamble=True),
    Client(
        "aider",
        instructions="Act as an expert software developer.",
        has_tools=False,
        has_preamble=True,
    ),
)
# What clients put around a person's words.
_CONTEXT = re.compile(
    r"<(system-reminder|\w{0,20}(?:context|instructions|environment)\w{0,20}|ide_\w{1,20}"
    r"|local-command-\w{1,20})>.*?(?:</\1>|\Z)|^# AGENTS\.md instructions for [^\n]*",
    re.S | re.M | re.I,
)
_SEARCHED = 400_000  # characters


@dataclass(frozen=True)
class Session:
    client: Client
    id: str  # of this conversation; empty if the client sends none
    parent: str
    root: str
    role: str
    is_side: bool  # a request beside the work, such as for a title

    def agent(self, trace: Trace, thread: str, *, has_parent: bool) -> str:
        """The name of a new conversation's agent."""
        if self.is_side:
            return self.side_agent(trace)
        if has_parent or self.parent:
            return f"{self.client.name}/{self.role or f'subagent-{digest(self.id or thread)[:4]}'}"
        return self.client.name

    def side_agent(self, trace: Trace) -> str:
        return f"{self.client.name}/side-{digest(trace.instructions[-200:])[:4]}"


def session_of(headers: Mapping[str, str], trace: Trace) -> Session | None:
    """`headers` must ignore the case of names."""
    user_agent = headers.get("user-agent", "")
    for client in CLIENTS:
        if client.user_agent in user_agent and trace.instructions.startswith(client.instructions):
            root, own, parent = (
                headers.get(n, "") for n in (client.session, client.own, client.parent)
            )
            parent = parent or (root if own not in ("", root) else "")
            is_side = client.has_tools and not trace.tools
            return Session(client, own or root, parent, root, _role(headers), is_side)
    return None


def task_of(trace: Trace, session: Session | None) -> str:
    """What the person asked, without the context that the client sends beside it."""
    if session and session.is_side:
        return ""
    task = trace.task
    if session and session.client.has_preamble:
        spoken = (r.words for r in reversed(trace.readings) if r.message.role == "user")
        task = next(filter(None, spoken), task)
    return _CONTEXT.sub("", task[:_SEARCHED]).strip() or task


def _role(headers: Mapping[str, str]) -> str:
    """Codex names a sub-agent by its path, such as /root/reviewer."""
    turn = parse_json(headers.get("x-codex-turn-metadata", "").encode(errors="replace").decode())
    path = turn.get("agent_name") if isinstance(turn, dict) else None
    return clip(path.partition("/root/")[2], 60) if isinstance(path, str) else ""
