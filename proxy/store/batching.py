"""Gather writes into batches, and keep requests from waiting for a store that is slow or down.

A write waits in the queue until the batch before it is stored. A batch that fails is sent again
under the same serial number, so the store applies it once. A store that is down fails at once,
and so costs a request nothing. One that is stalled would, so requests stop waiting for its writes
until it has caught up, and stop reading from it for a short rest.
"""

import asyncio
import contextlib
import os
import time
from collections.abc import Awaitable, Callable
from itertools import count
from typing import TypeVar

from ..support.errors import StoreError
from .base import Store, Writes

T = TypeVar("T")

_DELAY = 0.05  # seconds in which a batch gathers
_PATIENCE = 1.5  # seconds that a request waits for a batch
_BACKGROUND_PATIENCE = 20  # and that work waits which holds up no agent
_SLOW_FAILURE = 0.2  # requests stop waiting for a store that takes this long to fail
_REST = 2.0
_SWEEP_EVERY = 60
_MOST_QUEUED = 32 << 20  # bytes, while the store is down or behind
_NOTHING = Writes()


class Batches:
    def __init__(
        self,
        backend: Store,
        on_failure: Callable[[Exception], None],
        on_written: Callable[[Writes, dict[str, bytes]], None],
    ) -> None:
        """`on_written` gets each batch, with the standing values of its claims that were taken."""
        self._backend = backend
        self._on_failure, self._on_written = on_failure, on_written
        self.queue = Writes()
        self._sent: Writes | None = None  # left the queue, and is not known to be stored
        self._queued_bytes = 0
        self._writer, self._serials = f"writer:{os.urandom(8).hex()}", count(1)
        self._work = asyncio.Event()
        self._writing = asyncio.Lock()
        self._next: asyncio.Task[bool] | None = None  # will take the queue when its turn comes
        self._is_down = False  # the latest batch failed
        self._is_stalled = False  # writes are slow, so only the background waits for them
        self._resting_until = 0.0  # reads fail slowly

    @property
    def unwritten(self) -> list[Writes]:
        return [self._sent, self.queue] if self._sent else [self.queue]

    def admits(self, size: int = 0) -> bool:
        """Call before adding to the queue. False if so many bytes must be dropped instead."""
        self._work.set()
        if size and (self._is_down or self._is_stalled) and self._queued_bytes > _MOST_QUEUED:
            self._on_failure(StoreError("too much is waiting to be written; a record was dropped"))
            return False
        self._queued_bytes += size
        return True

    async def flush(self, *, patient: bool = False) -> bool:
        """Write what is queued, and say whether it is all stored.

        Only a `patient` caller waits for a slow store, and nobody for one that is also down.
        """
        if self._is_stalled and (self._is_down or not patient):
            return False
        if not self._sent and self.queue == _NOTHING:
            return True
        # The write is a task of its own, so a client that leaves cannot take others' records along.
        patience = _BACKGROUND_PATIENCE if patient else _PATIENCE
        done, _ = await asyncio.wait([self._next_write()], timeout=patience)
        self._is_stalled |= not done
        return any(write.result() for write in done)

    async def run(self) -> None:
        """Write in batches and enforce the store's limits. When cancelled, write the rest."""
        swept = -float(_SWEEP_EVERY)
        try:
            while True:
                if time.monotonic() - swept >= _SWEEP_EVERY:
                    swept = time.monotonic()
                    try:
                        await self._backend.sweep(time.time())
                    except StoreError as error:
                        self._on_failure(error)
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(_SWEEP_EVERY):
                        await self._work.wait()
                await asyncio.sleep(_DELAY)
                if not await asyncio.shield(self._next_write()):
                    await asyncio.sleep(_REST / 4)
        finally:
            await self._next_write()

    async def read(self, operation: Callable[[], Awaitable[T]]) -> T:
        started = time.monotonic()
        try:
            if started < self._resting_until:
                raise StoreError("the store is not answering")
            return await operation()
        except StoreError as error:
            if self._failed_slowly(error, started):
                self._resting_until = time.monotonic() + _REST
            raise

    async def write_now(self, writes: Writes) -> dict[str, bytes]:
        """Ahead of the queue, and only once. May raise."""
        if self._is_stalled:
            self._on_failure(error := StoreError("the store is not taking writes"))
            raise error
        return await self._write(writes)

    def _next_write(self) -> asyncio.Task[bool]:
        """All who wait at one time share one write."""
        self._next = self._next or asyncio.create_task(self._write_queue())
        return self._next

    async def _write_queue(self) -> bool:
        async with self._writing:
            self._next = None
            self._work.clear()
            try:
                if self._sent:  # as it was, since it may have landed
                    await self._write_batch(self._sent)
                if self._is_stalled or self.queue != _NOTHING:
                    batch, self.queue, self._queued_bytes = self.queue, Writes(), 0
                    batch.serial = self._writer, next(self._serials)
                    await self._write_batch(batch)
                self._is_down = False
            except StoreError:
                self._is_down = True
                self._work.set()
            return not self._is_down

    async def _write_batch(self, batch: Writes) -> None:
        self._sent = batch
        taken = await self._write(batch)
        self._sent, self._is_stalled = None, False
        self._on_written(batch, taken)

    async def _write(self, writes: Writes) -> dict[str, bytes]:
        started = time.monotonic()
        try:
            return await self._backend.write(writes)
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
