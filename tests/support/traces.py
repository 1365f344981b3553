"""Histories for the rules, with no proxy around them."""

import json

from leadrope.policies.case import Case
from leadrope.policies.filter import Filter
from leadrope.policies.history import reading, trace
from leadrope.policies.history.messages import Call, Message, Passage, Result


def bash(command, result, **more):
    return "bash", {"command": command, **more}, result


def traced(*turns, tools=None):
    """A turn is a step or a list of parallel ones. A result is a text or a list of blocks."""
    messages = [Message("user", (Passage("Fix it."),))]
    for number, turn in enumerate(turns):
        steps = turn if isinstance(turn, list) else [turn]
        calls = [Call(s[0], json.dumps(s[1]), f"c{number}.{i}") for i, s in enumerate(steps)]
        messages.append(Message("assistant", calls=tuple(calls)))
        for call, (*_, given) in zip(calls, steps, strict=True):
            result, blocks = Result(call.id), [given] if isinstance(given, str) else given
            messages.append(Message("tool", tuple(Passage(text, result) for text in blocks)))
    return trace.build([reading.read(message) for message in messages], tools or {})


def notes(*turns, tools=None):
    """The note on each step that gets one, by the step's index."""
    history, decisions = traced(*turns, tools=tools), {}
    rules = Filter(len, lambda before, after: len(before) - len(after))
    for index, step in enumerate(history.steps):
        decisions[step.key], _ = rules.decide(Case(history, index, decisions))
    return {i: each.notes[0] for i, each in enumerate(decisions.values()) if each.notes}
