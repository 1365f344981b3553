"""The default store: one SQLite file, which the processes of one machine may share.

In WAL mode a reader never waits for a writer, so lookups run on the event loop, where they cost
less than a hop to a thread would. Everything else runs on one worker thread.
"""

import asyncio
import sqlite3
import time
from collections.abc import AsyncIterator, Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

from ..support.errors import StoreError
from . import tables
from .base import Amounts, Former, Limits, Writes, log_loss
from .presence import Presence

T = TypeVar("T")
Job = Callable[[sqlite3.Connection], T]

FILE = "state.db"
CORRUPT_FILE = "state.db.corrupt"
LOCK_FILE = "state.lock"
READ_PATIENCE = 0.05  # seconds to wait for another process's lock
WRITE_PATIENCE = 1.0
LONG_PATIENCE = 5.0  # where no request waits
_FEW = 200  # rows that are read on the event loop
FAILURES = (sqlite3.Error, OSError, UnicodeError, OverflowError)


class SqliteStore:
    def __init__(self, directory: Path, limits: Limits) -> None:
        self._path = directory / FILE
        self._aside = directory / CORRUPT_FILE
        self._limits = limits
        self._reader = _Handle(self._path, READ_PATIENCE)  # used only on the event loop
        self._writer = _Handle(self._path, WRITE_PATIENCE)  # used only on the worker
        self._worker = ThreadPoolExecutor(1, "leadrope-store")
        self._presence = Presence(directory / LOCK_FILE)
        self._closed = False
        self.on_loss: Callable[[StoreError], None] = log_loss

    @property
    def shared(self) -> bool:
        return not self._presence.is_alone

    async def serves_format_1(self) -> bool:
        """Whether a proxy of an earlier release is running on it. Call before `open`."""
        with suppress(*FAILURES), closing(handle := _Handle(self._path, WRITE_PATIENCE)):
            if tables.checked_format(handle.connect()) == 1:
                self._presence.announce()
                return self.shared
        return False

    async def open(self) -> bool:
        return await self._work(tables.has_former)

    async def get(self, keys: Sequence[str]) -> dict[str, bytes]:
        return await self._read(lambda db: tables.get(db, keys))

    async def write(self, writes: Writes) -> dict[str, bytes]:
        patience = LONG_PATIENCE if writes.migrated_from else WRITE_PATIENCE
        now = time.time
        return await self._work(lambda db: tables.write(db, writes, now(), self._limits), patience)

    async def tail(self, log: str, count: int, skip: int = 0) -> list[bytes]:
        return await self._read(lambda db: tables.tail(db, log, count, skip))

    async def heads(self, logs: Sequence[str]) -> dict[str, bytes]:
        read = self._read if len(logs) < _FEW else self._read_at_length
        return await read(lambda db: tables.heads(db, logs))

    async def sums_under(self, book: str, prefix: str) -> dict[str, Amounts]:
        return await self._read(lambda db: tables.sums_under(db, book, prefix))

    async def sums_between(self, book: str, start: int, end: int, most: int) -> dict[str, Amounts]:
        return await self._read_at_length(
            lambda db: tables.sums_between(db, book, start, end, most)
        )

    async def sweep(self, now: float) -> None:
        # One job for each batch, so that writes get their turn in between.
        while await self._work(lambda db: tables.sweep_some(db, now, self._limits), READ_PATIENCE):
            pass
        await self._work(lambda _: self._expire_aside(now))

    async def erase(self, tags: Collection[bytes] | None = None) -> None:
        await self._work(lambda db: tables.erase(db, tags), LONG_PATIENCE)
        await self._work(lambda _: self._aside.unlink(missing_ok=True))

    async def former(self) -> AsyncIterator[Former]:
        for query in tables.FORMER.values():
            after = 0, 0
            while rows := await self._work(partial(tables.former, query=query, after=after)):
                after = rows[-1][:2]
                for used, _, name, value in rows:
                    yield Former(used, name, value)

    async def drop_former(self) -> None:
        await self._work(tables.drop_former, LONG_PATIENCE)

    async def close(self) -> None:
        if self._closed:
            return
        self._closed = True
        self._reader.close()
        await asyncio.wrap_future(self._worker.submit(self._writer.close))
        self._worker.shutdown()
        self._presence.withdraw()

    async def _read(self, job: Job[T]) -> T:
        with suppress(*FAILURES):
            if db := self._reader.current():
                return job(db)
        # Opening, repairing and explaining a failure are the worker's business.
        self._reader.close()
        try:
            result = await self._work(job)
        except StoreError:
            if not self._closed:
                with suppress(*FAILURES):
                    return await asyncio.wrap_future(self._worker.submit(self._read_alone, job))
            raise
        if not self._closed:
            with suppress(*FAILURES):
                self._reader.connect()
        return result

    async def _read_at_length(self, job: Job[T]) -> T:
        """On a thread and a connection of its own, so that neither requests nor writes wait."""

        def read() -> T:
            with closing(handle := _Handle(self._path, WRITE_PATIENCE)):
                return job(handle.connect())

        with suppress(*FAILURES):
            return await asyncio.to_thread(read)
        return await self._read(job)

    async def _work(self, job: Job[T], patience: float = WRITE_PATIENCE) -> T:
        if self._closed:
            raise StoreError("the store is closed")
        # Counted from now, or the jobs behind a lock would wait it out one after another.
        deadline = time.monotonic() + patience
        try:
            return await asyncio.wrap_future(self._worker.submit(self._run, job, deadline))
        except FAILURES as error:
            raise StoreError(f"cannot use {self._path}: {error}") from error

    def _run(self, job: Job[T], deadline: float) -> T:
        try:
            db = self._writer.current() or self._connect()
            db.execute(
                f"PRAGMA busy_timeout = {max(5, round(1000 * (deadline - time.monotonic())))}"
            )
            return job(db)
        except sqlite3.DatabaseError as error:
            if _code(error) not in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                raise
            self.on_loss(
                StoreError(f"{self._path} is corrupt ({error}); it moves to {self._aside}")
            )
        self._move_aside()
        return job(self._connect())

    def _read_alone(self, job: Job[T]) -> T:
        """A full disk has no room for the index that readers share. One alone needs none."""
        handle = _Handle(self._path, READ_PATIENCE)
        with closing(handle):
            db = handle.connect()
            db.execute("PRAGMA locking_mode = EXCLUSIVE")
            tables.checked_format(db)
            return job(db)

    def _connect(self) -> sqlite3.Connection:
        if self._writer.is_open:
            self.on_loss(StoreError(f"{self._path} was deleted or replaced"))
        self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # SQLite gives the WAL the mode of this file. It is never opened here once it exists:
        # closing any descriptor of a file drops all of the process's locks on it.
        with suppress(FileExistsError):
            self._path.touch(mode=0o600, exist_ok=False)
        self._presence.announce()
        db = self._writer.connect()
        try:
            _prepare_patiently(db)
        except BaseException:
            self._writer.close()
            raise
        return db

    def _move_aside(self) -> None:
        if self._writer.inode == _inode(self._path):  # or another process has done it already
            for suffix in ("-wal", "-shm"):
                self._path.with_name(FILE + suffix).unlink(missing_ok=True)
            self._path.replace(self._aside)
        self._writer.close()

    def _expire_aside(self, now: float) -> None:
        with suppress(FileNotFoundError):
            if self._aside.stat().st_mtime < now - self._limits.retention:
                self._aside.unlink()


class _Handle:
    """A connection that notices when its file has been replaced or deleted."""

    def __init__(self, path: Path, patience: float) -> None:
        self._path = path
        self._patience = patience
        self._db: sqlite3.Connection | None = None
        self.inode: int | None = None

    @property
    def is_open(self) -> bool:
        return self._db is not None

    def current(self) -> sqlite3.Connection | None:
        return self._db if self.inode == _inode(self._path) else None

    def connect(self) -> sqlite3.Connection:
        self.close()
        self.inode = _inode(self._path)
        uri = f"{self._path.absolute().as_uri()}?mode=rw"
        self._db = sqlite3.connect(uri, self._patience, isolation_level=None, uri=True)
        return self._db

    def close(self) -> None:
        if self._db:
            self._db.close()
            self._db = None


def _prepare_patiently(db: sqlite3.Connection) -> None:
    """SQLite does not wait its turn when two processes switch a new file to WAL at once."""
    deadline = time.monotonic() + WRITE_PATIENCE
    while True:
        try:
            return tables.prepare(db)
        except sqlite3.OperationalError as error:
            if _code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)


def _code(error: sqlite3.Error) -> int:
    """The primary result code, which is the low byte of the extended one."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def _inode(path: Path) -> int | None:
    try:
        return path.stat().st_ino
    except FileNotFoundError:
        return None
