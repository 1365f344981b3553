"""The SQLite store's schema and statements. Every function blocks."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import chain
from sqlite3 import Connection

from ..support.errors import StoreError
from .base import FORMAT, Limits, NewerFormatError, Writes

# `used` is in milliseconds and keeps its width, so a touch leaves a long value's pages alone.
SCHEMA = (
    "CREATE TABLE IF NOT EXISTS records (key TEXT PRIMARY KEY, used INTEGER, value BLOB)",
    "CREATE TABLE IF NOT EXISTS entries"
    " (id INTEGER PRIMARY KEY, log TEXT, used INTEGER, value BLOB)",
    "CREATE INDEX IF NOT EXISTS records_by_age ON records (used)",
    "CREATE INDEX IF NOT EXISTS entries_by_age ON entries (used)",
    "CREATE INDEX IF NOT EXISTS entries_by_log ON entries (log)",
    f"PRAGMA user_version = {FORMAT}",
)
CLAIM = "INSERT INTO records VALUES {} ON CONFLICT DO UPDATE SET used = excluded.used"
PUT = CLAIM + ", value = excluded.value"
ADD = CLAIM + ", value = CAST(CAST(value AS INT) + CAST(excluded.value AS INT) AS BLOB)"
APPEND = "INSERT INTO entries (log, used, value) VALUES {}"
OLDEST = """
    SELECT used, 'records', rowid, 2 * length(key) + length(value) FROM records UNION ALL
    SELECT used, 'entries', rowid, 2 * length(log) + length(value) FROM entries
    ORDER BY used LIMIT ?"""
# Hops from name to name, where DISTINCT would visit every entry.
NAMES = """
    WITH RECURSIVE names(name) AS (
        SELECT min(log) FROM entries WHERE log >= :first UNION ALL
        SELECT (SELECT min(log) FROM entries WHERE log > name) FROM names WHERE name < :last)
    SELECT name FROM names WHERE name < :last"""

PAGE = 4096
EMPTY_PAGES = 8  # what the schema alone takes
ROW_OVERHEAD = 40  # bytes of headers and index entries, roughly
WAL_BYTES = 4 << 20
BATCH = 500


def prepare(db: Connection) -> None:
    """Check the format before anything is written, then set the database up."""
    found = checked_format(db)
    if not found:
        db.executescript(f"PRAGMA page_size = {PAGE}; PRAGMA auto_vacuum = INCREMENTAL")
    db.executescript(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON;"
        f"PRAGMA temp_store = MEMORY; PRAGMA journal_size_limit = {WAL_BYTES}"
    )
    if not found:
        with _transaction(db):
            for statement in SCHEMA:
                db.execute(statement)


def get(db: Connection, keys: Sequence[str]) -> dict[str, bytes]:
    found: dict[str, bytes] = {}
    for start in range(0, len(keys), BATCH):
        batch = keys[start : start + BATCH]
        marks = ",".join("?" * len(batch))
        found.update(db.execute(f"SELECT key, value FROM records WHERE key IN ({marks})", batch))
    return found


def tail(db: Connection, log: str, count: int, skip: int) -> list[bytes]:
    query = "SELECT value FROM entries WHERE log = ? ORDER BY id DESC LIMIT ? OFFSET ?"
    return [value for (value,) in db.execute(query, (log, max(count, 0), skip))][::-1]


def logs(db: Connection, prefix: str) -> list[str]:
    return [name for (name,) in db.execute(NAMES, {"first": prefix, "last": prefix + "\U0010ffff"})]


def write(db: Connection, writes: Writes, now: float, limits: Limits) -> dict[str, bytes]:
    """A transaction's outcome is always known, so `writes.serial` is not needed."""
    used = int(now * 1000)
    with _transaction(db):
        # Making room here bounds the file between sweeps; doing it first spares this write.
        while _excess(db, limits) > 0 and _drop_oldest(db, 0, limits):
            pass
        taken = get(db, list(writes.claims))
        _insert(db, CLAIM, [(key, used, value) for key, value in writes.claims.items()])
        _insert(db, PUT, [(key, used, value) for key, value in writes.puts.items()])
        _insert(db, ADD, [(key, used, b"%d" % amount) for key, amount in writes.adds.items()])
        _insert(db, APPEND, [(log, used, value) for log, value in writes.appends])
        db.executemany(
            "UPDATE records SET used = ? WHERE key = ?", [(used, key) for key in writes.touches]
        )
    return taken


def _insert(db: Connection, statement: str, rows: Sequence[tuple[str, int, bytes]]) -> None:
    """Many rows to a statement: `executemany` would fight the event loop for the GIL on each."""
    for start in range(0, len(rows), BATCH):
        batch = rows[start : start + BATCH]
        db.execute(statement.format(",".join(["(?,?,?)"] * len(batch))), [*chain(*batch)])


def sweep_some(db: Connection, now: float, limits: Limits) -> bool:
    """Do one batch of a sweep, and say whether more may remain."""
    with _transaction(db):
        dropped = _drop_oldest(db, int((now - limits.retention) * 1000), limits)
    db.executescript(f"PRAGMA incremental_vacuum({BATCH})")
    if dropped or _pragma(db, "freelist_count"):
        return True
    _empty_wal(db)
    return False


def erase(db: Connection) -> None:
    # Zeroing would need as much free disk as the file takes. VACUUM leaves no old page either.
    db.execute("PRAGMA secure_delete = OFF")
    try:
        with _transaction(db):
            db.execute("DELETE FROM records")
            db.execute("DELETE FROM entries")
        db.execute("VACUUM")
    finally:
        db.execute("PRAGMA secure_delete = ON")
    if not _empty_wal(db):
        raise StoreError("another process is reading the state, so some text remains; try again")


def _drop_oldest(db: Connection, cutoff: int, limits: Limits) -> bool:
    """Drop up to a batch of rows that are older than the cutoff or over the size cap."""
    excess = _excess(db, limits)
    doomed: dict[str, list[tuple[int]]] = {}
    with closing(db.execute(OLDEST, (BATCH,))) as rows:
        for used, table, rowid, size in rows:
            if used >= cutoff and excess <= 0:
                break
            doomed.setdefault(table, []).append((rowid,))
            excess -= size + ROW_OVERHEAD
    for table, rowids in doomed.items():
        db.executemany(f"DELETE FROM {table} WHERE rowid = ?", rowids)
    return bool(doomed)


def _excess(db: Connection, limits: Limits) -> int:
    """Bytes over the cap, counted in pages so that it is the file that stays bounded."""
    pages = _pragma(db, "page_count") - _pragma(db, "freelist_count") - EMPTY_PAGES
    return pages * PAGE - limits.size


def checked_format(db: Connection) -> int:
    found = _pragma(db, "user_version")
    if found > FORMAT:
        raise NewerFormatError(f"the state has format {found}, and this release reads {FORMAT}")
    return found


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
