"""A marker that the agent has copied into a tool's arguments, where it may end up in a file."""

from ..case import Case, Finding
from ..history.messages import Call
from ..purify import SIGNATURE


def leaks(call: Call) -> bool:
    return SIGNATURE in call.arguments


def review(case: Case) -> Finding | None:
    call = case.step.call
    if not call or not leaks(call):
        return None
    if any(step.call and leaks(step.call) for step in case.earlier[-10:]):
        return None
    return Finding(
        "error",
        f"The arguments of {call.name} hold a [leadrope] marker. A marker stands for text that was "
        "left out of an earlier result, and was never part of the original.",
    )
