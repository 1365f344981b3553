"""What Chat Completions and Responses have in common."""

from __future__ import annotations

from abc import ABC
from collections.abc import Collection, Sequence

from msgspec.structs import replace

from leadrope.policies.history.messages import Tool

from .base import Dialect


class OpenAI(Dialect, ABC):
    most_tools = 128

    def fitted(self, tools: Sequence[Tool], own: Collection[Tool]) -> Sequence[Tool]:
        """Some servers refuse a function among hosted tools, or a loose one among strict ones."""
        named = [tool for tool in own if tool.name]
        if not named:
            return ()
        return [_strict(tool) for tool in tools] if all(t.strict for t in named) else tools


def _strict(tool: Tool) -> Tool:
    closed = {"required": list(tool.parameters["properties"]), "additionalProperties": False}
    return replace(tool, parameters=tool.parameters | closed, strict=True)
