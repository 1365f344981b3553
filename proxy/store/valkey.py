"""The store that replicas share, on a Valkey or Redis server. `valkey.lua` holds the layout."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable, Collection, Coroutine, Sequence
from importlib.resources import files
from itertools import chain, count
from typing import Any
from urllib.parse import urlsplit

from redis import exceptions
from redis.asyncio import BlockingConnectionPool, Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from ..support.errors import StoreError
from .base import (
    DISPLAY_WEIGHT,
    ENTRY_WEIGHT,
    FORMAT,
    TAG,
    Amounts,
    Former,
    Limits,
    NewerFormatError,
    Writes,
    log_loss,
)

Argument = str | bytes | int

PREFIX = "leadrope:"
TIMEOUT = 1.0  # seconds
CONNECTIONS = 32
_USUAL_LINK, _SLOWEST_LINK = 1 << 20, 16 << 10  # bytes a second
_BATCH = 500
# The keys of format 1. The last lists its logs.
_FORMER = [PREFIX + name for name in ("records", "used", "entries", "size", "names")]
_FORMER_LOG = f"{PREFIX}log:".encode()


class ValkeyStore:
    shared = True

    def __init__(self, url: str, limits: Limits) -> None:
        pool = _pool(url)
        self._limits = limits
        self._password: str | None = pool.connection_kwargs.get("password")
        self._client = Redis.from_pool(pool)
        self._script = self._client.register_script((files(__package__) / "valkey.lua").read_text())
        self._closed = self._has_written = False
        self._link_speed: float = _USUAL_LINK
        self.on_loss: Callable[[StoreError], None] = log_loss

    async def serves_format_1(self) -> bool:
        """Whether a proxy of an earlier release is running on it. Call before `open`."""
        if await self._command("GET", f"{PREFIX}format") != b"1":
            return False
        # A proxy keeps its connections open, and sends nothing but its script over them.
        database = str(self._client.connection_pool.connection_kwargs.get("db", 0))
        clients = await self._command("CLIENT LIST")
        return any((each["db"], each["cmd"]) == (database, "evalsha") for each in clients)

    async def open(self) -> bool:
        await self._call("open")
        return bool(await self._command("EXISTS", *_FORMER))

    async def get(self, keys: Sequence[str]) -> dict[str, bytes]:
        return _found(keys, await self._call("get", len(keys), *keys)) if keys else {}

    async def write(self, writes: Writes) -> dict[str, bytes]:
        sums = ([*row, *_counted(amounts.items())] for row, amounts in writes.sums.items())
        was_empty, standing = await self._call(
            "write",
            *self._limits_at(writes.migrated_from or int(time.time() * 1000)),
            *(writes.serial or ("", 0)),
            *_counted(writes.claims.items()),
            *_counted(writes.puts.items()),
            *_counted(writes.appends),
            len(writes.touches),
            *writes.touches,
            len(writes.sums),
            *chain.from_iterable(sums),
            *_counted(writes.dropped_sums),
        )
        if was_empty and self._has_written:
            self.on_loss(StoreError("Valkey has lost its contents"))
        self._has_written = True
        return _found(list(writes.claims), standing)

    async def tail(self, log: str, count: int, skip: int = 0) -> list[bytes]:
        entries = await self._call("tail", log, -count - skip, -1 - skip) if count > 0 else []
        return list(filter(None, entries))

    async def heads(self, logs: Sequence[str]) -> dict[str, bytes]:
        found = _found(logs, await self._in_batches(logs, "heads"))
        return {log: entry for log, entry in found.items() if entry}

    async def sums_under(self, book: str, prefix: str) -> dict[str, Amounts]:
        return await self._sums(book, await self._call("keys_under", book, prefix))

    async def sums_between(self, book: str, start: int, end: int, most: int) -> dict[str, Amounts]:
        return await self._sums(book, await self._call("keys_between", book, start, end, most))

    async def sweep(self, now: float) -> None:
        retention, cutoff = self._limits.retention, now - self._limits.sums_retention
        arguments = *self._limits_at(int(now * 1000)), int(retention * 1000), int(cutoff * 1000)
        while await self._call("sweep", *arguments):
            pass

    async def erase(self, tags: Collection[bytes] | None = None) -> None:
        if tags is None:
            await self._call("erase")
            return
        for kind in ("records", "logs"):
            cursor = None
            while cursor != b"0":
                cursor = await self._call("erase_tagged", kind, cursor or 0, TAG, len(tags), *tags)

    async def former(self) -> AsyncIterator[Former]:
        records, used, entries = _FORMER[:3]
        for start in count(0, _BATCH):
            if not (ages := await self._command("ZRANGE", used, *_page(start), "WITHSCORES")):
                break
            values = await self._command("HMGET", records, *ages[::2])
            for key, age, value in zip(ages[::2], ages[1::2], values, strict=True):
                yield Former(int(age), key.decode(), value or b"")
        read = Counter[bytes]()  # entries of each log
        for start in count(0, _BATCH):
            if not (lines := await self._command("LRANGE", entries, *_page(start))):
                break
            for age, log in (line.split(b" ", 1) for line in lines):
                value = await self._command("LINDEX", _FORMER_LOG + log, read[log])
                read[log] += 1
                yield Former(int(age), log.decode(), value or b"")

    async def drop_former(self) -> None:
        """What lists the contents goes first, so that a later attempt migrates nothing twice."""
        await self._command("UNLINK", *_FORMER[:-1])
        while logs := await self._command("ZRANGE", _FORMER[-1], *_page(0)):
            await self._command("UNLINK", *(_FORMER_LOG + log for log in logs))
            await self._command("ZREM", _FORMER[-1], *logs)

    async def close(self) -> None:
        self._closed = True
        try:
            await self._client.aclose()
        except (exceptions.RedisError, OSError) as error:
            raise self._explain(error) from None

    def _limits_at(self, now: int) -> tuple[int, ...]:
        return now, self._limits.size, DISPLAY_WEIGHT, ENTRY_WEIGHT

    async def _sums(self, book: str, keys: list[bytes]) -> dict[str, Amounts]:
        rows = await self._in_batches(keys, "sums", book)
        return {
            key.decode(): {n.decode(): int(v) for n, v in zip(row[::2], row[1::2], strict=True)}
            for key, row in zip(keys, rows, strict=True)
            if row
        }

    async def _in_batches(self, keys: Sequence[Argument], *call: Any) -> list[Any]:
        """A script holds up every replica while it runs, so each gets only some of the keys."""
        found = []
        for start in range(0, len(keys), _BATCH):
            some = keys[start : start + _BATCH]
            found += await self._call(*call, len(some), *some)
        return found

    async def _call(self, operation: str, *arguments: Argument) -> Any:
        size = sum(len(each) for each in arguments if isinstance(each, bytes))
        return await self._sent(self._script([PREFIX], [FORMAT, operation, *arguments]), size)

    async def _command(self, *words: Argument) -> Any:
        """For the migration, which no request waits for."""
        command = self._client.execute_command(*words)  # type: ignore[no-untyped-call]
        return await self._sent(command, 30 * _USUAL_LINK)

    async def _sent(self, command: Coroutine[Any, Any, Any], size: int) -> Any:
        """A large command gets longer, and twice as long again after it has run out of time."""
        if self._closed:
            command.close()
            raise StoreError("the store is closed")
        transfer = size / self._link_speed
        try:
            async with asyncio.timeout(TIMEOUT + transfer):
                return await command
        except TimeoutError:
            if size > _SLOWEST_LINK:
                self._link_speed = max(self._link_speed / 2, _SLOWEST_LINK)
            raise StoreError("cannot use Valkey: it did not answer in time") from None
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
            socket_timeout=None,  # `_sent` has its own, by the size of the command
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


def _page(start: int) -> tuple[int, int]:
    return start, start + _BATCH - 1


def _counted(pairs: Collection[tuple[str, Argument]]) -> list[Argument]:
    return [len(pairs), *chain.from_iterable(pairs)]


def _found(keys: Sequence[str], values: Sequence[bytes | None]) -> dict[str, bytes]:
    return {key: value for key, value in zip(keys, values, strict=True) if value is not None}
