"""The store that replicas share, on a Valkey or Redis server. `valkey.lua` holds the layout."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection, Sequence
from importlib.resources import files
from itertools import chain
from typing import Any
from urllib.parse import urlsplit

from redis import exceptions
from redis.asyncio import BlockingConnectionPool, Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from ..support.errors import StoreError
from .base import FORMAT, Limits, NewerFormatError, Writes, log_loss

Argument = str | bytes | int

PREFIX = "leadrope:"
TIMEOUT = 1.0  # seconds
CONNECTIONS = 32


class ValkeyStore:
    shared = True

    def __init__(self, url: str, limits: Limits) -> None:
        pool = _pool(url)
        self._limits = limits
        self._password: str | None = pool.connection_kwargs.get("password")
        self._client = Redis.from_pool(pool)
        self._script = self._client.register_script((files(__package__) / "valkey.lua").read_text())
        self._closed = self._has_written = False
        self.on_loss: Callable[[StoreError], None] = log_loss

    async def open(self) -> None:
        await self._call("open")

    async def get(self, keys: Sequence[str]) -> dict[str, bytes]:
        return _found(keys, await self._call("get", len(keys), *keys)) if keys else {}

    async def write(self, writes: Writes) -> dict[str, bytes]:
        claimed = list(writes.claims)
        was_empty, standing = await self._call(
            "write",
            int(time.time() * 1000),
            self._limits.size,
            *(writes.serial or ("", 0)),
            *_counted(writes.claims.items()),
            *_counted(writes.adds.items()),
            *_counted(writes.puts.items()),
            *_counted(writes.appends),
            len(writes.touches),
            *writes.touches,
        )
        if was_empty and self._has_written:
            self.on_loss(StoreError("Valkey has lost its contents, or they were erased"))
        self._has_written = True
        return _found(claimed, standing)

    async def tail(self, log: str, count: int, skip: int = 0) -> list[bytes]:
        return list(await self._call("tail", log, -count - skip, -1 - skip)) if count > 0 else []

    async def logs(self, prefix: str) -> list[str]:
        return [name.decode() for name in await self._call("logs", prefix)]

    async def sweep(self, now: float) -> None:
        cutoff = int((now - self._limits.retention) * 1000)
        while await self._call("sweep", cutoff, self._limits.size):
            pass

    async def erase(self) -> None:
        await self._call("erase")

    async def close(self) -> None:
        self._closed = True
        try:
            await self._client.aclose()
        except (exceptions.RedisError, OSError) as error:
            raise self._explain(error) from None

    async def _call(self, operation: str, *arguments: Argument) -> Any:
        if self._closed:
            raise StoreError("the store is closed")
        try:
            return await self._script([PREFIX], [FORMAT, operation, *arguments])
        except (exceptions.RedisError, OSError, UnicodeError) as error:
            raise self._explain(error) from None  # the cause may quote the password

    def _explain(self, error: Exception) -> StoreError:
        reason = str(error)
        if reason.startswith("NEWER "):
            found = reason.removeprefix("NEWER ")
            return NewerFormatError(f"{found}, and this release reads {FORMAT}")
        if self._password:
            reason = reason.replace(self._password, "***")
        return StoreError(f"cannot use Valkey: {reason}")


def _pool(url: str) -> BlockingConnectionPool:
    try:
        if url.count("@") != urlsplit(url).netloc.count("@"):
            raise ValueError("part of the password would be taken for the address")
        pool = BlockingConnectionPool.from_url(
            url,
            max_connections=CONNECTIONS,
            timeout=TIMEOUT,
            socket_timeout=TIMEOUT,
            socket_connect_timeout=TIMEOUT,
            # A write whose reply was lost may have landed, and a second try would append twice.
            retry=Retry(NoBackoff(), 0),
            protocol=2,
        )
        pool.connection_class(**pool.connection_kwargs)  # refuses an unknown option now
    except (ValueError, TypeError, exceptions.RedisError):
        raise ValueError(
            "state must look like valkey://[USER:PASSWORD@]HOST[:PORT][/DB],"
            " with the password percent-encoded"
        ) from None
    return pool


def _counted(pairs: Collection[tuple[str, Argument]]) -> list[Argument]:
    return [len(pairs), *chain.from_iterable(pairs)]


def _found(keys: Sequence[str], values: Sequence[bytes | None]) -> dict[str, bytes]:
    return {key: value for key, value in zip(keys, values, strict=True) if value is not None}
