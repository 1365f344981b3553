"""What kind of answer a step got. A keyword alone never draws a note: the answer must recur."""

import re
from itertools import islice

from ..history import status
from ..history.calls import reads_file
from ..history.gist import OPENING
from ..history.messages import Call, clip, ends, parse_json, strings
from ..history.trace import Step

_QUOTED = 120  # characters
_MOVE = re.compile(r"(?<![a-z])(?:press|click|tap|scroll|swipe|move|undo|next)(?![a-z])|\bkey\b")
_CAUSE = re.compile(r"(?:Error|Exception|error|fatal|Failure)(?: ?\[\w{1,30}\])?: |FAILED \S+::")
_FETCHES = re.compile(
    r"(?<![a-z])(?:get|fetch|show|list|search|find|grep|lookup|query|logs?)(?![a-z])"
)
_PRINTS = re.compile(r"(?:\A|&& )(?:cat|head|tail|e?grep|rg|find|ls|journalctl)\b|\slogs?\b")
_NAMES_AN_EXCEPTION = re.compile(r"\s*(?:\w+(?:Error|Exception)|ERROR|FATAL)\b")
# Commands that answer a question with their exit code, when they come last.
_ASKS = re.compile(
    r"(?:(?:\A|[;&|] ?)(?:(?:git )?(?:diff|grep)|[ef]grep|rg|cmp|test|\[\[?|which|pgrep) "
    r"|\s(?:--check|--exit-code|-detailed-exitcode|-{0,2}is-[a-z]+)\b)[^;&|\n]{0,500}\Z"
)
_WORD = re.compile(r"""[^\s"'`;,(){}]+""")  # a command may stand in quotes, inside a script
_PATH = re.compile(r"\w[./]\w")


def failed(step: Step) -> bool:
    """Whether the call itself is known to have failed. `Observation.failed` is only a guess."""
    seen, call = step.observation, step.call
    if seen.call or not seen.gist.failed:
        return False  # between the runs of a client's own command lie edits that are not steps
    if not call:
        return True
    code, text = seen.gist.exit_code, seen.gist.text.strip()
    if code and _ASKS.search(call.command[-2_000:].strip()):
        return code > 1 and _names_its_subject(call, text)
    if seen.result.failed or seen.status.is_clients or not _fetches(call):
        return True
    # A file, a log or a record may well read like an error, or hold an exit code.
    is_one_line = not (code or "\n" in text or _NAMES_AN_EXCEPTION.match(text))
    return is_one_line or _names_its_subject(call, text)


def _fetches(call: Call) -> bool:
    found = _PRINTS.search(call.command) if call.command else _FETCHES.search(call.snake_name)
    return bool(found) or reads_file(call)


def _names_its_subject(call: Call, answer: str) -> bool:
    """Whether it opens with a path that the call gave, as "No such file" does."""
    words = _WORD.findall(" ".join(value[:500] for value in islice(strings(call.values), 20)))
    opening = answer[:OPENING].partition("\n")[0]
    return any(word in opening for word in words if _PATH.search(word))


def complains(step: Step) -> bool:
    return step.observation.gist.complains or failed(step)


def acts_silently(step: Step) -> bool:
    """A call that prints nothing may do something else each time, as `git stash drop -q` does."""
    gist = step.observation.gist
    is_silent = status.is_silence(gist.text) and not (gist.failed or gist.attachments)
    return is_silent and not (step.call and _fetches(step.call))


def is_receipt(step: Step) -> bool:
    """Whether it only says that the call went through, as every item of a batch may."""
    return step.observation.gist.confirms and not complains(step)


def says_nothing(step: Step) -> bool:
    """Whether equal texts of this kind can stand for different outcomes."""
    text = step.observation.gist.text
    if len(text) > OPENING or step.observation.result.attachments:
        return False
    if step.call and _is_move(step.call, text):
        return not complains(step)
    return step.observation.gist.is_placeholder and not failed(step)


def _is_move(call: Call, answer: str) -> bool:
    """A key press or a scroll does something each time, and is only echoed."""
    name, verb = call.snake_name, answer.lstrip().partition(" ")[0].rstrip(".").lower()
    echoed = verb.endswith("ed") and len(verb) > 4 and verb[:-3] in name
    action = str(call.values.get("action", ""))[:40].lower()
    return bool(_MOVE.search(f"{name} {action}")) or (echoed and len(call.arguments) < 60)


def quote(step: Step) -> str:
    """A colon and the line that names an error, or all of a short answer. Otherwise nothing."""
    text = step.observation.gist.text
    if len(text) > _QUOTED and isinstance(fields := parse_json(text), dict) and complains(step):
        text = max(strings(fields), key=len, default=text)
    for line in reversed(ends(text, 2_000).splitlines() if complains(step) else ()):
        if cause := _CAUSE.search(line):
            start = line.rfind(" ", 0, cause.start()) + 1 if len(line) > _QUOTED else 0
            return f': "{clip(line[start:], _QUOTED)}"'
    return f': "{clip(text, _QUOTED)}"' if 0 < len(text.strip()) <= _QUOTED else ""
