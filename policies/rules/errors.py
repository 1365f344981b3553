"""Failed calls. A first error that explains itself passes; a note must add something concrete."""

from __future__ import annotations

from collections.abc import Collection
from difflib import get_close_matches
from itertools import islice

from ..case import Case, Finding
from ..history.messages import Call, Tool, clip, parse_json
from . import answers, schemas

_MOST_NAMES, _LONGEST_NAME = 300, 80  # comparing names takes time, and the client chooses them
_LONGEST_ARGUMENTS = 50_000  # characters; the validator quotes them in each of its errors


def review(case: Case) -> Finding | None:
    if case.step.observation.continued or not answers.failed(case.step):
        return None
    return Finding("error", _misuse(case))


def _misuse(case: Case) -> str:
    call, tools = case.step.call, case.trace.tools
    if not call or not tools or any(case.decision(step).notes for step in case.tries):
        return ""
    if call.name in tools:
        return _bad_arguments(call, tools[call.name])
    return f"No tool is named {clip(call.name, 60)}. {_alternatives(call.name, tools)}"


def _alternatives(name: str, tools: Collection[str]) -> str:
    names = [each for each in islice(tools, _MOST_NAMES) if len(each) <= _LONGEST_NAME]
    nearest = get_close_matches(name[:_LONGEST_NAME], names, n=1, cutoff=0.5)
    if nearest and len(names) == len(tools):
        return f"The nearest name is {nearest[0]}."
    return f"The tools are: {clip(', '.join(islice(tools, _MOST_NAMES)), 200)}."


def _bad_arguments(call: Call, tool: Tool) -> str:
    if "properties" not in tool.parameters or len(call.arguments) > _LONGEST_ARGUMENTS:
        return ""
    arguments = parse_json(call.arguments or "{}")
    if arguments is None:
        return f"The arguments sent to {tool.name} were not valid JSON."
    if (error := schemas.violation(tool.parameters, arguments)) is None:
        return ""
    place = "".join(f" at {part}" for part in list(error.absolute_path)[:1])
    return f"The arguments do not fit the schema of {tool.name}{place}: {clip(error.message, 160)}."
