"""The requests in the files and folders that the user named, each request once."""

from __future__ import annotations

import os
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, groupby, islice
from operator import itemgetter
from pathlib import Path
from typing import Any

from .readers import READERS, Reader, logs
from .recording import Recording
from .source import FileError, Problem, Row, Source

_HEAD = 1_000  # rows within which a file must show its format
_MOST_PROBLEMS = 5  # bad lines that are named for one file
_SAVED_RESULTS = {"tool-results", "tool-outputs"}  # where agents keep what a tool returned
_MACOS_ATTRIBUTES = "._"  # opens the name of a file that a Mac adds beside each one that it copies
_COMPRESSED = (".gz", ".bz2", ".xz", ".zst")


class Inputs:
    """Iterate to read. A file in a folder may be anything, but a named one must be of use."""

    def __init__(self, paths: Sequence[Path]) -> None:
        """Raises `OSError` for a path that is not there."""
        self.problems: list[str] = []
        self.remarks: list[str] = []  # on what is odd, but no fault
        self._named = {path for path in paths if not path.is_dir()}
        found = [file for path in paths for file in self._within(path)]
        # By name, a sub-agent's own file comes before the extracts in its parent's.
        self.files = sorted({file.resolve(): file for file in found}.values())
        if len(self.files) > 1:
            self.files.sort(key=_start_of_log)
        self._sizes = [file.stat().st_size for file in self.files]
        self.size, self.position = sum(self._sizes), 0  # bytes
        self.finished = False
        self.unreadable = 0  # files
        self.other_files: list[Path] = []  # in folders, with no request in them
        self._seen: set[int] = set()
        self._bad_lines: set[Problem] = set()

    def __iter__(self) -> Iterator[tuple[Path, Recording, bool]]:
        """Each recording with its file, and whether it is new."""
        start = 0
        for path, size in zip(self.files, self._sizes, strict=True):
            source, self._bad_lines = Source(path), set()
            plain = path.with_suffix("") if path.suffix in _COMPRESSED else path
            folder = str(plain.absolute().parent)
            try:
                for each in self._read(source):
                    self.position, known = start + source.position, each.origin
                    origin = known._replace(
                        project=known.directory or folder, session=known.session or plain.stem
                    )
                    yield path, replace(each, origin=origin), self._is_new(each, plain)
            except FileError as error:
                self.problems.append(str(error))
                self.unreadable += 1
            lines = [f"line {number} {cause}" for number, cause, _ in sorted(self._bad_lines)]
            if (more := len(lines) - _MOST_PROBLEMS) > 1:
                lines[_MOST_PROBLEMS:] = [f"{more:,} more lines cannot be used"]
            self.problems += [f"{path}: {line}" for line in lines]
            self.position = start = start + size
        self.finished = True

    def report(self, problem: Problem) -> None:
        """Of the file that is being read."""
        self._bad_lines.add(problem)

    def _within(self, path: Path) -> Iterator[Path]:
        def failed(error: OSError) -> None:
            self.problems.append(f"cannot read {error.filename}: {error.strerror}")

        if path in self._named:
            yield path
            return
        visited = {path.resolve()}
        for folder, folders, names in os.walk(path, onerror=failed, followlinks=True):
            # A link may lead back to a folder above it.
            targets = {Path(folder, name).resolve(): name for name in folders}
            folders[:] = [name for target, name in targets.items() if target not in visited]
            visited |= targets.keys()
            for file in (Path(folder, name) for name in names):
                if file.is_file():
                    yield file
                elif not file.exists():
                    self.problems.append(f"{file} is a link to nothing")

    def _is_new(self, recording: Recording, file: Path) -> bool:
        """Copies, and resumed or forked sessions, repeat requests that were billed only once."""
        reply, origin = recording.reply, recording.origin
        # With neither usage nor a time, equal requests may well be from two runs of one task.
        name: Hashable = reply.id if reply.usage.input or reply.at else (reply.id, file)
        # A fork may keep only a part of each reply, but it keeps the counts.
        counts = reply.usage.input, reply.usage.cached, reply.usage.output
        names = [name, *((thread, counts) for thread in origin.forked_from)]
        is_new = self._seen.isdisjoint(map(hash, names))
        self._seen.update((hash(name), hash((origin.thread, counts))))
        return is_new

    def _read(self, source: Source) -> Iterator[Recording]:
        entries, head = source.rows(), list[Row | Problem]()
        if not (first := self._first_reader(source.path, entries, head)):
            self.other_files.append(source.path)
            return
        rows = self._rows(source.path, chain(head, entries), first)
        for reader, own in groupby(rows, itemgetter(0)):
            for each in reader.read(row for _, row in own):
                if isinstance(each, Problem):
                    self.report(each)
                else:
                    yield each

    def _rows(
        self, path: Path, entries: Iterable[Row | Problem], reader: Reader
    ) -> Iterator[tuple[Reader, Row]]:
        """Each row with its reader, which changes where files of two formats were joined."""
        for entry in entries:
            if isinstance(entry, Row):
                reader = _reader_of(entry, reader) or reader
                yield from ((reader, Row(entry.line, each)) for each in _records(entry, reader))
            elif entry.is_last and reader is not logs:
                self.remarks.append(f"{path}: line {entry.line} is unfinished, and was left out")
            else:
                self.report(entry)

    def _first_reader(
        self, path: Path, entries: Iterator[Row | Problem], head: list[Row | Problem]
    ) -> Reader | None:
        """Reads into `head` until a row shows the format."""
        is_named = path in self._named
        is_saved_result = not _SAVED_RESULTS.isdisjoint(path.parts[-3:-1])
        if not is_named and (is_saved_result or path.name.startswith(_MACOS_ATTRIBUTES)):
            return None
        should_be_json = is_named or ".json" in path.name.lower()
        try:
            for entry in islice(entries, _HEAD):
                head.append(entry)
                if isinstance(entry, Row) and (reader := _reader_of(entry)):
                    return reader
        except FileError:
            if should_be_json:
                raise
        if should_be_json and (bad := next((e for e in head if isinstance(e, Problem)), None)):
            raise FileError(f"{path} holds no request, and line {bad.line} {bad.cause}")
        return logs if is_named else None


def _start_of_log(path: Path) -> float:
    """A log that was rotated, or has a file for each request, must be read in the order of time."""
    with suppress(FileError):
        # A pipe can be read only once.
        first = next(Source(path).rows(), None) if path.is_file() else None
        if isinstance(first, Row) and _reader_of(first) is logs:
            return logs.time_of(first.value) or 0
    return 0


def _reader_of(row: Row, current: Reader | None = None) -> Reader | None:
    for reader in READERS:
        # The rows of a transcript hold messages too, so there only a whole request shows a log.
        is_strict = reader is logs and current not in (None, logs)
        if any(map(logs.is_request if is_strict else reader.recognises, _records(row, reader))):
            return reader
    return None


def _records(row: Row, reader: Reader) -> list[Any]:
    """A transcript's rows may have been saved as one array. In a log, an array is a history."""
    return row.value if isinstance(row.value, list) and reader is not logs else [row.value]
