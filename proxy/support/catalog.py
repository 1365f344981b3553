"""Find a model in the table that genai-prices ships, under any gateway's or cloud's name for it."""

import contextlib
import re
from collections.abc import Iterator
from functools import lru_cache

from genai_prices.data_snapshot import DataSnapshot, get_snapshot
from genai_prices.types import ModelInfo

# Claude Code's window, Vertex's version and OpenRouter's routing name no other model.
_SUFFIXES = re.compile(r"(\[\w+\]|@\w+|:(nitro|floor|online|exacto|thinking))+$")
_DATE = re.compile(r"-(\d{4}-?\d\d-?\d\d|\d{3,4})$")
_BEDROCK = re.compile(r"([a-z-]+\.)+[a-z]")  # as in us.anthropic.claude-…
_TAGGED = re.compile(r":|\.ft-")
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
    asked, answered = plain_name(model), plain_name(answered_by).removesuffix(":latest")
    if _DATE.sub("", asked) == (family := _DATE.sub("", answered)):
        return True
    # The request may say more than the reply: a region, a tag or a tuning.
    return family in asked and bool(_BEDROCK.match(asked) or _TAGGED.search(asked))


def priced_as(model: str, answered_by: str) -> list[str]:
    """The names under which to look for a price, the most exact first."""
    if not answered_by:
        return [model]
    if not is_same(model, answered_by):
        return [answered_by, model]
    if _BEDROCK.match(name := plain_name(model)):
        return [model, answered_by]
    if _TAGGED.search(name):  # It is free, local or tuned, and has not the plain model's price.
        return [model]
    is_less_exact = name == model.lower() and _DATE.search(answered_by)
    return [answered_by, model] if is_less_exact else [model, answered_by]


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
