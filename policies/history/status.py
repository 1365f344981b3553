"""Did a tool fail? A stated status outranks words, and words count only at the start."""

import re
from typing import Any, NamedTuple

from . import frameworks
from .messages import parse_json

_EXIT_CODES = ("returncode", "return_code", "exit_code", "exitCode", "exit_status")
_OUTPUTS = ("output", "stdout", "stderr", "error", "result", "content", "message", "text", "logs")
_DETAILS = ("metadata", "meta", "outcome", "result")  # fields that may hold the exit code
# An object with any other field is a record, and its error may be that of the thing it describes.
_ERROR_FIELD = re.compile(
    r"(?i)error\w*|ok|success|status(?:_?code)?|code|type|message|details?|reason|hint|retry\w*"
    r"|(?:request|trace)_?id|timestamp"
)
# A line that says nothing but how a command ended, as clients put before or after its output.
_EXIT_LINE = re.compile(
    r"(?im)^[\[(<]?(?:(?:the )?(?:command|process) (?:[a-z]{1,12} ){0,2})?"
    r"(?:(?:exit(?:ed with)?|return)[ _]?(?:code|status)|exited with|(?<=[\[(])exit)"
    r"[:=> ]{1,2}(-?\d{1,10})(?:\W{0,2}|</\w+>)$"
)
_LARGEST_STATUS_OBJECT = 200_000
_OPENING = 400  # characters


class Status(NamedTuple):
    output: str  # what the tool said, without what its client put around it
    tail: str  # of the envelope, which may hold a last value
    failed: bool
    exit_code: int | None = None
    is_clients: bool = False  # the code stands outside the output, so it is no part of a record


def of(text: str) -> Status:
    before, head, output, tail, after = frameworks.parts(text)
    fields = _fields(output)
    # The tail comes first: a head may quote the command, which can say anything.
    around = "\n".join((tail, after, head, before))
    stated = _EXIT_LINE.search(around) or frameworks.STATUS.search(head)
    code = _code_in_fields(fields)
    if code is not None:
        printed = [fields[key] for key in _OUTPUTS if fields.get(key) is not None]
        if printed and all(isinstance(each, str) for each in printed):
            output = "\n".join(filter(None, printed))
    first, last = output[:_OPENING].lstrip(), output[-_OPENING:].rstrip()
    edges = "\n".join((last.rpartition("\n")[2], first.partition("\n")[0]))
    quoted = frameworks.STATUS.match(output, 0, _OPENING) or _EXIT_LINE.search(edges)
    if found := stated or (code is None and quoted):
        code = int(next(filter(None, found.groups())))
    if code is not None:
        # A silent 1 is how grep, diff and test answer "no".
        is_bad = code != 0 and not (code == 1 and is_silence(output))
        return Status(output, tail, is_bad, code, is_clients=bool(stated))
    opens = (frameworks.ERROR.match(part[:_OPENING].lstrip()) for part in (head, output))
    return Status(output, tail, _reports_failure(fields) if fields else any(opens))


def failed(text: str) -> bool:
    return of(text).failed


def is_silence(printed: str) -> bool:
    """Whether a command printed nothing, whatever the client has written in its place."""
    lines = filter(None, map(str.strip, printed.splitlines()))
    return len(printed) < _OPENING and all(
        frameworks.SILENCE.fullmatch(line) or _EXIT_LINE.match(line) for line in lines
    )


def _fields(text: str) -> dict[str, Any]:
    is_object = text[:_OPENING].lstrip().startswith("{") and len(text) < _LARGEST_STATUS_OBJECT
    return (is_object and parse_json(text)) or {}


def _code_in_fields(fields: dict[str, Any]) -> int | None:
    records = (fields, *(each for key in _DETAILS if isinstance(each := fields.get(key), dict)))
    codes = (record.get(key) for record in records for key in _EXIT_CODES)
    return next((code for code in codes if isinstance(code, int)), None)


def _reports_failure(fields: dict[str, Any]) -> bool:
    for key in ("isError", "is_error"):
        if isinstance(flag := fields.get(key), bool):
            return flag
    if not all(_ERROR_FIELD.fullmatch(key) for key in fields if fields[key]):
        return False
    for key in ("success", "ok"):
        if isinstance(flag := fields.get(key), bool):
            return not flag
    return fields.get("status") == "error" or bool(fields.get("error"))
