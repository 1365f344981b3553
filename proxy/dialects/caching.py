"""What a request says about the provider's prompt cache."""

from __future__ import annotations

import re

from . import markers
from .base import option, word
from .prompt import Prompt
from .rawjson import mapping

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


def takes_markers(prompt: Prompt) -> bool:
    """Whether the format has markers, and the request holds the history that they would go on."""
    dialect = prompt.dialect
    return dialect.markers is not None and not dialect.continues(prompt.fields)


def own_markers(prompt: Prompt) -> list[str]:
    """The `ttl` of each of the client's cache markers, in the order of the prefix."""
    in_items = (ttl for item in prompt.items for ttl in item.ttls)
    return [*prompt.toolset.ttls, *in_items, *filter(None, [markers.at_top(prompt.fields)])]


def lifetime(prompt: Prompt) -> float:
    """Seconds without use after which the provider may have dropped the history from its cache."""
    if is_claude(prompt.model):
        return _seconds(next(reversed(own_markers(prompt)), "")) or 5 * _MINUTE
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
