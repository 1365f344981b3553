"""Things for a scripted supervisor to say and to be asked about."""

import json

from tests.support.model import Say

FAILURE = "Error: relation 'revenue' does not exist (SQLSTATE 42P01)"
_WORDS = ("harbor", "ledger", "crates", "season", "market", "weather", "pears", "trade", "ships")


def ruling(action, text=""):
    return Say(json.dumps({"reason": "scripted", "action": action, "text": text}))


def essay(opening="Revenue was 48,200 EUR."):
    """Long prose that the rules leave alone."""
    sentences = (
        f"The {a} shaped the {b} more than anyone had thought." for a in _WORDS for b in _WORDS
    )
    return f"{opening}\n{' '.join(sentences)}"


def asked(judge):
    return judge.last["messages"][1]["content"]
