"""The SQLite store, seen with nothing but SQL."""

import sqlite3
from contextlib import closing
from pathlib import Path

FORMATS = Path(__file__).with_name("formats")


def _opened(folder):
    return closing(sqlite3.connect(folder / "state.db"))


def query(folder, statement):
    with _opened(folder) as db, db:
        return db.execute(statement).fetchall()


def version(folder):
    return query(folder, "PRAGMA user_version")[0][0]


def dump(folder):
    with _opened(folder) as db:
        return "\n".join([*db.iterdump(), f"PRAGMA user_version = {version(folder)};\n"])


def restore(folder, file):
    folder.mkdir()
    with _opened(folder) as db:
        db.executescript(file.read_text())
    return folder
