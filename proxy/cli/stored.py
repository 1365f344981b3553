"""Open the store that a proxy wrote, without making a new one."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from urllib.parse import urlsplit

from ..settings import Settings
from ..store.cached import CachedStore
from ..store.sqlite import FILE
from .terminal import CommandError, tell


def exists(settings: Settings) -> bool:
    return not (folder := settings.state_folder) or any(folder.glob(f"{FILE}*"))


def address(settings: Settings) -> str:
    """Where the store is, without the password that a URL may hold."""
    if "://" not in settings.state:
        return settings.state
    url = urlsplit(settings.state)
    return f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path}"


@asynccontextmanager
async def opened(settings: Settings) -> AsyncIterator[CachedStore]:
    from ..migration import open_store

    # The size cap is the proxy's, which a command does not know, so a command drops nothing.
    backend = settings.model_copy(update={"state_max_mb": 1 << 30}).store()
    try:
        if await backend.serves_format_1():
            raise CommandError(
                f"an earlier release is running on {address(settings)}, and could not use it once "
                "it is upgraded; restart that proxy with this release first"
            )
        await open_store(backend, keep_text=settings.keep_text)
        yield CachedStore(backend, _warn)
    finally:
        await backend.close()


def _warn(error: Exception) -> None:
    if error.__traceback__ is None:  # one that was raised ends the command, and is told then
        tell(str(error))
