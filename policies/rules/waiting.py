"""Is the agent waiting on something? A note needs plain signs, but a doubt must spare a run."""

import re

from ..history.calls import reads_file
from ..history.messages import ends
from ..history.trace import Step
from . import answers

_END = 300  # characters at each end of a text
_UNDER_WAY = (
    r"(?:running|pending|queued|waiting|in[ _-]?progress|processing|starting|creating"
    r"|scheduled|not ready)\b"
)
_STATED = re.compile(
    rf"(?i)(?:status|state|phase)\W{{1,4}}(?:[a-z]{{1,20}}_)?{_UNDER_WAY}"
    r"|\b(?:done|ready|finished)\W{1,4}false\b"
)
_UNFINISHED = re.compile(
    rf"(?i)\b(?:(?:still|is|process)\W{{1,4}}{_UNDER_WAY}|{_UNDER_WAY}.{{0,80}}\s*\Z)"
)
_PAUSING_TOOL = re.compile(r"(?i:(?<![a-z])(?:sleep|wait|watch|poll))(?![a-z])")
_PAUSING_COMMAND = re.compile(
    r"(?i)\bsleep[ (]{1,2}[\d$-]|(?<![\w/.])(?:wait|watch)(?:\s|\Z)|write_stdin"
)
_CHECK = re.compile(r"(?i)status|progress|(?:bash|task|job|shell)_?output|write_stdin")

# What only raises a doubt.
_MEANS_TO_WAIT = re.compile(
    rf"(?i)\b(?:waiting|wait (?:for|until|a\b)|poll|still {_UNDER_WAY}"
    r"|(?:if|whether|until) [^.\n]{0,60}\b(?:finished|done|ready|complete|up\b))"
)
_COME_BACK = re.compile(
    rf"(?i)not (?:yet )?ready|again (?:later|in \d)|retry[ -](?:after|later|in \d)"
    rf"|(?:\t|  |still ){_UNDER_WAY}(?:\t|  |[.,]|$)"
)
_MENTION = re.compile(rf"(?i){_UNDER_WAY}")
_PROBE = re.compile(r"(?i)(?<![a-z])(?:health[a-z]{0,5}|ready[a-z]?|\w{0,9}isready|ping)(?![a-z])")
_LIVE_TOOL = re.compile(r"(?i)job|operation|inbox|messages|deployment|pipeline|workflow")
_LIVE_COMMAND = re.compile(
    r"(?:^|&& |; )(?:ps|pgrep|jobs|tail|squeue|qstat|gh (?:run|pr checks)"
    r"|(?:kubectl|docker|podman)(?: compose)? (?:get|ps|logs|describe))\b"
)


def is_waiting(step: Step) -> bool:
    call, text = step.call, ends(step.observation.text, _END)
    if call and (_PAUSING_TOOL.search(call.name[:200]) or _PAUSING_COMMAND.search(call.command)):
        return True
    if _STATED.search(text):  # a job that goes on may have logged an error
        return not answers.failed(step)
    unfinished = _CHECK.search(step.tool[:200]) or _UNFINISHED.search(text)
    return bool(unfinished) and not answers.complains(step)


def may_be_waiting(step: Step, words: str) -> bool:
    """Whether its answer could change by itself. `words` are the model's, beside the call."""
    call, text = step.call, ends(step.observation.text, _END)
    command = call.command if call else ""
    remark = str(call.values.get("description", "")) if call and command else ""
    said = ends(f"{words}\n{remark}", _END)
    if is_waiting(step) or _MEANS_TO_WAIT.search(said) or _COME_BACK.search(text):
        return True
    if _PROBE.search(f"{step.tool[:200]} {command}"):
        return True
    if answers.complains(step):
        return False
    is_live = _LIVE_TOOL.search(step.tool[:200]) or _LIVE_COMMAND.search(command)
    return bool(is_live or (_MENTION.search(text) and not (call and reads_file(call))))
