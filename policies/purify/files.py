"""Recognise file reads and diffs. Agents edit by exact match, so these are never reformatted."""

from __future__ import annotations

import re

from ..history.lines import is_diff
from ..history.messages import Call
from .base import Context

_READER = re.compile(
    r"(?:^|[_.-])(?:read|view|cat|editor|edit|multiedit|diff|patch|blame)(?:$|[_.-])"
    r"|(?:read|open|get|view|show|load)_?(?:\w{1,20}_)?(?:files?|source|code|notebook|blob)"
    r"|file_?(?:contents?|read)"
)
_NOT_ON_DISK = re.compile(
    r"page|url|web|browse|mail|message|graph|channel|console|issue|ticket|request|logs?(?:$|_)"
)
_COMMAND_KEYS = ("command", "cmd", "commands", "script", "code", "input")
# A program that prints a file, at the start of a command. After a pipe it only pages other output.
_PRINTER = re.compile(
    r"""(?:^|[;&({\n`]|\|\||\b(?:do|then|else|sudo|xargs|exec)\s|\s(?:-l?c|--)\s['"]?)[ \t]{0,8}"""
    r"(?:/usr)?(?:/bin/)?"
    r"(?:(?:cat|bat|nl|tac|head|tail|less|more|type|awk|diff|sed(?! -i)|Get-Content)[ \t]"
    r"|git (?:-\S{1,20} (?:[^\s-]\S{0,200} )?){0,3}(?:diff|show|blame|cat-file|log -p)\b"
    r"|gh pr diff\b)(?P<operands>[^\n;&|]{0,300})"
)
_WRITES = re.compile(r"<<|(?<![2&])>")
_QUOTED = re.compile(r"""'[^']*+'?|"[^"]*+"?""")
_OPTION = re.compile(r"[-+]|\d{1,9}$|2>")
_LOG_FILE = re.compile(r"\.log(?:\.\d{1,3})?['\"]?$")
_PRINTED_BY_CODE = re.compile(
    r"\bopen\([^\n]{0,200}\.read|\.read_text\(|readFileSync\(|getsource\("
)
_SEARCH = re.compile(r"(?<![a-z])(?:e?grep|rg|Grep)(?![a-z])")
_GUTTER = re.compile(r"\n {0,8}(\d{1,7})(?:\t|→|[:|│]| [|│])")
_SAMPLE = 4000  # characters searched for a gutter
_LONGEST_COMMAND = 20_000


def is_file_view(text: str, context: Context) -> bool:
    """Whether the text shows a file's content or a diff, judged by the call and by its looks."""
    return bool(context.call and reads_file(context.call)) or is_diff(text) or has_gutter(text)


def reads_file(call: Call) -> bool:
    name = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", call.name[:200]).lower().rpartition("__")[2]
    if _READER.search(name) and not _NOT_ON_DISK.search(name):
        return True
    command = command_of(call)
    operands = (found["operands"] for found in _PRINTER.finditer(command))
    return bool(_PRINTED_BY_CODE.search(command)) or any(map(_shows_source, operands))


def reads_json_file(call: Call | None) -> bool:
    """Such a file can look like a tool's wrapping, which must then be left on."""
    return bool(call and ".json" in call.arguments and reads_file(call))


def _shows_source(operands: str) -> bool:
    """Not when the program writes a file instead, nor when all that it shows is logs."""
    if _WRITES.search(_QUOTED.sub("", operands)):
        return False
    files = [word for word in operands.split() if not _OPTION.match(word)]
    return not files or not all(map(_LOG_FILE.search, files))


def is_search(call: Call | None) -> bool:
    """Whether the agent picked out these lines itself, and so wants each as it is."""
    return bool(call and _SEARCH.search(f"{call.name} {command_of(call)}"))


def command_of(call: Call) -> str:
    """The shell command or the code that a call runs, if any."""
    value = next((call.values[key] for key in _COMMAND_KEYS if key in call.values), "")
    command = "\n".join(map(str, value)) if isinstance(value, list) else str(value)
    half = _LONGEST_COMMAND // 2
    return command if len(command) <= _LONGEST_COMMAND else f"{command[:half]}\n{command[-half:]}"


def has_gutter(text: str) -> bool:
    """Whether three lines running are numbered one after the other."""
    numbers = [int(number) for number in _GUTTER.findall("\n" + text[:_SAMPLE])]
    return any(
        a + 2 == b + 1 == c for a, b, c in zip(numbers, numbers[1:], numbers[2:], strict=False)
    )
