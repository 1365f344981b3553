"""Find a model in the table that genai-prices ships, under any gateway's or cloud's name for it."""

import contextlib
import re
from collections.abc import Iterator
from functools import lru_cache

from genai_prices.data_snapshot import DataSnapshot, get_snapshot
from genai_prices.types import ModelInfo

# Claude Code's window, Vertex's version and OpenRouter's routing name no other model.
_SUFFIXES = re.compile(r"(\[\w+\]|@\w+|:(nitro|floor|online|exacto|thinking))+$")
_VERSION = re.compile(r"(-(\d{4}-?\d\d-?\d\d|\d{3,4}))?(:\w+)?$")  # a date, and a tag
_BEDROCK = re.compile(r"([a-z-]+\.)+[a-z]")  # as in us.anthropic.claude-…
_LOCAL = ("ollama/", "ollama_chat/", "hosted_vllm/", "lm_studio/", "hf.co/")


def plain_name(model: str) -> str:
    """Without a gateway's prefix or a variant's suffix."""
    return _SUFFIXES.sub("", model.lower()).rpartition("/")[2]


def is_local(model: str) -> bool:
    """Whether the name is that of a model on somebody's own server, by its prefix or its file."""
    return model.lower().startswith(_LOCAL) or model.lower().endswith(".gguf")


@lru_cache(1024)
def is_same(model: str, answered_by: str) -> bool:
    """Whether a request's name is that of the model which answered, and no alias or fallback."""
    asked, answered = (_VERSION.sub("", plain_name(name)) for name in (model, answered_by))
    return asked == answered or bool(_BEDROCK.match(asked) and answered in asked)


def elaborates(model: str, answered_by: str) -> bool:
    """Whether it is the same, with a host, region or variant that may have its own price."""
    is_bare = plain_name(model) == model.lower() and not (":" in model or _BEDROCK.match(model))
    return not is_bare and is_same(model, answered_by)


@lru_cache(1024)
def listed(model: str, upstream: str = "") -> ModelInfo | None:
    """`upstream` is an address. A host that the table knows has prices of its own."""
    # A snapshot remembers every name that it is asked for, and clients choose the names.
    table = DataSnapshot(get_snapshot().providers, from_auto_update=False)
    for name, provider, address in _readings(model.lower(), upstream):
        with contextlib.suppress(LookupError):
            return table.find_provider_model(name, None, provider, address)[1]
    return None


def _readings(model: str, upstream: str) -> Iterator[tuple[str, str | None, str | None]]:
    """What the name may mean, the most exact first: a model, with its provider or its host."""
    if is_local(model):
        return
    whole, name = _SUFFIXES.sub("", model), plain_name(model)
    prefix, _, rest = whole.partition("/")
    if upstream:
        yield whole, None, upstream
    if _BEDROCK.match(name):
        yield name, "aws", None
    if name.startswith("ft:"):
        yield name, "openai", None
    if rest and ":" in model:
        yield whole.removeprefix("openrouter/"), "openrouter", None
    if ":" in name:
        return  # an Ollama tag
    if rest:
        yield rest, prefix, None
        yield whole, None, None
    yield name, None, None
    yield name.replace(".", "-"), None, None  # routers write claude-sonnet-4.6
