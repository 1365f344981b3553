"""Claude Code's transcripts: ~/.claude/projects/PROJECT/SESSION.jsonl, and its sub-agents' beside.

Each row names its parent, so a session is a tree: a rewind starts a branch, and a compaction or a
sub-agent starts a root. A reply has a row for each of its blocks.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from msgspec import Raw
from msgspec.structs import replace
from propcache import cached_property

from leadrope.policies.history.messages import digest, strings

from ...dialects import ANTHROPIC
from ...dialects.base import Fields
from ...dialects.rawjson import Json, mapping, objects, word
from ...support import tokens
from ...support.cache import Cache
from ..recording import CLAUDE_CODE, Origin, Recording, Reply, raw
from ..source import Row
from ..times import moment

_BOOKKEEPING = ("file-history-snapshot", "queue-operation")  # all that some sessions hold
_OPEN_REPLIES = 16  # parallel agents interleave the rows of their replies
_REWINDABLE = 32 << 20  # bytes of rows that a later one can still name as its parent


def recognises(value: Any) -> bool:
    row = mapping(value)
    return _is_message(row) or "leafUuid" in row or row.get("type") in _BOOKKEEPING


def _is_message(row: Json) -> bool:
    return row.get("type") in ("user", "assistant") and "content" in mapping(row.get("message"))


def read(rows: Iterator[Row]) -> Iterator[Recording]:
    session = _Session()
    for line, value in rows:
        session.add(line, mapping(value))
        yield from session.recordings(leaving=_OPEN_REPLIES)
    yield from session.recordings(leaving=0)


@dataclass(eq=False)
class _Node:
    """Someone's message, or a reply with the results of its calls."""

    parent: _Node | None
    said: Json | None = None
    reply: Reply | None = None
    blocks: list[Json] = field(default_factory=list)  # of the reply
    results: list[Json] = field(default_factory=list)
    origin: Origin = field(default_factory=Origin)
    sent: list[Raw] | None = None  # the history that the reply answered, until the next takes it

    @cached_property
    def items(self) -> list[Raw]:
        answers = [{"role": "user", "content": self.results}] if self.results else []
        return [
            raw(item) for item in ([*self.reply.items, *answers] if self.reply else [self.said])
        ]

    def history(self) -> list[Raw]:
        """Builds on that of the reply before, so that a long session is not walked every time."""
        since, node, start = list[_Node](), self.parent, list[Raw]()
        while node:
            since.append(node)
            if node.sent is not None:
                start, node.sent = node.sent, None
                break
            node = node.parent
        self.sent = start + [item for each in reversed(since) for item in each.items]
        return self.sent


class _Session:
    def __init__(self) -> None:
        self._fields: Fields = {"cache_control": _marker(long=False)}
        self._projects: dict[str, str] = {}  # where each session began, since its shell moves on
        # Nodes by the id of a row, a reply or a call. An agent's name leads to its latest node.
        self._nodes: Cache[str, _Node | None] = Cache(_REWINDABLE)
        self._open: deque[_Node] = deque()

    def add(self, line: int, row: Json) -> None:
        agent = f"agent {row.get('agentId') or row.get('parent_tool_use_id')}"
        progress = mapping(row.get("data"))
        if row.get("type") == "api-request-shape":
            shape = mapping(row.get("shape"))
            self._fields |= {name: raw(shape[name]) for name in shape.keys() & {"system", "tools"}}
        elif progress.get("type") == "agent_progress":  # a sub-agent's row, inside its parent's
            name = progress.get("agentId") or row.get("parentToolUseID")
            whose = {"agentId": name, "sessionId": row.get("sessionId")}
            self.add(line, mapping(progress.get("message")) | whose)
        if folder := word(row.get("cwd")):
            self._projects.setdefault(word(row.get("sessionId")), folder)
        uuid = word(row.get("uuid"))
        if not (uuid or _is_message(row)) or self._named(uuid):
            return
        parent = None
        if (named := row.get("parentUuid", agent)) is not None:
            parent = self._named(named) or self._named(agent)
        node = self._place(line, row, parent)
        self._nodes.put(uuid, node, sum(map(len, strings(row.get("message")))))
        self._nodes.put(agent, node)

    def recordings(self, leaving: int) -> Iterator[Recording]:
        while len(self._open) > leaving:
            node = self._open.popleft()
            reply = node.reply
            assert reply
            if (usage := reply.usage).cache_write:
                self._fields["cache_control"] = _marker(long=usage.cache_write_1h > 0)
            spoken = [block for block in node.blocks if "thinking" not in word(block.get("type"))]
            if len(spoken) < len(node.blocks):  # the thinking itself is often not on record
                reply.thinking = max(0, usage.output - _written(spoken))
            calls = [word(block.get("id")) for block in node.blocks if "input" in block]
            reply.id = digest(reply.id or repr(node.blocks), str(usage.input), *calls)
            yield Recording(ANTHROPIC, dict(self._fields), node.history(), reply, node.origin)

    def _place(self, line: int, row: Json, parent: _Node | None) -> _Node | None:
        """The end of the history, with this row in it."""
        message = mapping(row.get("message"))
        if row.get("type") == "assistant":
            return self._replied(line, row, _Node(parent))
        blocks = objects(message.get("content"))
        # The results of parallel calls have different parents, but make one message.
        if blocks and (asker := self._named(blocks[0].get("tool_use_id"))):
            asker.results += blocks
            return parent
        if row.get("type") == "user" and message.get("content"):
            return _Node(parent, {"role": "user", "content": message["content"]})
        if reminders := [word(each.get("content")) for each in objects(row.get("rendered"))]:
            role = word(row.get("renderedRole")) or "user"
            return _Node(parent, {"role": role, "content": "\n".join(reminders)})
        return parent

    def _replied(self, line: int, row: Json, new: _Node) -> _Node | None:
        message = mapping(row.get("message"))
        name, model = word(message.get("id")), word(message.get("model"))
        if model == "<synthetic>":  # an error or a notice, which no provider wrote
            return new.parent
        node, usage = self._named(name) or new, ANTHROPIC.usage(message)
        is_over = node.results or node is not new.parent
        if is_over and node.reply and 0 < node.reply.usage.input < usage.input:
            node = new  # Some gateways give every reply one id, but each request is longer.
        if not (reply := node.reply):
            turn = {"role": "assistant", "content": node.blocks}
            at, session = moment(row.get("timestamp")), word(row.get("sessionId"))
            reply = node.reply = Reply(line, model, at, items=[turn], id=name)
            is_sub_agent = bool(row.get("agentId") or row.get("isSidechain"))
            node.origin = Origin(
                CLAUDE_CODE, self._projects.get(session, ""), session, is_sub_agent
            )
            self._nodes.put(name, node)
            self._open.append(node)
        content = message.get("content")
        blocks = [{"type": "text", "text": content}] if word(content) else objects(content)
        node.blocks += [block for block in blocks if block not in node.blocks]
        for block in blocks:
            self._nodes.put(word(block.get("id")), node)
        # A row from before its reply's end counts too little output, and often no later one comes.
        output = max(usage.output, 0 if message.get("stop_reason") else _written(node.blocks))
        if output >= reply.usage.output or message.get("stop_reason"):
            reply.usage = replace(usage, output=output)
            reply.side_usage = ANTHROPIC.side_usage(message)
            reply.uncounted_output = output - usage.output
        return node if node is new else new.parent

    def _named(self, name: Any) -> _Node | None:
        return self._nodes.get(name) if word(name) else None


def _marker(*, long: bool) -> Raw:
    """Claude Code always asks for the cache, so Leadrope would add no marker."""
    return raw({"type": "ephemeral", "ttl": "1h" if long else "5m"})


def _written(blocks: list[Json]) -> int:
    texts = strings([block.get(key) for block in blocks for key in ("text", "thinking", "input")])
    return sum(map(tokens.count, texts))
