"""What a request says about the provider's prompt cache."""

import re

from .base import option
from .prompt import Prompt
from .rawjson import mapping, word

_MINUTE, _HOUR, _DAY = 60, 3_600, 86_400
_DURATION = re.compile(r"(\d{1,4})([mh])")
_CLAUDE = re.compile(r"claude|\b(opus|sonnet|haiku|fable)\b", re.I)
_OPENAI = re.compile(r"\bgpt-(\d{1,2})(?:\.(\d{1,2}))?|(?:^|/)o\d\b", re.I)
_FIRST_WITH_TTL = 5, 6  # of the GPT versions
_BEFORE_CLAUDE_4_5 = re.compile(r"claude-(v?[23]|instant)|-4([-.][01])?(?![-.]?\d\b)\b", re.I)


def is_claude(model: str) -> bool:
    """Under any gateway's or cloud's name for it."""
    return bool(_CLAUDE.search(model))


def predates_claude_4_5(model: str) -> bool:
    return bool(_BEFORE_CLAUDE_4_5.search(model))


def lifetime(prompt: Prompt) -> float:
    """Seconds without use after which the provider may have dropped the history from its cache."""
    if is_claude(prompt.model):
        return _seconds(prompt.last_ttl) or 5 * _MINUTE
    if ttl := _seconds(word(mapping(option(prompt.fields, "prompt_cache_options")).get("ttl"))):
        return ttl
    gpt = _OPENAI.search(prompt.model)
    if gpt and (int(gpt[1] or 0), int(gpt[2] or 0)) >= _FIRST_WITH_TTL:
        return 30 * _MINUTE
    if (retention := option(prompt.fields, "prompt_cache_retention")) == "in_memory":
        return 5 * _MINUTE
    keeps_long = retention or gpt or "deepseek" in prompt.model.lower()
    return _DAY if keeps_long else _HOUR


def _seconds(duration: str) -> int:
    found = _DURATION.fullmatch(duration)
    return int(found[1]) * (_MINUTE if found[2] == "m" else _HOUR) if found else 0
