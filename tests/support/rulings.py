"""Things for a scripted supervisor to say and to be asked about."""

import json
import random

from tests.support.model import Say

FAILURE = "Error: relation 'revenue' does not exist (SQLSTATE 42P01)"
_WORDS = ("harbor", "ledger", "crates", "season", "market", "weather", "pears", "trade", "ships")


def ruling(action, text=""):
    return Say(json.dumps({"reason": "scripted", "action": action, "text": text}))


def essay(opening="Revenue was 48,200 EUR.", lines=80):
    """Long prose that the rules leave alone, a sentence to a line."""
    chance = random.Random(1)
    sentences = (f"The {' '.join(chance.choices(_WORDS, k=10))} mattered." for _ in range(lines))
    return f"{opening}\n" + "\n".join(sentences)


def asked(judge):
    return judge.last["messages"][1]["content"]
