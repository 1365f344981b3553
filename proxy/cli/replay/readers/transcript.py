"""A transcript holds each message once. Rebuild from it the request behind each reply."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from msgspec import Raw

from leadrope.policies.history.messages import Tool, digest

from ....dialects import Dialect, rawjson
from ....dialects.base import Fields
from ....dialects.rawjson import Json
from ....support.usage import Usage
from ..recording import Recording, raw


@dataclass
class Reply:
    """One reply of the model, as far as it has been read."""

    line: int
    model: str
    at: float | None
    usage: Usage = field(default_factory=Usage)
    items: list[Json] = field(default_factory=list)
    id: str = ""


@dataclass
class Transcript:
    dialect: Dialect
    shell: str  # a tool that the agent surely had, for as long as it has called none
    fields: Fields = field(default_factory=dict)  # of a request, as far as they are on record
    tools_known: bool = False
    _called: dict[str, None] = field(default_factory=dict)

    def recording(self, history: Sequence[Raw], reply: Reply) -> Recording:
        fields = self.fields | {
            "model": raw(reply.model),
            self.dialect.history: rawjson.raw(history),
        }
        if not self.tools_known:
            calls = [call.name for item in reply.items for call in self.dialect.read(item)[0].calls]
            self._called |= dict.fromkeys([self.shell, *calls])
            fields["tools"] = raw([self.dialect.write_tool(Tool(name)) for name in self._called])
        return Recording(
            reply.line,
            self.dialect,
            fields,
            reply.items,
            reply.usage if reply.usage.input else None,
            reply.at,
            reply.id or digest(repr(reply.usage), repr(reply.items)),  # a fork has new times
            self.tools_known,
        )
