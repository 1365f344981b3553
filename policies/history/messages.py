"""A conversation's messages, free of any wire format."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import msgspec
from propcache import cached_property

Role = Literal["system", "user", "assistant", "tool"]
_REMARKS = frozenset(
    ("explanation", "justification", "rationale", "reasoning", "task_progress", "thought")
)
_COMMANDS = frozenset(("command", "cmd", "code", "script", "pattern", "query"))
_RUN_KEYS = ("command", "cmd", "commands", "script", "code", "input")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
LONGEST_COMMAND = 20_000


def digest(*parts: str) -> str:
    """A short name for some content. Stored records are keyed by it, so it can never change."""
    return hashlib.sha256("\0".join(parts).encode(errors="replace")).hexdigest()[:24]


def parse_json(text: str) -> Any:
    """The value of a JSON text, or None where it is not one."""
    try:
        return msgspec.json.decode(text)
    except (ValueError, RecursionError):
        return None


def strings(value: Any) -> Iterator[str]:
    """Every string in a JSON value, in order."""
    stack = [value]
    while stack:
        match stack.pop():
            case str() as text:
                yield text
            case dict() as mapping:
                stack.extend(reversed(mapping.values()))
            case list() as items:
                stack.extend(reversed(items))


def clip(text: str, limit: int) -> str:
    """One line of at most `limit` characters, for quoting."""
    line = " ".join(text[: limit * 8].split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def ends(text: str, size: int) -> str:
    return text if len(text) <= 2 * size else f"{text[:size]}\n{text[-size:]}"


class Tool(msgspec.Struct, frozen=True, omit_defaults=True):
    name: str
    description: str = ""
    parameters: dict[str, Any] = {}
    strict: bool = False  # the provider holds the model to the schema


@dataclass(frozen=True)
class Call:
    name: str
    arguments: str  # JSON where the tool takes it, else free text
    id: str = ""  # may be empty or reused
    alias: str = ""  # an id that the client may add or change, and so only pairs it with a result

    @cached_property
    def values(self) -> dict[str, Any]:
        """The arguments by name. Free text goes under `input`."""
        parsed = parse_json(self.arguments or "{}")
        return parsed if isinstance(parsed, dict) else {"input": self.arguments}

    @cached_property
    def command(self) -> str:
        """The shell command or the code that it runs, if any."""
        value = next((self.values[key] for key in _RUN_KEYS if key in self.values), "")
        lines = "\n".join(map(str, value)) if isinstance(value, list) else str(value)
        return ends(lines, LONGEST_COMMAND // 2)

    @cached_property
    def snake_name(self) -> str:
        """The tool's name as `read_file`, though it be spelled `ReadFile`."""
        return _HUMP.sub("_", self.name[:200]).lower()

    @cached_property
    def signature(self) -> str:
        """Equal for calls that ask the same thing, however the client spells the JSON."""
        return digest(self.name, msgspec.json.encode(self.values, order="sorted").decode())

    @property
    def asked(self) -> dict[str, Any]:
        """The arguments without the model's remarks on why it makes the call."""
        # Beside anything but a command, a description may be what the call is to save.
        remarks = _REMARKS | {"description"} if self.values.keys() & _COMMANDS else _REMARKS
        asked = {key: value for key, value in self.values.items() if key not in remarks}
        return asked or self.values

    @cached_property
    def intent(self) -> str:
        """Like `signature`, but of what is `asked`."""
        if len(asked := self.asked) == len(self.values):
            return self.signature
        return Call(self.name, msgspec.json.encode(asked).decode()).signature

    @cached_property
    def label(self) -> str:
        """How a note or a marker names this call to the model."""
        shown = ", ".join(
            text if len(text := " ".join(str(value).split())) <= 60 else f"{text[:20]}…{text[-39:]}"
            for value in list(self.values.values())[:3]
        )
        return f"{self.name}({clip(shown, 90)})"


@dataclass(frozen=True)
class Result:
    """What the wire says of a passage that is a tool's result."""

    call_id: str = ""
    tool: str = ""
    failed: bool | None = None
    attachments: str = ""  # digest of the images and files beside the text
    alias: str = ""  # see `Call.alias`


@dataclass(frozen=True)
class Passage:
    """One run of text in a message: its whole content, or one part of it."""

    text: str
    result: Result | None = None


@dataclass(frozen=True)
class Message:
    role: Role
    passages: tuple[Passage, ...] = ()
    calls: tuple[Call, ...] = ()
    name: str = ""
    signature: str = ""  # of thinking that is bound to everything before it
    scripted: tuple[str, ...] = ()  # ids of calls that a running script made, and not the model
    reasoning: str = ""  # the id of reasoning that is refused without the item that followed it
