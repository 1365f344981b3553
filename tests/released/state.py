"""The SQLite store, seen with nothing but SQL."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

FORMATS = Path(__file__).with_name("formats")


def _opened(folder):
    return closing(sqlite3.connect(folder / "state.db"))


def query(folder, statement):
    with _opened(folder) as db:
        return db.execute(statement).fetchall()


def version(folder):
    return query(folder, "PRAGMA user_version")[0][0]


def rows(folder):
    """Each record with its key, and each entry with the name of its log."""
    both = "SELECT key, value FROM records UNION ALL SELECT log, value FROM entries"
    return [(key, json.loads(value)) for key, value in query(folder, both)]


def dump(folder):
    with _opened(folder) as db:
        return "\n".join([*db.iterdump(), f"PRAGMA user_version = {version(folder)};\n"])


def restore(folder, file):
    folder.mkdir()
    with _opened(folder) as db:
        db.executescript(file.read_text())
    return folder
