"""Failed calls. An error explains itself, so it gets a note only for a misspelt tool."""

import re
from difflib import get_close_matches
from itertools import islice

from ..case import Case, Finding
from . import answers

_MOST_NAMES, _LONGEST_NAME = 300, 80  # comparing names takes time, and the client chooses them
_NO_SUCH_TOOL = re.compile(
    r"(?i)\b(?:unknown|no such|not a valid) (?:tool|function)\b"
    r"|\btool (?:\S{1,90} )?(?:not found|does not exist)"
)


def review(case: Case) -> Finding | None:
    if case.step.observation.continued or not answers.failed(case.step):
        return None
    return Finding("error", _nearest_tool(case))


def _nearest_tool(case: Case) -> str:
    """Tools also come from searches and toolsets, so only the result can say that one is absent."""
    name, tools = case.step.tool[:_LONGEST_NAME], case.trace.tools
    if name in tools or not _NO_SUCH_TOOL.search(case.step.observation.text, 0, 200):
        return ""
    names = [each for each in islice(tools, _MOST_NAMES) if len(each) <= _LONGEST_NAME]
    nearest = get_close_matches(name, names, n=1)
    if not nearest or any(case.decision(step).notes for step in case.tries):
        return ""
    return f"Among the listed tools, the nearest name is {nearest[0]}."
