"""The context windows with which an Ollama server has loaded its models."""

import asyncio
import time
from collections.abc import Awaitable, Callable

import aiohttp
import msgspec

from .cache import Cache
from .errors import Refusal

_TRUSTED = 60  # seconds; a model can be loaded again with another window
_RETRY = 2  # seconds, for a model that was not listed


class _Loaded(msgspec.Struct):
    name: str
    context_length: int = 0


class _Listing(msgspec.Struct):
    models: list[_Loaded]


class Windows:
    """What `/api/ps` says. `asked` is a request's `num_ctx`, for which a model is loaded anew."""

    def __init__(self, list_loaded: Callable[[], Awaitable[aiohttp.ClientResponse]]) -> None:
        self.are_listed = True  # until the server shows that it is no Ollama
        self._list_loaded = list_loaded
        self._known: Cache[tuple[str, int | None], tuple[int, float]] = Cache(1 << 16)
        self._resting_until = 0.0

    def of(self, model: str, asked: int | None = None) -> int | None:
        """Ollama gives no more than the model was trained for, whatever a request asks."""
        loaded, _ = self._known.get((_full_name(model), asked)) or (0, 0)
        return min(filter(None, (loaded, asked)), default=None)

    async def refresh(self, model: str, asked: int | None) -> None:
        """Call this once the server has answered a request, since only then is its model loaded."""
        key, now = (_full_name(model), asked), time.monotonic()
        window, trusted_until = self._known.get(key) or (0, 0)
        if not self.are_listed or now < max(trusted_until, self._resting_until):
            return
        self._known.put(key, (window, now + _RETRY), len(model) + 100)
        for each in await self._loaded():
            if _full_name(each.name) == key[0]:
                self._known.put(key, (each.context_length, now + _TRUSTED), len(model) + 100)

    async def _loaded(self) -> list[_Loaded]:
        try:
            async with asyncio.timeout(1), await self._list_loaded() as reply:
                if reply.status >= 500:  # This says nothing about what kind of server it is.
                    reply.raise_for_status()
                return msgspec.json.decode(await reply.read(), type=_Listing).models
        except (Refusal, aiohttp.ClientError, TimeoutError):
            self._resting_until = time.monotonic() + _TRUSTED
        except (msgspec.DecodeError, UnicodeError):
            self.are_listed = False
        return []


def _full_name(model: str) -> str:
    """Ollama ignores the case of a name, and takes `latest` for a missing tag."""
    return (model if ":" in model else f"{model}:latest").lower()
