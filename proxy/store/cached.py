"""Typed records over a store. While it is down, they are read and written in memory."""

from __future__ import annotations

import asyncio
import contextlib
import os
import time
from collections import deque
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from functools import cache
from itertools import count
from typing import Any, TypeVar

import msgspec

from ..support.cache import Cache
from ..support.errors import StoreError
from . import Store, keys
from .base import Writes

T = TypeVar("T")

_TRUSTED = 60  # seconds for which a cached record is used without asking the store
_BATCH_DELAY = 0.05
_SLOW_FAILURE = 0.2  # requests stop waiting for a store that takes this long to fail
_REST = 2.0
_SWEEP_EVERY = 60
_DECODED_AT_ONCE = 1_000  # entries of a log, before other requests get a turn
_MOST_QUEUED = 32 << 20  # bytes, while the store is down

_encode = msgspec.json.Encoder().encode


@cache
def _decoder(kind: Any) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(kind)


class CachedStore:
    def __init__(
        self, backend: Store, on_failure: Callable[[Exception], None], capacity: int = 48 << 20
    ) -> None:
        self.backend = backend
        self._on_failure = on_failure
        self._cache: Cache[str, tuple[Any, float]] = Cache(capacity)
        self._queue = Writes()
        self._batch: Writes | None = None  # left the queue, and is not known to be stored
        self._queued_bytes = 0
        self._unwritten: set[str] = set()  # logs and totals
        self._writer, self._serials = keys.writer(os.urandom(8).hex()), count(1)
        self._work = asyncio.Event()
        self._flushing = asyncio.Lock()
        self._is_down = False  # the latest batch failed
        self._is_stalled = False  # writes fail slowly, so only the background tries them
        self._resting_until = 0.0  # reads fail slowly
        backend.on_loss = on_failure

    async def get(
        self, names: Iterable[str], kind: type[T], *, fresh: bool = False
    ) -> dict[str, T]:
        """Every record that can be had. Never raises."""
        now = time.monotonic()
        trusted_since = now if fresh and self.backend.shared else now - _TRUSTED
        found: dict[str, T] = {}
        doubtful = []
        for key in names:
            if cached := self._cache.get(key):
                found[key] = cached[0]
            if not cached or cached[1] <= trusted_since:
                doubtful.append(key)
        if not doubtful:
            return found
        try:
            stored = await self._read(lambda: self.backend.get(doubtful))
        except StoreError:
            stored = {}
            doubtful = [key for key in doubtful if key not in found]
        for key in doubtful:
            if (cached := self._cache.get(key)) and cached[1] > now:
                found[key] = cached[0]  # written while the store was being read
            elif data := self._latest(key, stored.get(key)):
                self._queue.touches.add(key)
                self._work.set()
                for value in self._decoded([data], kind):
                    found[key] = self._remember(key, value, data)
            elif found.pop(key, None) is not None:  # erased or expired
                self._cache.drop(key)
        return found

    async def one(self, key: str, kind: type[T], *, fresh: bool = False) -> T | None:
        return (await self.get([key], kind, fresh=fresh)).get(key)

    async def claim(self, records: Mapping[str, T], kind: type[T]) -> dict[str, T]:
        """Record each value unless another came first; return those that stand. May raise."""
        encoded = {key: _encode(value) for key, value in records.items()}
        taken = await self._write_now(Writes(claims=encoded))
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
            self._unwritten.add(log)
            if kept := self._cache.get(log):
                entries, sizes = kept[0]
                entries.append(entry)
                sizes.append(len(data))
                self._cache.put(log, kept, 2 * sum(sizes))

    async def append_now(self, log: str, entry: object) -> None:
        """Append, and return only once it is stored. May raise."""
        await self._write_now(Writes(appends=[(log, _encode(entry))]))

    def add(self, key: str, amount: int) -> None:
        """Add to a total, to which other processes may be adding too."""
        if key in self._queue.adds or self._has_room(b""):
            self._queue.adds[key] += amount
            self._unwritten.add(key)

    async def totals(self, names: Sequence[str]) -> list[int]:
        """What `add` has made of each key, with what is still queued. May raise."""
        if not self._unwritten.isdisjoint(names):
            await self.flush()
        stored = await self._read(lambda: self.backend.get(names))
        return [int(stored.get(key, 0)) + self._queue.adds[key] for key in names]

    async def tail(self, log: str, most: int, kind: Any, skip: int = 0) -> list[Any]:
        """The last entries of a log, those still queued included. May raise."""
        if log in self._unwritten:
            await self.flush()
        entries = await self._read(lambda: self.backend.tail(log, most, skip))
        values = self._decoded(entries[:_DECODED_AT_ONCE], kind)
        for start in range(_DECODED_AT_ONCE, len(entries), _DECODED_AT_ONCE):
            await asyncio.sleep(0)
            values += self._decoded(entries[start : start + _DECODED_AT_ONCE], kind)
        return values

    async def recent(self, log: str, most: int, kind: Any) -> list[Any]:
        """`tail`, for a log that every request reads: from memory, unless replicas share it."""
        if self.backend.shared:
            return await self.tail(log, most, kind)
        kept = self._cache.get(log)
        if not kept or time.monotonic() - kept[1] > _TRUSTED:
            entries = deque(await self.tail(log, most, kind), most)
            if log in self._unwritten:  # it grew while it was being read
                return list(entries)
            sizes = deque((len(_encode(entry)) for entry in entries), most)
            self._cache.put(log, kept := ((entries, sizes), time.monotonic()), 2 * sum(sizes))
        return list(kept[0][0])

    async def flush(self) -> bool:
        """Write what is queued, unless that would mean a wait; say whether it is all stored."""
        # Shielded, so that a client that leaves cannot take other callers' records with it.
        return not self._is_stalled and await asyncio.shield(self._flush(patient=False))

    async def run(self) -> None:
        """Write in batches and enforce the store's limits. When cancelled, write the rest."""
        swept = -float(_SWEEP_EVERY)
        try:
            while True:
                if time.monotonic() - swept >= _SWEEP_EVERY:
                    swept = time.monotonic()
                    try:
                        await self.backend.sweep(time.time())
                    except StoreError as error:
                        self._on_failure(error)
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(_SWEEP_EVERY):
                        await self._work.wait()
                await asyncio.sleep(_BATCH_DELAY)
                if not await asyncio.shield(self._flush(patient=True)):
                    await asyncio.sleep(_REST / 4)
        finally:
            await self._flush(patient=True)

    async def _flush(self, *, patient: bool) -> bool:
        async with self._flushing:
            if self._is_stalled and not patient:
                return False
            self._work.clear()
            try:
                if self._batch:  # as it was, since it may have landed
                    await self._write_batch(self._batch)
                if self._is_stalled or self._queue != Writes():
                    batch, self._queue, self._queued_bytes = self._queue, Writes(), 0
                    batch.serial = self._writer, next(self._serials)
                    await self._write_batch(batch)
            except StoreError:
                self._is_down = True
                self._work.set()
                return False
            self._unwritten = {*(log for log, _ in self._queue.appends), *self._queue.adds}
            self._is_down = False
            return True

    async def _write_batch(self, batch: Writes) -> None:
        self._batch = batch
        taken = await self._write(batch)
        self._batch, self._is_stalled = None, False
        for key, data in taken.items():
            if data != batch.claims[key]:
                self._cache.drop(key)

    def _latest(self, key: str, stored: bytes | None) -> bytes | None:
        """A record as it will be, once what is waiting has been written."""
        for writes in filter(None, (self._batch, self._queue)):
            stored = writes.puts.get(key) or stored or writes.claims.get(key)
        return stored

    def _has_room(self, data: bytes) -> bool:
        self._work.set()
        if self._is_down and self._queued_bytes > _MOST_QUEUED:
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

    async def _read(self, operation: Callable[[], Awaitable[T]]) -> T:
        started = time.monotonic()
        try:
            if started < self._resting_until:
                raise StoreError("the store is not answering")
            return await operation()
        except StoreError as error:
            if self._failed_slowly(error, started):
                self._resting_until = time.monotonic() + _REST
            raise

    async def _write_now(self, writes: Writes) -> dict[str, bytes]:
        if self._is_stalled:
            self._on_failure(error := StoreError("the store is not taking writes"))
            raise error
        return await self._write(writes)

    async def _write(self, writes: Writes) -> dict[str, bytes]:
        started = time.monotonic()
        try:
            return await self.backend.write(writes)
        except StoreError as error:
            self._failed_slowly(error, started)
            raise

    def _failed_slowly(self, error: StoreError, started: float) -> bool:
        """Count a failure. After a slow one, requests do not wait for writes until one succeeds."""
        self._on_failure(error)
        if slow := time.monotonic() - started > _SLOW_FAILURE:
            self._is_stalled = True
            self._work.set()
        return slow
