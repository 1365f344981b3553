"""Cline and its forks, Roo and Kilo, write calls as XML, and results as a user's text."""

import json
import re
from collections.abc import Iterator, Sequence

from .messages import Call, Passage

HEADING = re.compile(r"\[(?P<tool>[a-z]{1,40}_\w{1,80})(?: (?s:.{1,20000}?))?\] Result:(?:\n+|\Z)")
_DETAILS = re.compile(r"\n{0,2}<environment_details>|\Z")
# A person's answer or feedback arrives under the same heading as a result.
QUOTES_A_PERSON = re.compile(r"<(?:feedback|answer|user_message)>")
# These tools are answered by a person, or with a screenshot.
_UNREAD = re.compile(r"ask_|attempt_completion|\w+_mode_respon|browser_action")
_CALL = re.compile(r"<(\w{1,80})>\s*+(?=<\w)(.*?)(?:</\1>|\Z)", re.S)
_ARGUMENT = re.compile(r"<(\w{1,40})>(.*?)(?:</\1>|\Z)", re.S)


def results(passages: Sequence[Passage]) -> Iterator[tuple[str, int, int, int]]:
    """The tool, passage, start and end of each result. Its heading may be a passage of its own."""
    for index, passage in enumerate(passages):
        if not (heading := HEADING.match(passage.text)) or _UNREAD.match(heading["tool"]):
            continue
        place, start = (index + 1, 0) if heading[0] == passage.text else (index, heading.end())
        text = passages[place].text if place < len(passages) else ""
        if HEADING.match(text, start):
            continue  # this result had no text, and the next one follows
        end = next(_DETAILS.finditer(text, start)).start()
        if start < end and not QUOTES_A_PERSON.search(text, start, end):
            yield heading["tool"], place, start, end


def calls(output: str) -> Iterator[Call]:
    """What may be calls in the model's words. Only a result's heading shows that one was."""
    for tool, body in _CALL.findall(output):
        arguments = {name: value.strip() for name, value in _ARGUMENT.findall(body)}
        yield Call(tool, json.dumps(arguments, ensure_ascii=False))
