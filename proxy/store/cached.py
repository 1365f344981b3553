"""Typed records over a store. While it is down, they are read and written in memory."""

from __future__ import annotations

import asyncio
import contextlib
import time
from collections import deque
from collections.abc import Awaitable, Callable, Iterable, Mapping
from functools import cache
from typing import Any, TypeVar

import msgspec

from ..support.cache import Cache
from ..support.errors import StoreError
from . import Store
from .base import Writes

T = TypeVar("T")

_TRUSTED = 60  # seconds for which a cached record is used without asking the store
_BATCH_DELAY = 0.05
_SLOW_FAILURE = 0.2  # a store that takes this long to fail is left alone for `_REST`
_REST = 2.0
_SWEEP_EVERY = 60
_DECODED_AT_ONCE = 1_000  # entries of a log, before other requests get a turn
_MOST_QUEUED = 32 << 20  # bytes

_encode = msgspec.json.Encoder().encode


@cache
def _decoder(kind: Any) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(kind)


class CachedStore:
    def __init__(
        self, backend: Store, on_failure: Callable[[Exception], None], capacity: int = 32 << 20
    ) -> None:
        self.backend = backend
        self._on_failure = on_failure
        self._cache: Cache[str, tuple[Any, float]] = Cache(capacity)
        self._queue = Writes()
        self._queued_bytes = 0
        self._unwritten_logs: set[str] = set()
        self._work = asyncio.Event()
        self._flushing = asyncio.Lock()
        self._resting_until = 0.0

    async def get(self, keys: Iterable[str], kind: type[T], *, fresh: bool = False) -> dict[str, T]:
        """Every record that can be had. Never raises."""
        now = time.monotonic()
        found: dict[str, T] = {}
        doubtful = []
        for key in keys:
            if cached := self._cache.get(key):
                found[key] = cached[0]
            if not cached or now - cached[1] > _TRUSTED or (fresh and self.backend.shared):
                doubtful.append(key)
        if not doubtful:
            return found
        try:
            stored = await self._call(lambda: self.backend.get(doubtful))
        except StoreError:
            return found
        for key in doubtful:
            if key in stored and key not in self._queue.puts:
                self._queue.touches.add(key)
                self._work.set()
                for value in self._decoded([stored[key]], kind):
                    found[key] = self._remember(key, value, stored[key])
            elif key in found and key not in self._queue.claims and key not in self._queue.puts:
                del found[key]  # erased or expired
                self._cache.drop(key)
        return found

    async def one(self, key: str, kind: type[T], *, fresh: bool = False) -> T | None:
        return (await self.get([key], kind, fresh=fresh)).get(key)

    async def claim(self, records: Mapping[str, T], kind: type[T]) -> dict[str, T]:
        """Record each value unless another came first; return those that stand. May raise."""
        encoded = {key: _encode(value) for key, value in records.items()}
        taken = await self._call(lambda: self.backend.write(Writes(claims=encoded)))
        standing = dict(records)
        for key, data in taken.items():
            for value in self._decoded([data], kind):
                standing[key] = value
        return {
            key: self._remember(key, value, taken.get(key) or encoded[key])
            for key, value in standing.items()
        }

    def offer(self, key: str, value: object) -> None:
        """Claim a key soon, without waiting to hear who won."""
        cached = self._cache.get(key)
        if not cached or time.monotonic() - cached[1] > _TRUSTED:
            data = _encode(value)
            self._remember(key, cached[0] if cached else value, data)
            if self._has_room(data):
                self._queue.claims[key] = data
                self._queue.touches.add(key)

    def put(self, key: str, value: object) -> None:
        data = _encode(value)
        self._remember(key, value, data)
        if self._has_room(data):
            self._queue.puts[key] = data

    def append(self, log: str, entry: object) -> None:
        if self._has_room(data := _encode(entry)):
            self._queue.appends.append((log, data))
            self._unwritten_logs.add(log)
            if kept := self._cache.get(log):
                entries, sizes = kept[0]
                entries.append(entry)
                sizes.append(len(data))
                self._cache.put(log, kept, 2 * sum(sizes))

    async def append_now(self, log: str, entry: object) -> None:
        """Append, and return only once it is stored. May raise."""
        await self._call(lambda: self.backend.write(Writes(appends=[(log, _encode(entry))])))

    async def tail(self, log: str, count: int, kind: Any) -> list[Any]:
        """The last entries of a log, those still queued included. May raise."""
        if log in self._unwritten_logs:
            await self.flush()
        entries = await self._call(lambda: self.backend.tail(log, count))
        values = self._decoded(entries[:_DECODED_AT_ONCE], kind)
        for start in range(_DECODED_AT_ONCE, len(entries), _DECODED_AT_ONCE):
            await asyncio.sleep(0)
            values += self._decoded(entries[start : start + _DECODED_AT_ONCE], kind)
        return values

    async def recent(self, log: str, count: int, kind: Any) -> list[Any]:
        """`tail`, for a log that every request reads: from memory, unless replicas share it."""
        if self.backend.shared:
            return await self.tail(log, count, kind)
        kept = self._cache.get(log)
        if not kept or time.monotonic() - kept[1] > _TRUSTED:
            entries = deque(await self.tail(log, count, kind), count)
            if log in self._unwritten_logs:  # it grew while it was being read
                return list(entries)
            sizes = deque((len(_encode(entry)) for entry in entries), count)
            self._cache.put(log, kept := ((entries, sizes), time.monotonic()), 2 * sum(sizes))
        return list(kept[0][0])

    async def flush(self) -> bool:
        """Write what is queued; say whether it is all stored."""
        # Shielded, so that a client that leaves cannot take other callers' records with it.
        return await asyncio.shield(self._flush())

    async def run(self) -> None:
        """Write in batches and enforce the store's limits, until cancelled."""
        swept = -float(_SWEEP_EVERY)
        while True:
            if time.monotonic() - swept >= _SWEEP_EVERY:
                swept = time.monotonic()
                with contextlib.suppress(StoreError):
                    await self._call(lambda: self.backend.sweep(time.time()))
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_SWEEP_EVERY):
                    await self._work.wait()
            await asyncio.sleep(_BATCH_DELAY)
            if not await self.flush():
                await asyncio.sleep(_REST / 4)

    async def _flush(self) -> bool:
        async with self._flushing:
            self._work.clear()
            batch, size = self._queue, self._queued_bytes
            if batch == Writes():
                return True
            self._queue, self._queued_bytes = Writes(), 0
            try:
                taken = await self._call(lambda: self.backend.write(batch))
            except StoreError:
                self._requeue(batch, size)
                return False
            for key, data in taken.items():
                if data != batch.claims[key]:
                    self._cache.drop(key)
            self._unwritten_logs = {log for log, _ in self._queue.appends}
            return True

    def _requeue(self, batch: Writes, size: int) -> None:
        later = self._queue
        self._queue = Writes(
            later.claims | batch.claims,
            batch.puts | later.puts,
            batch.appends + later.appends,
            later.touches,
        )
        self._queued_bytes += size
        self._work.set()

    def _has_room(self, data: bytes) -> bool:
        self._work.set()
        if self._queued_bytes > _MOST_QUEUED:
            self._on_failure(StoreError("too much is waiting to be written; a record was dropped"))
            return False
        self._queued_bytes += len(data) + 200
        return True

    def _remember(self, key: str, value: T, data: bytes) -> T:
        self._cache.put(key, (value, time.monotonic()), 2 * len(data))
        return value

    def _decoded(self, entries: Iterable[bytes], kind: Any) -> list[Any]:
        values = []
        for data in entries:
            try:
                values.append(_decoder(kind).decode(data))
            except ValueError:
                self._on_failure(StoreError("a damaged record was skipped"))
        return values

    async def _call(self, operation: Callable[[], Awaitable[T]]) -> T:
        started = time.monotonic()
        try:
            if started < self._resting_until:
                raise StoreError("the store is not answering")
            return await operation()
        except StoreError as error:
            if time.monotonic() - started > _SLOW_FAILURE:
                self._resting_until = time.monotonic() + _REST
            self._on_failure(error)
            raise
