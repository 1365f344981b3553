"""How each agent framework writes calls, observations, errors, tasks and reports.

`reading` and `status` apply these patterns.
"""

import re
from typing import NamedTuple

from . import additions
from .coding_agents import CODING_AGENTS
from .conventions import Framework, Marker


def _lines_without(opening: str) -> str:
    return rf"(?:(?!{opening}).*\n){{0,500}}?"


_SMOL_RETRY = "try a completely different approach.\n"
_SMOL_ERROR = (
    r"(?:Call id: \S+\n)?Error:\n"
    + _lines_without(r"Error:\n")
    + rf"Now let's retry: .{{0,100}}{_SMOL_RETRY}"
)
# smolagents joins neighbouring user messages, so whatever it may send next ends an observation.
_SMOL_NEXT = (
    rf"\n(?:{_SMOL_ERROR}|New task:\n|Now write your updated facts|Based on the above, please)"
)

FRAMEWORKS = (
    Framework(
        "smolagents",
        observations=(
            Marker(r"\A(?:Call id: \S+\n)?Observation:\s?", _SMOL_NEXT, merged=True),
            Marker(
                rf"(?m:^)(?={_SMOL_ERROR})",
                rf"(?<={_SMOL_RETRY})",
                failed=True,
                hint=_SMOL_RETRY,
            ),
        ),
        calls=(r"Calling tools:\n(?P<repr>\[\{.*\}\])", r"<code>(?P<code>(?s:.*?))(?:</code>|\Z)"),
        envelopes=(
            (r"Execution logs:\n", r"\n?Last output from code snippet:\n.{0,200}"),
            (r"Execution logs:\nLast output from code snippet:\n", ""),
        ),
        reports=(r"Here is the final answer from your managed agent '[^'\n]{1,80}':\s",),
        agents=(r"You're a helpful agent named '([^'\n]{1,80})'",),
    ),
    Framework(
        "LangGraph",
        errors=(r"Tool '[^'\n]{1,80}' failed after",),
        placeholders=(r"\[cleared\]",),
        summaries=(r"Here is a summary of the conversation to date:",),
    ),
    Framework(
        "OpenAI Agents",
        errors=(r"An error occurred while (?:running|parsing) ",),
        summaries=(r"For context, here is the conversation so far",),
    ),
    Framework("pydantic-ai", errors=(r"\d+ validation errors?\b", r"Unknown tool\b")),
    Framework(
        "anthropic",
        errors=(r"<tool_use_error>", r"[A-Z]\w{0,60}(?:Error|Exception)[(:]"),
    ),
    Framework("ollama", errors=(r"(?i:error|fatal):", r"Traceback \(most recent call last\)")),
    Framework(
        "AutoGen",
        observations=(
            Marker(r"\A(?=exitcode: -?\d+ \(execution )"),
            Marker(r"\A(?=Address: \S+\n(?:Title|Viewport position): )", named=True),
            Marker(r"\A(?=(?s:.{0,1500}?)Here is a screenshot of \[)", named=True),
        ),
        envelopes=((r"exitcode: -?\d+ \(execution \w+\)\nCode output: ", ""),),
        statuses=(r"exitcode: (-?\d{1,10})",),
        agents=(r"\AYou are in a (role play) game",),  # the prompt that selects a speaker
    ),
    Framework(
        "CrewAI",
        observations=(
            Marker(
                rf"\nAction Input:.*\n{_lines_without('Action Input:')}Observation: ?",
                role="assistant",
                hint="\nObservation:",
            ),
        ),
        calls=(r"Action:(?<!.Action:) *(?P<name>.{1,80})\nAction Input: *(?P<arguments>(?s:.*))",),
        errors=(
            r"Error executing tool",
            r"I encountered an error",
            r"I tried reusing the same input",
            r"Tool (?:'.{1,80}' )?not found",
        ),
        delegations=(r"delegate_work_to_coworker", r"ask_question_to_coworker"),
        agents=(r"\AYou are (?:an? |the )?([\w -]{1,40}?)(?:[.,:\n]| who | that |\Z)",),
    ),
    Framework(
        "mini-swe-agent",
        observations=(
            Marker(r"\A(?=<returncode>-?\d+</returncode>)"),
            Marker(r"\A(?=(?:Tool call|Format) error:\n\n<error>)", failed=True),
            Marker(r"\A(?=Please always provide EXACTLY ONE action)", failed=True),
        ),
        calls=(r"```(?:bash|mswea_bash_command)[ \t]*\n(?P<command>(?s:.*?))(?:\n```|\Z)",),
        envelopes=((r"<returncode>-?\d+</returncode>\n<output>\n", r"</output>"),),
        statuses=(r"<returncode>(-?\d{1,10})",),
    ),
    Framework(
        "tagged results",
        observations=tuple(
            Marker(rf"(?:\A|\n?</{tag}>)\s{{0,4}}<{tag}>\n?", rf"\n?</{tag}>")
            for tag in ("tool_response", "tool_result", "observation")
        ),
        calls=(r"<tool_call>(?P<json>(?s:.*?))(?:</tool_call>|\Z)",),
    ),
    *CODING_AGENTS,
)


def _any_of(patterns: list[str]) -> re.Pattern[str]:
    return re.compile("|".join(f"(?:{pattern})" for pattern in patterns))


MARKERS = tuple(marker for f in FRAMEWORKS for marker in f.observations)
CALLS = tuple(re.compile(pattern) for f in FRAMEWORKS for pattern in f.calls)
ENVELOPES = tuple(
    (re.compile(head), re.compile(rf"(?:{tail})\s*\Z"))
    for f in FRAMEWORKS
    for head, tail in f.envelopes
)
STATUS = _any_of([pattern for f in FRAMEWORKS for pattern in f.statuses])
ERROR = _any_of([pattern for f in FRAMEWORKS for pattern in f.errors])
SILENCE = _any_of([pattern for f in FRAMEWORKS for pattern in f.silences])
PLACEHOLDER = _any_of([pattern for f in FRAMEWORKS for pattern in f.placeholders])
NOTICE = _any_of([pattern for f in FRAMEWORKS for pattern in f.notices])
DELEGATION = _any_of([pattern for f in FRAMEWORKS for pattern in f.delegations])
REPORTS = tuple(re.compile(pattern) for f in FRAMEWORKS for pattern in f.reports)
AGENT = _any_of([pattern for f in FRAMEWORKS for pattern in f.agents])
SUMMARY = _any_of([pattern for f in FRAMEWORKS for pattern in f.summaries])

CODE_TOOL = "python_interpreter"  # what smolagents calls a code action


def is_notice(text: str) -> bool:
    """Whether the client wrote this text in a user's message, and no person did."""
    return bool(NOTICE.match(text)) or additions.is_notice(text)


class Parts(NamedTuple):
    """A result's text, in order."""

    before: str  # what a client added: see `additions`
    head: str  # of a known envelope, which may hold a status or a value
    payload: str
    tail: str
    after: str


def parts(text: str) -> Parts:
    before, own, after = additions.split_remarks(text)
    head, payload, tail = additions.split(own, ENVELOPES)
    if head:
        return Parts(before, head, payload, tail, after)
    opening, own, closing = additions.split(own, additions.WRAPPERS)
    inside = additions.split(own, ENVELOPES) if opening else ("", own, "")
    return Parts(before + opening, *inside, closing + after)


def unwrap(text: str) -> tuple[str, str, str]:
    """Split a result into the client's own head, the tool's payload, and the client's tail."""
    before, head, payload, tail, after = parts(text)
    return before + head, payload, tail + after
