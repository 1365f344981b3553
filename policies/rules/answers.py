"""What kind of answer a step got. A keyword alone never draws a note: the answer must recur."""

from __future__ import annotations

import re
from itertools import islice

from ..history import status
from ..history.calls import reads_file
from ..history.messages import Call, clip, parse_json, strings
from ..history.trace import Step

_OPENING = 240  # characters in which a tool says how it went
_BRIEF = 100  # characters; a shorter answer is a receipt unless it complains
_COMPLAINT = re.compile(
    r"\b(?:[A-Z]\w{0,40})?(?:Error|Exception)\b(?!(?: count)?\W{1,3}(?:0|null|None)\b)"
    r"|\b(?:Failure|FAILED|error:|fatal:)|\b[1-9]\d{0,5} fail(?:ed|ing|ures?)\b"
)
_RECEIPT = re.compile(
    r"(?i)\b(?:success\w{0,5}|succeeded|ok|done|passed|sent|saved|created|updated|deleted"
    r"|ha(?:s|ve) been \w{1,20}ed)\b"
)
_MOVE = re.compile(r"(?<![a-z])(?:press|click|tap|scroll|swipe|move|undo|next)(?![a-z])|\bkey\b")
_CAUSE = re.compile(r"(?:Error|Exception|error|fatal|Failure)(?:\[\w{1,9}\])?: |FAILED \S+::")
_CLEARED = re.compile("cleared|removed|omitted|pruned|elided|masked|compacted|truncated|redacted")
_PLACEHOLDER = re.compile(r"[\[<(].*[\]>)]|.*\b(?:result|output|observation).*")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")


def failed(step: Step) -> bool:
    """Like `Observation.failed`, but for the whole result, and knowing what was asked."""
    last = step.observation
    if last.call or not (last.failed or (last.blocks_before and last.blocks_before[0].failed)):
        return False  # between the runs of a client's own command lie edits that are not steps
    if last.result.failed or not step.call or not reads_file(step.call):
        return True
    # A file may open like an error, or be JSON with a field for one.
    text = last.text
    names_it = any(
        len(path) > 3 and path in text[:_OPENING] for path in islice(strings(step.call.values), 20)
    )
    return names_it or "\n" not in text or status.has_exit_code(text)


def complains(step: Step) -> bool:
    """Many tools report a failure only in words."""
    return failed(step) or bool(_COMPLAINT.search(step.observation.gist.text, 0, _OPENING))


def is_receipt(step: Step) -> bool:
    """Whether it only says that the call went through, as every item of a batch may."""
    gist = step.observation.gist
    confirms = len(gist.text) < _BRIEF or _RECEIPT.search(gist.text, 0, _OPENING) or gist.is_ticket
    return bool(confirms) and not complains(step)


def says_nothing(step: Step) -> bool:
    """Whether equal texts of this kind can stand for different outcomes."""
    text = step.observation.text
    if len(text) > _OPENING or step.observation.result.attachments:
        return False
    if step.call and _is_move(step.call, text):
        return not complains(step)
    lower = text.strip().lower()
    cleared = _CLEARED.search(lower) and _PLACEHOLDER.fullmatch(lower)
    return bool(cleared) and not failed(step)


def _is_move(call: Call, answer: str) -> bool:
    """A key press or a scroll does something each time, and is only echoed."""
    name = _HUMP.sub("_", call.name[:200]).lower()
    verb = answer.lower().lstrip().partition(" ")[0].rstrip(".")
    echoed = verb.endswith("ed") and len(verb) > 4 and verb[:-3] in name
    action = str(call.values.get("action", ""))[:40].lower()
    return bool(_MOVE.search(f"{name} {action}")) or (echoed and len(call.arguments) < 60)


def quote(step: Step, limit: int = 120) -> str:
    """The part of an answer that says most, in quotation marks."""
    text = step.observation.gist.text
    if len(text) > limit and isinstance(fields := parse_json(text), dict):
        text = max(strings(fields), key=len, default=text)
    lines = ends(text, 2_000).strip().splitlines()
    return f'"{clip(_telling_part(lines, limit), limit)}"' if lines else "no output"


def _telling_part(lines: list[str], limit: int) -> str:
    for line in reversed(lines):
        if cause := _CAUSE.search(line):
            return line[line.rfind(" ", 0, cause.start()) + 1 :] if len(line) > limit else line
    whole = " ".join(lines)
    if len(whole) <= limit or not lines[0].endswith(":"):
        return whole
    return lines[-1] if lines[0].startswith("Traceback") else " ".join(lines[1:] or lines)


def ends(text: str, size: int) -> str:
    return text if len(text) <= 2 * size else f"{text[:size]}\n{text[-size:]}"
