"""Recognise what the agent's own code printed: its next code will index into that."""

from __future__ import annotations

import re

from ..history.frameworks import CODE_TOOL
from ..history.messages import Call
from .files import command_of

_CODE_TOOL = re.compile(r"python|jupyter|code_?(?:interpreter|exec)|(?:run|execute)_?code", re.I)
_SCRIPT = re.compile(
    r"(?:^|[;&|(\n])[ \t]{0,8}"
    r"(?:(?:sudo|env|time|timeout \w{1,6}|npx|\w{1,20} run|\w{1,40}=\S{0,200}) ){0,4}[\w./-]{0,80}?"
    r"(?:(?<![\w.-])(?:python[\d.]{0,5}|node|deno|bun|tsx|ruby|perl|php|Rscript|(?:go|cargo) run)"
    r"(?![\w./-])(?! -m json\.tool)|(?<![\w.])\./[\w-])"
)
_LONGEST_COMMAND = 2000


def by_own_code(call: Call | None) -> bool:
    if call is None:
        return False
    if call.name == CODE_TOOL or _CODE_TOOL.search(call.name[:200]):
        return True
    return bool(_SCRIPT.search(command_of(call)[:_LONGEST_COMMAND]))
