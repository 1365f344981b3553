"""Typed records, logs and sums over a store. While it is down, records live on in memory.

Records are encrypted, and logs are not: text must be masked before it is appended. Where a method
takes a `run`, from `keys.run`, what it writes is erased with that run.
"""

from __future__ import annotations

import asyncio
import time
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from itertools import islice
from typing import Any, TypeVar

import msgspec

from ..support.cache import Cache
from ..support.errors import StoreError
from . import keys
from .base import TAG, Amounts, Store, Writes
from .batching import Batches
from .sealing import address, seal, tag, unseal

T = TypeVar("T")

_TRUSTED = 60  # seconds for which a cached record is used without asking the store
_DECODED_AT_ONCE = 1_000  # entries of a log, before other requests get a turn
_ROW = 200  # bytes that a queued write takes beside its value
_LARGEST_UNSTORED_LOG = 8 << 20  # bytes

_encode = msgspec.json.Encoder().encode


@cache
def _decoder(kind: Any) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(kind)


class CachedStore:
    def __init__(
        self,
        backend: Store,
        on_failure: Callable[[Exception], None],
        capacity: int = 48 << 20,
        *,
        keep_text: bool = True,
    ) -> None:
        self.backend = backend
        self._on_failure = backend.on_loss = on_failure
        self._batches = Batches(backend, on_failure, self._written)
        self.flush, self.run = self._batches.flush, self._batches.run
        self._cache: Cache[str, tuple[Any, float]] = Cache(capacity)
        self._offered: dict[str, str] = {}  # the names of the queued claims, by address
        self._unwritten_logs: set[str] = set()
        self._unstored = None if keep_text else _MemoryLogs(capacity)

    # Records

    async def get(
        self, names: Iterable[str], kind: type[T], *, fresh: bool = False
    ) -> dict[str, T]:
        """Every record that can be had. Never raises."""
        now = time.monotonic()
        trusted_since = now if fresh and self.backend.shared else now - _TRUSTED
        found: dict[str, T] = {}
        doubtful = {}
        for name in names:
            if cached := self._cache.get(name):
                found[name] = cached[0]
            if not cached or cached[1] <= trusted_since:
                doubtful[address(name)] = name
        if not doubtful:
            return found
        try:
            stored = await self._batches.read(lambda: self.backend.get(list(doubtful)))
        except StoreError:
            stored = {}
            doubtful = {key: name for key, name in doubtful.items() if name not in found}
        for key, name in doubtful.items():
            if (cached := self._cache.get(name)) and cached[1] > now:
                found[name] = cached[0]  # written while the store was being read
            elif data := self._latest(key, stored.get(key)):
                self._batches.admits()
                self._batches.queue.touches.add(key)
                for value in self._decoded([unseal(name, data)], kind):
                    found[name] = self._remember(name, value, data)
            elif found.pop(name, None) is not None:  # erased or expired
                self._cache.drop(name)
        return found

    async def one(self, name: str, kind: type[T], *, fresh: bool = False) -> T | None:
        return (await self.get([name], kind, fresh=fresh)).get(name)

    async def claim(self, records: Mapping[str, T], kind: type[T], run: str = "") -> dict[str, T]:
        """Record each value unless another came first; return those that stand. May raise."""
        claims = {address(name): seal(name, _encode(value), run) for name, value in records.items()}
        taken = await self._batches.write_now(Writes(claims=claims))
        standing = {}
        for (name, value), (key, data) in zip(records.items(), claims.items(), strict=True):
            theirs = self._decoded([unseal(name, taken[key])], kind) if key in taken else []
            standing[name] = self._remember(name, next(iter(theirs), value), taken.get(key, data))
        return standing

    def offer(self, name: str, value: object, run: str = "") -> None:
        """Claim a name soon, without waiting to hear who won."""
        cached = self._cache.get(name)
        if not cached or time.monotonic() - cached[1] > _TRUSTED:
            key, data = address(name), seal(name, _encode(value), run)
            self._remember(name, cached[0] if cached else value, data)
            if self._batches.admits(len(data) + _ROW):
                self._batches.queue.claims[key], self._offered[key] = data, name

    def put(self, name: str, value: object, run: str = "") -> None:
        data = seal(name, _encode(value), run)
        self._remember(name, value, data)
        if self._batches.admits(len(data) + _ROW):
            self._batches.queue.puts[address(name)] = data

    # Logs

    def append(self, log: str, entry: object, run: str = "") -> None:
        data = tag(run or keys.run_of(log)) + _encode(entry)
        if unstored := self._unstored_for(log):
            if unstored.append(log, data):
                self.put(keys.unstored(log), True, keys.run_of(log))
        elif self._batches.admits(len(data) + _ROW):
            self._batches.queue.appends.append((log, data))
            self._unwritten_logs.add(log)

    async def append_now(self, log: str, entry: object) -> None:
        """Append, and return only once it is stored. May raise."""
        if self._unstored_for(log):
            self.append(log, entry)
        else:
            data = tag(keys.run_of(log)) + _encode(entry)
            await self._batches.write_now(Writes(appends=[(log, data)]))

    async def flush_logs(self, logs: Iterable[str], *, patient: bool = False) -> None:
        """Return only once all that was appended to them is stored. May raise."""
        if not (self._unwritten_logs.isdisjoint(logs) or await self.flush(patient=patient)):
            raise StoreError("the latest entries are waiting to be written")

    async def tail(
        self, log: str, most: int, kind: Any, skip: int = 0, *, queued: bool = True
    ) -> list[Any]:
        """The last entries of a log, with those that are still `queued`. May raise."""
        if unstored := self._unstored_for(log):
            if not await self.one(keys.unstored(log), bool):  # it has expired, or was erased
                unstored.drop(log)
            entries = unstored.tail(log, most, skip)
        else:
            await self.flush_logs([log] if queued else [])
            entries = await self._batches.read(lambda: self.backend.tail(log, most, skip))
        values = []
        for start in range(0, len(entries), _DECODED_AT_ONCE):
            if start:
                await asyncio.sleep(0)
            some = entries[start : start + _DECODED_AT_ONCE]
            values += self._decoded([entry[TAG:] for entry in some], kind)
        return values

    async def heads(self, logs: Sequence[str], kind: type[T]) -> dict[str, T]:
        """The first entry of each log that has one. May raise."""
        if not self._unwritten_logs.isdisjoint(logs):
            await self.flush()
        found = await self._batches.read(lambda: self.backend.heads(logs))
        return {
            log: value for log, data in found.items() for value in self._decoded([data[TAG:]], kind)
        }

    # Sums

    def add(self, book: str, key: str, amounts: Amounts) -> None:
        """Add to a row, to which other processes may be adding too. It is never dropped."""
        self._batches.admits()
        self._batches.queue.add(book, key, amounts)

    async def sums_under(self, book: str, prefix: str) -> dict[str, Amounts]:
        """With what is still queued, so that a budget holds while writes fail. May raise."""
        await self.flush()
        stored = await self._batches.read(lambda: self.backend.sums_under(book, prefix))
        rows = Writes(sums={(book, key): amounts for key, amounts in stored.items()})
        for (own, key), amounts in self._batches.queue.sums.items():
            if own == book and key.startswith(prefix):
                rows.add(book, key, amounts)
        return {key: amounts for (_, key), amounts in rows.sums.items()}

    def _unstored_for(self, log: str) -> _MemoryLogs | None:
        return self._unstored if self._unstored and keys.needs_text(log) else None

    def _written(self, batch: Writes, taken: dict[str, bytes]) -> None:
        self._unwritten_logs = {log for log, _ in self._batches.queue.appends}
        for key, data in batch.claims.items():
            name = self._offered.pop(key, "")
            if taken.get(key, data)[TAG:] != data[TAG:]:  # another process came first
                self._cache.drop(name)

    def _latest(self, key: str, stored: bytes | None) -> bytes | None:
        """A record as it will be, once what is waiting has been written."""
        for writes in self._batches.unwritten:
            stored = writes.puts.get(key) or stored or writes.claims.get(key)
        return stored

    def _remember(self, name: str, value: T, data: bytes) -> T:
        self._cache.put(name, (value, time.monotonic()), 2 * len(data))
        return value

    def _decoded(self, entries: Iterable[bytes], kind: Any) -> list[Any]:
        values = []
        for data in entries:
            try:
                values.append(_decoder(kind).decode(data))
            except ValueError:
                self._on_failure(StoreError("a damaged record was skipped"))
        return values


class _MemoryLogs:
    """Takes the store's place for logs of text, where no text may be stored."""

    def __init__(self, capacity: int) -> None:
        self._logs: Cache[str, tuple[deque[bytes], int]] = Cache(capacity)

    def append(self, log: str, data: bytes) -> bool:
        """Says whether the log is new."""
        entries, size = self._logs.get(log) or (deque(), 0)
        is_new = not entries
        entries.append(data)
        size += len(data)
        while size > _LARGEST_UNSTORED_LOG and len(entries) > 1:
            size -= len(entries.popleft())
        self._logs.put(log, (entries, size), size)
        return is_new

    def drop(self, log: str) -> None:
        self._logs.drop(log)

    def tail(self, log: str, most: int, skip: int) -> list[bytes]:
        entries, _ = self._logs.get(log) or (deque(), 0)
        return list(islice(reversed(entries), skip, skip + most))[::-1]
