"""What Chat Completions and Responses have in common."""

from abc import ABC
from collections.abc import Collection, Sequence

from msgspec.structs import replace

from leadrope.policies.history.messages import Tool, parse_json

from .base import Dialect
from .rawjson import Json, word


class OpenAI(Dialect, ABC):
    most_tools = 128

    def fitted(self, tools: Sequence[Tool], own: Collection[Tool]) -> Sequence[Tool]:
        """Some servers refuse a function among hosted tools, or a loose one among strict ones."""
        named = [tool for tool in own if tool.name]
        if not named:
            return ()
        tools = super().fitted(tools, own)
        return [_strict(tool) for tool in tools] if all(t.strict for t in named) else tools


def well_formed(call: Json) -> Json:
    """Servers that parse a history's arguments refuse any but an object."""
    if "<|" in word(call.get("name")):  # A server has left a token of its template in the name.
        call = call | {"name": call["name"].partition("<|")[0]}
    arguments = call.get("arguments")
    is_broken = isinstance(arguments, str) and not isinstance(parse_json(arguments), dict)
    return call | {"arguments": "{}"} if is_broken else call


def _strict(tool: Tool) -> Tool:
    """A strict schema must require every property, and allow no others."""
    closed = {"required": list(tool.parameters["properties"]), "additionalProperties": False}
    return replace(tool, parameters=tool.parameters | closed, strict=True)
