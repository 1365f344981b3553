"""Stand in for the provider: bill a request whose usage is not on record, and word a reply."""

from collections.abc import Sequence
from itertools import accumulate

from ..dialects import Dialect, caching
from ..dialects.prompt import Prompt
from ..dialects.rawjson import Json, objects
from ..support.cache import Cache
from ..support.usage import Usage

_SMALLEST_MARKED = 1_024  # tokens; most Claude models cache no shorter prefix
_HOUR = 3_600


class PromptCache:
    """Claude caches the prefixes that a request marks. Other models cache every prefix."""

    def __init__(self) -> None:
        self._lives: Cache[int, tuple[float, float]] = Cache(64 << 20)  # from when, until when

    def usage(self, prompt: Prompt, at: float | None, output: int) -> Usage:
        """Without times, nothing expires."""
        toolset, lifetime, now = prompt.toolset, caching.lifetime(prompt), at or 0
        parts = [hash((prompt.model, toolset.digest)), *(hash(i.digest) for i in prompt.items)]
        names = list(accumulate(parts, lambda prefix, part: hash((prefix, part))))
        sizes = list(accumulate([toolset.tokens, *(item.tokens for item in prompt.items)]))
        kept: Sequence[int] = range(len(parts))
        if is_claude := caching.is_claude(prompt.model):
            kept = [index for index in _marked(prompt) if sizes[index] >= _SMALLEST_MARKED]
        if not kept:
            return Usage(prompt.tokens, output)
        lives = ((index, self._lives.get(names[index])) for index in range(kept[-1], -1, -1))
        # The files of a folder need not be in the order of their times.
        hit = next((index for index, life in lives if life and life[0] <= now <= life[1]), None)
        for index in kept if hit is None else (hit, *kept):
            self._lives.put(names[index], (now, now + lifetime))
        cached = 0 if hit is None else sizes[hit]
        written = sizes[kept[-1]] - cached
        long = written if is_claude and lifetime >= _HOUR else 0
        return Usage(prompt.tokens, output, cached, written, cache_write_1h=long)


def _marked(prompt: Prompt) -> list[int]:
    """Which of the tools, at 0, and the items after them have a marker."""
    ttls = [prompt.toolset.ttls, *(item.ttls for item in prompt.items)]
    at_top = len(prompt.ttls) > sum(map(len, ttls))
    return [index for index, each in enumerate(ttls) if each] + [len(prompt.items)] * at_top


def reply(dialect: Dialect, items: Sequence[Json], usage: Usage) -> Json:
    """The reply that a history shows as `items`, with as much usage as the pipeline learns from."""
    details = {"cached_tokens": usage.cached, "cache_write_tokens": usage.cache_write}
    match dialect.name:
        case "anthropic" | "bedrock" | "vertex":
            counts = {
                "input_tokens": usage.input - usage.cached - usage.cache_write,
                "cache_read_input_tokens": usage.cached,
                "cache_creation_input_tokens": usage.cache_write,
            }
            return {"content": [b for item in items for b in _blocks(item)], "usage": counts}
        case "converse":
            counts = {
                "inputTokens": usage.input - usage.cached - usage.cache_write,
                "cacheReadInputTokens": usage.cached,
                "cacheWriteInputTokens": usage.cache_write,
            }
            message = {"content": [block for item in items for block in _blocks(item)]}
            return {"output": {"message": message}, "usage": counts}
        case "responses":
            used = {"input_tokens": usage.input, "input_tokens_details": details}
            return {"output": list(items), "usage": used}
        case "chat":
            used = {"prompt_tokens": usage.input, "prompt_tokens_details": details}
            return {"choices": [{"message": item} for item in items], "usage": used}
        case "gemini":
            content = {"parts": [part for item in items for part in objects(item.get("parts"))]}
            counts = {"promptTokenCount": usage.input, "cachedContentTokenCount": usage.cached}
            return {"candidates": [{"content": content}], "usageMetadata": counts}
        case _:
            return {"message": items[0]} if items else {}


def _blocks(item: Json) -> list[Json]:
    content = item.get("content")
    return [{"type": "text", "text": content}] if isinstance(content, str) else objects(content)
