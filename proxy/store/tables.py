"""The SQLite store's schema and statements. Every function blocks."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import chain
from sqlite3 import Connection
from typing import Any

import msgspec

from ..support.errors import StoreError
from .base import (
    AT,
    DISPLAY_WEIGHT,
    ENTRY_WEIGHT,
    FOR_DISPLAY,
    FORMAT,
    TAG,
    Amounts,
    Limits,
    NewerFormatError,
    Writes,
    merge,
)

# Times are in milliseconds. `used` keeps its width, so a touch leaves a long value's pages alone.
SCHEMA = (
    "CREATE TABLE IF NOT EXISTS sealed (key TEXT PRIMARY KEY, used INTEGER, value BLOB)",
    "CREATE TABLE IF NOT EXISTS display (key TEXT PRIMARY KEY, used INTEGER, value BLOB)",
    "CREATE TABLE IF NOT EXISTS logs (key TEXT, used INTEGER, value BLOB)",
    "CREATE TABLE IF NOT EXISTS sums"
    " (book TEXT, key TEXT, at INTEGER, amounts BLOB, PRIMARY KEY (book, key))",
    "CREATE TABLE IF NOT EXISTS numbers (name TEXT PRIMARY KEY, value INTEGER)",
    "CREATE INDEX IF NOT EXISTS sealed_by_age ON sealed (used)",
    "CREATE INDEX IF NOT EXISTS display_by_age ON display (used)",
    "CREATE INDEX IF NOT EXISTS logs_by_age ON logs (used)",
    "CREATE INDEX IF NOT EXISTS logs_by_key ON logs (key)",
    "CREATE INDEX IF NOT EXISTS sums_by_age ON sums (book, at)",
    f"PRAGMA user_version = {FORMAT}",
)
WEIGHTS = {"display": DISPLAY_WEIGHT, "logs": ENTRY_WEIGHT, "sealed": 1}
# Format 1's tables, each with a query for the rows after a time and a row id.
FORMER = {
    "records": "SELECT used, rowid, key, value FROM records"
    " WHERE (used, rowid) > (?1, ?2) ORDER BY used, rowid",
    "entries": "SELECT used, id, log, value FROM entries WHERE id > ?2 ORDER BY id",
}
CLAIM = "ON CONFLICT DO UPDATE SET used = excluded.used"
PUT = CLAIM + ", value = excluded.value"
REPLACE_SUM = "ON CONFLICT DO UPDATE SET at = excluded.at, amounts = excluded.amounts"
ADD_NUMBER = "ON CONFLICT DO UPDATE SET value = value + excluded.value"

PAGE = 4096
EMPTY_PAGES = 16  # what the schema alone takes
ROW_OVERHEAD = 40  # bytes of headers and index entries, roughly
WAL_BYTES = 4 << 20
BATCH = 500

_amounts = msgspec.json.Decoder(Amounts).decode


def prepare(db: Connection) -> None:
    """Check the format before anything is written, then set the database up."""
    found = checked_format(db)
    if not found:
        db.executescript(f"PRAGMA page_size = {PAGE}; PRAGMA auto_vacuum = INCREMENTAL")
    db.executescript(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON;"
        f"PRAGMA temp_store = MEMORY; PRAGMA journal_size_limit = {WAL_BYTES}"
    )
    if found < FORMAT:
        with _transaction(db):
            for statement in SCHEMA:
                db.execute(statement)


def checked_format(db: Connection) -> int:
    found = _pragma(db, "user_version")
    if found > FORMAT:
        raise NewerFormatError(f"the state has format {found}, and this release reads {FORMAT}")
    return found


def get(db: Connection, keys: Sequence[str]) -> dict[str, bytes]:
    found: dict[str, bytes] = {}
    for table, own in _by_table(keys).items():
        found.update(_among(db, f"SELECT key, value FROM {table} WHERE key", own))
    return found


def tail(db: Connection, log: str, count: int, skip: int) -> list[bytes]:
    query = "SELECT value FROM logs WHERE key = ? ORDER BY rowid DESC LIMIT ? OFFSET ?"
    return [value for (value,) in db.execute(query, (log, max(count, 0), skip))][::-1]


def heads(db: Connection, logs: Sequence[str]) -> dict[str, bytes]:
    query = "SELECT key, value FROM logs WHERE key = ? ORDER BY rowid LIMIT 1"
    return dict(row for log in logs for row in db.execute(query, (log,)))


def sums_under(db: Connection, book: str, prefix: str) -> dict[str, Amounts]:
    query = "SELECT key, amounts FROM sums WHERE book = ? AND key BETWEEN ? AND ?"
    rows = db.execute(query, (book, prefix, prefix + "\U0010ffff"))
    return {key: _amounts(data) for key, data in rows}


def sums_between(db: Connection, book: str, start: int, end: int, most: int) -> dict[str, Amounts]:
    query = "SELECT key, amounts FROM sums WHERE book = ? AND at >= ? AND at < ?"
    rows = db.execute(f"{query} ORDER BY at DESC LIMIT ?", (book, start, end, most))
    return {key: _amounts(data) for key, data in rows}


def write(db: Connection, writes: Writes, now: float, limits: Limits) -> dict[str, bytes]:
    used = writes.migrated_from or int(now * 1000)
    with _transaction(db):
        if not writes.migrated_from:
            # Making room here bounds the file between sweeps; doing it first spares this write.
            while _drop_for_room(db, used, limits):
                pass
        elif writes.serial:  # any other transaction's outcome is known, so it is never repeated
            name, serial = writes.serial
            if serial <= (done := _number(db, name)):
                return {}
            _insert(db, "numbers", [(name, serial - done)], ADD_NUMBER)
        taken = get(db, list(writes.claims))
        for values, conflict in ((writes.claims, CLAIM), (writes.puts, PUT)):
            for table, keys in _by_table(values).items():
                _insert(db, table, [(key, used, values[key]) for key in keys], conflict)
        _insert(db, "logs", [(log, used, value) for log, value in writes.appends])
        for table, keys in _by_table(writes.touches).items():
            _among(db, f"UPDATE {table} SET used = {used} WHERE key", keys)
        if writes.sums or writes.dropped_sums:
            with _outside_the_cap(db):
                _write_sums(db, writes)
    return taken


def _write_sums(db: Connection, writes: Writes) -> None:
    rows, dropped = [], set(writes.dropped_sums)
    for book in {book for book, _ in writes.sums}:
        keys = [key for own, key in writes.sums if own == book]
        query = "SELECT key, amounts FROM sums WHERE book = ? AND key"
        stored = dict(_among(db, query, keys, book))
        for key in keys:
            total = writes.sums[book, key]
            if key in stored:
                merge(total := _amounts(stored[key]), writes.sums[book, key])
            # A zero is not stored, so that what has been taken out again leaves no name.
            left = {name: n for name, n in total.items() if n or name[0] in "<>"}
            if key in stored and len(left) < len(total) and all(name[0] in "<>" for name in left):
                dropped.add((book, key))
            rows.append((book, key, left[AT], msgspec.json.encode(left)))
    _insert(db, "sums", rows, REPLACE_SUM)
    if dropped:
        db.executemany("DELETE FROM sums WHERE book = ? AND key = ?", dropped)


def sweep_some(db: Connection, now: float, limits: Limits) -> bool:
    """Do one batch of a sweep, and say whether more may remain."""

    def expire(table: str, condition: str, retention: float) -> int:
        oldest = f"SELECT rowid FROM {table} WHERE {condition} < ? LIMIT {BATCH}"
        cutoff = int((now - retention) * 1000)
        return db.execute(f"DELETE FROM {table} WHERE rowid IN ({oldest})", (cutoff,)).rowcount

    with _transaction(db):
        dropped = sum(expire(table, "used", limits.retention) for table in WEIGHTS)
        with _outside_the_cap(db):
            dropped += expire("sums", f"book IN ({_BOOKS}) AND at", limits.sums_retention)
        dropped = dropped or _drop_for_room(db, int(now * 1000), limits)
    free = _pragma(db, "freelist_count")
    db.executescript(f"PRAGMA incremental_vacuum({BATCH})")
    if dropped or 0 < _pragma(db, "freelist_count") < free:
        return True
    _empty_wal(db)
    return False


# Hops from name to name, where DISTINCT would visit every row.
_BOOKS = """WITH RECURSIVE books(name) AS (
    SELECT min(book) FROM sums UNION ALL
    SELECT (SELECT min(book) FROM sums WHERE book > name) FROM books WHERE name NOT NULL)
    SELECT name FROM books"""


def erase(db: Connection, tags: Collection[bytes] | None) -> None:
    db.create_function("is_doomed", 1, set(tags or ()).__contains__)
    which = "" if tags is None else f"WHERE is_doomed(substr(value, 1, {TAG}))"
    for table in WEIGHTS:
        _delete_gradually(db, table, which)
    if not _empty_wal(db):
        raise StoreError("another process is reading the state, so some text remains; try again")


def has_former(db: Connection) -> bool:
    return bool(db.execute("SELECT 1 FROM sqlite_master WHERE name = 'records'").fetchall())


def former(db: Connection, query: str, after: tuple[int, int]) -> list[tuple[int, int, str, bytes]]:
    """The next rows from one of the queries in `FORMER`."""
    # Another process may have finished the migration.
    return db.execute(f"{query} LIMIT 100", after).fetchall() if has_former(db) else []


def drop_former(db: Connection) -> None:
    with _transaction(db):
        for table in FORMER:
            db.execute(f"DROP TABLE IF EXISTS {table}")
    _empty_wal(db)


def _delete_gradually(db: Connection, table: str, which: str) -> None:
    """Deleted pages are zeroed through the WAL, so one transaction could need a large disk."""
    doomed = [rowid for (rowid,) in db.execute(f"SELECT rowid FROM {table} {which}")]
    for start in range(0, len(doomed), BATCH):
        with _transaction(db):
            _among(db, f"DELETE FROM {table} WHERE rowid", doomed[start : start + BATCH])
        db.executescript("PRAGMA incremental_vacuum")


def _drop_for_room(db: Connection, now: int, limits: Limits) -> bool:
    """Drop up to a batch of rows if the store is over its cap. The cap bounds the file's pages."""
    excess = (_pages(db) - EMPTY_PAGES) * PAGE - limits.size
    if excess <= 0 or (excess := excess - _number(db, "pages of sums") * PAGE) <= 0:
        return False
    candidates: list[tuple[int, str, int, int]] = []
    for table, weight in WEIGHTS.items():
        query = f"SELECT used, rowid, 2 * length(key) + length(value) FROM {table} ORDER BY used"
        with closing(db.execute(f"{query} LIMIT {BATCH}")) as rows:
            candidates += [((now + 1 - at) * weight, table, id_, size) for at, id_, size in rows]
    for _, table, rowid, size in sorted(candidates, key=lambda row: -row[0])[:BATCH]:
        db.execute(f"DELETE FROM {table} WHERE rowid = ?", (rowid,))
        if (excess := excess - size - ROW_OVERHEAD) <= 0:
            break
    return bool(candidates)


@contextmanager
def _outside_the_cap(db: Connection) -> Iterator[None]:
    """Count the pages that the sums take, which a full store must not win back from the rest."""
    before = _pages(db)
    yield
    if growth := _pages(db) - before:
        _insert(db, "numbers", [("pages of sums", growth)], ADD_NUMBER)


def _by_table(keys: Collection[str]) -> dict[str, list[str]]:
    tables: dict[str, list[str]] = {}
    for key in keys:
        tables.setdefault("display" if key.startswith(FOR_DISPLAY) else "sealed", []).append(key)
    return tables


def _among(db: Connection, statement: str, keys: Sequence[str], *first: str) -> list[Any]:
    """The rows of a statement that ends in a column, where that holds one of the keys."""
    rows: list[Any] = []
    for start in range(0, len(keys), BATCH):
        batch = keys[start : start + BATCH]
        rows += db.execute(f"{statement} IN ({','.join('?' * len(batch))})", [*first, *batch])
    return rows


def _insert(db: Connection, table: str, rows: Sequence[Sequence[Any]], conflict: str = "") -> None:
    """Many rows to a statement: `executemany` would fight the event loop for the GIL on each."""
    for start in range(0, len(rows), BATCH):
        batch = rows[start : start + BATCH]
        values = ",".join([f"({','.join('?' * len(batch[0]))})"] * len(batch))
        db.execute(f"INSERT INTO {table} VALUES {values} {conflict}", [*chain(*batch)])


def _number(db: Connection, name: str) -> int:
    return int(db.execute("SELECT total(value) FROM numbers WHERE name = ?", [name]).fetchone()[0])


def _pages(db: Connection) -> int:
    return _pragma(db, "page_count") - _pragma(db, "freelist_count")


def _empty_wal(db: Connection) -> bool:
    return not _pragma(db, "wal_checkpoint(TRUNCATE)")


def _pragma(db: Connection, name: str) -> int:
    return int(db.execute(f"PRAGMA {name}").fetchone()[0])


@contextmanager
def _transaction(db: Connection) -> Iterator[None]:
    db.execute("BEGIN IMMEDIATE")
    with db:
        checked_format(db)  # a newer process may have taken the file over since it was opened
        yield
