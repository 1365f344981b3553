"""Open the store that a proxy wrote, without making a new one."""

from __future__ import annotations

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from urllib.parse import urlsplit

from ..settings import Settings
from ..store import Store
from ..store.sqlite import FILE


def exists(settings: Settings) -> bool:
    return "://" in settings.state or any(Path(settings.state).expanduser().glob(f"{FILE}*"))


def address(settings: Settings) -> str:
    """Where the store is, without the password that a URL may hold."""
    if "://" not in settings.state:
        return settings.state
    url = urlsplit(settings.state)
    return f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path}"


@asynccontextmanager
async def opened(settings: Settings) -> AsyncIterator[Store]:
    store = settings.store()
    try:
        await store.open()
        yield store
    finally:
        await store.close()
