"""What a prompt is made of. Each message and each list of tools is measured only once."""

from collections.abc import Mapping
from typing import NamedTuple

from xxhash import xxh3_64_hexdigest

from leadrope.policies.actions import Decision
from leadrope.policies.history.trace import Step, Trace

from ..dialects.prompt import Item, Prompt
from ..store.bills import Sent
from ..support import tokens

SAID = ""  # stands among the tools' names for all that is no result
_UNNAMED = "(unnamed)"
_LONGEST_NAME = 80


class Contents(NamedTuple):
    """Estimated tokens. Only their proportions count, since the provider's total is known."""

    opening: int  # the tools, and all before the model's first reply
    earlier: Mapping[str, int]  # by tool, or `SAID`
    latest: Mapping[str, int]  # the same, from the model's last reply on
    definitions: int = 0  # the tools' part of `opening`


def contents(prompt: Prompt, trace: Trace, decisions: Mapping[str, Decision]) -> Contents:
    """The prompt as it is forwarded, with `decisions` by the keys of their steps."""
    definitions = prompt.toolset.loaded_tokens
    sizes = [item.tokens for item in prompt.items]
    if not trace.turns:
        return Contents(definitions + sum(sizes), {}, {}, definitions)
    first, last = trace.turns[0].first, trace.turns[-1].first
    earlier, latest = {SAID: sum(sizes[first:last])}, {SAID: sum(sizes[last:])}
    for step in trace.steps:
        if step.message >= first and not step.observation.peer:
            part = latest if step.message >= last else earlier
            tool, size = tool_of(step), tokens.count(step.observation.text)
            decision = decisions.get(step.key)
            part[SAID] -= size
            part[tool] = part.get(tool, 0) + max(0, size - (decision.saved if decision else 0))
    return Contents(definitions + sum(sizes[:first]), earlier, latest, definitions)


def tool_of(step: Step) -> str:
    """The name under which a result is billed."""
    return step.tool[:_LONGEST_NAME] or _UNNAMED


def sent(prompt: Prompt, at: float, lifetime: float) -> Sent:
    """What is known of a request before its reply."""
    messages = len(prompt.items) - len(instructions(prompt))
    digests = *opening_digests(prompt), history_digest(prompt, messages)
    return Sent(prompt.model, at, lifetime, *digests, messages)


def instructions(prompt: Prompt) -> list[Item]:
    """The system messages that the prompt opens with."""
    roles = (item.reading.message.role for item in prompt.items)
    return prompt.items[: next((i for i, role in enumerate(roles) if role != "system"), None)]


def opening_digests(prompt: Prompt) -> tuple[str, str]:
    """Of the instructions and of the tools."""
    return _digest(instructions(prompt)), prompt.toolset.digest


def history_digest(prompt: Prompt, messages: int) -> str:
    """Of the first so many messages after the instructions."""
    start = len(instructions(prompt))
    return _digest(prompt.items[start : start + messages])


def _digest(items: list[Item]) -> str:
    return xxh3_64_hexdigest(b"".join([item.digest for item in items]))
